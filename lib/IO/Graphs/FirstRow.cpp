#include "lib/IO/Graphs/FirstRow.h"

#include "lib/IO/File.h"

#include <algorithm>

namespace gnn::io {

using namespace runtime;

namespace {

/// pandas heads unnamed columns with `0,1`.
bool mayNumberColumns(const TextLines &row) {
  for (size_t column = 0; column < row.fields.size(); ++column)
    if (row.fields[column] != std::to_string(column))
      return false;
  return true;
}

/// So many lists start with the edge `0 1` that it only gets a note.
bool isPairWithSpace(const TextLines &row) {
  return row.fields.size() == 2 && row.line.find(' ') != std::string_view::npos;
}

/// Whether the edges after the first could be those of a graph with `count` nodes.
bool fitsNodeCount(int64_t count, const GraphFile &graph) {
  std::vector<int32_t> ids(graph.edges.sources.begin() + 1, graph.edges.sources.end());
  ids.insert(ids.end(), graph.edges.destinations.begin() + 1, graph.edges.destinations.end());
  std::ranges::sort(ids);
  int32_t largest = ids.back();
  int64_t distinct = std::ranges::unique(ids).begin() - ids.begin();
  if (!graph.labels.empty())
    return count >= distinct;
  return count > largest || (count == distinct && ids.size() > 2);
}

/// Whether one number counts the other rows, with or without reverses, and another their nodes.
bool mayBeCounts(const TextLines &row, const GraphFile &graph) {
  std::vector<int64_t> counts;
  for (std::string_view field : row.fields)
    counts.push_back(parseNumber<int32_t>(field).value_or(-1));
  int64_t rows = std::ssize(graph.edges.sources) - 1;
  if (rows == 0 || std::ranges::min(counts) < 0)
    return false;
  for (size_t column = 0; column < std::min<size_t>(counts.size(), 3); ++column) {
    int64_t edges = counts[column];
    // Many short lists start with a 1, so only the usual `NODES 1` is taken for counts.
    bool countsRows = edges == 1 ? rows == 1 && column > 0
                                 : edges == rows || 2 * edges == rows || edges == 2 * rows;
    if (countsRows && fitsNodeCount(counts[column == 0 ? 1 : 0], graph))
      return true;
  }
  return false;
}

/// The names of columns meet no other node.
bool standsApart(const EdgeList &edges) {
  auto isFirstEnd = [&](int32_t node) {
    return node == edges.sources.front() || node == edges.destinations.front();
  };
  for (size_t edge = 1; edge < edges.sources.size(); ++edge)
    if (isFirstEnd(edges.sources[edge]) != isFirstEnd(edges.destinations[edge]))
      return false;
  return edges.sources.size() > 1;
}

} // namespace

void confirmFirstEdge(const TextLines &row, FirstRowDoubts doubts, GraphFile &graph) {
  auto refuse = [&](const char *alternative) {
    row.fail(excerpt(row.line), " could be an edge, or ", alternative, "; give --header-lines ",
             row.number, " to skip it, or --header-lines ", row.number - 1, " if it is an edge");
  };
  if (graph.edges.sources.empty())
    return;
  bool mayBeNumbers = doubts.columnNumbers && mayNumberColumns(row);
  if (mayBeNumbers && !isPairWithSpace(row))
    refuse("the header that pandas gives unnamed columns");
  if (doubts.counts && mayBeCounts(row, graph))
    refuse("the numbers of nodes and edges");
  if (doubts.columnNames && standsApart(graph.edges))
    refuse("a header, as it has no link to any other node");
  if (mayBeNumbers || doubts.columnNames)
    graph.assumptions.push_back(concat("line ", row.number, " is an edge, not a heading: ",
                                       excerpt(row.line), " (--header-lines)"));
}

void confirmHeading(const TextLines &row, std::array<size_t, 2> idColumns,
                    const std::vector<std::string> &labels) {
  if (std::ranges::max(idColumns) >= row.fields.size())
    return;
  for (size_t column : idColumns) {
    std::string name = lowercase(row.fields[column]);
    auto node = std::ranges::find_if(labels, [&](const std::string &label) {
      return label.size() == name.size() && lowercase(label) == name;
    });
    if (node != labels.end() && !parseNumber<double>(name))
      row.fail(excerpt(row.line), " looks like a header, but ", excerpt(*node),
               " is also a node; remove any second header, or give --header-lines ", row.number,
               " to skip this line, or --header-lines ", row.number - 1, " if it is an edge");
  }
}

std::string headerLinesHint(const TextLines &row) {
  return concat("; if line ", row.number, " holds counts or a title, give --header-lines ",
                row.number);
}

} // namespace gnn::io
