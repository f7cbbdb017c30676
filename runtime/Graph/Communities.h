#ifndef GNN_RUNTIME_GRAPH_COMMUNITIES_H
#define GNN_RUNTIME_GRAPH_COMMUNITIES_H

#include "runtime/Graph/Links.h"

namespace gnn::runtime {

struct Communities {
  /// Each node's community, numbered from zero without gaps.
  Array<int32_t> labels;
  int64_t count = 0;
};

/// Label propagation by modularity gain, in place from `labels`, which must be below the node
/// count. No community grows much beyond one part in `resolution` of the graph's volume.
Communities propagateLabels(const Place &place, const Links &links, const Array<int32_t> &labels,
                            int resolution, int rounds);

} // namespace gnn::runtime

#endif
