#include "lib/Driver/RunMain.h"

#include "lib/Audit/Meters/Replay.h"
#include "lib/CommandLine/Console.h"
#include "lib/Driver/Model/ModelFile.h"
#include "lib/Driver/Reports/Audit.h"
#include "lib/Driver/Tensors/Check.h"
#include "lib/Driver/Tensors/Inputs.h"
#include "lib/Driver/Tensors/Print.h"
#include "lib/IO/File.h"
#include "lib/IO/Tensors/TensorFile.h"
#include "runtime/Cuda/KernelCache.h"
#include "runtime/Cuda/Nvrtc.h"
#include "runtime/Execution/Program.h"

#include <algorithm>

namespace gnn::driver {
namespace {

using namespace runtime;

/// Nothing if the interpreter is to run the model, or nothing is.
std::optional<audit::Accelerator> chooseAccelerator(const Options &options, bool knowsArch,
                                                    const OpenAccelerator &open) {
  if (options.device == Device::Cpu || (!options.runs() && !options.autotune && knowsArch))
    return std::nullopt;
  bool times = options.autotune || options.replays > 0;
  try {
    audit::Accelerator accelerator = open(options.arch);
    if (times && !accelerator.place.isGpu())
      throw Error(ErrorKind::Unavailable, concat(accelerator.name, " is not one"));
    return accelerator;
  } catch (const Error &error) {
    if (error.kind != ErrorKind::Unavailable)
      throw;
    if (times)
      throw Error(error.kind, concat(options.autotune ? "--autotune" : "--replays",
                                     " needs a GPU, but ", error.what()));
    if (options.device == Device::Gpu)
      throw Error(error.kind, concat("--device=gpu, but ", error.what()));
    cli::note(error.what());
    return std::nullopt;
  }
}

/// The target that the command line or the model names, if either does.
std::string requestedArch(const Options &options, const ModelFile &model) {
  std::string fixed = model.arch();
  if (!fixed.empty() && !options.arch.empty() && fixed != options.arch)
    reject(model.name(), ": it is already compiled for ", fixed, ", but --arch is ", options.arch);
  return fixed.empty() ? options.arch : fixed;
}

void applyScheduleOptions(const Options &options, ModelFile &model) {
  if (!model.isCompiled())
    return model.setTechniques(options.techniques);
  for (auto [flag, isGiven] :
       {std::pair("--techniques", !options.techniques.empty()),
        std::pair("--autotune", options.autotune), std::pair("--explain", options.explain)})
    if (isGiven)
      reject(model.name(), ": it is already compiled, but ", flag, " needs a model in MLIR");
}

void emit(const Options &options, const Executable &executable) {
  auto write = [&](const std::string &path, std::string_view what, std::string_view contents) {
    io::writeFile(path, contents);
    cli::report("wrote the ", what, " for ", executable.arch, " to ", path);
  };
  if (options.cudaFile == "-")
    std::cout << executable.cuda;
  else if (!options.cudaFile.empty())
    write(options.cudaFile, "CUDA", executable.cuda);
  if (!options.cubinFile.empty())
    write(options.cubinFile, "cubin", compileToCubin(executable.cuda, executable.arch));
  if (!options.executableFile.empty())
    write(options.executableFile, "executable", executable.serialize());
}

/// Nothing, unless the model is to run as a CUDA graph.
Program::Submit replayer(const Options &options, const Place &place) {
  if (options.replays == 0)
    return nullptr;
  return [place, replays = options.replays](const auto &enqueue) {
    double milliseconds = audit::timeReplays(place, enqueue, replays);
    cli::report("as one CUDA graph, a run took ", milliseconds, " ms: the median of ", replays);
  };
}

void checkResults(const Options &options, ModelFile &model, std::span<const EdgeList> graphs,
                  const std::vector<HostTensor> &inputs, const std::vector<HostTensor> &results) {
  std::vector<HostTensor> expected = model.interpret(graphs, viewsOf(inputs));
  std::vector<std::vector<HostTensor>> ifNudged;
  std::mt19937 directions;
  for (size_t i = 0; i < results.size(); ++i) {
    std::function<TensorView(size_t)> probeNoise = [&](size_t probe) {
      if (probe == ifNudged.size()) {
        std::vector<HostTensor> others = inputs;
        auto disturb = [&](HostTensor &tensor) { nudge(tensor, directions); };
        std::ranges::for_each(others, disturb);
        ifNudged.push_back(model.interpret(graphs, viewsOf(others), disturb));
      }
      return ifNudged[probe][i].view();
    };
    checkResult(model.signature().outputs[i].name, results[i].view(), expected[i].view(),
                model.precisionOf(i), model.allowsTf32(),
                options.failsInconclusive ? nullptr : probeNoise);
  }
}

void deliver(const Options &options, const Signature &signature,
             const std::vector<HostTensor> &results) {
  std::map<std::string, TensorView> named;
  for (size_t i = 0; i < results.size(); ++i) {
    named[signature.outputs[i].name] = results[i].view();
    if (options.output.empty() && !options.check && !options.audits())
      printTensor(signature.outputs[i].name, results[i].view());
  }
  if (options.output.empty())
    return;
  io::writeTensorFile(options.output, named);
  cli::report("wrote the results to ", options.output);
}

struct Compiled {
  std::vector<std::shared_ptr<Graph>> owned;
  Graphs graphs{std::vector<const Graph *>()};
  Executable executable;
  TunedSchedules tuned;
};

Compiled compile(const Options &options, ModelFile &model, std::span<const EdgeList> lists,
                 const Place &place, const std::string &arch, audit::Costs &costs) {
  Compiled compiled;
  // The first call opens the GPU, which is no part of preparing a graph.
  synchronize(place);
  audit::timed(costs.prepareMs, [&] {
    for (const EdgeList &edges : lists) {
      const Graph &graph = *compiled.owned.emplace_back(
          Graph::fromEdgeList(place, edges, options.quick ? Effort::Quick : Effort::Full));
      compiled.graphs.given.push_back(&graph);
      if (!options.quick && !model.isCompiled())
        graph.profile(place);
    }
  });
  audit::timed(costs.compileMs, [&] {
    tuning::CompileOptions how{.arch = arch, .explain = options.explain};
    compiled.tuned =
        options.autotune ? model.autotune(compiled.graphs, place, how) : options.tunedSchedules;
    compiled.executable = model.compile(compiled.graphs, place, how, compiled.tuned);
  });
  return compiled;
}

std::vector<HostTensor> runKernels(const Options &options, const audit::Accelerator &accelerator,
                                   const Compiled &compiled, std::span<const TensorView> inputs,
                                   audit::Costs &costs) {
  const Place &place = accelerator.place;
  const Executable &executable = compiled.executable;
  std::unique_ptr<Backend> backend =
      audit::timed(costs.loadMs, [&] { return accelerator.createBackend(executable); });
  // Binding would build these itself, and so hide their time.
  if (!options.report.empty())
    audit::timed(costs.prepareMs, [&] {
      for (const PlanFormat &format : executable.plans)
        compiled.graphs.plan(place, format);
      synchronize(place);
    });
  Program program = audit::timed(
      costs.bindMs, [&] { return Program(executable, compiled.graphs, place, *backend); });
  costs.planBytes = compiled.graphs.planBytes();
  costs.workspaceBytes = program.workspaceBytes();
  return program.runFromHost(place, inputs, replayer(options, place),
                             [&](std::span<const Program::ReadyStep> steps) {
                               if (!options.report.empty())
                                 costs.measureSteps(accelerator, steps);
                             });
}

void run(const Options &options, const OpenAccelerator &open) {
  audit::Costs costs;
  Audit audit(options);
  ModelFile model = audit::timed(costs.readMs, [&] { return ModelFile(options.model); });
  audit.addModel(model);
  const Signature &signature = model.signature();
  std::string arch = requestedArch(options, model);
  applyScheduleOptions(options, model);
  GraphFiles graphs = audit::timed(costs.readMs, [&] { return GraphFiles(options, signature); });
  audit.addGraphs(graphs);
  std::vector<HostTensor> tensors;
  if (options.runs())
    tensors = audit::timed(costs.readMs, [&] { return gatherInputs(options, signature, graphs); });
  std::vector<TensorView> inputs = viewsOf(tensors);
  audit.addInputs(signature, inputs);

  std::optional<audit::Accelerator> accelerator = chooseAccelerator(options, !arch.empty(), open);
  if (arch.empty() && accelerator)
    arch = accelerator->arch;
  if (arch.empty() && options.emits())
    reject("with no GPU to compile for, give --arch, such as sm_80 or sm_90a");
  if (accelerator && !options.report.empty())
    accelerator->place.allocator = costs.gpuMemory.allocator();
  Place place = accelerator ? accelerator->place : Place();
  if (auto why = whyCacheIsIgnored(); why && (place.isGpu() || !options.cubinFile.empty()))
    cli::note(*why);
  Compiled compiled;
  if (accelerator || options.emits()) {
    compiled = compile(options, model, graphs.edges, place, arch, costs);
    emit(options, compiled.executable);
  }
  if (!options.runs())
    return;

  std::vector<HostTensor> results;
  if (accelerator) {
    results = runKernels(options, *accelerator, compiled, inputs, costs);
    cli::report("ran on ", accelerator->name, ", compiled for ", compiled.executable.arch);
  } else {
    results = audit::timed(costs.runMs, [&] { return model.interpret(graphs.edges, inputs); });
    cli::report("ran on the CPU, in the reference interpreter");
  }
  audit.addProgram(accelerator, compiled.executable, compiled.tuned);
  audit.addOutputs(signature, viewsOf(results));
  costs.hostBytes = audit::peakHostBytes();

  if (options.check && accelerator) {
    checkResults(options, model, graphs.edges, tensors, results);
  } else if (options.check) {
    cli::report("check: there was nothing to compare, as the interpreter itself ran the model");
  }
  deliver(options, signature, results);
  audit.addOutputFile();
  audit.deliverReport(costs, place, model, graphs.edges, inputs, viewsOf(results));
  audit.conclude();
}

} // namespace
} // namespace gnn::driver

int gnn::runMain(int argc, char **argv, const OpenAccelerator &openAccelerator) {
  return cli::exitStatusOf(
      [&] { driver::run(driver::Options::parse(argc, argv), openAccelerator); });
}
