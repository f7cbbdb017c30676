#include "lib/Driver/Model/Schedules.h"

#include "dialects/GNN/Fusion.h"
#include "lib/CommandLine/Console.h"
#include "lib/IO/File.h"
#include "lib/Pipelines/TextLimits.h"
#include "lib/Tuning/Compile.h"
#include "lib/Tuning/Trial.h"

#include "mlir/AsmParser/AsmParser.h"
#include "mlir/IR/Verifier.h"

using namespace mlir;

namespace gnn::driver {
namespace {

SmallVector<EdgeOp> unscheduledOps(ModuleOp module) {
  SmallVector<EdgeOp> ops;
  module.walk([&](EdgeOp op) {
    if (lacksSchedule(op))
      ops.push_back(op);
  });
  return ops;
}

} // namespace

std::vector<std::string> autotuneSchedules(ModuleOp module, const runtime::Graphs &graphs,
                                           const runtime::Place &place, bool explain) {
  SmallVector<EdgeOp> ops = unscheduledOps(module);
  tuning::autotuneOn(module, graphs, place, explain);
  std::vector<std::string> schedules;
  for (EdgeOp op : ops)
    schedules.push_back(tuning::textOf(op.getScheduleAttr()));
  return schedules;
}

void setSchedules(ModuleOp module, const std::vector<std::string> &schedules) {
  SmallVector<EdgeOp> ops = unscheduledOps(module);
  if (ops.size() != schedules.size())
    runtime::reject("the report has ", schedules.size(),
                    " autotuned schedules, but the model needs ", ops.size());
  for (auto [op, text] : llvm::zip_equal(ops, schedules)) {
    checkTextLimits(text, "the report's autotuned schedule");
    Attribute schedule = parseAttribute(text, module.getContext());
    if (!schedule)
      runtime::reject("the report's autotuned schedule ", io::excerpt(text), " is invalid");
    op.setScheduleAttr(schedule);
  }
  if (failed(verify(module)))
    throw cli::Diagnosed();
}

std::vector<std::string> listSchedules(ModuleOp module) {
  std::vector<std::string> schedules;
  module.walk([&](Operation *op) {
    if (auto edges = dyn_cast<EdgeOp>(op); edges && edges.getScheduleAttr())
      schedules.push_back(tuning::textOf(edges.getScheduleAttr()));
    else if (auto condense = dyn_cast<CondenseOp>(op))
      schedules.push_back(tuning::textOf(condense.getTiling()));
    else if (isa<FusionOp>(op) && getChainSchedule(op))
      schedules.push_back(tuning::textOf(getChainSchedule(op)));
  });
  return schedules;
}

} // namespace gnn::driver
