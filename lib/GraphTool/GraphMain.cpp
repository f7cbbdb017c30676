#include "lib/GraphTool/GraphMain.h"

#include "lib/CommandLine/Console.h"
#include "lib/CommandLine/FileFlags.h"
#include "lib/CommandLine/GraphFlags.h"
#include "lib/GraphTool/Commands.h"
#include "lib/IO/Destination.h"
#include "lib/IO/File.h"
#include "lib/IO/Graphs/GraphWriter.h"
#include "runtime/Execution/Arch.h"

#include "llvm/ADT/StringExtras.h"

namespace cl = llvm::cl;
namespace fs = std::filesystem;

// Each command makes its options when it runs, so it has only its own. They are static because
// LLVM keeps pointers to them for as long as the process lives.
namespace gnn::graph_tool {
namespace {

using namespace runtime;
using Arguments = std::vector<const char *>;

constexpr const char *kUsage = R"(USAGE: gnn-graph COMMAND [options]

  info GRAPH [--json]       Sizes, degrees, tiles, and the schedule of a sum
  plot GRAPH -o OUT.svg     The adjacency before and after reshaping
  convert GRAPH -o OUT      To .mtx, .npz, or an edge list in .edges or .txt
  generate KIND -o OUT      A seeded graph: uniform, communities or power-law

'gnn-graph COMMAND --help' lists a command's options.)";

cl::OptionCategory &category() {
  static cl::OptionCategory options("Options");
  return options;
}

void parse(const Arguments &arguments, const char *overview) {
  cl::HideUnrelatedOptions(category());
  cl::SetVersionPrinter([](llvm::raw_ostream &stream) { stream << "gnnc " GNN_VERSION "\n"; });
  cli::rejectFlagsAsFileNames(arguments);
  cl::ParseCommandLineOptions(arguments.size(), arguments.data(), overview);
}

struct NumberFlag : cl::opt<int> {
  NumberFlag(llvm::StringRef name, int initial, const char *description)
      : opt(name, cl::init(initial), cl::value_desc("N"), cl::desc(description),
            cl::cat(category())) {}

  int within(int least, int most) const {
    if (getValue() < least || getValue() > most)
      reject("--", ArgStr.str(), " takes a number from ", least, " to ", most, ", but was given ",
             getValue());
    return getValue();
  }
};

struct InputFlags {
  io::GraphFile read() const { return reading.read(path); }

  cl::opt<std::string> path{cl::Positional, cl::Required, cl::desc("GRAPH"), cl::cat(category())};
  cli::GraphFlags reading{category()};
};

struct OutputFlags {
  /// Fails before any work is done, rather than after it.
  const std::string &path(const InputFlags *input = nullptr) const {
    const std::string &given = named.empty() ? last : named;
    if (named.empty() == last.empty())
      reject("name one file to write, as in -o FILE");
    std::error_code missing;
    if (fs::path folder = fs::absolute(given).parent_path(); !fs::is_directory(folder, missing))
      reject(given, ": can't be written: there is no folder ", folder.string());
    if (!input)
      return given;
    if (io::wouldOverwrite(given, input->path.getValue()))
      reject(given, ": the output would overwrite the graph");
    if (const std::string &map = input->reading.mapFile();
        !map.empty() && io::wouldOverwrite(given, map))
      reject(given, ": the output would overwrite --relabel's map");
    return given;
  }

  cl::opt<std::string> last{cl::Positional, cl::desc("[OUTPUT]"), cl::cat(category())};
  cl::opt<std::string> named{"output", cl::value_desc("FILE"), cl::desc("The file to write"),
                             cl::cat(category())};
  cl::alias brief{"o", cl::aliasopt(named), cl::value_desc("FILE"),
                  cl::desc("The same as --output"), cl::NotHidden};
};

struct SumFlags {
  Sum sum() const {
    if (type != "f16" && type != "bf16" && type != "f32")
      reject("--type takes f16, bf16 or f32, but was given ", io::excerpt(type));
    io::withOrigin("--arch", [&] { return Arch::parse(arch); });
    return {width.within(1, 1 << 16), type, arch, llvm::join(techniques, ",")};
  }

  NumberFlag width{"width", 128, "The features in a row (128)"};
  cl::opt<std::string> type{"type", cl::init("f16"), cl::value_desc("TYPE"),
                            cl::desc("Their type: f16 (the default), bf16 or f32"),
                            cl::cat(category())};
  cl::opt<std::string> arch{"arch", cl::init("sm_90a"), cl::value_desc("ARCH"),
                            cl::desc("The GPU to schedule for (sm_90a)"), cl::cat(category())};
  cl::list<std::string> techniques{"techniques", cl::value_desc("LIST"),
                                   cl::desc("Force techniques on or off, as in tiles,no-reorder"),
                                   cl::cat(category())};
};

void writeGraph(const std::string &path, const io::GraphFile &graph, io::GraphFormat format) {
  io::writeGraphFile(path, graph, format);
  std::cerr << "wrote " << graph.edges.destinationCount << " rows, " << graph.edges.sourceCount
            << " columns and " << graph.edges.sources.size() << " edges to " << path << '\n';
}

void runInfo(const Arguments &arguments) {
  static InputFlags input;
  static SumFlags scheduling;
  static cl::opt<bool> json("json", cl::desc("Print JSON"), cl::cat(category()));
  parse(arguments, "Describes a graph, and how a sum over it would be scheduled\n");
  Sum sum = scheduling.sum();
  printInfo(input.path, input.read(), sum, json);
}

void runPlot(const Arguments &arguments) {
  static InputFlags input;
  static OutputFlags output;
  static SumFlags scheduling;
  static NumberFlag cells("cells", 128, "The most cells across a panel (128)");
  parse(arguments, "Draws a graph's adjacency before and after reshaping\n");
  const std::string &path = output.path(&input);
  if (fs::path(path).extension() != ".svg")
    reject(path, ": a plot is written as .svg");
  Sum sum = scheduling.sum();
  int cellCount = cells.within(1, 2048);
  std::string title = fs::path(input.path.getValue()).filename();
  io::writeFile(path, plot(title, input.read().edges, sum, cellCount));
  std::cerr << "wrote the plot to " << path << '\n';
}

void runConvert(const Arguments &arguments) {
  static InputFlags input;
  static OutputFlags output;
  parse(arguments, "Writes a graph as .mtx, .npz, or an edge list in .edges or .txt\n");
  const std::string &path = output.path(&input);
  io::GraphFormat format = io::graphFormatOf(path);
  io::GraphFile graph = input.read();
  if (graph.edges.typeCount && format != io::GraphFormat::SparseNpz)
    cli::note(path, ": the edges' types are left out, as only .npz holds them");
  writeGraph(path, graph, format);
}

void runGenerate(const Arguments &arguments) {
  static cl::opt<std::string> kind(cl::Positional, cl::Required, cl::cat(category()),
                                   cl::desc("uniform|communities|power-law"));
  static OutputFlags output;
  static NumberFlag nodes("nodes", 4096, "The number of nodes (4096)");
  static NumberFlag degree("degree", 16, "The mean degree, before repeats are dropped (16)");
  static NumberFlag size("community-size", 128, "The nodes in a community (128)");
  static NumberFlag mixing("mixing", 10, "The percentage of links that ignore communities (10)");
  static cl::opt<uint64_t> seed("seed", cl::value_desc("N"), cl::cat(category()),
                                cl::desc("Picks the graph (0)"));
  parse(arguments, "Makes a symmetric graph, the same on every machine\n");
  const std::map<std::string, GraphKind> kinds = {{"uniform", GraphKind::Uniform},
                                                  {"communities", GraphKind::Communities},
                                                  {"power-law", GraphKind::PowerLaw}};
  if (!kinds.contains(kind))
    reject("the kind of graph must be uniform, communities or power-law, but is ",
           io::excerpt(kind));
  for (const NumberFlag *flag : {&size, &mixing})
    if (flag->getNumOccurrences() > 0 && kinds.at(kind) != GraphKind::Communities)
      reject("--", flag->ArgStr.str(), " is for communities, but the kind is ", kind.getValue());
  constexpr int kMost = 1'000'000'000;
  Recipe recipe{kinds.at(kind), nodes.within(1, kMost), degree.within(0, kMost),
                seed,           size.within(1, kMost),  mixing.within(0, 100)};
  const std::string &path = output.path();
  io::GraphFormat format = io::graphFormatOf(path);
  io::GraphFile graph;
  graph.edges = generate(recipe);
  writeGraph(path, graph, format);
}

void run(int argc, char **argv) {
  const std::map<std::string, void (*)(const Arguments &)> commands = {
      {"info", runInfo}, {"plot", runPlot}, {"convert", runConvert}, {"generate", runGenerate}};
  if (argc < 2)
    reject("a command is missing\n", kUsage);
  std::string command = argv[1];
  if (command == "--help" || command == "-h")
    return cli::report(kUsage);
  if (command == "--version")
    return cli::report("gnnc " GNN_VERSION);
  if (!commands.contains(command))
    reject("there is no command ", io::excerpt(command), "\n", kUsage);
  std::string name = "gnn-graph " + command;
  Arguments arguments(argv + 1, argv + argc);
  arguments.front() = name.c_str();
  commands.at(command)(arguments);
}

} // namespace
} // namespace gnn::graph_tool

int gnn::graphMain(int argc, char **argv) {
  return cli::exitStatusOf([&] { graph_tool::run(argc, argv); });
}
