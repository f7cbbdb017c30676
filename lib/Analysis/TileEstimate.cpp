// How long a tiling takes.

#include "lib/Analysis/Demand.h"
#include "lib/Analysis/Estimate.h"
#include "lib/Analysis/Schedules.h"
#include "lib/Analysis/WarpRoles.h"

namespace gnn {
namespace {

/// The share of a window's columns that have only one edge. By the Good-Turing estimate, this is
/// the exponent with which the number of distinct columns grows with the window's height.
double loneShare(const Workload &work, int height) {
  return std::clamp(1 + std::log2(work.columns(2 * height) / work.columns(height / 2)) / 2, 0.0,
                    1.0);
}

/// The share of a tile's edges that are the third or fourth of a row in four columns.
double patternBreakingShare(const Costs &costs, double density) {
  return std::min(costs.clumping * density * density, 0.5);
}

/// Guesses the longest window's columns. The profile knows only the average window and the longest
/// row.
double longestWindow(const Workload &work, int height) {
  const Costs &costs = work.target.costs;
  return costs.longestByWindow * work.columnsPerWindow(height) +
         costs.longestByDegree * work.maxDegree;
}

/// How many of the shortest windows are merged into one task. The planner counts storing each as
/// one more tile, though it takes several times as long.
double mostMergedWindows(const Workload &work, TilingAttr tiling) {
  double evenness =
      std::pow(work.meanDegree() / work.maxDegree, work.target.costs.shortestByDegree);
  double tiles = evenness * work.columnsPerWindow(tiling.getRows()) / tiling.getColumns();
  return tiling.getMergeTiles() / (tiles + 1);
}

/// A window that is too long for a task is split, and a second kernel joins its partial sums.
double joiningTime(const Workload &work, TilingAttr tiling) {
  const Costs &costs = work.target.costs;
  double task = tiling.getTaskTiles() * tiling.getColumns();
  if (task == 0 || isa<EdgeMapOp>(work.op))
    return 0;
  double chance = 1 / (1 + std::pow(task / longestWindow(work, tiling.getRows()), 6));
  double parts = work.columnsPerWindow(tiling.getRows()) / task;
  // Windows vary, so some are split even if the average one fits.
  double partials = work.rows * (parts < 1 ? parts * parts * parts : parts + 0.5);
  return chance * costs.join + partials * static_cast<double>(work.width) * costs.partialSum;
}

/// The time to multiply one feature of one column by a tile's rows.
double multiplyTime(const Workload &work, const TileShape &shape) {
  const Costs &costs = work.target.costs;
  if (!shape.isF32() && shape.instruction != Instruction::Wgmma)
    return costs.mma * shape.rows;
  if (!shape.isF32())
    return costs.wgmma * shape.rows * (shape.rows > kGroupRows ? costs.tallWgmma : 1);
  if (!shape.stagesFloats())
    return (costs.wgmmaOfTerms * shape.rows * (shape.isWeighted ? costs.weighedTerms : 1) +
            costs.stagedValue) *
           (shape.terms + 3) / 6;
  double product = (shape.isSparse ? costs.sparseMmaOfTerms : costs.mmaOfTerms) * shape.rows;
  if (shape.skipsZeros) {
    double usedByBand = kBand * work.columns(kBand) / (shape.rows * work.columns(shape.rows));
    product *= std::pow(usedByBand, costs.skipping);
  }
  return (product + costs.splitValue) * (shape.terms + 3) / 6 * (1 + shape.isWeighted);
}

/// How long a block waits for each tile.
double waitingTime(const Costs &costs, const TileShape &shape) {
  double wait = (shape.stagesFloats()  ? costs.floatTileWait
                 : shape.stagesTerms() ? costs.termTileWait
                                       : costs.tileWait) +
                shape.isWeighted * costs.weightWait;
  return wait * (shape.producerWarps > 0 && !shape.isF32() ? costs.waitWithProducers : 1);
}

/// The time for `demand`, and for what every kernel on tiles spends on waiting and on its tasks.
double timeOnTiles(Demand demand, TilingAttr tiling, const TileShape &shape, double paddedColumns) {
  const Workload &work = demand.work;
  const Costs &costs = demand.costs;
  double tiles = paddedColumns / shape.columns, wait = waitingTime(costs, shape);
  double resident = std::max(shape.blocksPerSm(work.target), 1);
  double atOnce = resident * work.target.gpu.sms;
  double segments = work.rows / shape.rows;
  double longest =
      std::max<double>(longestWindow(work, shape.rows) / shape.columns, tiling.getMergeTiles());
  if (double task = tiling.getTaskTiles(); task > 0) {
    segments = std::max(segments, tiles / task);
    longest = std::min(longest, task);
  }
  demand.waiting = tiles * wait / atOnce;
  demand.longestBlock =
      std::max(longest * wait * costs.waitAlone,
               mostMergedWindows(work, tiling) * shape.features * costs.storeWait);
  // While a block starts or stores a segment, the others on its SM take up some of the slack.
  demand.fixed += segments * work.slabs(demand.features) * costs.segmentWait / atOnce / resident;
  demand.fixed += costs.ringStart + joiningTime(work, tiling);
  return demand.time(costs.tileL2Rate, costs.tileOverlap);
}

/// The time of a kernel that computes a ScoreForm.
double estimateScores(const Workload &work, TilingAttr tiling, const TileShape &shape) {
  const Costs &costs = work.target.costs;
  Demand demand(work, shape.slabHeads() * shape.headWidth, /*copiesRows=*/false);
  demand.reads = work.columns(shape.rows);
  double padded = demand.reads + work.rows / shape.rows * shape.columns / 2;
  demand.planBytes = padded * (4 + shape.rows / 8.0);
  if (shape.findsEdges)
    demand.planBytes += padded * shape.rows / 8 + work.edges * 4;

  double element = costs.scoredElement;
  double edge = shape.findsEdges ? costs.foundEdge * demand.slabHeads() : 0;
  if (shape.isEdgeMap()) {
    element = costs.storedElement;
    edge = costs.storedEdge * (shape.rows >= kGroupRows && !shape.isF32() ? costs.tallStores : 1);
  } else if (shape.isFactored) {
    element = costs.factoredElement;
  } else if (shape.skipsZeros) {
    element = costs.skippedElement;
    edge += costs.walkedEdge * demand.slabHeads();
  } else if (shape.findsEdges) {
    element += costs.foundEdge / 2; // Paid for every element, even if it is no edge.
  }
  // A softmax's first message and its score are counted above.
  if (!shape.isEdgeMap() && (!isSoftmax(work.op) || shape.wideSums + shape.narrowSums > 1)) {
    size_t steps = EdgeOp(work.op).getFormula().getOperations().size();
    element += costs.formulaStep * static_cast<double>(steps) -
               (isSoftmax(work.op) ? 0 : costs.scoredElement / 2);
  }
  if (shape.isF32())
    element += costs.splitElement * shape.wideSums;
  double rate = shape.instruction == Instruction::Wgmma ? costs.wgmma : costs.scoreMma;
  double products = rate * (shape.isF32() ? shape.terms * (shape.terms + 1) / 2 : 1) *
                    shape.features * (shape.hasKeys + shape.wideSums);
  double staging =
      costs.scoreColumn * shape.operands * (1 + double{kWordColumns} / shape.columns) / 2;
  if (shape.isF32())
    staging += costs.scoreValue * shape.features * shape.operands;
  // A warp takes as long as its lane with the most edges.
  double edges =
      work.edges +
      costs.laneSpread * std::sqrt(work.edges * std::max(padded * shape.rows - work.edges, 0.0));
  demand.issue =
      padded * (staging + shape.rows * (products + demand.slabHeads() * element)) + edges * edge +
      work.rows *
          (costs.tileRow +
           shape.features * (shape.isF32() ? costs.floatScoreSum * (shape.wideSums + shape.hasKeys)
                                           : costs.scoreSum));
  if (shape.isF32() && shape.blocksPerSm(work.target) == 1)
    demand.issue *= costs.loneBlock;
  return timeOnTiles(demand, tiling, shape, padded);
}

} // namespace

double estimateTiles(const Workload &work, TilingAttr tiling) {
  TileShape shape = chooseRoles(work.op, tiling);
  if (shape.hasScores())
    return estimateScores(work, tiling, shape);
  const Costs &costs = work.target.costs;
  auto op = llvm::cast<AggregateOp>(work.op);
  mlir::Value scale = op.getColumnScale();
  Demand demand(work, shape.features,
                work.alignment() < kAccessBytes || (scale && !shape.scalesInStages(scale)));
  double columns = work.columns(shape.rows);
  double rest = 0;
  if (tiling.getMinEdges() > 1) {
    double lone = loneShare(work, shape.rows);
    double paired = tiling.getMinEdges() > 2 ? lone * (1 - lone) / 2 : 0;
    rest = columns * (lone + 2 * paired);
    columns *= 1 - lone - paired;
  }
  if (double tiled = work.edges - rest; shape.isSparse)
    rest += tiled * patternBreakingShare(costs, tiled / (columns * shape.rows + 1));
  if (shape.isHybrid)
    demand.issue =
        (shape.isSparse ? costs.sparseRestSlowdown : costs.restSlowdown) * demand.gathering(rest) +
        work.rows * shape.features * costs.restSum;
  double padded = columns + work.rows / shape.rows * shape.columns / 2;
  demand.reads = columns + rest;
  demand.planBytes = padded * (4 + shape.rows / 8.0) + rest * 4;
  demand.issue += padded * (costs.tileColumn + multiplyTime(work, shape) * shape.features) +
                  work.rows * (costs.tileRow + shape.features * costs.tileSum);
  if (shape.isWeighted) {
    demand.fixed += costs.launch + (work.edges - rest) * costs.orderedEdge;
    demand.planBytes += (work.edges - rest) * shape.elementBytes + padded * shape.rows / 8;
    // In float32, placing the weights is part of the time to multiply.
    if (!shape.isF32())
      demand.issue += padded * shape.rows * shape.featureWarps * costs.weighedElement;
  }
  return timeOnTiles(demand, tiling, shape, padded);
}

} // namespace gnn
