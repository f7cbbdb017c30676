#ifndef GNN_LIB_IO_GRAPHS_EDGELISTLAYOUT_H
#define GNN_LIB_IO_GRAPHS_EDGELISTLAYOUT_H

#include "lib/IO/Graphs/FirstRow.h"
#include "lib/IO/Graphs/NodeIds.h"
#include "lib/IO/Graphs/TextLines.h"

#include <algorithm>

namespace gnn::io {

/// What the top of an edge list says about the rest.
struct EdgeListLayout {
  size_t source = 0;
  size_t destination = 1;
  std::optional<size_t> weight;
  std::optional<size_t> type;
  /// Nothing names that column as weights, so its numbers must show that they are.
  bool doubtsWeights = false;
  /// A header or the user says which columns hold the ids.
  bool namesEnds = false;
  /// Rows end in NetworkX's attributes, which may hold a weight.
  bool hasDictionaries = false;
  /// The range of a row's number of fields.
  size_t fewestFields = 2;
  size_t mostFields = 2;

  /// The titles and the header, which `cat` repeats when it joins files.
  std::vector<TextLines> headings;
  FirstRowDoubts firstRowDoubts;

  DeclaredNodes nodes{.mayCountFromOne = true};
  std::optional<int64_t> declaredEdges;
  bool isKonect = false;
  /// KONECT's header names a kind of weights.
  bool calledWeighted = false;
  /// KONECT's `% sym`, which asks for both directions.
  bool symmetric = false;
  /// SNAP's remark, on files that may or may not list both.
  bool calledUndirected = false;
  std::vector<std::string> assumptions;
};

/// A spreadsheet's error, such as `#N/A`, is a damaged cell. Among textual ids, `#tag` is a node.
inline bool isComment(std::string_view field, bool textualIds) {
  auto isMark = [](char character) { return character == '#' || character == '%'; };
  if (field.empty() || !isMark(field[0]))
    return false;
  if (field.size() == 1 || field[1] == ' ' || isMark(field[1]))
    return true;
  return !textualIds && field != "#N/A" && field != "#NAME?" && field != "#DIV/0!" &&
         field != "#REF!" && field != "#VALUE!" && field != "#NUM!";
}

/// A spreadsheet's table may start after some empty columns.
inline size_t marginOf(const Fields &fields) {
  return std::ranges::find_if_not(fields, &std::string_view::empty) - fields.begin();
}

/// Leaves `lines` at the first edge, with the right separator, or with no fields if there is none.
EdgeListLayout findLayout(TextLines &lines, const GraphReadOptions &given);

} // namespace gnn::io

#endif
