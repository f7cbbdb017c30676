#ifndef GNN_LIB_IO_GRAPHS_EDGELISTCOLUMNS_H
#define GNN_LIB_IO_GRAPHS_EDGELISTCOLUMNS_H

#include "lib/IO/Graphs/EdgeListLayout.h"

#include <span>

namespace gnn::io {

/// Whether the fields are a header that says which column has the sources, and which the
/// destinations.
bool namesBothEnds(const Fields &fields);

/// Settles the layout's columns and numbers of fields, from the first edges and a header, which may
/// be empty. Rejects a table whose ids could be in other columns.
void chooseColumns(const Fields &header, std::span<const TextLines> edges, bool textualIds,
                   EdgeListLayout &layout);

/// Gives the options the columns of triples, if --type-column or a header such as
/// `head,relation,tail` says that the rows are those.
void findTripleColumns(const Fields &header, GraphReadOptions &options);

/// The same as chooseColumns, with the columns of the options.
void takeColumns(const GraphReadOptions &options, const Fields &header, const TextLines &firstEdge,
                 EdgeListLayout &layout);

} // namespace gnn::io

#endif
