#include "runtime/IO/File.h"
#include "runtime/IO/GraphFormats.h"

#include <algorithm>
#include <charconv>
#include <optional>
#include <utility>

namespace gnn::runtime {
namespace {

using Fields = std::vector<std::string_view>;

void split(std::string_view line, Fields &fields) {
  auto isSpace = [](char character) { return character == ' ' || character == '\t'; };
  fields.clear();
  for (auto at = line.begin(); (at = std::find_if_not(at, line.end(), isSpace)) != line.end();) {
    auto end = std::find_if(at, line.end(), isSpace);
    fields.emplace_back(at, end);
    at = end;
  }
}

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

enum class Symmetry : uint8_t { General, Symmetric, Skew };

class Parser {
public:
  Parser(std::string_view text, const std::filesystem::path &path)
      : rest(text), path(path.string()) {}

  GraphFile parse() {
    parseBanner();
    bool atFirstEntry = parseSizes();
    for (int64_t entry = 0; entry < entryCount; ++entry) {
      if (!std::exchange(atFirstEntry, false) && !nextDataLine())
        fail("the file ends after ", entry, " of its ", entryCount, " entries");
      dense ? parseDenseEntry() : parseEntry();
    }
    if (atFirstEntry || nextDataLine())
      fail("there are more entries than the ", entryCount, " that the size line declares");
    if (symmetry != Symmetry::General)
      mirror();
    return std::move(graph);
  }

private:
  template <typename... Parts>
  [[noreturn]] void fail(const Parts &...parts) const {
    reject(path, ":", lineNumber, ": ", parts...);
  }

  /// Moves to the next line that isn't blank.
  bool nextLine() {
    while (!rest.empty()) {
      line = {rest.begin(), std::ranges::find_if(rest, [](char character) {
                return character == '\n' || character == '\r';
              })};
      rest.remove_prefix(line.size());
      rest.remove_prefix(rest.starts_with("\r\n") ? 2 : std::min<size_t>(1, rest.size()));
      ++lineNumber;
      split(line, fields);
      if (!fields.empty())
        return true;
    }
    return false;
  }

  bool nextDataLine() {
    while (nextLine()) {
      if (!fields.front().starts_with('%'))
        return true;
      lastComment = line.substr(line.find('%') + 1);
    }
    return false;
  }

  void parseBanner() {
    if (rest.starts_with("\xEF\xBB\xBF"))
      rest.remove_prefix(3);
    if (!nextLine())
      reject(path, ": the file is empty");
    // Network Repository's files have one percent sign where the standard has two.
    std::string banner(line.substr(std::min(line.find_first_not_of("% \t"), line.size())));
    for (char &character : banner)
      character = static_cast<char>(std::tolower(static_cast<unsigned char>(character)));
    Fields words;
    split(banner, words);
    if (words.empty() || words[0] != "matrixmarket")
      fail("this is neither a SciPy .npz nor Matrix Market in ASCII or UTF-8, which starts with "
           "'%%MatrixMarket'; found ",
           excerpt(line));
    if (words.size() != 5 || words[1] != "matrix")
      fail("expected '%%MatrixMarket matrix FORMAT FIELD SYMMETRY', but found ", excerpt(line));

    dense = words[2] == "array";
    if (!dense && words[2] != "coordinate")
      fail("the format must be coordinate or array, but is ", excerpt(words[2]));
    weighted = words[3] == "real" || words[3] == "double" || words[3] == "integer" ||
               words[3] == "unsigned-integer";
    if (!weighted && (dense || words[3] != "pattern"))
      fail("the field must be ", dense ? "" : "pattern, ", "integer or real, but is ",
           excerpt(words[3]));
    if (words[4] == "symmetric" || words[4] == "hermitian")
      symmetry = Symmetry::Symmetric;
    else if (words[4] == "skew-symmetric")
      symmetry = Symmetry::Skew;
    else if (words[4] != "general")
      fail("the symmetry must be general, symmetric or skew-symmetric, but is ", excerpt(words[4]));
  }

  /// Returns whether the current line is the first entry, rather than the size line.
  bool parseSizes() {
    if (!nextDataLine())
      fail("the file ends before its size line");
    // Some of Network Repository's files have the sizes in a comment. In a pattern file that is
    // beyond doubt, as an entry has two fields and the size line three.
    Fields sizes;
    split(lastComment, sizes);
    bool commented = !weighted && fields.size() == 2 && sizes.size() == 3 &&
                     std::ranges::all_of(sizes, [](std::string_view field) {
                       return parseNumber<int64_t>(field).has_value();
                     });
    if (!commented)
      sizes = fields;
    if (sizes.size() != (dense ? 2 : 3))
      fail("expected the size line, 'ROWS COLUMNS", dense ? "" : " ENTRIES", "', but found ",
           excerpt(line));

    int64_t rows = graph.edges.destinationCount = parseSize(sizes[0], "rows");
    int64_t columns = graph.edges.sourceCount = parseSize(sizes[1], "columns");
    if (symmetry != Symmetry::General && rows != columns)
      fail("a symmetric matrix is square, but this is ", rows, " by ", columns);
    if (!dense)
      entryCount = parseSize(sizes[2], "entries");
    else if (symmetry == Symmetry::General)
      entryCount = rows * columns;
    else
      entryCount = rows * (symmetry == Symmetry::Skew ? rows - 1 : rows + 1) / 2;
    denseRow = firstDenseRow();
    return commented;
  }

  int64_t parseSize(std::string_view field, const char *what) const {
    std::optional<int64_t> size = parseNumber<int64_t>(field);
    if (!size || *size < 0 || *size > kMaxGraphSize)
      fail("the number of ", what, " must be an integer from 0 to ", kMaxGraphSize, ", but is ",
           excerpt(field));
    return *size;
  }

  int32_t parseIndex(std::string_view field, const char *axis, int64_t size) const {
    std::optional<int64_t> index = parseNumber<int64_t>(field);
    if (!index)
      fail("the ", axis, " must be an integer, but is ", excerpt(field));
    if (*index < 1 || *index > size)
      fail(axis, " ", *index, " is outside 1 to ", size,
           *index == 0 ? "; Matrix Market counts from 1" : "");
    return static_cast<int32_t>(*index - 1);
  }

  double parseValue(std::string_view field) const {
    std::optional<double> value = parseNumber<double>(field);
    if (!value)
      fail("the value must be a number such as -1.5e3, but is ", excerpt(field));
    return *value;
  }

  void add(int32_t row, int32_t column, double value) {
    if (std::ssize(graph.edges.sources) == kMaxGraphSize)
      fail("a graph has at most ", kMaxGraphSize, " edges");
    graph.edges.destinations.push_back(row);
    graph.edges.sources.push_back(column);
    if (weighted)
      graph.weights.push_back(value);
  }

  void parseEntry() {
    if (fields.size() != (weighted ? 3 : 2))
      fail("expected ", weighted ? "'ROW COLUMN VALUE'" : "'ROW COLUMN' in a pattern file",
           ", but found ", excerpt(line));
    int32_t row = parseIndex(fields[0], "row", graph.edges.destinationCount);
    int32_t column = parseIndex(fields[1], "column", graph.edges.sourceCount);
    double value = weighted ? parseValue(fields[2]) : 1;
    if (symmetry == Symmetry::Skew && row == column && value != 0)
      fail("a skew-symmetric matrix has zeros on its diagonal, but found ", excerpt(line));
    add(row, column, value);
  }

  /// An array lists its columns in turn; if it is symmetric, only their part below the diagonal.
  int32_t firstDenseRow() const {
    return symmetry == Symmetry::General ? 0 : denseColumn + (symmetry == Symmetry::Skew);
  }

  void parseDenseEntry() {
    if (fields.size() != 1)
      fail("expected one value in an array file, but found ", excerpt(line));
    if (double value = parseValue(fields[0]); value != 0)
      add(denseRow, denseColumn, value);
    if (++denseRow == graph.edges.destinationCount) {
      ++denseColumn;
      denseRow = firstDenseRow();
    }
  }

  /// An edge that is listed in both directions might be meant once, or twice.
  void rejectEdgesListedBothWays() const {
    const EdgeList &edges = graph.edges;
    std::vector<std::pair<int32_t, int32_t>> above;
    for (size_t edge = 0; edge < edges.sources.size(); ++edge)
      if (edges.destinations[edge] < edges.sources[edge])
        above.emplace_back(edges.destinations[edge], edges.sources[edge]);
    std::ranges::sort(above);
    for (size_t edge = 0; edge < edges.sources.size(); ++edge) {
      int32_t row = edges.destinations[edge];
      int32_t column = edges.sources[edge];
      if (std::ranges::binary_search(above, std::pair(column, row)))
        reject(path, ": a symmetric file lists each pair once, but this has both '", row + 1, " ",
               column + 1, "' and '", column + 1, " ", row + 1,
               "'; if it lists every edge, change the first line to 'general'");
    }
  }

  void mirror() {
    rejectEdgesListedBothWays();
    const EdgeList &edges = graph.edges;
    double sign = symmetry == Symmetry::Skew ? -1 : 1;
    for (size_t edge = 0, listed = edges.sources.size(); edge < listed; ++edge)
      if (edges.sources[edge] != edges.destinations[edge])
        add(edges.sources[edge], edges.destinations[edge],
            weighted ? sign * graph.weights[edge] : 1);
  }

  std::string_view rest;
  std::string path;
  int64_t lineNumber = 0;
  std::string_view line;
  Fields fields;
  std::string_view lastComment;

  bool dense = false;
  bool weighted = false;
  Symmetry symmetry = Symmetry::General;
  int64_t entryCount = 0;
  int32_t denseRow = 0;
  int32_t denseColumn = 0;
  GraphFile graph;
};

} // namespace

GraphFile parseMatrixMarket(std::string_view text, const std::filesystem::path &path) {
  return Parser(text, path).parse();
}

} // namespace gnn::runtime
