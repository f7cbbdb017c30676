#include "test/Soak/RunCases.h"

#include "lib/CommandLine/Console.h"
#include "lib/Driver/Tensors/Inputs.h"
#include "runtime/Execution/Program.h"
#include "test/Soak/Reference.h"

namespace gnn::soak {

using namespace driver;
using namespace runtime;

static void run(const Options &all, const Place &place, const CreateBackend &createBackend) {
  ModelFile model(all.model);
  model.setTechniques(all.techniques);
  Executable executable;
  std::unique_ptr<Backend> backend;
  for (auto [index, path] : llvm::enumerate(all.graphs)) {
    Options options = all;
    options.graphs = {path};
    options.seed = all.seed.value_or(0) + index;
    GraphFiles files(options, model.signature());
    std::vector<HostTensor> inputs = gatherInputs(options, model.signature(), files);
    Reference reference(model, files.edges, inputs);

    std::shared_ptr<Graph> graph =
        Graph::fromEdgeList(place, files.edges.front(), all.quick ? Effort::Quick : Effort::Full);
    Graphs graphs(*graph);
    if (!backend) {
      std::string arch = all.arch.empty() ? model.arch() : all.arch;
      executable = model.compile(graphs, place, {.arch = arch}, std::nullopt);
      backend = createBackend(executable);
    }
    bool meetsBounds = reference.check(
        Program(executable, graphs, place, *backend).runFromHost(place, viewsOf(inputs)));
    if (reference.isWellConditioned())
      cli::report("case passed");
    else
      cli::report("case set aside, ", meetsBounds ? "within" : "beyond", " the bound");
  }
}

int runCases(int argc, char **argv, const Place &place, const CreateBackend &createBackend) {
  return cli::exitStatusOf([&] { run(Options::parse(argc, argv), place, createBackend); });
}

} // namespace gnn::soak
