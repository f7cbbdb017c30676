#include "lib/IO/Graphs/EdgeListColumns.h"

#include "lib/IO/File.h"
#include "lib/IO/Graphs/FirstRow.h"

#include <algorithm>
#include <array>

namespace gnn::io {

using namespace runtime;

namespace {

using Names = std::span<const std::string_view>;
constexpr auto kSourceNames = std::to_array<std::string_view>(
    {"source", "src", "from", "sourceid", "srcid", "sourcenode", "fromid", "fromnode", "fromnodeid",
     "startid", "node1", "id1"});
constexpr auto kDestinationNames = std::to_array<std::string_view>(
    {"target", "dst", "to", "destination", "dest", "targetid", "dstid", "targetnode", "toid",
     "tonode", "tonodeid", "endid", "node2", "id2"});
constexpr auto kWeightNames =
    std::to_array<std::string_view>({"weight", "weights", "edgeweight", "value", "rating"});
constexpr auto kHeadNames = std::to_array<std::string_view>({"head", "subject"});
constexpr auto kRelationNames = std::to_array<std::string_view>({"relation", "predicate"});
constexpr auto kTailNames = std::to_array<std::string_view>({"tail", "object"});
/// What pandas, R and spreadsheets put above a column of row names.
constexpr auto kRowNameNames = std::to_array<std::string_view>({"", "unnamed0"});
/// Neither ids nor weights.
constexpr auto kOtherNames =
    std::to_array<std::string_view>({"id", "index", "time", "timestamp", "ts", "date", "year",
                                     "type", "relation", "label", "edgeid", "graphid", "key"});

/// Without case, spaces, underscores, colons and a comment's mark.
std::vector<std::string> plainNames(const Fields &header) {
  std::vector<std::string> names;
  for (std::string_view field : header)
    std::erase_if(names.emplace_back(lowercase(field)), [](char character) {
      return character == ' ' || character == '_' || character == ':' || character == '#';
    });
  return names;
}

bool isAmong(std::string_view name, Names names) {
  return std::ranges::find(names, name) != names.end();
}

std::optional<size_t> findColumn(const std::vector<std::string> &header, Names names) {
  auto found = std::ranges::find_first_of(header, names);
  return found == header.end() ? std::nullopt : std::optional<size_t>(found - header.begin());
}

struct Ends {
  size_t source;
  size_t destination;
};

std::optional<Ends> findTripleEnds(const std::vector<std::string> &header) {
  std::optional<size_t> head = findColumn(header, kHeadNames);
  std::optional<size_t> tail = findColumn(header, kTailNames);
  if (head && tail && findColumn(header, kRelationNames))
    return Ends{*head, *tail};
  return std::nullopt;
}

std::optional<Ends> findNamedEnds(const std::vector<std::string> &header) {
  std::optional<size_t> source = findColumn(header, kSourceNames);
  std::optional<size_t> destination = findColumn(header, kDestinationNames);
  if (source && destination)
    return Ends{*source, *destination};
  // As in source_page and target_page, side by side.
  for (const auto &[from, to] :
       {std::pair<std::string, std::string>("source", "target"), {"src", "dst"}})
    for (size_t column = 0; column + 1 < header.size(); ++column)
      if (header[column].starts_with(from))
        if (std::string thing = header[column].substr(from.size());
            header[column + 1] == to + thing && !isAmong(thing, kOtherNames))
          return Ends{column, column + 1};
  return findTripleEnds(header);
}

/// The first two columns, after any that are empty or hold row names.
Ends findUnnamedEnds(const std::vector<std::string> &header, std::span<const TextLines> edges) {
  const Fields &edge = edges.front().fields;
  size_t first = header.empty() ? marginOf(edge) : 0;
  for (const TextLines &row : edges)
    first = std::min(first, marginOf(row.fields));
  while (first < header.size() && isAmong(header[first], kRowNameNames))
    ++first;
  return first + 2 > edge.size() ? Ends{0, 1} : Ends{first, first + 1};
}

/// A word, a code or a date, as against a number that is right or badly written.
bool isTextAt(const Fields &fields, size_t column) {
  if (column >= fields.size() || fields[column].empty())
    return false;
  std::string field = lowercase(fields[column]);
  std::ranges::replace(field, ',', '.');
  auto isLetter = [](char character) { return character >= 'a' && character <= 'z'; };
  auto isDateMark = [](char character) { return character == '-' || character == '/'; };
  return !parseNumber<double>(field) &&
         (std::ranges::any_of(field, isLetter) || std::ranges::count_if(field, isDateMark) == 2 ||
          field.find_first_of("0123456789") == std::string::npos);
}

bool hasColumn(const Fields &edge, size_t column) {
  return column < edge.size() && !isComment(edge[column], false);
}

bool isNamed(const std::vector<std::string> &header, size_t column, Names names) {
  return column < header.size() && isAmong(header[column], names);
}

/// A column that is named as weights, or else the one after the ids, if it holds numbers.
void findWeights(const std::vector<std::string> &header, std::span<const TextLines> edges,
                 EdgeListLayout &layout) {
  if (std::optional<size_t> named = findColumn(header, kWeightNames);
      named && named != layout.source && named != layout.destination) {
    layout.weight = named;
    return;
  }
  size_t next = std::max(layout.source, layout.destination) + 1;
  auto holdsText = [&](const TextLines &row) {
    return next >= row.fields.size() || row.fields[next].empty() || isTextAt(row.fields, next);
  };
  if (!hasColumn(edges.front().fields, next) || isNamed(header, next, kOtherNames) ||
      std::ranges::all_of(edges, holdsText))
    return;
  layout.weight = next;
  layout.doubtsWeights = !layout.calledWeighted;
}

/// Whether the first two columns are the only ones that could hold the ids.
bool settlesUnnamedEnds(const std::vector<std::string> &header, const Fields &edge,
                        const EdgeListLayout &layout, bool textualIds) {
  size_t next = layout.destination + 1;
  if (!hasColumn(edge, next) || layout.isKonect)
    return true;
  for (size_t column : {layout.source, layout.destination})
    if (isNamed(header, column, kOtherNames) || isNamed(header, column, kWeightNames))
      return false;
  // A column of unnamed numbers is judged as it is read.
  if (layout.weight == next || isNamed(header, next, kOtherNames))
    return true;
  return !textualIds && std::ranges::none_of(std::span(edge).subspan(next), [](auto field) {
    return parseNumber<double>(field).has_value();
  });
}

void countFields(const Fields &header, const Fields &edge, EdgeListLayout &layout) {
  size_t used = std::max({layout.source, layout.destination, layout.weight.value_or(0),
                          layout.type.value_or(0)}) +
                1;
  size_t present = used;
  while (hasColumn(edge, present))
    ++present;
  layout.fewestFields = header.empty() && !layout.isKonect ? present : used;
  layout.mostFields = std::max(present, header.size());
}

} // namespace

bool namesBothEnds(const Fields &fields) { return findNamedEnds(plainNames(fields)).has_value(); }

void chooseColumns(const Fields &header, std::span<const TextLines> edges, bool textualIds,
                   EdgeListLayout &layout) {
  const Fields &edge = edges.front().fields;
  std::vector<std::string> names = plainNames(header);
  std::optional<Ends> named = findNamedEnds(names);
  Ends ends = named ? *named : findUnnamedEnds(names, edges);
  layout.namesEnds = named.has_value();
  layout.source = ends.source;
  layout.destination = ends.destination;
  size_t used = std::max(ends.source, ends.destination) + 1;
  if (edge.size() == used + 1 && isDictionary(edge.back())) {
    layout.hasDictionaries = true;
    layout.fewestFields = layout.mostFields = edge.size();
    return;
  }
  if (header.empty() && edge.size() > used && isDictionary(edge.back()))
    edges.front().fail("expected two ids before the attributes in ", excerpt(edges.front().line),
                       "; if ids have spaces, write the file with another delimiter");

  findWeights(names, edges, layout);
  if (!named && !settlesUnnamedEnds(names, edge, layout, textualIds))
    edges.front().fail(
        "nothing says which columns of ", excerpt(edges.front().line),
        " hold the source and the target; give --columns, such as 1,2, or --type-column 2 for "
        "triples with the relation in the middle");
  countFields(header, edge, layout);
  if (layout.mostFields > 2 || layout.source != 0)
    layout.assumptions.push_back(
        concat("ids are in columns ", layout.source + 1, " and ", layout.destination + 1,
               layout.weight ? concat(", and weights in column ", *layout.weight + 1)
                             : ", and there are no weights",
               " (--columns)"));
}

void findTripleColumns(const Fields &header, GraphReadOptions &options) {
  std::vector<std::string> names = plainNames(header);
  if (std::optional<size_t> relation = findColumn(names, kRelationNames);
      !options.typeColumn && options.columns.empty() && relation && findTripleEnds(names))
    options.typeColumn = *relation + 1;
  if (!options.typeColumn || !options.columns.empty())
    return;
  size_t type = *options.typeColumn - 1;
  Ends ends = findNamedEnds(names).value_or(Ends{type == 0 ? 1U : 0U, type <= 1 ? 2U : 1U});
  std::optional<size_t> weight = findColumn(names, kWeightNames);
  for (std::optional<size_t> column : {std::optional(ends.source), {ends.destination}, weight})
    if (column)
      options.columns.push_back(static_cast<int64_t>(*column) + 1);
}

void takeColumns(const GraphReadOptions &options, const Fields &header, const TextLines &firstEdge,
                 EdgeListLayout &layout) {
  const std::vector<int64_t> &columns = options.columns;
  const Fields &edge = firstEdge.fields;
  if (options.typeColumn > std::ssize(edge))
    firstEdge.fail("expected a type in column ", *options.typeColumn, ", but found ", edge.size(),
                   " fields in ", excerpt(firstEdge.line), headerLinesHint(firstEdge));
  if (options.typeColumn) {
    if (std::ranges::count(columns, *options.typeColumn) > 0)
      firstEdge.fail("the header names column ", *options.typeColumn,
                     " as ids or weights, but so does --type-column; give --columns too");
    layout.type = *options.typeColumn - 1;
    layout.assumptions.push_back(concat("ids are in columns ", columns[0], " and ", columns[1],
                                        ", and types in column ", *options.typeColumn,
                                        " (--columns, --type-column)"));
  }
  if (int64_t last = std::ranges::max(columns); last > std::ssize(edge))
    firstEdge.fail("--columns asks for column ", last, ", but found ", edge.size(), " fields in ",
                   excerpt(firstEdge.line), headerLinesHint(firstEdge));
  layout.namesEnds = true;
  layout.source = columns[0] - 1;
  layout.destination = columns[1] - 1;
  if (columns.size() == 3 && columns[2] == std::ssize(edge) && isDictionary(edge.back())) {
    layout.hasDictionaries = true;
    layout.fewestFields = layout.mostFields = edge.size();
    return;
  }
  if (columns.size() == 3)
    layout.weight = columns[2] - 1;
  countFields(header, edge, layout);
}

} // namespace gnn::io
