#include "lib/Analysis/CostModel.h"

#include "dialects/GNN/TileForms.h"
#include "lib/Analysis/Epilogues.h"
#include "lib/Analysis/Estimate.h"
#include "lib/Analysis/Schedules.h"
#include "runtime/Graph/Profile.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace gnn {
namespace {

struct Ranked {
  Attribute schedule;
  RowOrder order;
  double time;
  size_t listed;
};

/// Stands in for a missing profile: a large graph of middling degree, with no locality.
ProfileAttr assumeProfile(MLIRContext *context) {
  constexpr int64_t kNodes = 1 << 20;
  constexpr int64_t kEdges = 16 * kNodes;
  runtime::WindowColumns counts;
  counts.fill(kEdges);
  auto columns = DenseI64ArrayAttr::get(context, counts);
  return ProfileAttr::get(context, kNodes, kNodes, kEdges, 1024, columns, columns, /*repeats=*/0,
                          /*types=*/0, /*source_pairs=*/0, /*destination_pairs=*/0);
}

/// Forcing on a technique that exists only on tiles also forces tiles on.
std::optional<bool> areTilesForced(EdgeOp op) {
  if (std::optional<bool> tiles = getForced(op, Technique::Tiles))
    return tiles;
  for (Technique technique : kTileTechniques)
    if (getForced(op, technique) == true)
      return true;
  return std::nullopt;
}

/// Tiles round scaled features back to their own type, so in f16 a small scale flushes them to
/// zero. GCN's inverse root of the degree is allowed, because PyG loses more: it applies that scale
/// twice before it rounds.
bool mayUnderflowOnTiles(EdgeOp edges) {
  auto op = dyn_cast<AggregateOp>(*edges);
  Value features = op ? op.matchProduct().features : nullptr;
  if (!features || !op.getColumnScale() || !getElementTypeOrSelf(features).isF16())
    return false;
  auto scale = op.getColumnScale().getDefiningOp<MapOp>();
  auto isPartOfRoot =
      llvm::IsaPred<math::RsqrtOp, arith::ConstantOp, arith::CmpFOp, arith::SelectOp, YieldOp>;
  return !scale || scale.getOps<math::RsqrtOp>().empty() ||
         !llvm::all_of(scale.getOps(), isPartOfRoot) ||
         !llvm::all_of(scale.getInputs(),
                       [](Value input) { return input.getDefiningOp<DegreeOp>(); });
}

/// Whether a formula's input is a seed, or a rate `p` that is compared with random numbers and
/// otherwise used only in `1 - p`.
bool isPartOfDropout(Value input) {
  auto comparesWithDraw = [](Operation *user) {
    return isa<arith::CmpFOp>(user) && llvm::any_of(user->getOperands(), [](Value operand) {
             return operand.getDefiningOp<RandomOp>();
           });
  };
  bool isRate = llvm::any_of(input.getUsers(), comparesWithDraw);
  return llvm::all_of(input.getUsers(), [&](Operation *user) {
    bool takesFromOne = isa<arith::SubFOp>(user) && matchPattern(user->getOperand(0), m_OneFloat());
    return isa<RandomOp>(user) || (isRate && (isa<arith::CmpFOp>(user) || takesFromOne));
  });
}

/// Whether a constant can be dropout's: a rate, or a factor that is near 1.
bool suitsDropout(arith::ConstantOp constant) {
  constexpr double kFarthestFromOne = 16;
  auto number = dyn_cast<FloatAttr>(constant.getValue());
  if (!number || llvm::all_of(constant->getUsers(), llvm::IsaPred<arith::CmpFOp>))
    return true;
  double size = std::abs(number.getValueAsDouble());
  return size <= kFarthestFromOne && size >= 1 / kFarthestFromOne;
}

/// On tiles, attention's weights are multiplied by the message's factor and then rounded, so a tiny
/// factor flushes them to zero in f16. Only dropout's factor is known to be safe.
bool hasUnknownFactor(EdgeOp op) {
  std::optional<ScoreForm> form = ScoreForm::match(op);
  bool draws = !op.getFormula().getOps<RandomOp>().empty();
  auto isUnknown = [&](Value used) {
    if (auto constant = used.getDefiningOp<arith::ConstantOp>())
      return !matchPattern(used, m_AnyZeroFloat()) && !(draws && suitsDropout(constant));
    auto input = dyn_cast<BlockArgument>(used);
    return input && input != form->value &&
           !(form->endpointOf(input) == Endpoint::Parameter && isPartOfDropout(input));
  };
  return form && form->obstacle.empty() && form->value && form->element().isF16() &&
         llvm::any_of(form->messages, [&](Value message) {
           return form->shape.isWide(message) && dependsOn(message, isUnknown);
         });
}

/// If the features fit in L2, tiles load a row no faster than a gather does. They can then win only
/// by loading fewer rows.
bool mayGainFromTiles(const Workload &work) {
  // Scores of f32 rows take six products each, which only `wgmma` is quick enough for.
  if (work.elementBytes == 4 && !work.target.hasWgmma && ScoreForm::match(work.op))
    return false;
  const GpuModel &gpu = work.target.gpu;
  double bytes = work.sources * work.rowBytes();
  return bytes > gpu.l2Bytes || work.edges > (bytes > gpu.l2SureBytes ? 1.3 : 2) * work.columns(64);
}

/// Unless it is forced, only where the sources are whole cache lines and too many for L2, where the
/// rows are long enough to repay their slots, and where no other technique asks for something else.
bool mayRunInLockstep(const Workload &work) {
  constexpr double kLeastDegree = 6;
  if (!getLockstepObstacle(work.op).empty())
    return false;
  if (std::optional<bool> forced = work.forced(Technique::Lockstep))
    return *forced;
  return work.isMeasured && work.meanDegree() >= kLeastDegree && areTilesForced(work.op) != true &&
         work.forced(Technique::Reorder) != true && work.forced(Technique::Balance) != false &&
         !work.forced(Technique::Slabs) && work.width * work.elementBytes % kLineBytes == 0 &&
         work.sources * work.rowBytes() > 2 * work.target.gpu.l2Bytes;
}

/// A fused product slows the gather on every edge, because it needs registers and whole rows. It
/// saves time only once for each node, so it doesn't pay at high degrees.
bool hasShortRowsToFuse(ProfileAttr profile) {
  constexpr int64_t kLongestRows = 24;
  return profile.getEdges() <= kLongestRows * profile.getDestinations();
}

SmallVector<Ranked> sorted(SmallVector<Ranked> ranking) {
  llvm::sort(ranking, [](const Ranked &a, const Ranked &b) {
    return std::pair(a.time, a.listed) < std::pair(b.time, b.listed);
  });
  return ranking;
}

/// Fastest first.
SmallVector<Ranked> rankSchedules(EdgeOp op, ProfileAttr profile, bool addsProduct = false) {
  bool multiplies = addsProduct || hasFusedProduct(op);
  // A formula that rounds must give the same bits as its twin, which may be in a gather.
  std::optional<bool> tiles =
      getTilingObstacle(op).empty() && !((multiplies || rounds(op)) && ScoreForm::match(op))
          ? areTilesForced(op)
          : false;
  if (!tiles && (mayUnderflowOnTiles(op) || hasUnknownFactor(op)))
    tiles = false;
  std::optional<bool> reorder = getForced(op, Technique::Reorder);
  // With no profile, the graph may be a quick one. Its plan supports only gathers in the given
  // order.
  if (!profile) {
    profile = assumeProfile(op.getContext());
    tiles = tiles.value_or(false);
    reorder = reorder.value_or(false);
  }
  // Tiles stop loading while they multiply by the weight, which is often if the rows are short.
  if (!tiles && multiplies && hasShortRowsToFuse(profile))
    tiles = false;
  SmallVector<Ranked> ranking;
  if (Workload work(op, profile, RowOrder::Given); !multiplies && mayRunInLockstep(work)) {
    for (LockstepAttr schedule : listLocksteps(work))
      ranking.push_back({schedule, work.order, estimateTime(work, schedule), ranking.size()});
    if (work.forced(Technique::Lockstep))
      return sorted(ranking);
  }
  for (RowOrder order : {RowOrder::Given, RowOrder::Clustered}) {
    bool reorders = order != RowOrder::Given;
    if (reorder.value_or(reorders) != reorders)
      continue;
    Workload work(op, profile, order);
    work.needsWholeRows = multiplies;
    auto add = [&](auto schedule) {
      ranking.push_back({schedule, order, estimateTime(work, schedule), ranking.size()});
    };
    SmallVector<TilingAttr> tilings;
    if (tiles.value_or(mayGainFromTiles(work)))
      tilings = listTilings(work);
    if (tiles != true || tilings.empty())
      add(listGathers(work).front());
    llvm::for_each(tilings, add);
  }
  return sorted(ranking);
}

std::string describe(const Ranked &ranked) {
  std::string kind = kindOf(ranked.schedule).str();
  if (auto tiling = dyn_cast<TilingAttr>(ranked.schedule))
    kind = llvm::formatv("{0}-row {1}tiles", tiling.getRows(), tiling.isHybrid() ? "hybrid " : "");
  return llvm::formatv("{0} in the {1} order, an estimated {2:F0} us", kind,
                       stringifyRowOrder(ranked.order), ranked.time);
}

/// Compares the choice with the best schedule of another kind, and with the best one in the other
/// row order.
std::string explain(EdgeOp op, ProfileAttr profile, ArrayRef<Ranked> ranking) {
  const Ranked &best = ranking.front();
  Workload work(op, profile, best.order);
  std::string reason =
      llvm::formatv("{0}: mean degree {1:F1}, reuse {2:F1} in 64 rows", describe(best),
                    work.meanDegree(), work.edges / work.columns(64));
  for (bool changesKind : {true, false}) {
    const Ranked *rival = llvm::find_if(ranking, [&](const Ranked &other) {
      bool isOtherKind = kindOf(other.schedule) != kindOf(best.schedule);
      return isOtherKind == changesKind && (changesKind || other.order != best.order);
    });
    if (rival != ranking.end())
      reason += "; against " + describe(*rival);
  }
  return reason;
}

} // namespace

StringRef kindOf(Attribute schedule) {
  return isa<TilingAttr>(schedule) ? "tiles" : isa<LockstepAttr>(schedule) ? "lockstep" : "gather";
}

ScheduleChoice chooseSchedule(EdgeOp op, ProfileAttr profile) {
  SmallVector<Ranked> ranking = rankSchedules(op, profile);
  ScheduleChoice choice{ranking.front().schedule,
                        profile ? explain(op, profile, ranking)
                                : "the graph has no profile, so a large one is assumed"};
  if (StringRef obstacle = getTilingObstacle(op); !obstacle.empty()) {
    choice.reason += ("; tiles can't be used, as " + obstacle).str();
    choice.declinesTechnique = areTilesForced(op) == true;
  } else if (!areTilesForced(op) && mayUnderflowOnTiles(op)) {
    choice.reason += "; tiles aren't used, as the column scale might underflow f16";
  } else if (!areTilesForced(op) && hasUnknownFactor(op)) {
    choice.reason += "; tiles aren't used, as the message's factor might underflow f16";
  }
  if (StringRef obstacle = getLockstepObstacle(op);
      !obstacle.empty() && getForced(op, Technique::Lockstep) == true) {
    choice.reason += ("; it can't run in lockstep, as " + obstacle).str();
    choice.declinesTechnique = true;
  }
  return choice;
}

bool paysToFuseProduct(AggregateOp op, CombineOp combine, ProfileAttr profile) {
  std::optional<bool> forced = getForced(op, Technique::FuseCombine);
  if (areTilesForced(op) == true && getTilingObstacle(op).empty() && ScoreForm::match(op))
    return false;
  if (forced || (areTilesForced(op) == true && getTilingObstacle(op).empty()) ||
      (getForced(op, Technique::Lockstep) == true && getLockstepObstacle(op).empty()))
    return forced == true;
  ProfileAttr known = profile ? profile : assumeProfile(op.getContext());
  if (hasOwnKernel(combine) || !hasShortRowsToFuse(known))
    return false;
  auto rows = static_cast<double>(known.getDestinations());
  Costs costs = Target::of(op).costs;
  double fused = rankSchedules(op, profile, /*addsProduct=*/true).front().time +
                 estimateProductTime(costs, combine, rows, /*isFused=*/true);
  double apart = rankSchedules(op, profile).front().time +
                 estimateProductTime(costs, combine, rows, /*isFused=*/false);
  // On a small graph, the GPU waits for the host to launch both.
  constexpr double kMicrosecondsToLaunchBoth = 15;
  return fused < std::max(apart, kMicrosecondsToLaunchBoth);
}

SmallVector<Attribute> listEstimated(EdgeOp op, ProfileAttr profile) {
  return llvm::map_to_vector(rankSchedules(op, profile), std::mem_fn(&Ranked::schedule));
}

SmallVector<Attribute> listCandidates(EdgeOp op, ProfileAttr profile) {
  constexpr double kMostSlowdown = 1.7;
  constexpr size_t kMostVaried = 4;
  if (!profile)
    profile = assumeProfile(op.getContext());
  SmallVector<Ranked> ranking = rankSchedules(op, profile);
  llvm::SetVector<Attribute> candidates;
  for (auto [place, ranked] : llvm::enumerate(ranking)) {
    if (ranked.time > kMostSlowdown * ranking.front().time)
      break;
    candidates.insert(ranked.schedule);
    if (place >= kMostVaried)
      continue;
    if (auto tiling = dyn_cast<TilingAttr>(ranked.schedule))
      candidates.insert_range(varyTasks(tiling));
    else if (isa<GatherAttr>(ranked.schedule))
      candidates.insert_range(listGathers(Workload(op, profile, ranked.order)));
  }
  return llvm::to_vector(candidates);
}

} // namespace gnn
