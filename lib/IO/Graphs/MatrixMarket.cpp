#include "lib/IO/File.h"
#include "lib/IO/Graphs/GraphFormats.h"
#include "lib/IO/Graphs/Reverses.h"

#include <algorithm>
#include <optional>
#include <utility>

namespace gnn::io {

using namespace runtime;

namespace {

enum class Symmetry : uint8_t { General, Symmetric, Skew };

class Parser : TextLines {
public:
  explicit Parser(const TextLines &lines) : TextLines(lines) {}

  GraphFile parse() {
    parseBanner();
    bool atFirstEntry = parseSizes();
    size_t room = dense ? 0 : std::min<size_t>(entryCount, rowsLeft());
    graph.edges.sources.reserve(room);
    graph.edges.destinations.reserve(room);
    graph.weights.reserve(weighted ? room : 0);
    for (int64_t entry = 0; entry < entryCount; ++entry) {
      if (PlainRow row; !dense && !atFirstEntry && nextPlain(weighted ? 3 : 2, row)) {
        addEntry(row.first, row.second, row.value);
        continue;
      }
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
  bool nextDataLine() {
    while (next()) {
      if (!fields.front().starts_with('%'))
        return true;
      lastComment = line.substr(line.find('%') + 1);
    }
    return false;
  }

  void parseBanner() {
    if (!next())
      fail("the file has only empty fields");
    TextLines first = *this;
    std::string banner;
    // Network Repository's files have one percent sign where the standard has two.
    while (!(banner = lowercase(line.substr(std::min(line.find_first_not_of("% \t"), line.size()))))
                .starts_with("matrixmarket"))
      if (parseNumber<double>(fields[0]) || !next())
        first.fail("Matrix Market starts with '%%MatrixMarket', but found ", excerpt(first.line));
    Fields words;
    split(banner, kBlanks, words);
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

  /// Some of Network Repository's files have the sizes in a comment. In a pattern file that is
  /// beyond doubt, as an entry has two fields. In another, only the number of lines can tell.
  bool areCommentedSizes(const Fields &sizes) const {
    auto isSize = [](std::string_view field) { return parseNumber<int64_t>(field).has_value(); };
    if (dense || sizes.size() != 3 || !std::ranges::all_of(sizes, isSize) ||
        fields.size() != (weighted ? 3 : 2))
      return false;
    if (!weighted)
      return true;
    int64_t later = 0;
    for (Parser ahead(*this); ahead.nextDataLine();)
      ++later;
    return parseNumber<int64_t>(fields[2]) != later && parseNumber<int64_t>(sizes[2]) == later + 1;
  }

  /// Returns whether the current line is the first entry, rather than the size line.
  bool parseSizes() {
    if (!nextDataLine())
      fail("the file ends before its size line");
    Fields sizes;
    split(lastComment, kBlanks, sizes);
    bool commented = areCommentedSizes(sizes);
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

  int64_t parseIndex(std::string_view field, const char *axis) const {
    std::optional<int64_t> index = parseNumber<int64_t>(field);
    if (!index)
      fail("the ", axis, " must be an integer, but is ", excerpt(field));
    return *index;
  }

  void checkIndex(int64_t index, const char *axis, int64_t size) const {
    if (index < 1 || index > size)
      fail(axis, " ", index, " is outside 1 to ", size,
           index == 0 ? "; Matrix Market counts from 1" : "");
  }

  double parseValue(std::string_view field) const {
    if (std::optional<double> value = parseNumber<double>(field))
      return *value;
    // Fortran writes 1.5D+03.
    std::string respelled = lowercase(field);
    std::ranges::replace(respelled, 'd', 'e');
    std::optional<double> value = parseNumber<double>(respelled);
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
    int64_t row = parseIndex(fields[0], "row");
    int64_t column = parseIndex(fields[1], "column");
    addEntry(row, column, weighted ? parseValue(fields[2]) : 1);
  }

  void addEntry(int64_t row, int64_t column, double value) {
    checkIndex(row, "row", graph.edges.destinationCount);
    checkIndex(column, "column", graph.edges.sourceCount);
    if (symmetry == Symmetry::Skew && row == column && value != 0)
      fail("a skew-symmetric matrix has zeros on its diagonal, but found ", excerpt(line));
    add(static_cast<int32_t>(row - 1), static_cast<int32_t>(column - 1), value);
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
    std::optional<size_t> edge = findEdgeListedBothWays(graph.edges);
    if (!edge)
      return;
    int32_t row = graph.edges.destinations[*edge] + 1;
    int32_t column = graph.edges.sources[*edge] + 1;
    reject(path, ": a symmetric file lists each pair once, but this has both '", row, " ", column,
           "' and '", column, " ", row,
           "'; if it lists every edge, change the first line to 'general'");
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

GraphFile parseMatrixMarket(const TextLines &lines) { return Parser(lines).parse(); }

} // namespace gnn::io
