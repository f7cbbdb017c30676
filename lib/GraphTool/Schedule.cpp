#include "lib/GraphTool/Schedule.h"

#include "gnn/Compiler.h"
#include "lib/Analysis/CostModel.h"
#include "lib/Analysis/Model.h"
#include "lib/Pipelines/Pipelines.h"
#include "runtime/Support/Error.h"

#include "mlir/Parser/Parser.h"
#include "llvm/Support/ScopedPrinter.h"

using namespace mlir;

namespace gnn::graph_tool {

std::string Sum::describe() const {
  return runtime::concat("a sum of ", width, " ", type, " features on ", arch);
}

Schedule scheduleSum(const runtime::Graph &graph, const Sum &sum) {
  DialectRegistry registry;
  registerDialects(registry);
  MLIRContext context(registry, MLIRContext::Threading::DISABLED);
  std::string problem;
  ScopedDiagnosticHandler handler(&context, [&](Diagnostic &said) { problem = said.str(); });

  std::string model = runtime::concat("!rows = tensor<?x", sum.width, "x", sum.type, ">", R"(
    func.func @sum(%graph: !gnn.graph, %x: !rows) -> !rows {
      %y = gnn.aggregate sum %graph (%xj = source %x : !rows) -> !rows { gnn.yield %xj }
      return %y : !rows
    })");
  OwningOpRef<ModuleOp> module = parseSourceString<ModuleOp>(model, &context);
  if (!module || failed(setTechniques(*module, sum.techniques)) ||
      failed(prepareToSchedule(*module, graph.profile(runtime::Place()), sum.arch)))
    runtime::reject(problem);

  ScheduleChoice choice;
  module->walk([&](EdgeOp op) { choice = chooseSchedule(op, getProfile(op.getGraph())); });
  Schedule schedule{llvm::to_string(choice.schedule), choice.reason, kindOf(choice.schedule).str()};
  if (auto tiling = dyn_cast<TilingAttr>(choice.schedule)) {
    schedule.reorders = tiling.getOrder() != RowOrder::Given;
    schedule.tileRows = tiling.getRows();
    schedule.tileColumns = tiling.getColumns();
    schedule.minEdges = tiling.getMinEdges();
    schedule.sparse = tiling.getSparse();
  } else if (auto gather = dyn_cast<GatherAttr>(choice.schedule)) {
    schedule.reorders = gather.getOrder() != RowOrder::Given;
  }
  return schedule;
}

} // namespace gnn::graph_tool
