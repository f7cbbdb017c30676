#include "runtime/Execution/Program.h"

#include "runtime/Execution/Workspace.h"
#include "runtime/Graph/QuickEdges.h"
#include "runtime/Support/Completion.h"
#include "runtime/Support/Error.h"

#include <algorithm>
#include <utility>

namespace gnn::runtime {
namespace {

constexpr size_t kTensorAlignment = 16;
/// Beyond any GPU's memory, and far enough below 2^63 that sums of buffers can't wrap.
constexpr int64_t kMaxBufferBytes = int64_t{1} << 44;
/// A NaN in every floating-point type.
constexpr int kPoison = 0xFF;

/// A buffer's address changes from run to run; an array's address and a size don't.
using BoundArgument = std::variant<BufferRef, void *, int32_t>;

struct BoundStep {
  std::string name;
  std::unique_ptr<Operation> operation;
  std::vector<BoundArgument> arguments;
};

uintptr_t addressOf(const void *pointer) { return reinterpret_cast<uintptr_t>(pointer); }

void checkMemory(const void *data, size_t bytes, size_t alignment, std::string_view name) {
  if (bytes > 0 && !data)
    reject("'", name, "' is a null pointer, but needs ", bytes, " bytes");
  if (bytes > 0 && addressOf(data) % alignment != 0)
    reject("'", name, "' must be aligned to ", alignment, " bytes");
}

int32_t narrow(int64_t size, const Launch &launch) {
  if (!std::in_range<int32_t>(size))
    reject("the graph is too large: kernel '", launch.kernel, "' would count ", size,
           " items, in 32 bits");
  return static_cast<int32_t>(size);
}

void enqueue(std::span<BoundStep> steps, cudaStream_t stream, std::vector<void *> &addresses) {
  thread_local std::vector<void *> values;
  for (BoundStep &step : steps) {
    values.resize(step.arguments.size());
    std::ranges::transform(step.arguments, values.begin(), [&](BoundArgument &argument) -> void * {
      if (const auto *buffer = std::get_if<BufferRef>(&argument))
        return static_cast<void *>(&addresses[buffer->index]);
      return std::visit([](auto &value) { return static_cast<void *>(&value); }, argument);
    });
    step.operation->enqueue(stream, values.data());
  }
}

} // namespace

struct Program::State {
  struct Layout {
    ElementType type;
    Shape shape;
    /// What each run must provide.
    size_t bytes;
    /// Set if the program holds the buffer.
    std::optional<Buffer> kept = std::nullopt;
  };

  void addBuffer(ElementType type, Shape shape);
  int64_t resolve(const Size &size) const;
  BoundArgument bind(BufferRef buffer) const;
  void bind(const Launch &launch, Backend &backend);
  void bind(const Matmul &matmul, Backend &backend);
  void bind(const Outer &outer, Backend &backend);
  void checkPorts(const std::vector<void *> &addresses) const;
  void awaitPlans(cudaStream_t stream) const;

  int device = Place::kHost;
  /// The edges of each quick graph whose indices aren't known to be good.
  std::vector<QuickEdges> unchecked;
  std::shared_ptr<const Signature> signature;
  GraphSizes sizes;
  /// Set only while binding.
  std::function<int64_t(const Extent &)> count;
  std::vector<std::shared_ptr<const Plan>> plans;
  std::vector<Layout> buffers;
  WorkspaceLayout workspace;
  /// Without those that have nothing to do on this graph.
  std::vector<BoundStep> steps;
  /// The launches that fill the kept buffers.
  std::vector<BoundStep> setup;
};

void Program::State::addBuffer(ElementType type, Shape shape) {
  auto bytes = static_cast<int64_t>(sizeOf(type));
  for (int64_t size : shape)
    if (__builtin_mul_overflow(bytes, size, &bytes) || bytes > kMaxBufferBytes)
      reject("buffer ", buffers.size(), " would have shape ", describe(shape),
             ", which is too large");
  buffers.push_back({type, std::move(shape), static_cast<size_t>(bytes)});
}

int64_t Program::State::resolve(const Size &size) const {
  if (const auto *planned = std::get_if<PlanCount>(&size))
    return plans[planned->plan]->count(planned->name);
  if (const auto *extent = std::get_if<Extent>(&size))
    return count(*extent);
  if (const auto *parts = std::get_if<Parts>(&size))
    return std::min<int64_t>((count(parts->extent) + parts->rows - 1) / parts->rows, parts->most);
  return std::get<int64_t>(size);
}

BoundArgument Program::State::bind(BufferRef buffer) const {
  const std::optional<Buffer> &kept = buffers[buffer.index].kept;
  return kept ? BoundArgument(kept->data()) : buffer;
}

void Program::State::bind(const Launch &launch, Backend &backend) {
  std::vector<BoundArgument> arguments;
  arguments.reserve(launch.arguments.size());
  for (const Launch::Argument &argument : launch.arguments) {
    if (const auto *buffer = std::get_if<BufferRef>(&argument))
      arguments.push_back(bind(*buffer));
    else if (const auto *array = std::get_if<PlanArray>(&argument))
      arguments.emplace_back(plans[array->plan]->array(array->name));
    else
      arguments.emplace_back(narrow(resolve(std::get<Size>(argument)), launch));
  }
  int64_t items = resolve(launch.items);
  int32_t blocks = narrow((items + launch.itemsPerBlock - 1) / launch.itemsPerBlock, launch);
  auto isBuffer = [](const auto &argument) { return std::holds_alternative<BufferRef>(argument); };
  bool allKept =
      std::ranges::any_of(launch.arguments, isBuffer) && std::ranges::none_of(arguments, isBuffer);
  if (blocks > 0)
    (allKept ? setup : steps)
        .push_back({launch.kernel, backend.prepareLaunch(launch, blocks), std::move(arguments)});
}

void Program::State::bind(const Matmul &matmul, Backend &backend) {
  const Shape &features = buffers[matmul.features.index].shape;
  const Shape &weight = buffers[matmul.weight.index].shape;
  const Layout &result = buffers[matmul.result.index];
  size_t in = matmul.transposed ? 0 : 1;
  if (features.size() != 2 || weight.size() != 2 || elementCount(weight) == 0 ||
      features[1] != weight[in] || result.shape != Shape{features[0], weight[1 - in]})
    reject("invalid executable: features of shape ", describe(features), " and a weight of shape ",
           describe(weight), " can't give a product of shape ", describe(result.shape));
  MatmulShape shape{result.type, features[0], weight[in], weight[1 - in], matmul.transposed};
  if (shape.rows > 0)
    steps.push_back({"matmul",
                     backend.prepareMatmul(shape),
                     {bind(matmul.features), bind(matmul.weight), matmul.result}});
}

void Program::State::bind(const Outer &outer, Backend &backend) {
  const Shape &left = buffers[outer.left.index].shape;
  const Shape &right = buffers[outer.right.index].shape;
  const Shape &partials = buffers[outer.partials.index].shape;
  if (left.size() != 2 || right.size() != 2 || partials.size() != 2 || left[0] != right[0] ||
      partials[1] == 0 || partials[1] != left[1] * right[1] || partials[0] > left[0] ||
      (partials[0] == 0 && left[0] > 0))
    reject("invalid executable: factors of shapes ", describe(left), " and ", describe(right),
           " can't give partial sums of shape ", describe(partials));
  auto add = [&](int64_t firstRow, int64_t rowsPerPart, int64_t parts) {
    steps.push_back({"outer",
                     backend.prepareOuter({buffers[outer.left.index].type, left[1], right[1],
                                           firstRow, rowsPerPart, parts, firstRow > 0}),
                     {bind(outer.left), bind(outer.right), outer.partials}});
  };
  int64_t rows = left[0];
  if (rows == 0)
    return;
  add(0, rows / partials[0], partials[0]);
  // The rows that are left over join the first part.
  if (int64_t rest = rows % partials[0])
    add(rows - rest, rest, 1);
}

void Program::State::checkPorts(const std::vector<void *> &addresses) const {
  size_t inputCount = signature->inputs.size();
  auto name = [&](size_t i) -> const std::string & {
    return (i < inputCount ? signature->inputs[i] : signature->outputs[i - inputCount]).name;
  };
  auto overlap = [&](size_t a, size_t b) {
    uintptr_t first = addressOf(addresses[a]);
    uintptr_t second = addressOf(addresses[b]);
    return std::max(first, second) < std::min(first + buffers[a].bytes, second + buffers[b].bytes);
  };
  for (size_t i = 0; i < addresses.size(); ++i)
    checkMemory(addresses[i], buffers[i].bytes, kTensorAlignment, name(i));
  for (size_t output = inputCount; output < addresses.size(); ++output)
    for (size_t other = 0; other < output; ++other)
      if (overlap(output, other))
        reject("the output '", name(output), "' shares memory with '", name(other), "'");
}

void Program::State::awaitPlans(cudaStream_t stream) const {
  for (const std::shared_ptr<const Plan> &plan : plans) {
    if (!plan->completion)
      continue;
    if (CaptureId capture = plan->completion->capture(); capture && capture != captureOn(stream))
      reject("the graph was planned while a CUDA graph was being captured, so this program can "
             "run only in that capture: bind it again");
    plan->completion->precede(stream);
  }
}

GraphSizes measure(const Signature &signature, const Graphs &graphs, const Place &place) {
  signature.checkGraphCount(graphs.given.size());
  return signature.measure([&](const GraphPath &path) { return graphs.at(place, path).size(); });
}

Program::Program(const Executable &executable, const Graphs &graphs, const Place &place,
                 Backend &backend, std::shared_ptr<const Signature> signature)
    : state(std::make_unique<State>()) {
  for (const Graph *graph : graphs.given)
    if (const QuickEdges *edges = graph->quickEdges(); edges && edges->mailbox) {
      rejectReported(edges->mailbox);
      state->unchecked.push_back(*edges);
    }
  state->device = place.device;
  state->signature =
      signature ? std::move(signature) : std::make_shared<Signature>(executable.signature);
  state->sizes = measure(executable.signature, graphs, place);
  state->count = [&](const Extent &extent) {
    return graphs.at(place, extent.graph).size()[extent.count];
  };
  // A quick graph's reversed plan brings the other one along, in the same sort.
  bool isQuick = graphs.isAnyQuick();
  for (const PlanFormat &format : executable.plans)
    if (isQuick && format.parameters.contains("reversed"))
      graphs.plan(place, format);
  for (const PlanFormat &format : executable.plans)
    state->plans.push_back(graphs.plan(place, format));

  state->buffers.reserve(executable.signature.inputs.size() + executable.signature.outputs.size() +
                         executable.scratch.size());
  state->steps.reserve(executable.steps.size());
  for (const auto *ports : {&executable.signature.inputs, &executable.signature.outputs})
    for (const Port &port : *ports)
      state->addBuffer(port.type, port.shapeFor(state->sizes));
  std::vector<size_t> scratchBytes;
  scratchBytes.reserve(executable.scratch.size());
  for (const ScratchBuffer &scratch : executable.scratch) {
    Shape shape(scratch.shape.size());
    std::ranges::transform(scratch.shape, shape.begin(),
                           [&](const Size &size) { return state->resolve(size); });
    state->addBuffer(scratch.type, std::move(shape));
    State::Layout &layout = state->buffers.back();
    // A quick graph is hardly run on twice, so keeping a buffer would only cost an allocation.
    if (scratch.kept && !isQuick)
      layout.kept = Buffer(place, std::exchange(layout.bytes, 0));
    scratchBytes.push_back(layout.bytes);
  }
  state->workspace = layOutWorkspace(executable, scratchBytes);

  for (const Step &step : executable.steps)
    std::visit([&](const auto &operation) { state->bind(operation, backend); }, step);
  state->count = nullptr;
  if (state->setup.empty())
    return;
  DeviceScope scope(place);
  std::vector<void *> none;
  enqueue(state->setup, place.stream, none);
  synchronize(place);
}

Program::~Program() = default;

size_t Program::workspaceBytes() const { return state->workspace.bytes; }

void Program::run(cudaStream_t stream, std::span<const TensorView> inputs,
                  std::span<const TensorView> outputs, void *workspace) const {
  state->signature->check(state->sizes, inputs, outputs);
  std::vector<void *> pointers;
  for (std::span<const TensorView> tensors : {inputs, outputs})
    for (const TensorView &tensor : tensors)
      pointers.push_back(tensor.data);
  pointers.push_back(workspace);
  run(stream, pointers.data());
}

void Program::run(cudaStream_t stream, void *const *pointers) const {
  for (const QuickEdges &edges : state->unchecked)
    rejectReported(edges.mailbox);
  size_t portCount = state->signature->inputs.size() + state->signature->outputs.size();
  thread_local std::vector<void *> addresses;
  addresses.assign(pointers, pointers + portCount);
  state->checkPorts(addresses);
  void *workspace = pointers[portCount];
  checkMemory(workspace, state->workspace.bytes, kWorkspaceAlignment, "workspace");
  for (size_t offset : state->workspace.offsets)
    addresses.push_back(static_cast<std::byte *>(workspace) + offset);
  DeviceScope scope(Place{.device = state->device});
  state->awaitPlans(stream);
  enqueue(state->steps, stream, addresses);
  if (state->unchecked.empty())
    return;
  std::vector<std::span<std::byte>> outputs;
  for (size_t i = state->signature->inputs.size(); i < portCount; ++i)
    outputs.emplace_back(static_cast<std::byte *>(addresses[i]), state->buffers[i].bytes);
  for (const QuickEdges &edges : state->unchecked)
    edges.poisonIfBad({.device = state->device, .stream = stream}, outputs);
}

std::vector<HostTensor> Program::runFromHost(const Place &place, std::span<const TensorView> inputs,
                                             const Submit &submit, const Inspect &inspect) const {
  state->signature->check(state->sizes, inputs);
  DeviceScope scope(place);
  state->awaitPlans(place.stream);
  std::vector<Buffer> memory;
  std::vector<void *> addresses;
  for (size_t i = 0; i < state->buffers.size(); ++i) {
    const Buffer &buffer = memory.emplace_back(place, state->buffers[i].bytes);
    addresses.push_back(buffer.data());
    if (i < inputs.size())
      copyAndWait(place, buffer.data(), inputs[i].data, buffer.byteCount());
    else
      fillBytes(place, buffer, kPoison);
  }
  auto enqueueRun = [&](cudaStream_t stream) { enqueue(state->steps, stream, addresses); };
  if (submit)
    submit(enqueueRun);
  else
    enqueueRun(place.stream);
  synchronize(place);

  std::vector<HostTensor> outputs;
  for (size_t i = inputs.size(); i < inputs.size() + state->signature->outputs.size(); ++i) {
    const State::Layout &layout = state->buffers[i];
    HostTensor &output = outputs.emplace_back(layout.type, layout.shape);
    copyAndWait(place, output.bytes.data(), addresses[i], layout.bytes);
  }
  if (inspect) {
    std::vector<ReadyStep> steps;
    steps.reserve(state->steps.size());
    for (BoundStep &step : state->steps)
      steps.push_back(
          {step.name, [&](cudaStream_t stream) { enqueue({&step, 1}, stream, addresses); }});
    inspect(steps);
  }
  return outputs;
}

} // namespace gnn::runtime
