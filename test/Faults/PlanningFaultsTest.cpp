// The host plans a graph with the code that a GPU does, so it can stand in for one that fills up.

#include "test/Runtime/Graph/Samples.h"

#include <cstdlib>
#include <new>

namespace {

/// If negative, there is no end to them.
int64_t buffersLeft = -1;
int64_t liveBuffers = 0;

} // namespace

// Only a Buffer asks for an alignment.
void *operator new(size_t bytes, std::align_val_t alignment) {
  void *memory = nullptr;
  if (buffersLeft == 0 || posix_memalign(&memory, static_cast<size_t>(alignment), bytes) != 0)
    throw std::bad_alloc();
  --buffersLeft;
  ++liveBuffers;
  return memory;
}

void operator delete(void *memory, std::align_val_t /*alignment*/) noexcept {
  --liveBuffers;
  std::free(memory);
}

namespace gnn::runtime {
namespace {

std::map<std::string, std::vector<uint8_t>> contentsOf(const Plan &plan) {
  std::map<std::string, std::vector<uint8_t>> arrays;
  for (const auto &[name, buffer] : plan.arrays)
    arrays[name] = arrayOf<uint8_t>(kHost, plan, name);
  return arrays;
}

void expectRecoveryAtEachAllocation(Effort effort, const PlanFormat &format) {
  EdgeList edges = skewedEdges(80, 80, 300);
  auto expected = contentsOf(*Graph::fromEdgeList(kHost, edges, effort)->plan(kHost, format));
  for (int64_t allowed = 0;; ++allowed) {
    std::shared_ptr<Graph> graph;
    auto plan = [&] {
      if (!graph)
        graph = Graph::fromEdgeList(kHost, edges, effort);
      return graph->plan(kHost, format);
    };
    bool ranOut = false;
    buffersLeft = allowed;
    try {
      plan();
    } catch (const std::bad_alloc &) {
      ranOut = true;
    }
    buffersLeft = -1;
    ASSERT_EQ(contentsOf(*plan()), expected) << "after " << allowed << " buffers";
    graph.reset();
    ASSERT_EQ(liveBuffers, 0) << "after " << allowed << " buffers";
    if (!ranOut) {
      EXPECT_GT(allowed, 5);
      return;
    }
  }
}

TEST(PlanningFaults, AGraphThatRanOutOfMemoryLaterGivesTheSamePlan) {
  PlanFormat hybrid = with(tileFormat(RowOrder::Clustered), "min_edges", 2);
  for (Effort effort : {Effort::Full, Effort::Quick})
    for (const PlanFormat &format : {gatherFormat(), lockstepFormat(), hybrid})
      expectRecoveryAtEachAllocation(effort, with(with(format, "self_loops", 1), "reversed", 1));
}

} // namespace
} // namespace gnn::runtime
