#include "dialects/GNN/Formula.h"
#include "gnn/Compiler.h"
#include "gnn/Passes.h"
#include "lib/Analysis/Epilogues.h"
#include "lib/Analysis/Fingerprint.h"
#include "lib/Conversion/Lowerings.h"
#include "lib/Conversion/Rows/Tables.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace gnn {

#define GEN_PASS_DEF_LOWERPASS
#include "gnn/Passes.h.inc"

namespace {

void eraseWithKernels(host::ProgramOp program) {
  SymbolTable symbols(program->getParentOp());
  for (auto launch : program.getOps<host::LaunchOp>())
    if (Operation *kernel = symbols.lookup(launch.getKernel()))
      symbols.erase(kernel);
  program.erase();
}

/// A model's layers often have equal kernels, and NVRTC would compile each.
void shareEqualKernels(host::ProgramOp program) {
  SymbolTable symbols(program->getParentOp());
  DenseMap<std::pair<Attribute, size_t>, SmallVector<kernel::FuncOp>> distinct;
  for (auto launch : program.getOps<host::LaunchOp>()) {
    auto own = symbols.lookup<kernel::FuncOp>(launch.getKernel());
    NamedAttrList attributes(own->getAttrDictionary());
    attributes.erase(SymbolTable::getSymbolAttrName());
    auto &alike = distinct[{attributes.getDictionary(own.getContext()),
                            own.getBody()->getOperations().size()}];
    auto *equal = llvm::find_if(alike, [&](kernel::FuncOp other) {
      return OperationEquivalence::isRegionEquivalentTo(
          &own.getBodyRegion(), &other.getBodyRegion(), OperationEquivalence::IgnoreLocations);
    });
    if (equal == alike.end()) {
      alike.push_back(own);
    } else if (*equal != own) {
      launch.setKernel(equal->getSymName());
      symbols.erase(own);
    }
  }
}

LogicalResult lowerEdgeOp(ProgramBuilder &program, EdgeOp op) {
  if (isa<EdgeMapOp>(*op) && isFused(op->getNextNode())) {
    lowerRowMaps(program, op);
    return success();
  }
  if (auto roles = dyn_cast_if_present<RolesAttr>(op.getScheduleAttr())) {
    if (std::optional<ScoreForm> form = ScoreForm::match(op))
      return lowerScoresOnTiles(program, *form, roles);
    return lowerSparseProduct(program, cast<AggregateOp>(*op));
  }
  if (isa<TilesType>(op.getGraph().getType()))
    return op.emitOpError("has no warp roles; run --gnn-assign-warp-roles first");
  if (!op.getScheduleAttr())
    return op.emitOpError("has no schedule; run --gnn-tile first");
  if (auto lockstep = dyn_cast<LockstepAttr>(op.getScheduleAttr()))
    return lowerLockstep(program, op, lockstep);
  auto schedule = dyn_cast<GatherAttr>(op.getScheduleAttr());
  if (!schedule)
    return op.emitOpError("has a tiling but no tiles; run --gnn-condense first");
  if (auto aggregate = dyn_cast<AggregateOp>(*op))
    return lowerGather(program, aggregate, schedule);
  lowerGather(program, cast<EdgeMapOp>(*op), schedule);
  return success();
}

/// A result that is also an input or an earlier result needs a copy.
void lowerReturn(ProgramBuilder &program, func::ReturnOp op) {
  finishSums(program);
  for (auto [index, result] : llvm::enumerate(op.getOperands()))
    if (program.bufferOf(result) != program.resultBuffer(index))
      copyRows(program, result, nullptr, {program.resultBuffer(index), widthOf(result)});
}

/// A row may be a whole matrix, one for each type.
bool takesAnyWidth(Operation *op) {
  constexpr int64_t kMostInMap = 1 << 24;
  if (auto map = dyn_cast<MapOp>(op))
    return isElementwise(op) && widthOf(map) < kMostInMap;
  return isa<ProductOp, OuterOp, TypedOuterOp, ConcatOp, func::ReturnOp>(op);
}

LogicalResult lowerOp(ProgramBuilder &program, Operation *op) {
  program.getBuilder().setLoc(op->getLoc());
  constexpr int64_t kMostFeatures = 65535;
  for (Value tensor : llvm::concat<Value>(op->getOperands(), op->getResults()))
    if (isa<TensorType>(tensor.getType()) && !takesAnyWidth(op) && widthOf(tensor) > kMostFeatures)
      return op->emitOpError("has ")
             << widthOf(tensor) << " features, but at most " << kMostFeatures << " are supported";
  if (isFused(op)) // Its leader's kernel has it.
    return success();
  LogicalResult result = success();
  TypeSwitch<Operation *>(op)
      // These are in their users' plans.
      .Case<SelfLoopsOp, ReverseOp, CondenseOp, ByTypeOp, IntoPairsOp, FromPairsOp>(
          [](Operation *) {})
      .Case([&](TypedCombineOp) {
        result = op->emitOpError("is in no chain; run --gnn-fold-epilogues first");
      })
      .Case([&](TypedOuterOp outer) { lowerTypedOuter(program, outer); })
      .Case([&](EdgeOp edges) { result = lowerEdgeOp(program, edges); })
      .Case([&](EdgeSoftmaxOp) { result = op->emitOpError("has no kernel; run --gnn-fuse first"); })
      .Case([&](MapOp map) { lowerMap(program, map); })
      .Case([&](DegreeOp degree) { lowerDegree(program, degree); })
      .Case([&](CombineOp combine) { lowerCombine(program, combine); })
      .Case([&](OuterOp outer) { result = lowerOuter(program, outer); })
      .Case([&](LookupOp lookup) { lowerLookup(program, lookup); })
      .Case([&](SumByOp sum) { lowerSumBy(program, sum); })
      .Case([&](SumRowsOp sum) { lowerSumRows(program, sum); })
      .Case([&](ConcatOp concat) { lowerConcat(program, concat); })
      .Case([&](MergeHeadsOp merge) { lowerMergeHeads(program, merge); })
      .Case([&](RepeatHeadsOp repeat) { lowerRepeatHeads(program, repeat); })
      .Case([&](func::ReturnOp exit) { lowerReturn(program, exit); })
      .Default([&](Operation *) {
        result = op->emitOpError("is not a primitive; run --gnn-decompose first");
      });
  return result;
}

LogicalResult lowerKernel(ProgramBuilder &program, Operation *kernel) {
  if (!hasTensorCores(kernel) &&
      (getChainSchedule(kernel) || isa<TypedCombineOp, TypedOuterOp>(getMembers(kernel).front())))
    return kernel->emitOpError("can't run on ") << getArch(kernel) << ": " << kNoTensorCores;
  if (getChainSchedule(kernel))
    return lowerChain(program, cast<FusionOp>(kernel));
  SmallVector<Operation *> members = getMembers(kernel);
  for (size_t i = 1; i < members.size(); ++i)
    if (StringRef obstacle = getFusingObstacle(ArrayRef(members).take_front(i), members[i]);
        !obstacle.empty())
      return members[i]->emitOpError("can't be fused: ") << obstacle;
  return success(
      llvm::all_of(members, [&](Operation *op) { return succeeded(lowerOp(program, op)); }));
}

struct Lower : impl::LowerPassBase<Lower> {
  void runOnOperation() override {
    if (failed(lowerModel(getOperation())))
      signalPassFailure();
  }
};

} // namespace

LogicalResult lowerModel(ModuleOp module, FusionLowering lowerFirst) {
  FailureOr<func::FuncOp> model = findModel(module);
  if (failed(model))
    return failure();
  FailureOr<RowExtents> extents = RowExtents::infer(*model);
  if (failed(extents))
    return failure();
  std::string fingerprint = fingerprintOf(*model);
  for (auto earlier : llvm::to_vector(module.getOps<host::ProgramOp>())) {
    if (earlier.getFingerprint() == fingerprint)
      return success();
    eraseWithKernels(earlier);
  }
  ProgramBuilder program(*model, *extents, fingerprint);
  for (Operation &op : model->getOps()) {
    bool isDone = isa<FusionOp>(op) && lowerFirst && lowerFirst(program, cast<FusionOp>(op));
    if (!isDone && failed(lowerKernel(program, &op)))
      return failure();
  }
  shareEqualKernels(program.getProgram());
  return success();
}

} // namespace gnn
