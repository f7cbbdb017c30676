#include "lib/Conversion/Windows/WindowKernel.h"

namespace gnn {

/// Scores start from their rows' own values, so the rows are fetched a segment ahead.
void WindowKernel::fetchNextRow(Expr next) const {
  if (shape.hasScores())
    nextRow.fetch(planArray(plan, "rows") + positionIn(record[0], 0), next < segmentEnd);
}

void WindowKernel::consume() {
  warp = let("warp", threadIndex() / kWarpSize);
  laneIndex();
  firstBand = let("first_band", warp % shape.rowWarps * shape.warpBands());
  warpFeature = let("warp_feature",
                    shape.featureWarps == 1 ? 0 : warp / shape.rowWarps * shape.warpFeatures());
  Matrix segments(planArray(plan, "segments"), 4);
  record = words("record", 4).fetch(segments.at(segmentBegin), segmentBegin < segmentEnd);
  nextRow = words("next_row", 1);
  fetchNextRow(segmentBegin);
  for (Expr index : Loop("segment", segmentBegin, segmentEnd)) {
    segment = index;
    window = let("window", record[0]);
    begin = let("begin", record[1]);
    end = let("end", record[2]);
    firstPartial = let("first_partial", record[3]);
    record.fetch(segments.at(index + 1), index + 1 < segmentEnd);
    for (int band = 0; band < shape.warpBands(); ++band)
      laneRows.push_back(let("lane_row", shape.hasScores()
                                             ? *nextRow
                                             : planArray(plan, "rows")[positionIn(window, band)]));
    consumeSegment();
  }
}

/// Runs `body` on a tile's filled stage. Without producers, consumers fill the ring too, unless
/// they have done so for this tile.
void WindowKernel::takeTile(Expr tile, Expr isNew, StageBody body) const {
  std::optional<Delivery> next;
  Expr hasNext = 0;
  if (shape.producerWarps == 0) {
    next = prepareDelivery(threadIndex(), let("next", tile + (shape.stages - 1)));
    hasNext = isNew && next->tile < tileEnd;
  }
  // A later tile's floats arrive while this one is multiplied.
  bool overlaps = shape.stagesTerms() && shape.stages > 1;
  when(hasNext, [&] {
    startDelivery(*next);
    if (!overlaps)
      finishDelivery(*next);
  });
  Stage stage = ring->stageOf(tile - tileBegin);
  ring->awaitFilled(stage);
  body(stage);
  when(overlaps ? hasNext : 0, [&] { finishDelivery(*next); });
}

void WindowKernel::forEachStage(StageBody body) {
  for (Expr tile : Loop("tile", begin, end))
    takeTile(tile, resumes ? begin < tile : 1, [&](const Stage &stage) {
      body(stage);
      ring->release(stage);
    });
  fetchNextRow(segment + 1);
}

Expr WindowKernel::forEachStageWhile(function_ref<Expr(const Stage &)> accepts, StageBody body) {
  Expr tile = variable("tile", begin);
  auto takesTile = [&] {
    Expr takes = variable("takes", boolean(0));
    when(*tile < end,
         [&] { takeTile(*tile, 1, [&](const Stage &stage) { takes.set(accepts(stage)); }); });
    return *takes;
  };
  loopWhile(takesTile, [&] {
    Stage stage = ring->stageOf(*tile - tileBegin);
    body(stage);
    ring->release(stage);
    tile.add(0, 1);
  });
  begin = let("first_left", *tile);
  resumes = true;
  return begin < end;
}

void WindowKernel::storeBand(Epilogue &epilogue, int band, RegisterTile sums,
                             function_ref<void(Expr, Expr, Expr, Array)> addMore) {
  int chunk = shape.chunkFeatures();
  int lanesPerRow = shape.warpFeatures() / chunk;
  int rowsPerPass = kWarpSize / lanesPerRow;
  Expr lane = laneIndex(), staged = let("staged", ownStaging());
  RowFactors laneFactors = epilogue.loadFactors(maximum(laneRows[band], 0));
  for (Expr half : unrolled("half", 2)) {
    Expr own = let("own", staged + lane / 4 * shape.stagingStride());
    if (!shape.stagesFloats()) {
      sums.storeRow(half, [&](Expr column) { return own + (column + lane % 4 * 2); });
    } else {
      // This undoes the order in which float32 features were dealt to the blocks of 8 columns.
      int blocks = shape.spanBlocks();
      for (Expr span : unrolled("span", sums.columns() / 8 / blocks)) {
        Array adjacent = floats("adjacent", 2 * blocks).fill([&](Expr i) {
          return sums.inRow(half, (span * blocks + i % blocks) * 2 + i / blocks);
        });
        adjacent.storeTo(own + (span * 4 + lane % 4) * 2 * blocks);
      }
    }
    syncWarp();
    for (Expr pass : Loop("pass", 0, kStagedRows, rowsPerPass)) {
      Expr stagedRow = let("staged_row", pass + lane / lanesPerRow);
      Expr bandRow = let("band_row", half * kStagedRows + stagedRow);
      auto share = [&](StringRef name, Expr value) {
        return value.isSet() ? let(name, shuffle(value, bandRow, kBand)) : value;
      };
      Expr row = share("row", laneRows[band]);
      RowFactors factors{share("divisor", laneFactors.divisor), share("scale", laneFactors.scale)};
      Expr offset = let("offset", lane % lanesPerRow * chunk);
      RowPart part = locate(firstFeature + warpFeature + offset, width);
      Expr isStaged = isWithin(stagedRow, kStagedRows, rowsPerPass);
      Array values = floats("values", chunk);
      when(isStaged, [&] { values.load(staged + (stagedRow * shape.stagingStride() + offset)); });
      if (addMore)
        addMore(bandRow, isStaged && isWithin(firstFeature + warpFeature, width, shape.features),
                part.feature, values);
      if (FusedOps &fused = epilogue.fused; fused.hasProducts())
        fused.takeSlot((firstBand + band) * kBand + bandRow, isStaged && warpFeature + offset == 0,
                       select(firstPartial < 0, row, -1));
      when(isStaged && row >= 0 && part.isInRow, [&] {
        epilogue.finishOrDefer(targetOf(row, (firstBand + band) * kBand + bandRow), factors,
                               part.feature, values);
      });
    }
    syncWarp();
  }
}

} // namespace gnn
