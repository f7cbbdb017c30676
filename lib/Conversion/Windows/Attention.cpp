// Attention's consumer, and its three ways to turn a tile's scores into weights.

#include "lib/Conversion/Windows/Factors.h"
#include "lib/Conversion/Windows/RunningSoftmax.h"

#include <cfloat>

namespace gnn {
namespace {

// Past these, a base is raised. Both leave room in f16 for dropout's factor.
constexpr int kLargestExponent = 6;
constexpr int kLargestSubtotal = 1024;

class Attention : public ScoreKernel {
public:
  Attention(const ScoreForm &form, const TileShape &shape, Value plan)
      : ScoreKernel(form, shape, plan) {
    if (shape.isFactored)
      filler = {std::bind_front(&Factors::fetch, &factors.emplace(*this)),
                std::bind_front(&Factors::fill, &*factors)};
  }

private:
  void consumeSegment() override {
    startSegment();
    softmax.emplace(RunningSoftmax{*this});
    if (factors)
      addWhileInRange();
    forEachStage([&](const Stage &filled) {
      softmax->enter(filled);
      if (shape.skipsZeros)
        return addEdges();
      for (Expr head : unrolled("head", heads))
        addElements(head);
    });
    softmax->finish();
  }

  /// Multiplies the fragments that `fill` makes. Each batch is made while the last one's products
  /// run, and registers hold no more than two fragments to a batch.
  void addFragments(bool addsWeights,
                    function_ref<void(Array fragment, Expr head, Expr step)> fill) {
    int group = std::min(heads, 2), steps = std::min(2 / group, shape.steps());
    for (Expr batch : unrolled("batch", shape.steps() / steps * (heads / group))) {
      Expr first = let("first", batch % (heads / group) * group);
      Expr firstStep = let("first_step", batch / (heads / group) * steps);
      Fragments a(form.element(), group * steps * kFragment);
      for (Expr f : unrolled("f", group * steps))
        fill(a.part(f, kFragment), first + f / steps, firstStep + f % steps);
      when(batch >= 1, [&] { softmax->sums.awaitProducts(0, heads); });
      softmax->sums.startProducts(a, first, group, firstStep, addsWeights);
    }
    softmax->sums.awaitProducts(0, heads);
  }

  /// Takes the segment's tiles until one has a source that the factors can't hold.
  void addWhileInRange() {
    auto ownScore = [&](Expr statistic) {
      return findOwnValue(form.additive->destination, statistic / 2, statistic % 2);
    };
    Array scales =
        words("scales", 2 * heads).fill([&](Expr i) { return factors->scaleOf(*ownScore(i)); });
    Expr parked = let("parked", ownStaging() + laneIndex());
    comment("The rows' own scores wait in shared memory, as registers are short.");
    for (Expr i : unrolled("i", 2 * heads))
      parked.store(i * kWarpSize, *ownScore(i));
    auto addTile = [&](const Stage &filled) {
      softmax->enter(filled);
      addFragments(/*addsWeights=*/true, [&](Array fragment, Expr head, Expr step) {
        factors->weigh(fragment, head, step, scales + head * 2);
      });
    };
    Expr hasMore = forEachStageWhile(std::bind_front(&Factors::areInRange, &*factors), addTile);
    for (Expr i : unrolled("i", 2 * heads))
      ownScore(i).set(parked[i * kWarpSize]);
    syncWarp();
    softmax->shareSeen();
    for (Expr i : unrolled("i", 2 * heads)) {
      Expr own = let("own_score", *ownScore(i)), sum = softmax->sums.weightSum(i);
      when(!softmax->isEmpty(i), [&] {
        softmax->bases.store(i, factors->baseOf(own));
        softmax->totals.store(i, sum + own * 0); // NaN unless the destination's score is finite.
      });
    }
    when(hasMore, [&] { softmax->normalize(); });
  }

  /// An element's exponential, which it also adds to `totals`.
  Expr weigh(const TileElement &element, Expr head, Expr score, Expr totals) {
    Expr statistic = head * 2 + element.half;
    Expr weight = let("weight", exponential(score - softmax->bases[statistic]));
    totals.add(statistic, weight);
    return weight;
  }

  /// Scores every element of the tile in registers, and masks those that are no edges.
  void addElements(Expr head) {
    Array dots = multiplyKeys(head), scores = floats("scores", shape.elementsPerLane());
    Array peaks = RunningSoftmax::lowest("peaks", 2);
    for (Expr i : unrolled("i", scores.size)) {
      TileElement element = elementAt(i);
      scores.store(i, select(element.isEdge,
                             formulaOn(element, head, dots.isSet() ? dots[i] : Expr())(form.score),
                             number(-INFINITY)));
      peaks.store(element.half, maximum(peaks[element.half], scores[i]));
    }
    auto rise = [&](int half) { return peaks[half] - softmax->bases[head * 2 + half]; };
    when(anyLane(maximum(rise(0), rise(1)) > kLargestExponent), [&] {
      for (Expr half : unrolled("half", 2))
        softmax->raise(let("statistic", head * 2 + half), peaks[half]);
    });
    Array weights = floats("weights", scores.size).fill([&](Expr i) {
      return weigh(elementAt(i), head, scores[i], softmax->totals);
    });
    softmax->sums.addElements(head, dots, weights);
  }

  void forEachEdge(function_ref<void(const TileElement &, Expr head, Expr score)> visit) {
    for (Expr half : unrolled("half", 2)) {
      Expr left = variable("left", bits >> half & kEvenBits);
      auto takeLowest = [&] {
        Expr all = let("all", *left), rest = let("rest", all - 1);
        Expr even = let("even", emit<mlir::math::CtPopOp>(rest & ~all));
        left.set(all & rest);
        TileElement edge = edgeAt(even, half);
        for (Expr head : unrolled("head", heads))
          visit(edge, head, formulaOn(edge, head)(form.score));
      };
      loopWhile([&] { return *left != 0; }, takeLowest);
    }
  }

  void raiseToEdges() {
    Array peaks = RunningSoftmax::lowest("peaks", 2 * heads);
    forEachEdge([&](const TileElement &edge, Expr head, Expr score) {
      peaks.store(head * 2 + edge.half, maximum(peaks[head * 2 + edge.half], score));
    });
    for (Expr i : unrolled("i", 2 * heads))
      softmax->raise(i, peaks[i]);
  }

  /// A head's fragments are in shared memory as `loadMatrices` reads them: by register, then lane.
  void storeWeights(Expr weights, Array subtotals) {
    subtotals.setAll(0);
    Expr own = let("own", weights + laneIndex() * 2);
    forEachEdge([&](const TileElement &edge, Expr head, Expr score) {
      Expr weight = times(weigh(edge, head, score, subtotals),
                          form.hasFactor() ? formulaOn(edge, head)(form.messages.front()) : Expr());
      (own + (edge.even % 16 * 64 + edge.even / 16))
          .store(head * (shape.columns * kBand) + edge.half * 64, weight);
    });
  }

  /// Each lane scores only its own edges. Registers can't be indexed, so the weights pass through
  /// shared memory, and whatever earlier tiles left there is masked on the way back.
  void addEdges() {
    Expr weights = let("weights", viewAs(form.element(), ownStaging()));
    auto startsRow = [&](int half) {
      return (bits >> half & kEvenBits) != 0 && !(softmax->bases[half] > number(-FLT_MAX));
    };
    when(anyLane(startsRow(0) | startsRow(1)), [&] { raiseToEdges(); });
    Array subtotals = floats("subtotals", 2 * heads);
    storeWeights(weights, subtotals);
    when(anyLane(subtotals.reduce(maximum) > kLargestSubtotal), [&] {
      raiseToEdges();
      storeWeights(weights, subtotals);
    });
    softmax->totals.addAll(subtotals);
    syncWarp();
    addFragments(/*addsWeights=*/false, [&](Array fragment, Expr head, Expr step) {
      loadMatrices(fragment,
                   weights + ((head * shape.steps() + step) * (kBand * kBand) + laneIndex() * 8));
      fragment.fill([&](Expr j) { return fragment[j] & maskOf(step, j); });
    });
    syncWarp();
  }

  std::optional<Factors> factors;
  std::optional<RunningSoftmax> softmax;
};

} // namespace

std::unique_ptr<ScoreKernel> makeAttention(const ScoreForm &form, const TileShape &shape,
                                           Value plan) {
  return std::make_unique<Attention>(form, shape, plan);
}

} // namespace gnn
