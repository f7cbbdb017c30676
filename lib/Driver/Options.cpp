#include "lib/Driver/Options.h"

#include "lib/CommandLine/FileFlags.h"
#include "lib/Driver/Reports/RecordedOptions.h"
#include "lib/IO/Destination.h"
#include "lib/IO/File.h"
#include "runtime/Execution/Arch.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/CommandLine.h"

#include <unistd.h>

#include <iostream>

namespace cl = llvm::cl;
namespace fs = std::filesystem;

namespace gnn::driver {
namespace {

using runtime::reject;

InputFile parseInputFile(const std::string &argument) {
  size_t equals = argument.find('=');
  std::error_code unreadable;
  if (equals == std::string::npos || fs::exists(argument, unreadable))
    return {"", argument};
  if (equals == 0 || equals + 1 == argument.size())
    reject("--inputs takes FILE or NAME=FILE, but was given '", argument, "'");
  return {argument.substr(0, equals), argument.substr(equals + 1)};
}

uint32_t parseSeed(llvm::StringRef text) {
  uint32_t seed = 0;
  if (!text.empty() && text.getAsInteger(10, seed))
    reject("--random-inputs takes a seed from 0 to ", UINT32_MAX, ", but was given '", text.str(),
           "'");
  return seed;
}

/// With their flags.
std::vector<std::pair<const char *, std::string>> filesToWrite(const Options &options) {
  std::vector<std::pair<const char *, std::string>> files = {
      {"--output", options.output},        {"--emit-cuda", options.cudaFile},
      {"--emit-cubin", options.cubinFile}, {"--save-executable", options.executableFile},
      {"--report", options.report},        {"--relabel", options.graphFlags->mapFile()}};
  std::erase_if(files, [](const auto &file) { return file.second.empty() || file.second == "-"; });
  return files;
}

/// Fails before any work is done, rather than after it.
void checkFilesToWrite(const Options &options) {
  std::vector<std::pair<const char *, std::string>> taken = {
      {"the model", options.model == "-" ? "/dev/stdin" : options.model},
      {"--verify", options.verify}};
  for (const std::string &graph : options.graphs)
    taken.emplace_back("--graph", graph);
  for (const InputFile &input : options.inputs)
    taken.emplace_back("--inputs", input.path);
  for (const auto &[flag, path] : filesToWrite(options)) {
    std::error_code missing;
    if (fs::path folder = fs::absolute(path).parent_path(); !fs::is_directory(folder, missing))
      reject(path, ": can't be written: there is no folder ", folder.string());
    io::checkWritable(path);
    for (const auto &[otherFlag, other] : taken)
      if (!other.empty() && io::wouldOverwrite(path, other))
        reject(path, ": ", flag, " would overwrite the file given as ", otherFlag);
    taken.emplace_back(flag, path);
  }
}

/// A file that goes to standard output has it to itself.
void makeWayOnStandardOutput(const Options &options) {
  const char *writer = options.cudaFile == "-" ? "--emit-cuda" : nullptr;
  for (const auto &[flag, path] : filesToWrite(options)) {
    if (io::descriptorAt(io::destinationOf(path)) != STDOUT_FILENO)
      continue;
    if (writer)
      reject(writer, " and ", flag, " can't both write to standard output");
    writer = flag;
    std::cout.rdbuf(std::cerr.rdbuf());
  }
}

/// Rejects a recorded file that is gone, unless the command line gives its like again. An input
/// file that is gone then gives way.
void requireRecordedFiles(Options &recorded, bool hasModel, bool hasGraph, bool hasInputs) {
  auto isGone = [](const std::string &path) {
    std::error_code unreadable;
    return !fs::exists(path, unreadable);
  };
  auto require = [&](const std::string &path, const char *what, const char *how) {
    if (isGone(path))
      reject(recorded.verify, ": ", what, " ",
             path.empty() ? "came through a pipe" : "is no longer at " + path, "; give it again ",
             how);
  };
  if (!hasModel)
    require(recorded.model, "the model", "as an argument");
  if (!hasGraph)
    for (const std::string &graph : recorded.graphs)
      require(graph, "the graph", "with --graph");
  if (!hasInputs)
    for (const InputFile &input : recorded.inputs)
      require(input.path, "an input file", "with --inputs");
  std::erase_if(recorded.inputs, [&](const InputFile &input) { return isGone(input.path); });
}

void checkOptions(const Options &options) {
  if (options.model.empty())
    reject("the model is missing: give MLIR or a saved executable, or --verify");
  if (options.graphs.empty())
    reject("--graph is missing: give an edge list, Matrix Market, a SciPy .npz or an edge_index");
  if (options.graphs.size() > 1 && options.graphReading.relabel)
    reject("--relabel would number each --graph's nodes differently, so it takes only one");
  if (!options.arch.empty())
    io::withOrigin("--arch", [&] { return runtime::Arch::parse(options.arch); });
  if (options.autotune && options.device == Device::Cpu)
    reject("--autotune needs a GPU, but --device is cpu");
  if (options.autotune && options.quick)
    reject("--autotune fits schedules to one graph, but those of --quick are for any");
  if (options.replays > 0 && options.device == Device::Cpu)
    reject("--replays needs a GPU, but --device is cpu");
  if (options.output == "-" || options.cubinFile == "-" || options.executableFile == "-" ||
      options.report == "-" || options.graphFlags->mapFile() == "-")
    reject("only --emit-cuda can write to '-'");
  if (fs::path type = fs::path(options.output).extension();
      type == ".npz" || type == ".pt" || type == ".pth")
    reject(options.output, ": --output writes .safetensors or .npy, not ", type.string());
  checkFilesToWrite(options);
}

} // namespace

Options Options::parse(int argc, char **argv) {
  // LLVM keeps pointers to its options for as long as the process lives.
  static cl::OptionCategory category("Options");
  const cl::cat ours(category);
  const cl::value_desc file("FILE");
  static cl::opt<std::string> model(cl::Positional, ours,
                                    cl::desc("<model, at any stage, or saved executable>"));
  static cl::list<std::string> graphs(
      "graph", file, ours,
      cl::desc("An edge list, a matrix or an edge_index. One for each of the model's graphs"));
  static cli::GraphFlags graphFlags(category);
  static cl::list<std::string> inputs(
      "inputs", cl::value_desc("[NAME=]FILE"), ours,
      cl::desc("Input tensors: safetensors, or NAME=FILE.npy. May repeat"));
  static cl::opt<std::string> seed("random-inputs", cl::ValueOptional, cl::value_desc("SEED"), ours,
                                   cl::desc("Make up the inputs that no file gives"));
  static cl::opt<std::string> output("output", file, ours,
                                     cl::desc("Where the results go: .safetensors or .npy"));
  static cl::opt<bool> check("check", ours,
                             cl::desc("Fail unless the results match the interpreter's"));
  static cl::opt<bool> failsInconclusive("fail-inconclusive", ours,
                                         cl::desc("Make an inconclusive --check fail"));
  static cl::opt<int> replays("replays", cl::value_desc("N"), ours,
                              cl::desc("Run the model as one CUDA graph, and time N replays"));
  static cl::opt<Device> device(
      "device", cl::init(Device::Auto), ours, cl::desc("What runs the model"),
      cl::values(clEnumValN(Device::Auto, "auto", "The GPU if there is one (the default)"),
                 clEnumValN(Device::Gpu, "gpu", "The GPU, or fail"),
                 clEnumValN(Device::Cpu, "cpu", "The reference interpreter")));
  static cl::opt<std::string> arch(
      "arch", cl::value_desc("ARCH"), ours,
      cl::desc("Compile for this, such as sm_80 or sm_90a, instead of for the GPU"));
  static cl::list<std::string> techniques(
      "techniques", cl::value_desc("LIST"), ours,
      cl::desc("Force techniques on or off, as in tiles,no-reorder. May repeat"));
  static cl::opt<bool> quick("quick", ours,
                             cl::desc("Plan the graph as one that is used once, with no profile"));
  static cl::opt<bool> autotune("autotune", ours,
                                cl::desc("Choose schedules by timing them, and store the results"));
  static cl::opt<bool> explain("explain", ours, cl::desc("Give each schedule and its reason"));
  static cl::opt<std::string> cudaFile("emit-cuda", file, ours,
                                       cl::desc("Write the CUDA source; '-' is standard output"));
  static cl::opt<std::string> cubinFile("emit-cubin", file, ours,
                                        cl::desc("Write the kernels' machine code"));
  static cl::opt<std::string> executableFile("save-executable", file, ours,
                                             cl::desc("Write the compiled model"));
  static cl::opt<std::string> report(
      "report", file, ours, cl::desc("Record the run's time, energy, memory, errors and hashes"));
  static cl::opt<std::string> verify(
      "verify", file, ours, cl::desc("Repeat a report's run, and fail unless the bits match"));
  cl::HideUnrelatedOptions(category);
  cl::SetVersionPrinter([](llvm::raw_ostream &stream) { stream << "gnnc " GNN_VERSION "\n"; });
  cli::rejectFlagsAsFileNames({argv, argv + argc});
  cl::ParseCommandLineOptions(argc, argv, "Compiles a GNN model for a graph, and runs it\n");

  // An unset shell variable must not quietly turn a flag off.
  for (cl::opt<std::string> *option :
       {&output, &arch, &cudaFile, &cubinFile, &executableFile, &report, &verify})
    if (option->getNumOccurrences() > 0 && option->empty())
      reject("--", option->ArgStr.str(), " was given an empty value");
  if (model.getNumOccurrences() > 0 && model.empty())
    reject("the model's path is empty");
  for (cl::list<std::string> *list : {std::addressof(graphs), std::addressof(techniques)})
    if (llvm::is_contained(*list, ""))
      reject("--", list->ArgStr.str(), " was given an empty value");
  constexpr int kMostReplays = 100000;
  if (replays.getNumOccurrences() > 0 && (replays < 1 || replays > kMostReplays))
    reject("--replays takes a count from 1 to ", kMostReplays, ", but was given ",
           replays.getValue());

  Options options = verify.empty() ? Options() : optionsToRepeat(verify);
  if (!verify.empty())
    requireRecordedFiles(options, !model.empty(), !graphs.empty(), !inputs.empty());
  auto take = [](const auto &option, auto &field) {
    if (option.getNumOccurrences() > 0)
      field = option.getValue();
  };
  take(model, options.model);
  if (!graphs.empty())
    options.graphs = graphs;
  options.graphFlags = &graphFlags;
  options.graphReading = graphFlags.options(options.graphReading);
  for (const std::string &input : inputs)
    options.inputs.push_back(parseInputFile(input));
  if (seed.getNumOccurrences() > 0)
    options.seed = parseSeed(seed);
  // The recorded run may have been the interpreter's, which can't do these.
  if (autotune || replays > 0)
    options.device = Device::Auto;
  take(device, options.device);
  take(arch, options.arch);
  if (!techniques.empty())
    options.techniques = llvm::join(techniques, ",");
  take(quick, options.quick);
  if (autotune || quick || !techniques.empty())
    options.tunedSchedules.reset();
  options.output = output;
  options.check = check;
  options.failsInconclusive = failsInconclusive;
  options.replays = replays;
  options.autotune = autotune;
  options.explain = explain;
  options.cudaFile = cudaFile;
  options.cubinFile = cubinFile;
  options.executableFile = executableFile;
  options.report = report;
  checkOptions(options);
  makeWayOnStandardOutput(options);
  return options;
}

} // namespace gnn::driver
