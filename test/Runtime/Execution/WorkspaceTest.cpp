#include "runtime/Execution/Workspace.h"

#include <gmock/gmock.h>

#include <random>

namespace gnn::runtime {
namespace {

using testing::ElementsAre;

/// Each inner list is a launch's scratch buffers. Buffer 0 of the executable is an input.
WorkspaceLayout layOut(const std::vector<size_t> &bytes,
                       const std::vector<std::vector<int>> &launches) {
  Executable executable;
  executable.signature.inputs.emplace_back();
  executable.scratch.resize(bytes.size());
  for (const std::vector<int> &scratch : launches) {
    Launch launch;
    launch.arguments.emplace_back(BufferRef{0});
    for (int buffer : scratch)
      launch.arguments.emplace_back(BufferRef{buffer + 1});
    executable.steps.emplace_back(launch);
  }
  return layOutWorkspace(executable, bytes);
}

TEST(WorkspaceTest, AChainOfStepsAlternatesBetweenTwoPlaces) {
  WorkspaceLayout layout = layOut({500, 500, 500, 500}, {{0}, {0, 1}, {1, 2}, {2, 3}, {3}});
  EXPECT_THAT(layout.offsets, ElementsAre(0, 512, 0, 512));
  EXPECT_EQ(layout.bytes, 1024);
}

TEST(WorkspaceTest, ABufferLivesThroughStepsThatDoNotNameIt) {
  EXPECT_THAT(layOut({256, 256, 256}, {{0}, {1}, {2}, {0}}).offsets, ElementsAre(0, 256, 256));
}

TEST(WorkspaceTest, LargeBuffersArePlacedFirst) {
  EXPECT_THAT(layOut({256, 256, 512}, {{0, 1}, {1, 2}}).offsets, ElementsAre(0, 512, 0));
}

TEST(WorkspaceTest, AProductsOperandsStayApart) {
  Executable executable;
  executable.scratch.resize(3);
  executable.steps.emplace_back(Matmul{{0}, {1}, {2}});
  EXPECT_THAT(layOutWorkspace(executable, std::vector<size_t>{1, 1, 1}).offsets,
              ElementsAre(0, 256, 512));
}

TEST(WorkspaceTest, LiveBuffersNeverOverlap) {
  constexpr size_t kBuffers = 12;
  constexpr size_t kSteps = 16;
  std::mt19937 random(1);
  for (int trial = 0; trial < 200; ++trial) {
    std::vector<size_t> bytes;
    std::vector<std::pair<size_t, size_t>> lives;
    std::vector<std::vector<int>> launches(kSteps);
    for (size_t buffer = 0; buffer < kBuffers; ++buffer) {
      bytes.push_back(random() % 5 * 300);
      size_t first = random() % kSteps;
      lives.emplace_back(first, first + random() % (kSteps - first));
      for (size_t step : {lives.back().first, lives.back().second})
        launches[step].push_back(static_cast<int>(buffer));
    }
    WorkspaceLayout layout = layOut(bytes, launches);
    auto endOf = [&](size_t buffer) { return layout.offsets[buffer] + bytes[buffer]; };
    for (size_t a = 0; a < kBuffers; ++a) {
      ASSERT_LE(endOf(a), layout.bytes);
      for (size_t b = 0; b < a; ++b) {
        bool liveTogether = lives[a].first <= lives[b].second && lives[b].first <= lives[a].second;
        bool share = std::max(layout.offsets[a], layout.offsets[b]) < std::min(endOf(a), endOf(b));
        ASSERT_FALSE(liveTogether && share) << "trial " << trial << ", " << a << " and " << b;
      }
    }
  }
}

} // namespace
} // namespace gnn::runtime
