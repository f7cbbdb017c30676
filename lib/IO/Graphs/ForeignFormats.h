// Formats that aren't read. They are known only so that an error can say how to convert them.
#ifndef GNN_LIB_IO_GRAPHS_FOREIGNFORMATS_H
#define GNN_LIB_IO_GRAPHS_FOREIGNFORMATS_H

#include "lib/IO/Graphs/TextLines.h"

namespace gnn::io {

/// Rejects GML, GraphML, Pajek, DIMACS and MATLAB files. `top` is a file's start, in lower case.
void rejectForeignFormat(std::string_view top);

/// METIS has no signature, so this reads the whole text: call it once that has failed as an edge
/// list. The error starts with the path.
void rejectMetis(TextLines lines);

} // namespace gnn::io

#endif
