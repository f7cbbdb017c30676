#include "lib/Conversion/EdgeLoop.h"
#include "lib/Conversion/Epilogue.h"
#include "lib/Conversion/Lowerings.h"

#include "mlir/IR/TypeUtilities.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace gnn {
namespace {

constexpr int kLongestPlainSum = 1024;

/// An input as the kernel reads it.
struct InputBuffer {
  Endpoint endpoint;
  Value buffer;
  int64_t width;
};

SmallVector<InputBuffer> prepareInputs(ProgramBuilder &program, AggregateOp op, bool pad) {
  SmallVector<InputBuffer> inputs;
  for (auto [index, tensor] : llvm::enumerate(op.getInputs())) {
    InputBuffer input{op.getEndpoint(index), program.bufferOf(tensor), widthOf(tensor)};
    Type element = getElementTypeOrSelf(tensor);
    int64_t padded = llvm::alignTo(input.width, kAccessBytes / bytesOf(element));
    if (pad && input.endpoint == Endpoint::Source && input.width > 1 && padded != input.width) {
      input = {Endpoint::Source, program.allocate(program.rowsOf(tensor), padded, element), padded};
      copyRows(program, tensor, nullptr, input.buffer, padded);
    }
    inputs.push_back(input);
  }
  return inputs;
}

GroupShape shapeOf(GatherAttr schedule, ArrayRef<InputBuffer> inputs, int64_t width) {
  int lanes = schedule.getLanes();
  int vector = std::min(schedule.getFeatures() / lanes, 8);
  for (const InputBuffer &input : inputs) {
    Type element = cast<kernel::PointerType>(input.buffer.getType()).getElementType();
    if (input.width > 1)
      vector = alignmentOf(input.width, std::min(vector, kAccessBytes / bytesOf(element)));
  }
  int64_t covered = std::min<int64_t>(schedule.getFeatures(), width);
  auto vectors = static_cast<int>(llvm::divideCeilSigned(covered, lanes * vector));
  return {lanes, vectors, vector, schedule.getUnroll()};
}

Message describeMessage(KernelBuilder &kernel, AggregateOp op, ArrayRef<InputBuffer> inputs) {
  Message message;
  for (const InputBuffer &input : inputs) {
    std::string name = (stringifyEndpoint(input.endpoint) + "_values").str();
    message.inputs.push_back({input.endpoint, {kernel.parameter(name, input.buffer), input.width}});
  }
  if (Value scale = op.getColumnScale())
    message.inputs.push_back({Endpoint::Source, {kernel.tensor("column_scales", scale), 1}});
  if (SelfLoopsOp loops = getSelfLoops(op.getGraph()))
    message.loopFill = loops.getFill();
  message.compute = [&kernel, op](ArrayRef<Expr> elements) mutable {
    Expr value = kernel.evaluate(*op.getBody(), elements.take_front(op.getInputs().size()));
    return op.getColumnScale() ? elements.back() * value : value;
  };
  return message;
}

/// The row that an item works on, even if its target is a row of partial sums.
Expr findDestination(KernelBuilder &kernel, Value plan, Expr target) {
  Expr partialRows = kernel.planArray(plan, "partial_rows");
  Expr row = kernel.variable("own", target);
  kernel.when(target < 0, [&] { row.store(0, partialRows[target ^ -1]); });
  return kernel.let("destination", row[0]);
}

void joinTeam(KernelBuilder &kernel, const GroupShape &shape, Expr thread, Expr team, Expr sums) {
  auto threads = static_cast<int>(kernel.getKernel().getThreads());
  if (threads == shape.lanes)
    return;
  Expr posted = kernel.shared("posted", kernel.f32(), shape.sumsPerLane() * threads);
  kernel.comment("Where groups share a row, the first adds the others' sums in order.");
  kernel.when(isNonZero(team & 1), [&] {
    kernel.unrolled("i", shape.sumsPerLane(), [&](Expr i) {
      Expr sum = sums[i];
      posted.store(i * threads + thread, sum);
    });
    kernel.create<kernel::SyncBlockOp>();
    kernel.loop("member", 1, team / 2, 1, /*unroll=*/1, [&](Expr member) {
      Expr peer = kernel.let("peer", thread + member * shape.lanes);
      kernel.unrolled("i", shape.sumsPerLane(),
                      [&](Expr i) { sums.add(i, posted[i * threads + peer]); });
    });
  });
}

} // namespace

LogicalResult lowerGather(ProgramBuilder &program, AggregateOp op, GatherAttr schedule) {
  int64_t width = widthOf(op.getResult());
  int threads = schedule.getWarps() * kWarpSize;
  int groups = threads / schedule.getLanes();
  int64_t slabs = llvm::divideCeilSigned(width, schedule.getFeatures());
  SmallVector<InputBuffer> inputs = prepareInputs(program, op, schedule.getPad());
  GroupShape shape = shapeOf(schedule, inputs, width);
  if (failed(verifySharedBytes(op, shape.sumsPerLane() * threads * 4)))
    return failure();
  Value plan = program.plan(op.getGraph(), "gather",
                            {{"groups", groups},
                             {"piece", schedule.getPiece()},
                             {"split", schedule.getSplit()},
                             {"sort_span", schedule.getSortSpan()},
                             {"order", static_cast<int64_t>(schedule.getOrder())}});
  Reduction reduction(program, op, op.getGraph(), plan);

  KernelBuilder kernel(program, "gather", threads,
                       llvm::formatv("Aggregates {0} features, with {1} lanes to a piece of a row.",
                                     width, shape.lanes));
  Matrix items{kernel.planArray(plan, "items"), 4};
  EdgeRun run;
  run.columns = kernel.planArray(plan, "columns");
  if (op.hasInput(Endpoint::Edge))
    run.edgeIds = kernel.planArray(plan, "edge_ids");
  Message message = describeMessage(kernel, op, inputs);
  Epilogue epilogue(kernel, reduction);

  Expr thread = kernel.let("thread", kernel.call<kernel::ThreadIndexOp>());
  Expr item = kernel.array("item", kernel.i32(), 4);
  Expr firstItem = kernel.call<kernel::BlockIndexOp>() * groups;
  kernel.fetch(item, items.at(firstItem + thread / shape.lanes, 0), 4);
  Expr target = kernel.let("target", item[0]);
  run.begin = kernel.let("begin", item[1]);
  run.count = kernel.let("count", item[2] - run.begin);
  Expr team = kernel.let("team", item[3]);
  run.destination = op.hasInput(Endpoint::Destination) ? findDestination(kernel, plan, target)
                                                       : maximum(target, 0);
  run.lane = kernel.let("lane", thread % shape.lanes);
  Expr slab = slabs > 1 ? kernel.call<kernel::SlabIndexOp>() * schedule.getFeatures() : 0;
  run.feature = kernel.let("feature", slab + run.lane * shape.vector);
  run.width = width;
  if (std::max(schedule.getPiece(), schedule.getSplit() / groups) > kLongestPlainSum)
    run.summation = Summation::Compensated;
  RowFactors factors = epilogue.loadFactors(run.destination);

  Expr sums = kernel.array("sums", kernel.f32(), shape.sumsPerLane(), /*zeroed=*/true);
  sumEdges(kernel, message, shape, run, sums);
  joinTeam(kernel, shape, thread, team, sums);
  kernel.when(team >= 2, [&] {
    kernel.unrolled("v", shape.vectors, [&](Expr vector) {
      Expr feature = kernel.let("first", run.feature + vector * (shape.lanes * shape.vector));
      kernel.when(isWithin(feature, width, shape.features()), [&] {
        epilogue.finishOrDefer(target, factors, feature, sums + vector * shape.vector,
                               shape.vector);
      });
    });
  });
  kernel.launch(program.count(plan, "items"), groups, slabs);
  joinPartials(program, reduction);
  return success();
}

} // namespace gnn
