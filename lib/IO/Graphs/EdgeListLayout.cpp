#include "lib/IO/Graphs/EdgeListLayout.h"

#include "lib/IO/File.h"
#include "lib/IO/Graphs/EdgeListColumns.h"

#include <algorithm>
#include <array>
#include <span>
#include <utility>

namespace gnn::io {

using namespace runtime;

namespace {

/// The rows that are searched for a header and the first edge.
constexpr size_t kTopRows = 32;

bool isHeader(const TextLines &row) { return namesBothEnds(row.fields); }

bool isNumberAt(const Fields &fields, size_t column) {
  return column < fields.size() && parseNumber<double>(fields[column]);
}

/// In the columns that were asked for, or else in the first two.
bool hasNumericIds(const TextLines &row, const GraphReadOptions &options) {
  if (!options.columns.empty())
    return isNumberAt(row.fields, options.columns[0] - 1) &&
           isNumberAt(row.fields, options.columns[1] - 1);
  size_t margin = marginOf(row.fields);
  return isNumberAt(row.fields, margin) && isNumberAt(row.fields, margin + 1);
}

void separateBy(TextLines &row, char separator) {
  row.separator = separator;
  split(row.line, separator, row.fields);
}

/// Prefers a separator that leaves two numbers, or two ids and a dictionary, and then any that
/// occurs.
void guessSeparator(TextLines &row, const GraphReadOptions &options) {
  std::optional<char> occurring;
  for (char separator : {'\t', ';', '|', ',', kBlanks}) {
    separateBy(row, separator);
    if (hasNumericIds(row, options) || (row.fields.size() == 3 && isDictionary(row.fields[2])))
      return;
    if (!occurring && row.fields.size() != 1)
      occurring = separator;
  }
  separateBy(row, occurring.value_or(kBlanks));
}

/// KONECT starts with `% sym|asym|bip WEIGHTS`, and then perhaps `% EDGES NODES NODES`. Returns
/// whether the row is one of these.
bool readComment(const TextLines &row, bool &afterKind, EdgeListLayout &layout) {
  std::string text = lowercase(row.line);
  std::ranges::replace_if(
      text,
      [](char character) {
        return std::string_view("#%,;|\"").find(character) != std::string_view::npos;
      },
      ' ');
  Fields words;
  split(text, kBlanks, words);
  if (words.empty())
    return false;
  if (std::exchange(afterKind, false) && words.size() == 3) {
    std::array<int64_t, 3> sizes{};
    for (size_t i = 0; i < sizes.size(); ++i)
      sizes[i] = parseNumber<int64_t>(words[i]).value_or(-1);
    if (std::ranges::min(sizes) < 0)
      return false;
    if (std::ranges::max(sizes) > kMaxGraphSize)
      row.fail("a graph has at most ", kMaxGraphSize, " nodes and edges, but found ",
               excerpt(row.line));
    layout.declaredEdges = sizes[0];
    layout.nodes.sources = sizes[1];
    layout.nodes.destinations = sizes[2];
    return true;
  }
  layout.calledUndirected |= words[0] == "undirected";
  if (row.line.find('%') == std::string_view::npos || words.size() > 3)
    return false;
  bool symmetric = words[0] == "sym" || words[0] == "undirected";
  bool bipartite = words[0] == "bip" || words[0] == "bipartite";
  afterKind = symmetric || bipartite || words[0] == "asym" || words[0] == "directed";
  layout.symmetric |= symmetric;
  layout.nodes.bipartite |= bipartite;
  layout.isKonect |= afterKind;
  constexpr auto kWeighted = std::to_array<std::string_view>(
      {"weighted", "positive", "posweighted", "signed", "multiweighted", "multiposweighted",
       "multisigned", "dynamic"});
  layout.calledWeighted |= afterKind && std::ranges::find_first_of(words, kWeighted) != words.end();
  return afterKind;
}

struct Top {
  /// The first rows that aren't comments, each split in the way that suits it.
  std::vector<TextLines> rows;
  /// How many of them are within --header-lines. Only its last few are kept.
  size_t skipped = 0;
  /// Column names in a comment, as SNAP has them.
  Fields commentedHeader;
};

Top readTop(TextLines lines, const GraphReadOptions &options, EdgeListLayout &layout) {
  Top top;
  bool afterKind = false;
  bool amongEdges = false;
  while (top.rows.size() - top.skipped < kTopRows && lines.next()) {
    TextLines row = lines;
    guessSeparator(row, options);
    if (row.fields.empty())
      continue;
    if (!isComment(row.fields[0], options.relabel)) {
      // Network Repository leaves out the space in `% sym`.
      if (top.rows.empty() && row.line.starts_with('%') && readComment(row, afterKind, layout))
        continue;
      if (row.number > options.headerLines.value_or(0))
        amongEdges |= hasNumericIds(row, options);
      else if (top.skipped == kTopRows)
        top.rows.erase(top.rows.begin());
      else
        ++top.skipped;
      top.rows.push_back(std::move(row));
    } else if (!amongEdges) {
      readComment(row, afterKind, layout);
      row.line.remove_prefix(std::min(row.line.find_first_not_of("#% \t"), row.line.size()));
      guessSeparator(row, options);
      if (isHeader(row))
        top.commentedHeader = row.fields;
    }
  }
  return top;
}

/// pandas writes `,0,1` above a frame whose columns have no names.
bool isFrameHeader(const Fields &fields, const Fields &next) {
  return fields.size() >= 3 && fields[0].empty() && fields[1] == "0" && fields[2] == "1" &&
         !next[0].empty();
}

bool isIdColumn(size_t column, const Fields &fields, const GraphReadOptions &options) {
  if (options.columns.empty())
    return column < marginOf(fields) + 2;
  return std::cmp_equal(column + 1, options.columns[0]) ||
         std::cmp_equal(column + 1, options.columns[1]);
}

/// Whether the first row has a word above a column of numbers, such as `score` above weights.
bool namesNumbers(std::span<const TextLines> rows, const GraphReadOptions &options) {
  constexpr auto kMissing =
      std::to_array<std::string_view>({"", "-", "?", "na", "n/a", "none", "null"});
  auto holdsNumber = [](const Fields &row, size_t column) {
    std::string field(column < row.size() ? row[column] : "");
    std::ranges::replace(field, ',', '.');
    return parseNumber<double>(field).has_value();
  };
  const Fields &first = rows.front().fields;
  std::vector<Fields> others;
  for (const TextLines &row : rows)
    if (row.fields != first)
      others.push_back(row.fields);
  for (size_t column = 0; column < first.size(); ++column) {
    // Most are enough, so that a damaged cell is blamed rather than the header.
    auto numbers =
        std::ranges::count_if(others, [&](const Fields &row) { return holdsNumber(row, column); });
    if (2 * numbers > std::ssize(others) && !isIdColumn(column, first, options) &&
        !holdsNumber(first, column) && !first[column].starts_with('#') &&
        std::ranges::count(kMissing, lowercase(first[column])) == 0)
      return true;
  }
  return false;
}

bool mayBeNames(std::span<const TextLines> edges, const GraphReadOptions &options) {
  const Fields &first = edges.front().fields;
  for (size_t column = 0; column < first.size(); ++column)
    if (!isIdColumn(column, first, options) &&
        (isNumberAt(first, column) || isDictionary(first[column])))
      return false;
  return !std::ranges::all_of(edges,
                              [&](const TextLines &row) { return hasNumericIds(row, options); });
}

size_t findFirstEdge(std::span<const TextLines> rows, const GraphReadOptions &options) {
  auto isNumeric = [&](const TextLines &row) { return hasNumericIds(row, options); };
  auto numeric = std::ranges::find_if(rows, isNumeric);
  if (auto header = std::find_if(rows.begin(), numeric, isHeader); header != numeric)
    return header - rows.begin() + 1;
  if (rows.size() > 1 && isFrameHeader(rows[0].fields, rows[1].fields))
    return 1;
  auto isLike = [](const TextLines &row, const TextLines &edge) {
    return row.separator == edge.separator && row.fields.size() == edge.fields.size();
  };
  // A table has one header, so several rows of words above the numbers may be edges too.
  auto hasWordsAsIds = [&] {
    auto isLikeEdge = [&](const TextLines &row) { return isLike(row, *numeric); };
    return numeric == rows.end() || !std::all_of(numeric, rows.end(), isNumeric) ||
           std::count_if(rows.begin(), numeric, isLikeEdge) > 1;
  };
  if (options.relabel && hasWordsAsIds()) {
    // BioSNAP's `#Drug Gene` is no edge, unless other ids are tags too.
    auto hasTag = [](const TextLines &row) { return row.line.find('#') != std::string_view::npos; };
    if (rows.size() > 1 && rows[0].line.starts_with('#') &&
        std::ranges::none_of(rows.subspan(1), hasTag))
      return 1 + findFirstEdge(rows.subspan(1), options);
    // Words could be ids, so a title shows only by its separator, or by being one field.
    const TextLines &middle = rows[rows.size() / 2];
    auto table = std::ranges::find_if(rows, [&](const TextLines &row) {
      return row.separator == middle.separator && row.fields.size() > 1;
    });
    return table - rows.begin() +
           (table != rows.end() && namesNumbers({table, rows.end()}, options));
  }
  if (numeric == rows.end() && !options.columns.empty())
    rows.back().fail("expected integer ids in columns ", options.columns[0], " and ",
                     options.columns[1], " (--columns), but found ", excerpt(rows.back().line));
  if (numeric == rows.end())
    rows.front().fail("expected an edge list, with two integer ids to a line, but found ",
                      excerpt(rows.front().line),
                      "; --relabel takes textual ids, and --columns takes ids in other columns");
  // A damaged edge must not pass for a title.
  auto hasNumberAsId = [&](const TextLines &row) {
    if (options.columns.empty())
      return isNumberAt(row.fields, 1);
    return isNumberAt(row.fields, options.columns[0] - 1) ||
           isNumberAt(row.fields, options.columns[1] - 1);
  };
  return std::find_if(rows.begin(), numeric,
                      [&](const TextLines &row) {
                        return (isNumberAt(row.fields, 0) &&
                                row.fields.size() <= numeric->fields.size()) ||
                               (isLike(row, *numeric) && hasNumberAsId(row));
                      }) -
         rows.begin();
}

/// The column names in the row above the first edge, if that is what it holds.
Fields headerIn(const TextLines &above, const TextLines &edge) {
  Fields header = above.fields;
  bool splitAlike = above.separator == edge.separator;
  // R's write.table numbers the rows, in quotes, and leaves that column out of the header.
  if (splitAlike && header.size() + 1 == edge.fields.size() && above.line.starts_with('"') &&
      edge.line.starts_with("\"1\""))
    header.insert(header.begin(), "");
  return isHeader(above) || (splitAlike && header.size() == edge.fields.size()) ? header : Fields();
}

/// Text may hold any separator, so the header's is likelier than a guess, if it fits.
void separateLike(const TextLines &header, TextLines &edge) {
  char guessed = edge.separator;
  separateBy(edge, header.separator);
  if (edge.fields.size() != header.fields.size())
    separateBy(edge, guessed);
}

void keepHeadings(std::span<TextLines> headings, char separator, const GraphReadOptions &options,
                  EdgeListLayout &layout) {
  for (TextLines &row : headings) {
    if (!options.headerLines)
      layout.assumptions.push_back(
          concat("line ", row.number, " is a heading: ", excerpt(row.line)));
    separateBy(row, separator);
    // Further down, a row of numbers is an edge.
    if (!std::ranges::all_of(row.fields,
                             [](auto field) { return parseNumber<double>(field).has_value(); }))
      layout.headings.push_back(row);
  }
}

} // namespace

EdgeListLayout findLayout(TextLines &lines, const GraphReadOptions &given) {
  // The first edge is found by its ids, so their columns are assumed until a header names them.
  GraphReadOptions options = given;
  findTripleColumns({}, options);
  bool textualIds = options.relabel;
  EdgeListLayout layout;
  auto [rows, skipped, commentedHeader] = readTop(lines, options, layout);
  size_t first = options.headerLines || rows.empty() ? skipped : findFirstEdge(rows, options);
  if (first == rows.size()) {
    if (options.typeColumn)
      layout.type = *options.typeColumn - 1;
    if (!options.headerLines && !rows.empty() && !isHeader(rows.back()))
      rows.back().fail("expected two ids, but found ", excerpt(rows.back().line));
    return layout;
  }

  std::span edges = std::span(rows).subspan(first);
  if (textualIds && first > 0 && isHeader(rows[first - 1]))
    for (TextLines &edge : edges)
      separateLike(rows[first - 1], edge);
  lines = edges.front();
  Fields header = first > 0 ? headerIn(rows[first - 1], lines) : Fields();
  // Lists of numbers mix tabs with spaces.
  if (lines.separator == '\t' && !textualIds && header.size() <= 2) {
    size_t tabbed = lines.fields.size();
    separateBy(lines, kBlanks);
    if (lines.fields.size() != tabbed)
      separateBy(lines, '\t');
  }
  if (header.empty() && commentedHeader.size() == lines.fields.size())
    header = commentedHeader;
  edges.front() = lines;
  keepHeadings(std::span(rows).first(first), lines.separator, options, layout);
  if (!options.headerLines && !layout.declaredEdges) {
    FirstRowDoubts &doubts = layout.firstRowDoubts;
    doubts.counts = !namesBothEnds(header);
    doubts.columnNumbers = header.empty() && !layout.isKonect;
    doubts.columnNames = doubts.columnNumbers && textualIds && mayBeNames(edges, options);
  }
  options = given;
  findTripleColumns(header, options);
  if (options.columns.empty())
    chooseColumns(header, edges, textualIds, layout);
  else
    takeColumns(options, header, lines, layout);
  return layout;
}

} // namespace gnn::io
