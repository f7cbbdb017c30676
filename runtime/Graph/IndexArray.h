// The user's index arrays, and what is asked of them.
#ifndef GNN_RUNTIME_GRAPH_INDEXARRAY_H
#define GNN_RUNTIME_GRAPH_INDEXARRAY_H

#include "runtime/Graph/Adjacency.h"
#include "runtime/Support/Error.h"

namespace gnn::runtime {

/// An int32 or int64 vector.
struct IndexArray {
  IndexArray(const TensorView &tensor, const char *name)
      : data(tensor.data), isWide(tensor.type == ElementType::I64) {
    if (tensor.type != ElementType::I32 && !isWide)
      reject(name, " must be int32 or int64, but is ", nameOf(tensor.type));
    if (tensor.shape.size() != 1)
      reject(name, " must have one dimension, but has shape ", describe(tensor.shape));
    size = tensor.shape[0];
  }

  GNN_ANYWHERE int64_t operator[](int64_t index) const {
    return isWide ? static_cast<const int64_t *>(data)[index]
                  : static_cast<const int32_t *>(data)[index];
  }

  int64_t fetch(const Place &place, int64_t index) const {
    return isWide ? read(place, static_cast<const int64_t *>(data) + index)
                  : read(place, static_cast<const int32_t *>(data) + index);
  }

  const void *data;
  bool isWide;
  int64_t size = 0;
};

inline void checkCount(int64_t count, const char *what) {
  if (count < 0)
    reject("the number of ", what, " is negative: ", count);
  if (count > kMostElements)
    reject("the graph has ", count, " ", what, ", but at most ", kMostElements, " are supported");
}

inline void checkCounts(IndexArray sources, IndexArray destinations, int64_t sourceCount,
                        int64_t destinationCount) {
  if (destinations.size != sources.size)
    reject("there are ", sources.size, " sources, but ", destinations.size, " destinations");
  checkCount(destinationCount, "destination nodes");
  checkCount(sourceCount, "source nodes");
  checkCount(sources.size, "edges");
}

/// An edge's end that is out of range.
struct BadIndex {
  bool operator==(const BadIndex &) const = default;

  /// Stands for edges that are no longer those that a quick graph copied.
  GNN_ANYWHERE static BadIndex changed() { return {0, 0, -1, false}; }

  std::string describe() const {
    if (*this == changed())
      return "its edges were overwritten between two calls that were captured to share one plan";
    const char *role = isSource ? "source" : "destination";
    return concat("edge ", edge, " has ", role, " ", value, ", but the graph has ", nodeCount, " ",
                  role, " nodes");
  }

  int64_t edge;
  int64_t value;
  int64_t nodeCount;
  bool isSource;
};

/// The first index below `count` at which `holds`, or `count`.
template <typename Predicate>
int64_t findFirst(const Place &place, int64_t count, Predicate holds) {
  return count - maximumOf(place, count, 0, [=] GNN_ANYWHERE(int64_t index) {
           return holds(index) ? static_cast<int32_t>(count - index) : 0;
         });
}

} // namespace gnn::runtime

#endif
