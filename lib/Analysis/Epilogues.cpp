#include "lib/Analysis/Epilogues.h"

#include "dialects/GNN/Formula.h"
#include "lib/Analysis/Chains/Legality.h"
#include "lib/Analysis/TileShape.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace mlir;

namespace gnn {

bool isFused(Operation *op) {
  return op && getKernelOp(op) != op && op->getPrevNode() && !isa<OutputOp>(op);
}

bool sumsHeads(Operation *op) { return isa<MapOp>(op) && FormulaShape(op).joinsFeatures; }

bool hasOwnKernel(CombineOp op) {
  // cuBLASLt keeps f32's accuracy only on CUDA cores, which keep up with memory for small weights.
  constexpr int kMostProductsPerFeature = 28;
  int64_t inputs = widthOf(op.getFeatures()), outputs = widthOf(op);
  return Target::of(op).hasWgmma && op.getType().getElementType().isF32() && inputs <= 256 &&
         outputs <= 512 &&
         (inputs == 64 || inputs == 128 ||
          inputs * outputs > kMostProductsPerFeature * (inputs + outputs));
}

bool hasOwnKernel(OuterOp op) {
  // Each factor is cut into at most four shares, of up to 128 features, and is read in pairs. In 16
  // bits, cuBLASLt is quicker wherever there would be several shares.
  int64_t widest = op.getType().getElementType().isF32() ? 512 : 128;
  auto fits = [&](Value factor) {
    int64_t width = widthOf(factor);
    return width >= 32 && width <= widest && width % (width <= 256 ? 2 : 128) == 0;
  };
  return Target::of(op).hasWgmma && fits(op.getLeft()) && fits(op.getRight());
}

Value findWholeSum(Value term) {
  while (term.hasOneUse() && isa<arith::AddFOp>(*term.user_begin()))
    term = term.user_begin()->getResult(0);
  return term;
}

bool areOnlyAdded(ArrayRef<Operation *> products) {
  constexpr int kMostFeatures = 256;
  auto first = dyn_cast<CombineOp>(products.front());
  auto map = first && first->hasOneUse() ? dyn_cast<MapOp>(*first->user_begin()) : nullptr;
  if (!map || !hasOwnKernel(first) || widthOf(first.getFeatures()) % kProductBlock != 0 ||
      widthOf(first.getFeatures()) * std::ssize(products) > kMostFeatures)
    return false;
  auto sumOf = [&](Operation *product) {
    return findWholeSum(map.getBody()->getArgument(product->use_begin()->getOperandNumber()));
  };
  return llvm::all_of(products, [&](Operation *op) {
    auto product = dyn_cast<CombineOp>(op);
    return product && op->hasOneUse() && *op->user_begin() == map && sumOf(op) == sumOf(first) &&
           product.getTransposed() == first.getTransposed() &&
           llvm::equal(op->getOperandTypes(), first->getOperandTypes());
  });
}

SmallVector<Operation *> getFusedOps(Operation *op) {
  SmallVector<Operation *> ops;
  for (Operation *next = op->getNextNode(); isFused(next) && !isa<EdgeMapOp>(next);
       next = next->getNextNode())
    ops.push_back(next);
  return ops;
}

EdgeMapOp getFusedEdgeMap(AggregateOp op) {
  return isFused(op->getNextNode()) ? dyn_cast<EdgeMapOp>(op->getNextNode()) : nullptr;
}

bool hasFusedProduct(Operation *op) {
  return llvm::any_of(getFusedOps(op), llvm::IsaPred<CombineOp>);
}

bool isOnlyReturned(Value tensor) {
  return llvm::all_of(tensor.getUses(), [](OpOperand &use) {
    Value output = findFusionResult(use);
    return output ? isOnlyReturned(output) : isa<func::ReturnOp>(use.getOwner());
  });
}

StringRef getProductObstacle(Operation *aggregation, CombineOp op) {
  constexpr int kMostFeatures = 256;
  constexpr int kStepBytes = 64;
  if (!hasTensorCores(op))
    return kNoTensorCores;
  auto aggregate = dyn_cast<AggregateOp>(aggregation);
  if (!aggregate)
    return "a product can follow only an aggregation";
  if (ScoreForm::match(aggregate) && (isa<TilesType>(aggregate.getGraph().getType()) ||
                                      isa_and_present<TilingAttr>(aggregate.getScheduleAttr())))
    return "on tiles, a product can follow only a sparse product";
  if (FormulaShape formula(aggregate);
      formula.heads > kWarpSize || formula.width != widthOf(aggregate.getResult()))
    return "the aggregation has more than 32 heads, or a formula wider than its result";
  if (op.getTransposed())
    return "its weight is transposed";
  int64_t width = widthOf(op.getFeatures());
  if (width * bytesOf(op.getType().getElementType()) % kStepBytes != 0)
    return "its features' rows are not a multiple of 64 bytes";
  if (width > kMostFeatures || widthOf(op.getResult()) > kMostFeatures)
    return "it has more than 256 features";
  return "";
}

static bool sharesRowsWith(MapOp leader, Value input) {
  return hasRows(input) && llvm::is_contained(leader.getInputs(), input);
}

/// `op` may not be in the fusion yet, and then reads what that outputs.
static bool takes(Operation *op, Value value) {
  return llvm::is_contained(llvm::map_range(op->getOperands(), lookThroughFusion), value);
}

/// Several maps that read the same tensor can share one kernel, which reads it once. Each map must
/// be followed by the sum of its rows.
static StringRef getObstacleAmongSums(ArrayRef<Operation *> members, Operation *op) {
  constexpr size_t kMostOps = 8;
  auto leader = cast<MapOp>(members.front());
  Operation *previous = members.back();
  auto isPlain = [&](Operation *map) {
    return isElementwise(map) && map->getResult(0).getType() == leader.getType();
  };
  if (isa<MapOp>(previous)) {
    bool sumsIt = isa<SumRowsOp>(op) && takes(op, previous->getResult(0));
    return sumsIt && isPlain(previous) ? "" : "it doesn't sum the map before it";
  }
  auto isShared = [&](Value input) { return sharesRowsWith(leader, input); };
  if (!isa<MapOp>(op) || !isPlain(op) || llvm::none_of(op->getOperands(), isShared) ||
      takes(op, previous->getResult(0)))
    return "it is no map of the same rows as the one that was summed";
  return members.size() >= kMostOps ? "that kernel has four sums already" : "";
}

static bool joinsFeatures(Operation *op) {
  return op->getNumRegions() > 0 && FormulaShape(op).joinsFeatures;
}

/// Each sum's features are spread over a warp's registers.
static StringRef getObstacleToSum(ArrayRef<Operation *> members, int64_t width) {
  constexpr int64_t kMostSummed = 1536;
  return (llvm::count_if(members, llvm::IsaPred<SumRowsOp>) + 1) * width > kMostSummed
             ? "that kernel would sum more than 1536 features"
             : "";
}

static StringRef getObstacleAfterMap(ArrayRef<Operation *> members, Operation *op) {
  auto leader = cast<MapOp>(members.front());
  FormulaShape formula(leader);
  if (!formula.joinsFeatures)
    return getObstacleAmongSums(members, op);
  if (isa<SumRowsOp>(op)) {
    Value rows = op->getOperand(0);
    if (widthOf(rows) != formula.width ||
        !(llvm::is_contained(members, lookThroughFusion(rows).getDefiningOp()) ||
          sharesRowsWith(leader, rows)))
      return "it sums no whole row of a map before it";
    return getObstacleToSum(members, formula.width);
  }
  if (!isa<MapOp>(op))
    return "only a map or a sum of rows can follow a map that sums heads";
  FormulaShape own(op);
  auto isShared = [&](Value input) {
    return widthOf(input) == own.width && sharesRowsWith(leader, input);
  };
  bool isPlain = own.heads == 1 && own.width == widthOf(op->getResult(0));
  if (!(own.joinsFeatures || isPlain) || own.width != formula.width || own.heads != formula.heads ||
      llvm::none_of(op->getOperands(), isShared))
    return "it doesn't sum the same heads of the same rows as the map before it";
  return "";
}

/// Whether a group of lanes can take it, for a whole row of `width` features on an edge of `graph`.
static bool mapsWholeRows(Operation *op, Value graph, int64_t width) {
  auto edges = dyn_cast<EdgeMapOp>(op);
  if (!isa<MapOp, EdgeMapOp>(op) ||
      (edges && (edges.getGraph() != graph || edges.getScheduleAttr() ||
                 identifiesEdges(edges.getFormula()))))
    return false;
  FormulaShape formula(op);
  return formula.heads == 1 && formula.width == width && widthOf(op->getResult(0)) == width &&
         llvm::none_of(op->getOperands(),
                       [](Value input) { return input.getDefiningOp<LookupOp>(); });
}

static StringRef getObstacleAfterEdgeMap(ArrayRef<Operation *> members, Operation *op) {
  // Shorter rows are slow to move in another order than they are in.
  constexpr int kLeastBytes = 128, kMostFeatures = 1024, kMostOps = 8;
  auto leader = cast<EdgeMapOp>(members.front());
  Value graph = leader.getGraph();
  int64_t width = widthOf(leader);
  if (isa<TilesType>(graph.getType()) || getSelfLoops(graph) ||
      width * bytesOf(leader.getType().getElementType()) < kLeastBytes || width > kMostFeatures ||
      !mapsWholeRows(leader, graph, width))
    return "the edge map before it has tiles, a schedule, added loops, heads or short rows";
  if (members.size() >= kMostOps)
    return "that kernel has eight ops already";
  auto isMade = [&](Value input) {
    return llvm::is_contained(members, lookThroughFusion(input).getDefiningOp());
  };
  if (isa<SumRowsOp>(op))
    return !isMade(op->getOperand(0)) || llvm::none_of(members, joinsFeatures)
               ? "it sums no row of that kernel, or none of its maps sums heads"
               : getObstacleToSum(members, width);
  bool readsOwnRows = llvm::all_of(getRowInputs(op), [&](RowInput input) {
    return !isMade(input.first) ||
           (input.second == Endpoint::Edge &&
            !isa<SumRowsOp>(lookThroughFusion(input.first).getDefiningOp()));
  });
  return mapsWholeRows(op, graph, width) && readsOwnRows && llvm::any_of(op->getOperands(), isMade)
             ? ""
             : "it is no map of that kernel's whole rows";
}

/// The aggregation's loop has all that the edge map reads, laid out as that needs it.
static StringRef getObstacleOnEdges(ArrayRef<Operation *> members, EdgeMapOp op) {
  auto leader = dyn_cast<AggregateOp>(members.front());
  if (!leader || members.size() > 1 || isSoftmax(leader) || leader.getGraph() != op.getGraph() ||
      getSelfLoops(op.getGraph()))
    return "it doesn't follow a sum, mean or extreme over the same edges, with no added loops";
  FormulaShape own(op), theirs(leader);
  SmallVector<RowInput> inputs = getRowInputs(leader);
  auto isWideOnEdges = [&](RowInput input) {
    return input.second == Endpoint::Edge && widthOf(input.first) > theirs.heads;
  };
  if (llvm::none_of(inputs, isWideOnEdges))
    return "the aggregation reads no features of its edges";
  if (own.width != theirs.width || own.width != widthOf(op) || own.heads != theirs.heads ||
      own.joinsFeatures > theirs.joinsFeatures)
    return "it has another width than the aggregation, or other heads";
  bool readsMore = identifiesEdges(op.getFormula()) ||
                   llvm::any_of(getRowInputs(op),
                                [&](RowInput input) { return !llvm::is_contained(inputs, input); });
  return readsMore ? "it reads more of an edge than the aggregation does" : "";
}

/// Four lanes have all of a row's outputs in a slab of up to 128, and so its whole heads.
static StringRef getObstacleToHeadSums(ArrayRef<Operation *> members, MapOp op) {
  Value rows = members.front()->getResult(0);
  if (!sumsHeads(op) || !llvm::all_of(members.drop_front(), sumsHeads))
    return "a product is followed either by maps that sum its heads or by others";
  auto isAtHand = [&](Value input) {
    return lookThroughFusion(input) == rows || isParameter(cast<RankedTensorType>(input.getType()));
  };
  FormulaShape formula(op);
  if (!takes(op, rows) || !llvm::all_of(op.getInputs(), isAtHand) ||
      formula.width != widthOf(rows) || widthOf(op) != formula.heads)
    return "it makes more than a value for each head of the product, or reads other rows";
  bool fits = formula.headWidth() % kBand == 0 && kProductSlab % formula.headWidth() == 0 &&
              (formula.width < kProductSlab || formula.width % kProductSlab == 0);
  return fits ? "" : "its heads don't have 16, 32, 64 or 128 features, in whole slabs";
}

/// Whether the lane that finishes a sum's features also has `tensor`'s value for their head.
static bool isAtHandAfterSum(ArrayRef<Operation *> members, Value tensor) {
  auto sum = dyn_cast<AggregateOp>(members.front());
  if (!sum || tensor.getDefiningOp() != sum || tensor == sum.getResult() ||
      llvm::any_of(members, llvm::IsaPred<CombineOp>))
    return false;
  FormulaShape formula(sum);
  return sum.getReducer() == Reducer::Sum && !sum.getOtherReducers() && !sum.getRowScale() &&
         widthOf(tensor) == formula.heads && widthOf(sum.getResult()) == formula.width;
}

static bool sumsLeftFactor(Operation *op, TypedOuterOp outer) {
  auto sum = dyn_cast<AggregateOp>(op);
  return sum && sum.getReducer() == Reducer::Sum && sum.getGraph() == outer.getGraph() &&
         op->getNumOperands() == 2 && op->getNumResults() == 1 && !sum.getScheduleAttr() &&
         sum.getInputs() == ValueRange(outer.getLeft()) &&
         sum.getEndpoint(0) == outer.getLeftRows() && llvm::hasSingleElement(sum.getFormula()) &&
         widthOf(sum.getResult()) == widthOf(outer.getLeft()) && outer.getBlocks() == 1;
}

StringRef getFusingObstacle(ArrayRef<Operation *> members, Operation *op) {
  Operation *leader = members.front();
  Operation *previous = members.back();
  if (auto outer = dyn_cast<TypedOuterOp>(leader))
    return previous == leader && sumsLeftFactor(op, outer)
               ? ""
               : "it doesn't sum the left factor of the outer product before it";
  if (isa<EdgeMapOp>(leader))
    return getObstacleAfterEdgeMap(members, op);
  if (auto edgeMap = dyn_cast<EdgeMapOp>(op))
    return getObstacleOnEdges(members, edgeMap);
  if (previous != leader && isa<EdgeMapOp>(previous))
    return "nothing can follow an aggregation's edge map";
  if (auto outer = dyn_cast<OuterOp>(leader); outer && hasOwnKernel(outer)) {
    bool sumsIt = isa<SumRowsOp>(op) && op->getOperand(0) == outer.getLeft() && previous == leader;
    return sumsIt ? "" : "it doesn't sum the left factor of the outer product before it";
  }
  auto map = dyn_cast<MapOp>(leader);
  auto product = dyn_cast<CombineOp>(leader);
  if (!map && !isa<AggregateOp>(leader) && !(product && hasOwnKernel(product)))
    return "it follows no aggregation, map, or product with a kernel of its own";
  bool followsProducts = product && isa<CombineOp>(previous);
  if (followsProducts && isa<CombineOp>(op) &&
      areOnlyAdded(llvm::to_vector(llvm::concat<Operation *const>(members, ArrayRef(op)))))
    return "";
  if (product && isa<MapOp>(op) && (sumsHeads(op) || sumsHeads(previous)))
    return getObstacleToHeadSums(members, cast<MapOp>(op));
  Value passed = previous->getResult(0);
  if (sumsHeads(leader))
    passed = isa<SumRowsOp>(op) ? lookThroughFusion(op->getOperand(0)) : Value();
  for (Value operand : llvm::map_range(op->getOperands(), lookThroughFusion))
    if (operand != passed && llvm::is_contained(members, operand.getDefiningOp()) &&
        !followsProducts && !isAtHandAfterSum(members, operand))
      return "it takes another value from that kernel";
  if (map)
    return getObstacleAfterMap(members, op);
  if (!takes(op, passed))
    return "it doesn't take the first result of the op before it";
  if (auto combine = dyn_cast<CombineOp>(op))
    return getProductObstacle(leader, combine);
  if (!isa<MapOp>(op))
    return "it is neither a map nor a product";
  FormulaShape formula(op);
  if (formula.joinsFeatures)
    return "it sums heads";
  if (formula.width != widthOf(previous->getResult(0)) ||
      formula.width != widthOf(op->getResult(0)))
    return "it changes the width";
  return "";
}

} // namespace gnn
