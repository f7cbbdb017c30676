#include "lib/IO/Graphs/GraphFile.h"

#include "lib/IO/Decode.h"
#include "lib/IO/File.h"
#include "lib/IO/Graphs/EdgeTypes.h"
#include "lib/IO/Graphs/ForeignFormats.h"
#include "lib/IO/Graphs/GraphFormats.h"
#include "lib/IO/Graphs/NodeIds.h"
#include "lib/IO/Graphs/Reverses.h"
#include "lib/IO/Tensors/Npy.h"
#include "lib/IO/Tensors/NpzArrays.h"
#include "lib/IO/Tensors/Safetensors.h"

#include <algorithm>

namespace fs = std::filesystem;

namespace gnn::io {

using namespace runtime;

namespace {

/// How much of a file is searched for signs of its format.
constexpr size_t kSniffedBytes = 4096;

void checkColumns(const std::vector<int64_t> &columns) {
  if (columns.size() == 1 || columns.size() > 3)
    reject("--columns takes 2 or 3 numbers (source, target and perhaps weight), but was given ",
           columns.size());
  for (int64_t column : columns) {
    if (column < 1 || column > INT32_MAX)
      reject("--columns takes numbers from 1 to ", INT32_MAX, ", but was given ", column);
    if (std::ranges::count(columns, column) > 1)
      reject("--columns names column ", column, " twice");
  }
}

void checkOptions(const GraphReadOptions &options) {
  checkColumns(options.columns);
  if (int64_t column = options.typeColumn.value_or(1); column < 1 || column > INT32_MAX)
    reject("--type-column takes a number from 1 to ", INT32_MAX, ", but was given ", column);
  if (std::ranges::count(options.columns, options.typeColumn.value_or(0)) > 0)
    reject("--type-column and --columns both name column ", options.typeColumn.value_or(0));
  if (int64_t base = options.indexBase.value_or(0); base != 0 && base != 1)
    reject("--index-base takes 0 or 1, but was given ", base);
  if (int64_t count = options.nodeCount.value_or(0); count < 0 || count > kMaxGraphSize)
    reject("--nodes takes a count from 0 to ", kMaxGraphSize, ", but was given ", count);
  if (options.headerLines.value_or(0) < 0)
    reject("--header-lines takes a count, but was given ", *options.headerLines);
  if (options.relabel && (options.indexBase || options.nodeCount))
    reject("--relabel numbers the nodes itself, so it takes neither --index-base nor --nodes");
}

GraphFile direct(GraphFile graph, Direction direction) {
  if (direction == Direction::Both)
    addMissingReverses(graph);
  if (direction == Direction::Reverse) {
    std::swap(graph.edges.sources, graph.edges.destinations);
    std::swap(graph.edges.sourceCount, graph.edges.destinationCount);
  }
  return graph;
}

GraphFile finishPairs(PairList list, Direction direction) {
  if (direction == Direction::Auto && list.symmetric) {
    direction = Direction::Both;
    list.graph.assumptions.emplace_back("edges run both ways, as the header says (--direction)");
  } else if (direction == Direction::Auto) {
    list.graph.assumptions.push_back(concat(
        "each edge runs from its first id to its second",
        list.calledUndirected ? ", though a comment says undirected" : "", " (--direction)"));
  }
  return direct(std::move(list.graph), direction);
}

GraphFile finishMatrix(GraphFile graph, int64_t indexBase, const GraphReadOptions &options) {
  EdgeList &edges = graph.edges;
  if (options.relabel)
    reject("--relabel is for lists of edges, but this is a matrix");
  rejectTextOptions(options, "a matrix");
  if (options.indexBase.value_or(indexBase) != indexBase)
    reject("this format always counts from ", indexBase, ", whatever --index-base says");
  if (options.nodeCount) {
    if (*options.nodeCount < std::max(edges.sourceCount, edges.destinationCount))
      reject("--nodes is ", *options.nodeCount, ", but the matrix is ", edges.destinationCount,
             " by ", edges.sourceCount);
    edges.sourceCount = edges.destinationCount = *options.nodeCount;
  } else {
    checkNodesPerEdge(edges);
  }
  return direct(std::move(graph), options.direction);
}

/// The arrays that list an archive's edges, or none.
std::vector<std::string> findEdgeArrays(ZipArchive &archive) {
  for (const char *name : {"edge_index", "edges"})
    if (hasArray(archive, name))
      return {name};
  if (hasArray(archive, "src_li"))
    return {"src_li", "dst_li"};
  return {};
}

std::map<std::string, HostTensor> readPresent(ZipArchive &archive,
                                              std::initializer_list<const char *> names) {
  std::map<std::string, HostTensor> tensors;
  for (const char *name : names)
    if (hasArray(archive, name))
      tensors[name] = readArray(archive, name);
  return tensors;
}

GraphFile readArchive(std::string contents, const GraphReadOptions &options) {
  ZipArchive archive(std::move(contents));
  if (hasArray(archive, "format")) {
    GraphFile matrix = readSparseNpz(archive);
    readTypeTensors(readPresent(archive, {"edge_type", "num_types"}), matrix);
    return finishMatrix(std::move(matrix), 0, options);
  }
  if (std::vector<std::string> names = findEdgeArrays(archive); !names.empty()) {
    auto tensors = readPresent(archive, {"edge_weight", "num_nodes", "edge_type", "num_types"});
    for (const std::string &name : names)
      tensors[name] = readArray(archive, name);
    return finishPairs({readEdgeIndex(tensors, options)}, options.direction);
  }
  if (!hasArray(archive, "adj_indptr"))
    reject("this archive is not a SciPy sparse matrix, and has no array called edge_index, edges, "
           "src_li or adj_indptr; unpack it if it holds a graph file, save a workbook as CSV, or "
           "use scipy.sparse.save_npz");
  GraphFile graph = readAdjacencyNpz(archive);
  if (options.direction == Direction::Auto)
    graph.assumptions.emplace_back("each edge runs from its row to its column (--direction)");
  return finishMatrix(std::move(graph), 0, options);
}

/// Returns nothing for text.
std::optional<GraphFile> readTensors(std::string_view contents, const GraphReadOptions &options) {
  std::map<std::string, HostTensor> tensors;
  if (isNpy(contents))
    tensors[""] = parseNpy(contents);
  else if (isSafetensors(contents) && contents[7] == '\0') // Text too may have a brace there.
    tensors = parseSafetensors(contents);
  else
    return std::nullopt;
  return finishPairs({readEdgeIndex(tensors, options)}, options.direction);
}

GraphFile readText(std::string_view text, const fs::path &path, const GraphReadOptions &options) {
  const std::string &name = path.native();
  std::string top = lowercase(text.substr(0, kSniffedBytes));
  if (text.find_first_not_of(" \t\r\n") == std::string_view::npos)
    reject(name, ": the file is empty");
  // The flag says that the user has looked, and found a table of edges.
  if (!options.headerLines)
    withOrigin(name, [&] { rejectForeignFormat(top); });
  if (std::ranges::any_of(top, [](char byte) { return byte >= '\0' && byte < '\t'; }))
    reject(name, ": this is not text, a SciPy .npz, .npy or safetensors; if it is an archive or a "
                 "workbook, unpack it or save it as CSV");
  TextLines lines(text, name, options.progress);
  // By its name too, as a matrix with a damaged banner would pass for an edge list.
  if (top.find("%matrixmarket") != std::string::npos ||
      top.find("matrixmarket matrix") != std::string::npos || name.ends_with(".mtx") ||
      name.ends_with(".mtx.gz")) {
    GraphFile matrix = parseMatrixMarket(lines);
    return withOrigin(name, [&] { return finishMatrix(std::move(matrix), 1, options); });
  }
  PairList list;
  try {
    list = parseEdgeList(lines, options);
  } catch (const Error &) {
    if (!options.headerLines)
      rejectMetis(lines);
    throw;
  }
  return withOrigin(name, [&] { return finishPairs(std::move(list), options.direction); });
}

} // namespace

void rejectTextOptions(const GraphReadOptions &options, std::string_view kind) {
  if (!options.columns.empty() || options.headerLines || options.typeColumn)
    reject(options.headerLines  ? "--header-lines"
           : options.typeColumn ? "--type-column"
                                : "--columns",
           " is for edge lists in text, but this is ", kind);
}

GraphFile readGraphFile(const fs::path &path, const GraphReadOptions &options) {
  return parseGraphFile(readFile(path), path, options);
}

GraphFile parseGraphFile(std::string contents, const fs::path &path,
                         const GraphReadOptions &options) {
  checkOptions(options);
  std::optional<GraphFile> graph = withOrigin(path.native(), [&]() -> std::optional<GraphFile> {
    if (isGzip(contents))
      contents = gunzip(contents);
    if (isZip(contents))
      return readArchive(std::move(contents), options);
    std::optional<GraphFile> fromTensors = readTensors(contents, options);
    if (!fromTensors)
      contents = decodeText(std::move(contents));
    return fromTensors;
  });
  GraphFile file = graph ? std::move(*graph) : readText(contents, path, options);
  if (options.typeCount)
    withOrigin(path.native(), [&] { setTypeCount(*options.typeCount, file); });
  return file;
}

std::string joinLines(const std::vector<std::string> &lines) {
  std::string text;
  for (const std::string &line : lines)
    (text += line) += '\n';
  return text;
}

} // namespace gnn::io
