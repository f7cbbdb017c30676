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

/// The shapes that keep enough blocks resident, and that have each been fastest somewhere.
SmallVector<Tile> listShapes(const Workload &work, bool hasWgmma) {
  int wide = powerOfTwoFor(work.width, 16, 128);
  int narrow = std::min(wide, 64);
  if (work.elementBytes == 4) {
    int columns = wide > 16 ? 32 : 64;
    return {{32, columns, wide}, {64, columns, wide}, {64, 32, narrow, /*minEdges=*/3}};
  }
  if (!hasWgmma)
    return {{32, 32, wide}, {64, 64, wide}};
  SmallVector<Tile> shapes{{64, 64, wide}, {64, 64, narrow}};
  if (wide == 128 && !work.readsEdges)
    shapes.push_back({128, 128, wide});
  return shapes;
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
  return tile;
}

TilingAttr withTasks(TilingAttr tiling, int taskTiles) {
  return TilingAttr::get(tiling.getContext(), tiling.getRows(), tiling.getColumns(),
                         tiling.getFeatures(), taskTiles, tiling.getOrder(), tiling.getMinEdges(),
                         tiling.getSparse());
}

/// A small graph is one wave of blocks. A large one's tasks hold most windows whole, yet stay
/// short, so that the blocks in flight work on rows that are near each other.
int tilesPerTask(const Workload &work, TilingAttr tiling) {
  double windows = std::ceil(work.rows / tiling.getRows());
  double columns = work.columns(tiling.getRows()) + windows * tiling.getColumns();
  double resident =
      kSms * std::clamp(chooseRoles(work.op, tiling).blocksPerSm(getArch(work.op)), 1, 4);
  double oneWave = 1.5 * columns * work.slabs(tiling.getFeatures()) / resident;
  double worthStarting = (128 << 10) / std::max(work.slabBytes(tiling.getFeatures()), 64.0);
  double large = std::clamp(2 * columns / windows, worthStarting, 8192.0);
  return static_cast<int>(std::max(std::min(oneWave, large), 256.0) / tiling.getColumns());
}

} // namespace

SmallVector<TilingAttr> listTilings(const Workload &work) {
  AggregateOp op = work.op;
  bool isSparse = work.forced(Technique::Sparse).value_or(false);
  bool hasWgmma =
      getArch(op) == "sm_90a" && !isSparse && !work.forced(Technique::SkipZeros).value_or(false);
  SmallVector<TilingAttr> tilings;
  for (Tile shape : listShapes(work, hasWgmma)) {
    Tile tile = obey(work, shape, isSparse);
    auto tiling = TilingAttr::get(op.getContext(), tile.rows, tile.columns, tile.features, 0,
                                  work.order, tile.minEdges, isSparse);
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
