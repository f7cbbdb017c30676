#ifndef GNN_LIB_IO_GRAPHS_TEXTLINES_H
#define GNN_LIB_IO_GRAPHS_TEXTLINES_H

#include "runtime/Support/Error.h"

#include <charconv>
#include <functional>
#include <optional>
#include <vector>

namespace gnn::io {

using Fields = std::vector<std::string_view>;

/// As a separator, this stands for any run of spaces and tabs.
inline constexpr char kBlanks = ' ';

/// Whether the text is a Python dictionary, as NetworkX writes an edge's attributes.
inline bool isDictionary(std::string_view text) {
  return text == "{}" || (text.starts_with("{'") && text.ends_with('}'));
}

/// Fields lose the blanks and double quotes around them. Empty ones at the end are dropped. A
/// dictionary that ends the line is one field.
void split(std::string_view line, char separator, Fields &fields);

std::string lowercase(std::string_view text);

template <typename Number>
std::optional<Number> parseNumber(std::string_view field) {
  if (field.starts_with('+') && !field.starts_with("+-"))
    field.remove_prefix(1);
  Number number{};
  auto [end, error] = std::from_chars(field.data(), field.data() + field.size(), number);
  if (error != std::errc() || end != field.data() + field.size())
    return std::nullopt;
  return number;
}

/// The usual row: two unsigned integers, and then perhaps finite numbers, the first being `value`.
struct PlainRow {
  int64_t first = 0;
  int64_t second = 0;
  double value = 1;
};

/// A position in a text whose lines end in LF, CRLF or CR. It borrows its arguments.
class TextLines {
public:
  TextLines(std::string_view text, std::string_view path,
            const std::function<void(double)> &progress)
      : path(path), rest(text), size(text.size()), progress(&progress) {}

  /// Moves to the next line that has a field, and splits it.
  bool next();
  /// A shortcut that moves on only if the very next line is plain, and leaves `fields` as it was.
  bool nextPlain(size_t fieldCount, PlainRow &row);

  /// Estimated from the next lines, so that room can be made without trusting a header.
  size_t rowsLeft() const;

  template <typename... Parts>
  [[noreturn]] void fail(const Parts &...parts) const {
    runtime::reject(path, ":", number, ": ", parts...);
  }

  std::string_view path;
  char separator = kBlanks;
  int64_t number = 0;
  std::string_view line;
  Fields fields;

private:
  void takeLine(size_t length);

  std::string_view rest;
  size_t size;
  const std::function<void(double)> *progress;
};

} // namespace gnn::io

#endif
