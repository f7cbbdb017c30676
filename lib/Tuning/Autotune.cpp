#include "lib/Tuning/Autotune.h"

#include "dialects/GNN/Fusion.h"
#include "lib/Analysis/CostModel.h"
#include "lib/Analysis/Model.h"
#include "lib/Tuning/Candidate.h"
#include "lib/Tuning/Trial.h"
#include "runtime/Support/Progress.h"

#include "mlir/AsmParser/AsmParser.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Regex.h"

#include <cmath>
#include <map>

using namespace mlir;

namespace gnn::tuning {
namespace {

/// A smaller gain than this may be noise.
constexpr double kLeastSpeedup = 1.03;

/// The first candidate is the cost model's. Returns the winner's index.
size_t race(std::vector<Candidate> &candidates, Timer &timer) {
  // Candidates that share plans run together, so that each plan is built once.
  std::multimap<std::vector<runtime::PlanFormat>, Candidate *> byPlans;
  for (Candidate &candidate : candidates)
    byPlans.emplace(candidate.executable.plans, &candidate);
  for (Candidate *candidate : llvm::make_second_range(byPlans))
    candidate->measure(timer);

  Candidate &favourite = candidates.front();
  Candidate &fastest = *std::ranges::min_element(candidates, {}, &Candidate::ms);
  if (std::isinf(fastest.ms) && favourite.failure)
    throw runtime::Error(*favourite.failure);
  auto isBeaten = [&] { return fastest.ms * kLeastSpeedup < favourite.ms; };
  // One unlucky measurement must not unseat it.
  if (isBeaten())
    favourite.measure(timer);
  return isBeaten() ? &fastest - &favourite : 0;
}

std::string describe(const Result &result) {
  std::string time = llvm::formatv("{0:F4} ms", result.ms);
  if (!result.costModelMs)
    return time + "; the cost model's choice can't run";
  if (*result.costModelMs == result.ms)
    return time + "; nothing is measurably faster than the cost model's choice";
  return llvm::formatv("{0}; the cost model's choice takes {1:F4} ms", time, *result.costModelMs);
}

/// Null unless the text is a schedule that the op compiles with. It needn't be among today's
/// candidates, as the rules that list those change from release to release.
Attribute readSchedule(const std::string &text, Trial &trial, MLIRContext *context) {
  if (!llvm::Regex("^#gnn\\.(gather|lockstep|tiling)<[a-z0-9_ =,]*>$").match(text))
    return {};
  ScopedDiagnosticHandler silence(context, [](Diagnostic &) {});
  Attribute schedule = parseAttribute(text, context);
  if (!schedule)
    return {};
  Candidate stored{trial.textWith(schedule)};
  stored.compile();
  return stored.failure ? Attribute() : schedule;
}

void tune(EdgeOp op, Timer &timer, const Store &store, bool explain) {
  Trial trial(op);
  auto adopt = [&](Attribute schedule, const Result &result, const Twine &origin) {
    op.setScheduleAttr(schedule);
    if (explain)
      emitRemark(op.getLoc(), "autotuned, " + origin + ": " + describe(result));
  };

  Key key = trial.key(timer.gpuName());
  if (std::optional<Result> stored = store.find(key))
    if (Attribute schedule = readSchedule(stored->schedule, trial, op.getContext()))
      return adopt(schedule, *stored, "as stored");
  SmallVector<Attribute> schedules = listCandidates(op, getProfile(op.getGraph()));
  std::vector<Candidate> candidates;
  for (Attribute schedule : schedules)
    candidates.push_back({trial.textWith(schedule)});
  compileAll(candidates, timer);
  size_t winner = race(candidates, timer);
  Result result{textOf(schedules[winner]), candidates[winner].ms, std::nullopt};
  if (std::isfinite(candidates.front().ms))
    result.costModelMs = candidates.front().ms;
  adopt(schedules[winner], result, "among " + Twine(candidates.size()) + " schedules");

  bool lackedMemory = false;
  for (auto [schedule, candidate] : llvm::zip(schedules, candidates)) {
    if (!candidate.failure)
      continue;
    lackedMemory |= candidate.failure->kind == runtime::ErrorKind::OutOfMemory;
    if (explain)
      emitRemark(op.getLoc(), "passed over ")
          << schedule << ": " << std::string(candidate.failure->what());
  }
  // With more memory free, the result might differ.
  if (lackedMemory)
    return;
  try {
    store.save(key, result);
  } catch (const runtime::Error &error) {
    emitWarning(op.getLoc(), Twine("the autotuned schedule isn't stored: ") + error.what());
  }
}

} // namespace

void autotune(ModuleOp module, Timer &timer, const Store &store, bool explain,
              const runtime::GraphPath &graph) {
  // Collected first, as exceptions must not pass through MLIR's walk.
  SmallVector<EdgeOp> unscheduled;
  module.walk([&](EdgeOp op) {
    if (lacksSchedule(op) && getPath(op.getGraph()) == graph)
      unscheduled.push_back(op);
  });
  runtime::Progress progress("timing schedules", unscheduled.size());
  for (EdgeOp op : unscheduled) {
    tune(op, timer, store, explain);
    progress.advance();
  }
}

} // namespace gnn::tuning
