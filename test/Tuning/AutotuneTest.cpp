#include "lib/Tuning/Autotune.h"

#include "dialects/GNN/GpuSizes.h"
#include "gnn/Compiler.h"
#include "lib/Analysis/CostModel.h"
#include "lib/Analysis/Model.h"
#include "lib/IO/File.h"
#include "lib/Pipelines/Pipelines.h"
#include "lib/Tuning/Compile.h"
#include "lib/Tuning/Trial.h"
#include "test/Runtime/Cuda/PrivateCache.h"

#include "mlir/Parser/Parser.h"

#include <gmock/gmock.h>

#include <thread>

namespace gnn::tuning {
namespace {

namespace fs = std::filesystem;
using runtime::ErrorKind;
using testing::HasSubstr;

constexpr const char *kModel = R"(
func.func @sum(%graph: !gnn.graph, %x: tensor<?x64xf16>) -> tensor<?x64xf16> {
  %y = gnn.aggregate sum %graph (%xj = source %x : tensor<?x64xf16>) -> tensor<?x64xf16> {
    gnn.yield %xj
  }
  return %y : tensor<?x64xf16>
})";

std::string replaced(std::string text, const std::string &from, const std::string &to) {
  return text.replace(text.find(from), from.size(), to);
}

/// The cost model's choice takes 1 ms, and its rivals whatever the test says.
struct FakeTimer : Timer {
  std::string gpuName() const override { return gpu; }
  void compile(const runtime::Executable & /*executable*/) const override {}
  double measure(const runtime::Executable &executable) override {
    ++measured;
    bool isFavourite = executable.serialize() == favourite;
    if (isFavourite ? favouriteFails : rivalsFail)
      throw runtime::Error(failure, "no room");
    return isFavourite ? 1 : rivalMs;
  }

  std::string gpu = "fake";
  std::string favourite;
  double rivalMs = 0.5;
  bool favouriteFails = false;
  bool rivalsFail = false;
  ErrorKind failure = ErrorKind::InvalidInput;
  int measured = 0;
};

class AutotuneTest : public runtime::PrivateCacheTest {
protected:
  AutotuneTest() {
    mlir::DialectRegistry registry;
    registerDialects(registry);
    context.appendDialectRegistry(registry);
    for (size_t i = 0; i < profile.windowColumns.size(); ++i)
      profile.windowColumns[i] = kNodes * std::max(kNodes / runtime::kProfiledWindowHeights[i], 1);
    profile.clusteredColumns = profile.windowColumns;
  }

  /// Returns the last aggregation's schedule.
  std::string tune(const std::string &model = kModel, const std::string &techniques = "") {
    auto module = mlir::parseSourceString<mlir::ModuleOp>(model, &context);
    EXPECT_TRUE(succeeded(setTechniques(*module, techniques)));
    attachGpuSizes(*module, gpu, arch);
    EXPECT_TRUE(succeeded(prepareToSchedule(*module, profile, arch)));
    AggregateOp last;
    module->walk([&](AggregateOp op) { last = op; });
    mlir::Attribute choice = chooseSchedule(last, getProfile(last.getGraph())).schedule;
    costModelChoice = textOf(choice);
    timer.favourite = compileTrial(Trial(last).textWith(choice)).serialize();
    timer.measured = 0;
    remarks.clear();
    autotune(*module, timer, Store::inCache(), /*explain=*/true);
    return textOf(last.getScheduleAttr());
  }

  std::vector<fs::path> entries() const {
    std::error_code missing;
    return {fs::directory_iterator(cache / "tuning", missing), {}};
  }

  static constexpr int kNodes = 8192;
  runtime::Profile profile{kNodes, kNodes, int64_t{kNodes} * kNodes, kNodes};
  std::string arch = "sm_90a";
  runtime::GpuInfo gpu;
  FakeTimer timer;
  std::string costModelChoice;
  std::string remarks;
  mlir::MLIRContext context{mlir::MLIRContext::Threading::DISABLED};
  mlir::ScopedDiagnosticHandler handler{
      &context, [this](mlir::Diagnostic &diagnostic) { remarks += diagnostic.str() + "\n"; }};
};

TEST_F(AutotuneTest, StoresAFasterSchedule) {
  std::string schedule = tune();
  EXPECT_NE(schedule, costModelChoice);
  EXPECT_THAT(remarks, HasSubstr("0.5000 ms; the cost model's choice takes 1.0000 ms"));
  EXPECT_THAT(remarks, testing::Not(HasSubstr("passed over")));
  EXPECT_EQ(tune(replaced(kModel, "@sum", "@renamed")), schedule);
  EXPECT_EQ(timer.measured, 0);
  EXPECT_THAT(remarks, HasSubstr("as stored"));
}

const runtime::GpuInfo kSmallGpu{"small", "sm_90a", 16, 4 << 20, 100 << 10};

TEST_F(AutotuneTest, KeepsAResultStoredWithoutTheGpusSizes) {
  timer.rivalMs = 2;
  std::string stored = tune();
  gpu = kSmallGpu;
  EXPECT_EQ(tune(), stored);
  EXPECT_NE(costModelChoice, stored);
  EXPECT_EQ(timer.measured, 0);
}

TEST_F(AutotuneTest, KeepsAResultThatIsNoLongerACandidate) {
  const std::string earlier = "#gnn.gather<lanes = 2, features = 64, unroll = 1, warps = 1, "
                              "piece = 40, split = 1000, sort_span = 48>";
  std::string today = tune(kModel, "no-tiles");
  fs::path file = entries().at(0);
  io::writeFile(file, replaced(io::readFile(file), today, earlier));
  EXPECT_EQ(tune(kModel, "no-tiles"), earlier);
  EXPECT_EQ(timer.measured, 0);
}

TEST_F(AutotuneTest, AGpusSizesServeOnlyItsOwnArchitecture) {
  auto smsFor = [&](const std::string &attributes, const char *arch) {
    auto module = mlir::parseSourceString<mlir::ModuleOp>(
        "module attributes {" + attributes + "} {" + kModel + "}", &context);
    attachGpuSizes(*module, kSmallGpu, arch);
    return GpuSizes::of(*module).value_or(GpuSizes()).sms;
  };
  EXPECT_EQ(smsFor("", "sm_90a"), 16);
  EXPECT_EQ(smsFor("", "sm_80"), 0);
  EXPECT_EQ(smsFor(R"(gnn.arch = "sm_80")", "sm_90a"), 0);
  EXPECT_EQ(smsFor("gnn.gpu = {sms = 7, l2_bytes = 1, shared_bytes_per_sm = 1}", "sm_90a"), 7);
}

TEST_F(AutotuneTest, KeepsTheCostModelsChoiceWithinNoise) {
  timer.rivalMs = 0.98;
  std::string schedule = tune();
  EXPECT_EQ(schedule, costModelChoice);
  EXPECT_THAT(remarks, HasSubstr("nothing is measurably faster"));
}

TEST_F(AutotuneTest, EachPartOfTheKeyCounts) {
  tune(kModel, "no-tiles");
  timer.gpu = "another";
  tune(kModel, "no-tiles");
  arch = "sm_80";
  tune(kModel, "no-tiles");
  --profile.maxDegree;
  tune(kModel, "no-tiles");
  tune(replaced(kModel, "aggregate sum", "aggregate mean"), "no-tiles");
  tune(kModel, "no-tiles,no-reorder");
  EXPECT_EQ(entries().size(), 6U);
}

TEST_F(AutotuneTest, ObeysTechniquesAndWrittenSchedules) {
  std::string tiling = tune(kModel, "tiles");
  EXPECT_THAT(tiling, HasSubstr("#gnn.tiling"));
  EXPECT_EQ(tune(replaced(kModel, "xf16>) -> tensor<?x64xf16> {\n    gnn",
                          "xf16>) schedule " + tiling + " -> tensor<?x64xf16> {\n    gnn")),
            tiling);
  EXPECT_EQ(timer.measured, 0);
}

TEST_F(AutotuneTest, TunesALayersScaledAggregationOnSelfLoops) {
  std::string schedule = tune(R"(
    func.func @gcn(%graph: !gnn.graph, %x: tensor<?x64xf16>, %w: tensor<64x64xf16>)
        -> tensor<?x64xf16> {
      %y = gnn.gcn %graph, %x weight(%w : tensor<64x64xf16>) : tensor<?x64xf16> -> tensor<?x64xf16>
      return %y : tensor<?x64xf16>
    })");
  EXPECT_NE(schedule, costModelChoice);
  EXPECT_THAT(remarks, testing::Not(HasSubstr("passed over")));
  EXPECT_THAT(io::readFile(entries().at(0)), HasSubstr("gnn.self_loops"));
}

TEST_F(AutotuneTest, PassesOverWhatDoesNotFit) {
  timer.favouriteFails = true;
  timer.failure = ErrorKind::OutOfMemory;
  std::string schedule = tune();
  EXPECT_NE(schedule, costModelChoice);
  EXPECT_THAT(remarks, HasSubstr("passed over " + costModelChoice + ": no room"));
  EXPECT_THAT(entries(), testing::IsEmpty());
  timer.failure = ErrorKind::Device;
  EXPECT_THROW(tune(), runtime::Error);
  timer.failure = ErrorKind::InvalidInput;
  timer.rivalsFail = true;
  EXPECT_THROW(tune(), runtime::Error);
}

TEST_F(AutotuneTest, TunesAgainOverADamagedEntry) {
  tune(kModel, "no-tiles");
  fs::path file = entries().at(0);
  std::string sound = io::readFile(file);
  for (const std::string &damaged :
       {sound.substr(0, sound.size() / 2), std::string("[]"),
        replaced(sound, "#gnn.gather<", "#gnn.gather<x"), replaced(sound, "lanes = ", "lanes = 7"),
        replaced(sound, "\"fake\"", "\"other\"")}) {
    io::writeFile(file, damaged);
    tune(kModel, "no-tiles");
    EXPECT_EQ(io::readFile(file), sound);
  }
}

TEST_F(AutotuneTest, LeavesALaterVersionAlone) {
  tune(kModel, "no-tiles");
  fs::path file = entries().at(0);
  std::string later = replaced(io::readFile(file), "\"version\": 1", "\"version\": 2");
  io::writeFile(file, later);
  tune(kModel, "no-tiles");
  EXPECT_GT(timer.measured, 0);
  EXPECT_EQ(io::readFile(file), later);
}

TEST_F(AutotuneTest, OnlyWarnsIfItCannotStore) {
  io::writeFile(cache / "tuning", "not a folder");
  EXPECT_THAT(tune(kModel, "no-tiles"), HasSubstr("#gnn.gather"));
  EXPECT_THAT(remarks, HasSubstr("isn't stored"));
}

TEST_F(AutotuneTest, ReadersNeverSeeHalfAnEntry) {
  Store store = Store::inCache();
  Key key{.gpu = "a \"quoted\"/../name"};
  auto writeAndRead = [&](char letter) {
    for (int i = 0; i < 10; ++i) {
      store.save(key, {std::string(100'000, letter), 1, 2});
      EXPECT_EQ(store.find(key).value_or(Result()).schedule.size(), 100'000U);
    }
  };
  std::thread other(writeAndRead, 'a');
  writeAndRead('b');
  other.join();
  EXPECT_EQ(entries().size(), 1U);
}

TEST(Plans, OnlyIdleOnesAreReleased) {
  runtime::Place host;
  auto graph = runtime::Graph::fromEdgeList(host, {3, 3, {0, 0, 1}, {1, 2, 2}});
  auto formatOf = [](int64_t groups) {
    return runtime::PlanFormat{
        "gather", {{"groups", groups}, {"piece", 64}, {"split", 1024}, {"sort_span", 1}}};
  };
  auto held = graph->plan(host, formatOf(1));
  size_t heldBytes = graph->planBytes();
  std::weak_ptr kept = graph->plan(host, formatOf(2));
  std::weak_ptr idle = graph->plan(host, formatOf(4));
  graph->releaseIdlePlans(std::array{formatOf(2)});
  EXPECT_TRUE(idle.expired() && !kept.expired());
  EXPECT_GT(graph->planBytes(), heldBytes);
  graph->releaseIdlePlans();
  EXPECT_EQ(graph->planBytes(), heldBytes);
  EXPECT_EQ(graph->plan(host, formatOf(1)), held);
}

} // namespace
} // namespace gnn::tuning
