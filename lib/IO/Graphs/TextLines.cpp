#include "lib/IO/Graphs/TextLines.h"

#include "lib/IO/Decode.h"

#include <algorithm>
#include <cmath>
#include <memory>

namespace gnn::io {

using namespace runtime;

namespace {

bool isBlank(char character) { return character == ' ' || character == '\t'; }

std::string_view trim(std::string_view text) {
  while (!text.empty() && isBlank(text.front()))
    text.remove_prefix(1);
  while (!text.empty() && isBlank(text.back()))
    text.remove_suffix(1);
  return text;
}

/// So few digits neither overflow nor are rounded as a double.
constexpr ptrdiff_t kMostDigits = 15;

bool readDigits(const char *&at, const char *end, int64_t &value) {
  const char *first = at;
  end = at + std::min(end - at, kMostDigits);
  int64_t sum = 0;
  for (; at != end && *at >= '0' && *at <= '9'; ++at)
    sum = 10 * sum + (*at - '0');
  value = sum;
  return at != first;
}

bool readSeparator(const char *&at, const char *end, char separator) {
  if (at == end || (*at != separator && (*at != '\t' || separator != kBlanks)))
    return false;
  do
    ++at;
  while (at != end && *at == ' ');
  return true;
}

bool readValue(const char *&at, const char *end, double &value) {
  const char *first = at;
  int64_t digits = 0;
  int64_t scale = 1;
  bool hasDigits = readDigits(at, end, digits);
  if (at != end && *at == '.')
    for (++at; at != end && at - first <= kMostDigits && *at >= '0' && *at <= '9'; ++at) {
      digits = 10 * digits + (*at - '0');
      scale *= 10;
    }
  // Both are exact, so their quotient is rounded correctly.
  if (hasDigits && at != end && *at <= ',') {
    value = static_cast<double>(digits) / static_cast<double>(scale);
    return true;
  }
  auto [last, error] = std::from_chars(first, end, value);
  at = last;
  return error == std::errc() && std::isfinite(value);
}

/// The quote that ends a field, or `end`. Inside a field, quotes come in pairs.
const char *closingQuote(const char *opening, const char *end) {
  const char *at = std::find(opening + 1, end, '"');
  while (end - at > 1 && at[1] == '"')
    at = std::find(at + 2, end, '"');
  return at;
}

} // namespace

void split(std::string_view line, char separator, Fields &fields) {
  fields.clear();
  char alternative = separator == kBlanks ? '\t' : separator;
  auto isSeparator = [&](char character) {
    return character == separator || character == alternative;
  };
  const char *end = line.data() + line.size();
  for (const char *at = line.data(); at != end;) {
    while (at != end && isBlank(*at) && (separator == kBlanks || *at != separator))
      ++at;
    if (at != end && *at == '{' && isDictionary(trim({at, end})))
      return fields.push_back(trim({at, end}));
    const char *first = at;
    const char *quote = at != end && *at == '"' ? closingQuote(at, end) : end;
    if (quote != end)
      at = quote;
    while (at != end && !isSeparator(*at))
      ++at;
    std::string_view field = trim({first, at});
    bool isQuoted = quote != end && &field.back() == quote;
    fields.push_back(isQuoted ? trim({first + 1, quote}) : field);
    if (at != end)
      ++at;
  }
  while (!fields.empty() && fields.back().empty())
    fields.pop_back();
}

std::string lowercase(std::string_view text) {
  std::string lower(text);
  for (char &character : lower)
    if (character >= 'A' && character <= 'Z')
      character += 'a' - 'A';
  return lower;
}

bool TextLines::nextPlain(size_t fieldCount, PlainRow &row) {
  const char *at = std::to_address(rest.begin());
  const char *end = at + rest.size();
  while (at != end && *at == ' ')
    ++at;
  if (!readDigits(at, end, row.first) || !readSeparator(at, end, separator) ||
      !readDigits(at, end, row.second))
    return false;
  double ignored = 0;
  for (size_t field = 2; field < fieldCount; ++field)
    if (!readSeparator(at, end, separator) || !readValue(at, end, field == 2 ? row.value : ignored))
      return false;
  while (at != end && *at == ' ')
    ++at;
  if (at == end || (*at != '\n' && *at != '\r'))
    return false;
  takeLine(at - rest.data());
  return true;
}

size_t TextLines::rowsLeft() const {
  constexpr size_t kShortestRow = 4;
  std::string_view sample = rest.substr(0, 1 << 16);
  size_t rowLength = sample.size() / (std::ranges::count(sample, '\n') + 1);
  return rest.size() / std::max(rowLength, kShortestRow) + 2;
}

void TextLines::takeLine(size_t length) {
  constexpr int64_t kLinesPerReport = 1 << 19;
  line = rest.substr(0, length);
  rest.remove_prefix(length);
  rest.remove_prefix(rest.starts_with("\r\n") ? 2 : std::min<size_t>(1, rest.size()));
  if (++number % kLinesPerReport == 0 && *progress)
    (*progress)(1 - static_cast<double>(rest.size()) / static_cast<double>(size));
}

bool TextLines::next() {
  auto endsLine = [](char character) { return character == '\n' || character == '\r'; };
  while (!rest.empty()) {
    takeLine(std::ranges::find_if(rest, endsLine) - rest.begin());
    // `cat` leaves each file's byte-order mark.
    if (line.starts_with(kByteOrderMark))
      line.remove_prefix(kByteOrderMark.size());
    split(line, separator, fields);
    if (!fields.empty())
      return true;
  }
  return false;
}

} // namespace gnn::io
