// Shows the cost model to scripts/fit_costs.py. Each line of input and output is JSON.

#include "gnn/Compiler.h"
#include "lib/Analysis/CostModel.h"
#include "lib/Analysis/Epilogues.h"
#include "lib/Analysis/Estimate.h"
#include "lib/Analysis/Model.h"
#include "lib/CommandLine/Console.h"
#include "lib/IO/File.h"
#include "lib/IO/Graphs/GraphFile.h"
#include "lib/Pipelines/Pipelines.h"
#include "lib/Tuning/Candidate.h"
#include "lib/Tuning/Compile.h"

#include "mlir/Parser/Parser.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/ScopedPrinter.h"

using namespace gnn;
using namespace mlir;
using runtime::reject;
namespace cl = llvm::cl;
namespace json = llvm::json;

namespace {

cl::SubCommand listCommand("list", "Print a sample for each estimated schedule of each model");
cl::list<std::string> modelFiles(cl::Positional, cl::OneOrMore, cl::desc("MODEL..."),
                                 cl::sub(listCommand));
cl::opt<std::string> graphFile("graph", cl::desc("Time each sample on this graph, on the GPU"),
                               cl::sub(listCommand));

cl::SubCommand evaluateCommand("evaluate", "Print the constants, then the samples' microseconds "
                                           "for each line of constants on standard input");
cl::opt<std::string> samplesFile(cl::Positional, cl::Required, cl::desc("SAMPLES"),
                                 cl::sub(evaluateCommand));

constexpr std::pair<StringLiteral, double Costs::*> kConstants[] = {
#define GNN_COST(name, value) {#name, &Costs::name},
#include "lib/Analysis/Costs.def"
};

void print(const json::Value &line) { cli::report(llvm::to_string(line)); }

json::Object parseObject(StringRef line) {
  llvm::Expected<json::Value> value = json::parse(line);
  if (!value)
    reject(llvm::toString(value.takeError()));
  if (!value->getAsObject())
    reject("each line must be a JSON object");
  return std::move(*value->getAsObject());
}

OwningOpRef<ModuleOp> parseModel(StringRef text, MLIRContext &context) {
  OwningOpRef<ModuleOp> module = parseSourceString<ModuleOp>(text, &context);
  if (!module)
    throw cli::Diagnosed();
  return module;
}

EdgeOp onlyEdgeOp(ModuleOp module) {
  SmallVector<EdgeOp> ops;
  module.walk([&](EdgeOp op) { ops.push_back(op); });
  if (ops.size() != 1 || !getProfile(ops.front().getGraph()))
    reject("a model needs one aggregation or edge map, on a graph with a profile");
  return ops.front();
}

void listSamples(MLIRContext &context) {
  runtime::Place gpu{.device = 0};
  std::string arch = "sm_90a";
  std::shared_ptr<runtime::Graph> graph;
  std::unique_ptr<tuning::Timer> timer;
  if (!graphFile.empty()) {
    arch = runtime::describeGpu(gpu.device).arch;
    graph = runtime::Graph::fromEdgeList(gpu, io::readGraphFile(graphFile.getValue()).edges);
    timer = tuning::createGpuTimer(*graph, gpu);
  }
  std::vector<std::string> names;
  std::vector<tuning::Candidate> candidates;
  for (const std::string &file : modelFiles) {
    OwningOpRef<ModuleOp> module = parseModel(io::readFile(file), context);
    if (failed(graph ? tuning::prepare(*module, *graph, gpu, arch)
                     : prepareToSchedule(*module, std::nullopt, arch)))
      throw cli::Diagnosed();
    EdgeOp op = io::withOrigin(file, [&] { return onlyEdgeOp(*module); });
    for (Attribute schedule : listEstimated(op, getProfile(op.getGraph()))) {
      op.setScheduleAttr(schedule);
      names.push_back(std::filesystem::path(file).stem().string());
      candidates.push_back({llvm::to_string(*module.get().getOperation())});
    }
  }
  if (timer)
    tuning::compileAll(candidates, *timer);
  for (auto [name, candidate] : llvm::zip(names, candidates)) {
    json::Object sample{{"graph", graphFile.getValue()}, {"model", name}, {"mlir", candidate.text}};
    if (timer)
      candidate.measure(*timer);
    if (candidate.failure)
      cli::note("passed over a schedule: ", candidate.failure->what());
    else if (timer)
      sample["ms"] = candidate.ms;
    print(std::move(sample));
  }
}

/// A scheduled model: one op on edges, and perhaps a dense product.
class Sample {
public:
  explicit Sample(OwningOpRef<ModuleOp> scheduled)
      : module(std::move(scheduled)), op(onlyEdgeOp(*module)),
        work(op, getProfile(op.getGraph()), orderOf(op.getScheduleAttr())) {
    module->walk([&](CombineOp combine) { product = combine; });
  }

  double estimate(const Costs &costs) {
    work.target.costs = costs;
    return estimateTime(work, op.getScheduleAttr()) +
           (product ? estimateProductTime(costs, product, work.rows, hasFusedProduct(op)) : 0);
  }

private:
  static RowOrder orderOf(Attribute schedule) {
    if (auto tiling = dyn_cast_if_present<TilingAttr>(schedule))
      return tiling.getOrder();
    if (auto gather = dyn_cast_if_present<GatherAttr>(schedule))
      return gather.getOrder();
    if (isa_and_present<LockstepAttr>(schedule))
      return RowOrder::Given;
    reject("a sample needs a #gnn.gather, a #gnn.lockstep or a #gnn.tiling as its schedule");
  }

  OwningOpRef<ModuleOp> module;
  EdgeOp op;
  Workload work;
  CombineOp product;
};

void evaluateSamples(MLIRContext &context) {
  std::vector<Sample> samples;
  std::istringstream lines(io::readFile(samplesFile.getValue()));
  for (std::string line; std::getline(lines, line);)
    io::withOrigin(runtime::concat(samplesFile.getValue(), ":", samples.size() + 1), [&] {
      samples.emplace_back(parseModel(parseObject(line).getString("mlir").value_or(""), context));
    });

  json::Object present;
  for (auto [name, member] : kConstants)
    present[name] = Costs().*member;
  print(std::move(present));

  for (std::string line; std::getline(std::cin, line);) {
    json::Object given = parseObject(line);
    Costs costs;
    for (auto [name, member] : kConstants) {
      std::optional<double> value = given.getNumber(name);
      if (!value)
        reject("the constant '", name.str(), "' needs a number");
      costs.*member = *value;
    }
    json::Array times;
    for (Sample &sample : samples)
      times.push_back(sample.estimate(costs));
    print(std::move(times));
  }
}

} // namespace

int main(int argc, char **argv) {
  cl::ParseCommandLineOptions(argc, argv, "Lists and estimates schedules, to fit the cost model\n");
  return cli::exitStatusOf([] {
    DialectRegistry registry;
    registerDialects(registry);
    MLIRContext context(registry, MLIRContext::Threading::DISABLED);
    if (listCommand)
      listSamples(context);
    else if (evaluateCommand)
      evaluateSamples(context);
    else
      reject("give a command: list or evaluate");
  });
}
