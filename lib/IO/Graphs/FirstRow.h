// An edge list's first row may only look like an edge, or like a header. The whole graph tells.
#ifndef GNN_LIB_IO_GRAPHS_FIRSTROW_H
#define GNN_LIB_IO_GRAPHS_FIRSTROW_H

#include "lib/IO/Graphs/GraphFile.h"
#include "lib/IO/Graphs/TextLines.h"

#include <array>

namespace gnn::io {

/// What else the first row could be, as far as the top of the file and the user's flags tell.
struct FirstRowDoubts {
  /// The numbers of nodes and edges.
  bool counts = false;
  /// pandas' header for unnamed columns.
  bool columnNumbers = false;
  bool columnNames = false;
};

/// `graph` has the row as its first edge. Rejects the row if the other edges fit one of the doubts,
/// and adds an assumption if they only make it unlikely.
void confirmFirstEdge(const TextLines &row, FirstRowDoubts doubts, GraphFile &graph);

/// Rejects a skipped row that names one of the nodes, as `node1 node2` may.
void confirmHeading(const TextLines &row, std::array<size_t, 2> idColumns,
                    const std::vector<std::string> &labels);

/// The end of a message about a row that doesn't fit the others.
std::string headerLinesHint(const TextLines &row);

} // namespace gnn::io

#endif
