#include "lib/Tuning/Autotune.h"

#include "dialects/GNN/Fusion.h"
#include "lib/Analysis/CostModel.h"
#include "lib/Analysis/Model.h"
#include "lib/Tuning/Trial.h"
#include "runtime/Support/Error.h"
#include "runtime/Support/Progress.h"

#include "mlir/AsmParser/AsmParser.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Regex.h"
#include "llvm/Support/ThreadPool.h"

#include <cmath>
#include <map>

using namespace mlir;

namespace gnn::tuning {
namespace {

/// A smaller gain than this may be noise.
constexpr double kLeastSpeedup = 1.03;

struct Candidate {
  /// Keeps a failure that is the candidate's own, and throws any other.
  template <typename Action>
  void attempt(Action action) {
    try {
      action();
    } catch (const runtime::Error &error) {
      if (error.kind != runtime::ErrorKind::InvalidInput &&
          error.kind != runtime::ErrorKind::OutOfMemory)
        throw;
      failure = error;
    }
  }

  void measure(Timer &timer) {
    if (!failure)
      attempt([&] { ms = std::min(ms, timer.measure(executable)); });
  }

  Attribute schedule;
  runtime::Executable executable = {};
  std::optional<runtime::Error> failure = {};
  double ms = INFINITY;
};

std::vector<Candidate> compileCandidates(Trial &trial, ArrayRef<Attribute> schedules,
                                         const Timer &timer) {
  std::vector<Candidate> candidates;
  for (Attribute schedule : schedules)
    candidates.push_back({schedule});
  std::vector<std::exception_ptr> errors(candidates.size());
  llvm::DefaultThreadPool threads;
  for (size_t i = 0; i < candidates.size(); ++i)
    threads.async([&candidate = candidates[i], &error = errors[i], &timer,
                   text = trial.textWith(schedules[i])] {
      try {
        candidate.attempt([&] {
          candidate.executable = compileTrial(text);
          timer.compile(candidate.executable);
        });
      } catch (...) {
        error = std::current_exception();
      }
    });
  threads.wait();
  for (const std::exception_ptr &error : errors)
    if (error)
      std::rethrow_exception(error);
  return candidates;
}

/// The first candidate is the cost model's. Returns the winner's schedule, and what to store of it.
std::pair<Attribute, Result> race(std::vector<Candidate> &candidates, Timer &timer) {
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
  const Candidate &winner = isBeaten() ? fastest : favourite;
  return {winner.schedule,
          {textOf(winner.schedule), winner.ms,
           std::isinf(favourite.ms) ? std::nullopt : std::optional(favourite.ms)}};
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
  Candidate stored{parseAttribute(text, context)};
  if (stored.schedule)
    stored.attempt([&] { compileTrial(trial.textWith(stored.schedule)); });
  return stored.failure ? Attribute() : stored.schedule;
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
  SetVector<Attribute> schedules;
  schedules.insert_range(listCandidates(op, getProfile(op.getGraph())));
  std::vector<Candidate> candidates = compileCandidates(trial, schedules.getArrayRef(), timer);
  auto [winner, result] = race(candidates, timer);
  adopt(winner, result, "among " + Twine(candidates.size()) + " schedules");

  bool lackedMemory = false;
  for (const Candidate &candidate : candidates) {
    if (!candidate.failure)
      continue;
    lackedMemory |= candidate.failure->kind == runtime::ErrorKind::OutOfMemory;
    if (explain)
      emitRemark(op.getLoc(), "passed over ")
          << candidate.schedule << ": " << std::string(candidate.failure->what());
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
