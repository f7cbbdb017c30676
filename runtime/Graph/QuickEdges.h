// What a quick graph holds, and its one kind of plan. docs/internals/plans.md describes that.
#ifndef GNN_RUNTIME_GRAPH_QUICKEDGES_H
#define GNN_RUNTIME_GRAPH_QUICKEDGES_H

#include "runtime/Graph/Adjacency.h"
#include "runtime/Graph/Plan.h"

#include <span>

namespace gnn::runtime {

struct Mailbox;

/// A copy of an edge list, in which both ends of an edge with a bad index are -1.
struct QuickEdges {
  /// On a GPU, only enqueues, after rejecting what this thread's mailbox holds.
  static QuickEdges copy(const Place &place, const TensorView &sources,
                         const TensorView &destinations, int64_t sourceCount,
                         int64_t destinationCount);

  int64_t size() const { return static_cast<int64_t>(sources.byteCount() / sizeof(int32_t)); }
  QuickEdges reversed() const;
  /// Waits, and rejects the first bad index.
  void check(const Place &place) const;
  /// Checks the edges, and sorts them as a full graph does.
  Adjacency adjacency(const Place &place) const;
  /// Only enqueues.
  void copyTo(const Place &place, int64_t *from, int64_t *to) const;
  /// Enqueues a comparison with the given edges. Any difference then counts as a bad index.
  void expect(const Place &place, const TensorView &from, const TensorView &to) const;
  /// Enqueues a kernel that fills the results with NaN if an index is bad. It needs a mailbox.
  void poisonIfBad(const Place &place, std::span<const std::span<std::byte>> results) const;

  int64_t sourceCount = 0;
  int64_t destinationCount = 0;
  Buffer sources;
  Buffer destinations;
  /// A BadIndex, whose edge is -1 if there is none. Empty if an EdgeCheck made the copy.
  Buffer firstBad;
  /// Null unless a GPU may yet meet a bad index that nobody is waiting to hear of.
  Mailbox *mailbox = nullptr;
  std::shared_ptr<const Completion> completion;
};

/// Rejects a bad index that a GPU has left in the mailbox, and empties it. Null holds nothing.
void rejectReported(Mailbox *mailbox);
/// Where the quick graphs that this thread makes report to.
Mailbox *threadMailbox();

/// The arrays of a `csr` plan, and of a `gather` plan for any parameters. Only enqueues.
/// With `bothWays`, the same sort gives a second plan, of the reversed edges.
std::vector<Plan> planQuickly(const Place &place, const QuickEdges &edges, bool selfLoops,
                              bool bothWays);

} // namespace gnn::runtime

#endif
