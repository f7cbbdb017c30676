#include "lib/Analysis/Schedules.h"
#include "lib/Analysis/WarpRoles.h"

using namespace mlir;

namespace gnn {
namespace {

struct Tile {
  int rows;
  int columns;
  int features;
  int minEdges = 1;
  bool isSparse = false;
};

/// Tile shapes for a sparse product. Each leaves room for several blocks on an SM, and was the
/// fastest on some graph.
SmallVector<Tile> listShapes(const Workload &work, bool hasWgmma) {
  int wide = powerOfTwoFor(work.width, 16, 128);
  int narrow = std::min(wide, 64);
  if (work.elementBytes == 4) {
    int columns = wide > 16 ? 32 : 64;
    Tile tall{64, columns, wide}, hybrid{64, 32, narrow, /*minEdges=*/3}, forWgmma{64, 64, narrow};
    SmallVector<Tile> shapes{{32, columns, wide}};
    // `wgmma` beats the other two wherever there are weights, and the hybrid on a small graph.
    bool takesWgmma = hasWgmma && wide > 16 && !work.needsWholeRows;
    if (!takesWgmma || !work.readsEdges)
      shapes.push_back(tall);
    if (!takesWgmma || !(work.readsEdges || work.fitsL2()))
      shapes.push_back(hybrid);
    if (hasWgmma && !work.needsWholeRows && !work.readsEdges && !work.fitsL2())
      shapes.push_back({64, 32, narrow, /*minEdges=*/3, /*isSparse=*/true});
    if (takesWgmma)
      shapes.push_back(forWgmma);
    return shapes;
  }
  if (!hasWgmma)
    return {{32, 32, wide}, {64, 64, wide}};
  SmallVector<Tile> shapes{{64, 64, wide}, {64, 64, narrow}};
  if (wide == 128 && !work.readsEdges && !work.needsWholeRows &&
      work.forced(Technique::Hybrid) != true)
    shapes.push_back({128, 128, wide});
  return shapes;
}

/// Tile shapes for a ScoreForm. A warp computes whole heads, and has registers for at most four.
/// Sums, dot-product attention and anything in f32 compute their heads one after another, so they
/// get fewer heads in each block, and more blocks to hide latency.
SmallVector<Tile> listScoreShapes(const Workload &work, const ScoreForm &form, bool hasWgmma) {
  int head = powerOfTwoFor(form.shape.headWidth(), kBand, kWidestWarp);
  int whole = powerOfTwoFor(head * form.shape.heads, head, 2 * kWidestWarp);
  bool takesHeadsTogether = work.elementBytes == 2 && form.score && form.messages.size() < 2;
  int features = std::min(
      {whole, takesHeadsTogether && !(form.key && form.value) ? 4 * head : std::max(head, 32),
       kWidestWarp});
  if (std::optional<bool> slabs = work.forced(Technique::Slabs))
    features = *slabs ? std::max(std::min(features, whole / 2), head) : whole;
  if (work.forced(Technique::CAllocation) == true)
    features = std::max(features, std::min(whole, 2 * head));
  int columns = !form.value && features > head ? 32 : kWordColumns;
  if (work.forced(Technique::KConcat) == false)
    columns = kBand;
  int fewer = std::min(columns, 32);
  if (!takesHeadsTogether && (features > 32 || fewer == columns || form.messages.size() > 2))
    return {{64, fewer, features}};
  if (!takesHeadsTogether)
    return {{64, fewer, features}, {64, columns, features}};
  if (!form.key || !form.value)
    return {{64, columns, features}, {32, columns, features}};
  return {{64, hasWgmma ? columns : fewer, features}, {32, fewer, features}};
}

Tile obey(const Workload &work, Tile tile) {
  // 2:4 tiles leave edges to CUDA cores, and have more than 16 columns.
  bool allowsSparse =
      work.forced(Technique::Hybrid) != false && work.forced(Technique::KConcat) != false;
  tile.isSparse = work.forced(Technique::Sparse).value_or(tile.isSparse && allowsSparse);
  if (std::optional<bool> hybrid = work.forced(Technique::Hybrid))
    tile.minEdges = *hybrid ? std::max(tile.minEdges, 2) : 1;
  if (work.forced(Technique::KConcat) == false)
    tile.columns = tile.isSparse ? 2 * kBand : kBand;
  if (std::optional<bool> slabs = work.forced(Technique::Slabs)) {
    int whole = powerOfTwoFor(work.width, 16, 256);
    tile.features = *slabs ? std::clamp(whole / 2, 16, kLineBytes / work.elementBytes) : whole;
  }
  if (work.needsWholeRows)
    tile.features = powerOfTwoFor(work.width, 16, 256);
  return tile;
}

/// How many columns a block takes: at `most`, and up to how many small windows are `merged`.
struct Tasks {
  double most;
  double merged;
};

TilingAttr withTasks(TilingAttr tiling, Tasks tasks) {
  auto tiles = [&](double columns) {
    return static_cast<int>(std::ceil(columns / tiling.getColumns()));
  };
  return TilingAttr::get(tiling.getContext(), tiling.getRows(), tiling.getColumns(),
                         tiling.getFeatures(), tiles(tasks.most), tiles(tasks.merged),
                         tiling.getOrder(), tiling.getMinEdges(), tiling.getSparse());
}

/// The fewest columns whose work outweighs the fixed cost of starting a block.
double smallestTask(const Workload &work, const TileShape &shape) {
  if (shape.isF32())
    return shape.stagesFloats() ? 256 : 512;
  return (128 << 10) / std::clamp(work.slabBytes(shape.features), 64.0, 256.0);
}

/// Windows don't pack evenly into tasks, so the longest task may be this many times the average
/// one. Kernels that are more limited by arithmetic gain more from even tasks.
double taskSlack(const TileShape &shape, double blocksPerSm) {
  if (shape.isFactored)
    return 1.3;
  if (shape.isF32())
    return 1;
  if (shape.isWeighted)
    return 1.8;
  return blocksPerSm == 1 ? 1.7 : 1.5;
}

/// The longest task with which all of a small graph's blocks run at once, or in a few waves if
/// they are limited by arithmetic. Nothing for a large graph. `perSm` is each SM's share of
/// columns.
std::optional<double> smallGraphsTask(const Workload &work, const TileShape &shape, double perSm) {
  constexpr double kArithmeticTask = 768, kMostPerSm = 8192;
  if (shape.stagesTerms() || (shape.hasScores() && !shape.isEdgeMap() && !isSoftmax(work.op)))
    return perSm < kMostPerSm ? std::optional(kArithmeticTask) : std::nullopt;
  double resident = std::clamp(shape.blocksPerSm(work.target), 1, 4);
  double task = taskSlack(shape, resident) * perSm / resident;
  if (task > (shape.isF32() ? kArithmeticTask : 32 * shape.rows))
    return std::nullopt;
  return std::max(task, 256.0);
}

/// A split window writes its partial sums in f32 and reads them back, so a large graph splits only
/// its longest. Its other tasks are short, so that the blocks that run together work on nearby
/// rows, and share L2.
Tasks chooseTasks(const Workload &work, const TileShape &shape) {
  // This bounds the drift of 16-bit sums, which Tensor Cores truncate.
  constexpr double kLongestTask = 8192;
  // If one SM gets three windows and most get two, all wait for that one.
  constexpr double kFewestWindowsPerSm = 2.4;
  // An edge map has no partial sums, so more tasks cost it little.
  constexpr double kSumTasksPerSm = 4, kEdgeMapTasksPerSm = 24;
  double sms = work.target.gpu.sms, slabs = work.slabs(shape.features);
  double window = work.columnsPerWindow(shape.rows) + shape.columns;
  double perSm = window * std::ceil(work.rows / shape.rows) * slabs / sms;
  bool fillsGpuUnsplit = work.rows / kGroupRows * slabs > kFewestWindowsPerSm * sms;
  double whole = fillsGpuUnsplit && !shape.isEdgeMap() ? std::min(1.5 * window, kLongestTask) : 0;
  if (std::optional<double> task = smallGraphsTask(work, shape, perSm))
    return {std::max(*task, whole), *task > window ? *task : *task / 2};
  double smallest = smallestTask(work, shape);
  double most = shape.isEdgeMap() ? std::min(perSm / kEdgeMapTasksPerSm, 2 * window)
                                  : std::max(perSm / kSumTasksPerSm, whole);
  return {std::clamp(most, smallest, kLongestTask),
          2 * window > smallest ? smallest / 2 : smallest};
}

} // namespace

SmallVector<TilingAttr> listTilings(const Workload &work) {
  EdgeOp op = work.op;
  std::optional<ScoreForm> form = ScoreForm::match(op);
  bool isSparse = !form && work.forced(Technique::Sparse).value_or(false);
  bool hasWgmma = work.target.hasWgmma && !isSparse &&
                  (form || !work.forced(Technique::SkipZeros).value_or(false));
  SetVector<TilingAttr> tilings;
  for (Tile shape : form ? listScoreShapes(work, *form, hasWgmma) : listShapes(work, hasWgmma)) {
    Tile tile = form ? shape : obey(work, shape);
    auto tiling = TilingAttr::get(op.getContext(), tile.rows, tile.columns, tile.features, 0, 0,
                                  work.order, tile.minEdges, tile.isSparse);
    TileShape roles = chooseRoles(op, tiling);
    if ((work.needsWholeRows || form) && roles.blocksPerSm(work.target) == 0)
      continue;
    bool isBalanced = work.forced(Technique::Balance).value_or(true);
    tilings.insert(isBalanced ? withTasks(tiling, chooseTasks(work, roles)) : tiling);
  }
  return llvm::to_vector(tilings);
}

SmallVector<TilingAttr> varyTasks(TilingAttr tiling) {
  double most = tiling.getTaskTiles() * tiling.getColumns();
  double merged = tiling.getMergeTiles() * tiling.getColumns();
  if (most == 0)
    return {};
  return {withTasks(tiling, {most * 0.7, merged / 2}), withTasks(tiling, {most * 1.4, merged}),
          withTasks(tiling, {most * 2, merged * 2})};
}

} // namespace gnn
