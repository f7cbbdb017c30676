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
    if (takesWgmma)
      shapes.push_back(forWgmma);
    return shapes;
  }
  if (!hasWgmma)
    return {{32, 32, wide}, {64, 64, wide}};
  SmallVector<Tile> shapes{{64, 64, wide}, {64, 64, narrow}};
  if (wide == 128 && !work.readsEdges)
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

Tile obey(const Workload &work, Tile tile, bool isSparse) {
  if (std::optional<bool> hybrid = work.forced(Technique::Hybrid))
    tile.minEdges = *hybrid ? std::max(tile.minEdges, 2) : 1;
  if (work.forced(Technique::KConcat) == false)
    tile.columns = isSparse ? 2 * kBand : kBand;
  if (std::optional<bool> slabs = work.forced(Technique::Slabs)) {
    int whole = powerOfTwoFor(work.width, 16, 256);
    tile.features = *slabs ? std::clamp(whole / 2, 16, kLineBytes / work.elementBytes) : whole;
  }
  if (work.needsWholeRows)
    tile.features = powerOfTwoFor(work.width, 16, 256);
  return tile;
}

TilingAttr withTasks(TilingAttr tiling, int taskTiles) {
  return TilingAttr::get(tiling.getContext(), tiling.getRows(), tiling.getColumns(),
                         tiling.getFeatures(), taskTiles, tiling.getOrder(), tiling.getMinEdges(),
                         tiling.getSparse());
}

/// The fewest columns that a block should process, so that its work outweighs the fixed cost of
/// starting it and storing its sums.
double smallestTask(const Workload &work, const TileShape &shape, bool splitsWindows) {
  if (shape.isF32())
    return shape.isHybrid && splitsWindows ? 2048 : 512;
  double streaming = (128 << 10) / std::clamp(work.slabBytes(shape.features), 64.0, 256.0);
  // A split window also writes its partial sums in f32 and reads them back.
  return splitsWindows && shape.wideSums > 0 ? std::max(streaming, 24.0 * shape.rows) : streaming;
}

/// How many tiles each block processes. A small graph is divided so that all blocks run at once. In
/// a large graph, a task is long enough to hold most windows whole, but short enough that the
/// blocks run in many waves. The blocks that run together then work on nearby rows, and share L2.
int tilesPerTask(const Workload &work, TilingAttr tiling) {
  constexpr double kWaves = 6;
  TileShape shape = chooseRoles(work.op, tiling);
  double windows = std::ceil(work.rows / shape.rows);
  double windowColumns = work.columns(shape.rows) / windows + shape.columns;
  double perSm = windowColumns * windows * work.slabs(shape.features) / work.target.gpu.sms;
  // These kernels are limited by arithmetic, so short tasks in several waves balance the SMs best.
  if (shape.stagesTerms() || (shape.hasScores() && !shape.isEdgeMap() && !isSoftmax(work.op))) {
    double task = std::clamp(1.5 * windowColumns, 1024.0, 8192.0);
    return static_cast<int>(std::ceil((perSm < kWaves * task ? 768 : task) / shape.columns));
  }
  double resident = std::clamp(shape.blocksPerSm(work.target), 1, 16);
  // Windows don't pack evenly into tasks, so the average task is well below this limit. Raising the
  // limit makes up for that.
  double slack = resident == 1 ? 1.7 : 1.5;
  // The other f32 kernels gain from shorter tasks too.
  if (shape.isF32())
    slack /= 2;
  // Attention with factored weights is also limited by arithmetic, but less than f32 is.
  if (shape.isFactored)
    slack = 1.2;
  double oneWave = slack * perSm / std::min(resident, 4.0);
  double task = std::max(oneWave, 256.0);
  if (oneWave > (shape.isF32() ? 512 : 32 * shape.rows)) {
    task = std::min({perSm / resident / kWaves, 2 * windowColumns, 8192.0});
    task = std::max(task, smallestTask(work, shape, windowColumns > std::max(task, 1024.0)));
  }
  return static_cast<int>(std::ceil(task / shape.columns));
}

} // namespace

SmallVector<TilingAttr> listTilings(const Workload &work) {
  EdgeOp op = work.op;
  std::optional<ScoreForm> form = ScoreForm::match(op);
  bool isSparse = !form && work.forced(Technique::Sparse).value_or(false);
  bool hasWgmma = work.target.hasWgmma && !isSparse &&
                  (form || !work.forced(Technique::SkipZeros).value_or(false));
  SmallVector<TilingAttr> tilings;
  for (Tile shape : form ? listScoreShapes(work, *form, hasWgmma) : listShapes(work, hasWgmma)) {
    Tile tile = form ? shape : obey(work, shape, isSparse);
    auto tiling = TilingAttr::get(op.getContext(), tile.rows, tile.columns, tile.features, 0,
                                  work.order, tile.minEdges, isSparse);
    if ((work.needsWholeRows || form) && chooseRoles(op, tiling).blocksPerSm(work.target) == 0)
      continue;
    bool isBalanced = work.forced(Technique::Balance).value_or(true);
    tilings.push_back(isBalanced ? withTasks(tiling, tilesPerTask(work, tiling)) : tiling);
  }
  return tilings;
}

SmallVector<TilingAttr> varyTasks(TilingAttr tiling) {
  int tiles = tiling.getTaskTiles();
  if (tiles == 0)
    return {};
  return {withTasks(tiling, (tiles + 1) / 2), withTasks(tiling, tiles * 3 / 2),
          withTasks(tiling, tiles * 3)};
}

} // namespace gnn
