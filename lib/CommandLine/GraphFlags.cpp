#include "lib/CommandLine/GraphFlags.h"

#include "lib/IO/Destination.h"
#include "lib/IO/File.h"

#include <boost/scope_exit.hpp>

namespace cl = llvm::cl;

namespace gnn::cli {

using io::Direction;

static std::vector<int64_t> parseColumns(const std::string &text) {
  llvm::SmallVector<llvm::StringRef> numbers;
  llvm::StringRef(text).split(numbers, ',');
  std::vector<int64_t> columns;
  for (llvm::StringRef number : numbers)
    if (number.trim().getAsInteger(10, columns.emplace_back()))
      runtime::reject("--columns takes numbers, as in 1,2 or 1,2,4, but was given ",
                      io::excerpt(text));
  return columns;
}

GraphFlags::GraphFlags(cl::OptionCategory &category, cl::SubCommand &command)
    : indexBase("index-base", cl::value_desc("0|1"), cl::cat(category), cl::sub(command),
                cl::desc("The first node's id in an edge list")),
      nodeCount("nodes", cl::value_desc("N"), cl::cat(category), cl::sub(command),
                cl::desc("The number of nodes, if the last ones have no edges")),
      direction(
          "direction", cl::init(Direction::Auto), cl::cat(category), cl::sub(command),
          cl::desc("Which way the graph file's edges run"),
          cl::values(clEnumValN(Direction::Auto, "auto", "Forward, unless its header says both"),
                     clEnumValN(Direction::Forward, "forward", "'a b' is an edge from a to b"),
                     clEnumValN(Direction::Reverse, "reverse", "The other way"),
                     clEnumValN(Direction::Both, "both", "Add each missing reverse edge"))),
      relabel("relabel", cl::value_desc("MAP"), cl::cat(category), cl::sub(command),
              cl::desc("Number sparse or textual ids from 0, and write them to MAP in order")),
      columns("columns", cl::value_desc("S,T[,W]"), cl::cat(category), cl::sub(command),
              cl::desc("An edge list's source, target and perhaps weight columns, from 1")),
      headerLines("header-lines", cl::value_desc("N"), cl::cat(category), cl::sub(command),
                  cl::desc("How many lines of an edge list come before its edges")),
      typeColumn("type-column", cl::value_desc("N"), cl::cat(category), cl::sub(command),
                 cl::desc("The column of an edge list that has each edge's type, from 1")),
      typeCount("types", cl::value_desc("N"), cl::cat(category), cl::sub(command),
                cl::desc("The number of types, if the last ones have no edges")) {}

io::GraphReadOptions GraphFlags::options(io::GraphReadOptions defaults) const {
  io::GraphReadOptions options = std::move(defaults);
  if (indexBase.getNumOccurrences() > 0)
    options.indexBase = indexBase;
  if (nodeCount.getNumOccurrences() > 0)
    options.nodeCount = nodeCount;
  if (direction.getNumOccurrences() > 0)
    options.direction = direction;
  if (relabel.getNumOccurrences() > 0 && relabel.empty())
    runtime::reject("--relabel was given an empty value");
  options.relabel |= !relabel.empty();
  if (columns.getNumOccurrences() > 0)
    options.columns = parseColumns(columns);
  if (headerLines.getNumOccurrences() > 0)
    options.headerLines = headerLines;
  if (typeColumn.getNumOccurrences() > 0)
    options.typeColumn = typeColumn;
  if (typeCount.getNumOccurrences() > 0)
    options.typeCount = typeCount;
  return options;
}

io::GraphFile GraphFlags::read(const std::string &path, std::string_view prefix,
                               const io::GraphReadOptions &defaults) const {
  io::GraphReadOptions options = this->options(defaults);
  if (!mapFile().empty() && io::wouldOverwrite(mapFile(), path))
    runtime::reject(path, ": --relabel would overwrite the graph");

  io::GraphFile file;
  {
    const char *eraseLine = "";
    BOOST_SCOPE_EXIT_ALL(&) { llvm::errs() << eraseLine; };
    if (llvm::errs().is_displayed())
      options.progress = [&](double fraction) {
        eraseLine = "\r\033[K";
        llvm::errs() << eraseLine << "reading the graph: " << static_cast<int>(100 * fraction)
                     << "%";
      };
    file = io::readGraphFile(path, options);
  }
  for (const std::string &assumption : file.assumptions)
    llvm::errs() << prefix << path << ": " << assumption << "\n";
  if (!mapFile().empty())
    io::writeFile(mapFile(), io::joinLines(file.labels));
  return file;
}

} // namespace gnn::cli
