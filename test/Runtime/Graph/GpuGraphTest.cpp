#include "runtime/Cuda/Gpu.h"
#include "test/Runtime/Graph/Samples.h"

namespace gnn::runtime {
namespace {

/// Whatever the GPU builds must equal what the host does.
class GpuGraphTest : public testing::Test {
protected:
  void SetUp() override {
    try {
      describeGpu(gpu.device);
    } catch (const Error &error) {
      GTEST_SKIP() << error.what();
    }
  }

  template <typename Compare>
  void onEachGraph(Compare compare) {
    std::map<std::string, EdgeList> graphs = awkwardGraphs();
    graphs["large"] = skewedEdges(140000, 140000, 1200000);
    for (const auto &[name, edges] : graphs) {
      SCOPED_TRACE(name);
      compare(*Graph::fromEdgeList(kHost, edges), *Graph::fromEdgeList(gpu, edges));
    }
  }

  void expectEqualPlans(const Graph &onHost, const Graph &onGpu, const PlanFormat &format) {
    SCOPED_TRACE(format.kind + testing::PrintToString(format.parameters));
    std::shared_ptr<const Plan> expected = onHost.plan(kHost, format);
    std::shared_ptr<const Plan> actual = onGpu.plan(gpu, format);
    EXPECT_EQ(actual->counts, expected->counts);
    ASSERT_EQ(actual->arrays.size(), expected->arrays.size());
    for (const auto &[name, buffer] : expected->arrays)
      EXPECT_EQ(arrayOf<uint8_t>(gpu, *actual, name), arrayOf<uint8_t>(kHost, *expected, name))
          << name;
  }

  Place gpu{.device = 0};
};

TEST_F(GpuGraphTest, Orders) {
  onEachGraph([&](const Graph &onHost, const Graph &onGpu) {
    for (RowOrder order : kEveryOrder)
      EXPECT_EQ(rowsIn(order, onGpu, gpu), rowsIn(order, onHost)) << static_cast<int>(order);
  });
}

TEST_F(GpuGraphTest, Profiles) {
  onEachGraph([&](const Graph &onHost, const Graph &onGpu) {
    Profile expected = onHost.profile(kHost);
    Profile actual = onGpu.profile(gpu);
    EXPECT_EQ(actual.maxDegree, expected.maxDegree);
    EXPECT_EQ(actual.windowColumns, expected.windowColumns);
    EXPECT_EQ(actual.clusteredColumns, expected.clusteredColumns);
  });
}

TEST_F(GpuGraphTest, Plans) {
  PlanFormat tiles = tileFormat(RowOrder::Clustered);
  PlanFormat hybrid = with(tiles, "min_edges", 2);
  onEachGraph([&](const Graph &onHost, const Graph &onGpu) {
    for (const PlanFormat &format :
         {gatherFormat(), gatherFormat(RowOrder::Clustered), lockstepFormat(), tileFormat(), tiles,
          hybrid, with(with(tiles, "rows", 16), "columns", 128), with(tiles, "task_tiles", 0),
          with(hybrid, "sparse", 1), with(hybrid, "weighted", 1), with(tiles, "merge_tiles", 9)}) {
      expectEqualPlans(onHost, onGpu, format);
      if (onHost.sourceCount() == onHost.destinationCount())
        expectEqualPlans(onHost, onGpu, with(format, "self_loops", 1));
    }
  });
}

TEST_F(GpuGraphTest, Transposition) {
  EdgeList edges = skewedEdges(4000, 1500, 90000);
  expectEqualPlans(*Graph::fromEdgeList(kHost, edges)->transposed(kHost),
                   *Graph::fromEdgeList(gpu, edges)->transposed(gpu), {"csr", {}});
}

TEST_F(GpuGraphTest, NamesTheFirstEdgeThatIsOutOfRange) {
  EdgeList edges = skewedEdges(4000, 1500, 90000);
  edges.sources[70000] = edges.sources[80000] = 4000;
  EXPECT_THAT([&] { Graph::fromEdgeList(gpu, edges); },
              isRejectedWith("edge 70000 has source 4000, but the graph has 4000 source nodes"));
}

} // namespace
} // namespace gnn::runtime
