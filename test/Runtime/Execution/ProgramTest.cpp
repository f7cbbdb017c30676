#include "runtime/Execution/Program.h"

#include "test/Runtime/Execution/Sample.h"

#include <functional>

namespace gnn::runtime {
namespace {

using testing::ElementsAre;
using Body = std::function<void(void **arguments)>;

template <typename T>
T argument(void **arguments, int index) {
  return *static_cast<T *>(arguments[index]);
}

/// Notes what is prepared, and runs a test's own code for each step.
struct ScriptedBackend : Backend {
  struct Scripted : Operation {
    explicit Scripted(const Body &body) : body(body) {}
    void enqueue(cudaStream_t, void **arguments) const override { body(arguments); }
    const Body &body;
  };

  std::unique_ptr<Operation> prepareLaunch(const Launch &launch, int64_t blocks) override {
    prepared.push_back(concat(launch.kernel, " on ", blocks, " blocks"));
    return std::make_unique<Scripted>(onLaunch);
  }

  std::unique_ptr<Operation> prepareMatmul(const MatmulShape &shape) override {
    prepared.push_back(concat(shape.rows, " rows, ", shape.inFeatures, " to ", shape.outFeatures));
    return std::make_unique<Scripted>(onMatmul);
  }

  std::unique_ptr<Operation> prepareOuter(const OuterShape &shape) override {
    prepared.push_back(concat(shape.accumulates ? "add " : "set ", shape.parts, " of ",
                              shape.rowsPerPart, " rows from ", shape.firstRow));
    return std::make_unique<Scripted>(onMatmul);
  }

  std::vector<std::string> prepared;
  Body onLaunch = [](void **) {};
  Body onMatmul = [](void **) {};
};

class ProgramTest : public testing::Test {
protected:
  TensorView tensor(Shape shape, ElementType type = ElementType::F32) {
    TensorView view{nullptr, type, std::move(shape)};
    view.data = memory.emplace_back(host, view.byteCount()).data();
    return view;
  }

  Program bind() { return {executable, *graph, host, backend}; }

  void run() { bind().run(nullptr, inputs, outputs, workspace); }

  Place host;
  std::vector<Buffer> memory;
  ScriptedBackend backend;
  Executable executable = sampleExecutable();
  std::shared_ptr<Graph> graph = Graph::fromEdgeList(host, {5, 4, {0, 0, 4}, {1, 2, 2}});
  std::vector<TensorView> inputs = {tensor({5, 3}), tensor({2, 3})};
  std::vector<TensorView> outputs = {tensor({4, 2})};
  std::byte *workspace = static_cast<std::byte *>(tensor({1024}).data);
};

TEST_F(ProgramTest, PassesEachKindOfArgument) {
  std::shared_ptr<const Plan> plan = graph->plan(host, executable.plans[0]);
  std::vector<void *> pointers;
  std::vector<int32_t> sizes;
  backend.onMatmul = [&](void **arguments) {
    for (int i : {0, 1, 2})
      pointers.push_back(argument<void *>(arguments, i));
  };
  backend.onLaunch = [&](void **arguments) {
    backend.onMatmul(arguments);
    for (int i : {3, 4, 5})
      sizes.push_back(argument<int32_t>(arguments, i));
  };
  // The launch reads the product too, so the two scratch buffers can't share memory.
  BufferRef product = std::get<Matmul>(executable.steps[0]).result;
  std::get<Launch>(executable.steps[1]).arguments.emplace_back(product);
  Program program = bind();
  graph.reset();
  executable = {};
  program.run(nullptr, inputs, outputs, workspace);

  EXPECT_THAT(backend.prepared, ElementsAre("5 rows, 3 to 2", "gather on 2 blocks"));
  EXPECT_EQ(program.workspaceBytes(), 512);
  EXPECT_THAT(pointers, ElementsAre(inputs[0].data, inputs[1].data, workspace, outputs[0].data,
                                    workspace + 256, plan->array("columns")));
  EXPECT_THAT(sizes, ElementsAre(7, 4, plan->count("items")));
}

TEST_F(ProgramTest, SkipsStepsWithNothingToDo) {
  graph = Graph::fromEdgeList(host, {});
  inputs[0] = tensor({0, 3});
  outputs[0] = tensor({0, 2});
  workspace = nullptr;
  run();
  EXPECT_THAT(backend.prepared, ElementsAre());
}

TEST_F(ProgramTest, SharesAnOuterProductsRowsAmongItsParts) {
  auto partsOf = [&](Size parts) {
    executable.scratch = {{ElementType::F32, {std::move(parts), 9}}};
    executable.steps = {Outer{{0}, {0}, {3}}};
    bind();
    return std::exchange(backend.prepared, {});
  };
  EXPECT_THAT(partsOf(Parts{Count::Sources, 5, 9}), ElementsAre("set 1 of 5 rows from 0"));
  EXPECT_THAT(partsOf(Parts{Count::Sources, 2, 9}),
              ElementsAre("set 3 of 1 rows from 0", "add 1 of 2 rows from 3"));
  EXPECT_THAT(partsOf(Parts{Count::Sources, 1, 2}),
              ElementsAre("set 2 of 2 rows from 0", "add 1 of 1 rows from 4"));
  for (int64_t parts : {0, 6})
    EXPECT_THAT([&] { partsOf(parts); }, failsWith("can't give partial sums of shape"));
}

TEST_F(ProgramTest, FillsKeptBuffersOnceAndOutsideTheWorkspace) {
  executable.scratch = {{ElementType::F32, {Count::Sources}, /*kept=*/true}};
  Launch fill{.kernel = "fill", .threads = 1, .items = 1, .arguments = {BufferRef{3}, Size{0}}};
  Launch read = fill;
  read.arguments = {BufferRef{3}, Size{1}, BufferRef{2}};
  executable.steps = {fill, read};
  int fills = 0;
  backend.onLaunch = [&](void **arguments) {
    float &kept = argument<float *>(arguments, 0)[4];
    if (argument<int32_t>(arguments, 1) == 0)
      kept = static_cast<float>(++fills);
    else
      argument<float *>(arguments, 2)[0] = kept;
  };
  Program program = bind();
  EXPECT_EQ(program.workspaceBytes(), 0);
  program.run(nullptr, inputs, outputs, nullptr);
  EXPECT_EQ(toDoubles(outputs[0])[0], 1);
  EXPECT_EQ(toDoubles(program.runFromHost(host, inputs)[0].view())[0], 1);
  EXPECT_EQ(fills, 1);
}

TEST_F(ProgramTest, RunFromHostShowsUnwrittenElements) {
  static_cast<float *>(inputs[0].data)[0] = 42;
  const float *copyOfX = nullptr;
  backend.onMatmul = [&](void **arguments) { copyOfX = argument<float *>(arguments, 0); };
  backend.onLaunch = [&](void **arguments) {
    argument<float *>(arguments, 0)[0] = copyOfX[0];
    argument<float *>(arguments, 0)[1] = static_cast<float>(argument<int32_t *>(arguments, 1)[0]);
  };
  std::vector<HostTensor> results = bind().runFromHost(host, inputs);
  ASSERT_EQ(results.size(), 1);
  auto nan = testing::IsNan();
  EXPECT_THAT(toDoubles(results[0].view()), ElementsAre(42, -1, nan, nan, nan, nan, nan, nan));
}

TEST_F(ProgramTest, RejectsWrongTensors) {
  auto running = [&] { run(); };
  inputs[0] = tensor({4, 3});
  EXPECT_THAT(running, failsWith("'x' has shape [4, 3], but the model needs [5, 3] (the graph has "
                                 "5 sources)"));
  inputs[0] = tensor({5, 3}, ElementType::F16);
  EXPECT_THAT(running, failsWith("'x' is float16, but the model needs float32"));
  inputs[0] = {workspace + 4, ElementType::F32, {5, 3}};
  EXPECT_THAT(running, failsWith("'x' must be aligned to 16 bytes"));
  inputs[0] = tensor({5, 3});
  outputs[0].data = static_cast<std::byte *>(inputs[0].data) + 48;
  EXPECT_THAT(running, failsWith("the output 'out' shares memory with 'x'"));
  outputs.clear();
  EXPECT_THAT(running, failsWith("the model has 1 output, but was given 0"));
}

TEST_F(ProgramTest, RejectsAWrongWorkspace) {
  workspace += 16;
  EXPECT_THAT([&] { run(); }, failsWith("'workspace' must be aligned to 256 bytes"));
  workspace = nullptr;
  EXPECT_THAT([&] { run(); }, failsWith("'workspace' is a null pointer, but needs 256 bytes"));
}

TEST_F(ProgramTest, RejectsWhatOnlyTheGraphShows) {
  auto binding = [&] { bind(); };
  executable.scratch[0].shape[0] = Count::Destinations;
  EXPECT_THAT(binding, failsWith("can't give a product of shape [4, 2]"));
  executable.scratch[0].shape = {1 << 30, 1 << 30, 1 << 30};
  EXPECT_THAT(binding, failsWith("too large"));
  executable.scratch[0].shape = {PlanCount{0, "absent"}};
  EXPECT_THAT(binding, failsWith("no count named 'absent'"));
  executable.signature.needsSquareGraph = true;
  EXPECT_THAT(binding, failsWith("needs a square graph, but this one has 5 sources and 4"));
}

} // namespace
} // namespace gnn::runtime
