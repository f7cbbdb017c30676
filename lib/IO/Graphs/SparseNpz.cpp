#include "lib/IO/File.h"
#include "lib/IO/Graphs/GraphFormats.h"
#include "lib/IO/Tensors/Npy.h"
#include "lib/IO/Tensors/NpzArrays.h"

#include <algorithm>
#include <iomanip>

namespace gnn::io {

using namespace runtime;

namespace {

HostTensor readVector(ZipArchive &archive, const std::string &name) {
  HostTensor array = readArray(archive, name);
  if (array.shape.size() != 1)
    reject("array '", name, "': it should have one dimension, but its shape is ",
           describe(array.shape));
  return array;
}

/// Takes a vector of integers of any type, each of which must be below `limit`.
std::vector<int32_t> toIndices(const TensorView &array, const std::string &name, int64_t limit,
                               const std::string &reason) {
  if (isFloat(array.type))
    reject("array '", name, "' should hold integers, but holds ", nameOf(array.type));

  // Widened in blocks, so that a large graph's indices never exist as doubles all at once.
  constexpr int64_t kBlock = 1 << 16;
  std::vector<int32_t> indices;
  indices.reserve(array.shape[0]);
  for (int64_t first = 0; first < array.shape[0]; first += kBlock) {
    TensorView block{static_cast<std::byte *>(array.data) + first * sizeOf(array.type),
                     array.type,
                     {std::min(kBlock, array.shape[0] - first)}};
    for (double index : toDoubles(block)) {
      if (index < 0 || index >= static_cast<double>(limit))
        reject(name, "[", indices.size(), "] is ", std::fixed, std::setprecision(0), index,
               ", but ", index < 0 ? "it can't be negative" : reason);
      indices.push_back(static_cast<int32_t>(index));
    }
  }
  return indices;
}

std::vector<int32_t> readIndices(ZipArchive &archive, const std::string &name, int64_t limit,
                                 const std::string &reason) {
  return toIndices(readVector(archive, name).view(), name, limit, reason);
}

/// The rows or the columns of the matrix.
struct Axis {
  std::string describe() const { return concat("the matrix has ", size, " ", name); }

  const char *name;
  int64_t size;
  std::vector<int32_t> &indexOfEntry;
};

void readCoordinates(ZipArchive &archive, const std::string &prefix, const char *name,
                     const Axis &axis, const std::vector<double> &values) {
  axis.indexOfEntry = readIndices(archive, prefix + name, axis.size, axis.describe());
  if (axis.indexOfEntry.size() != values.size())
    reject("array '", prefix, name, "' has ", axis.indexOfEntry.size(), " elements, but '", prefix,
           "data' has ", values.size());
}

/// SciPy's other way to store them: one array, with a row for each axis.
void readStackedCoordinates(ZipArchive &archive, const Axis &rows, const Axis &columns,
                            int64_t entries) {
  HostTensor array = readArray(archive, "coords");
  if (Shape expected{2, entries}; array.shape != expected)
    reject("array 'coords' should have the shape ", describe(expected), ", but it has ",
           describe(array.shape));
  for (const Axis *axis : {&rows, &columns}) {
    int position = axis == &columns;
    TensorView line{
        array.bytes.data() + position * entries * sizeOf(array.type), array.type, {entries}};
    axis->indexOfEntry =
        toIndices(line, concat("coords[", position, "]"), axis->size, axis->describe());
  }
}

void readCompressed(ZipArchive &archive, const std::string &prefix, const Axis &major,
                    const Axis &minor, std::vector<double> &values) {
  readCoordinates(archive, prefix, "indices", minor, values);
  std::string name = prefix + "indptr";
  std::vector<int32_t> offsets = readIndices(archive, name, std::ssize(values) + 1,
                                             concat("there are ", values.size(), " entries"));
  if (std::ssize(offsets) != major.size + 1)
    reject("array '", name, "' has ", offsets.size(), " elements, but ", major.describe(),
           " and so needs ", major.size + 1);
  if (offsets.front() != 0)
    reject(name, "[0] is ", offsets.front(), ", but it must be 0");

  major.indexOfEntry.reserve(offsets.back());
  for (int32_t line = 0; line < major.size; ++line) {
    if (offsets[line + 1] < offsets[line])
      reject(name, "[", line + 1, "] is ", offsets[line + 1], ", less than the ", offsets[line],
             " before it");
    major.indexOfEntry.resize(offsets[line + 1], line);
  }
  // SciPy allows spare room after the last entry.
  minor.indexOfEntry.resize(offsets.back());
  values.resize(offsets.back());
}

/// The arrays' names start with `prefix`.
GraphFile readMatrix(ZipArchive &archive, std::string_view format, const std::string &prefix) {
  std::vector<int32_t> shape = readIndices(archive, prefix + "shape", kMaxGraphSize + 1,
                                           concat("a graph has at most ", kMaxGraphSize, " nodes"));
  if (shape.size() != 2)
    reject("a graph's matrix has 2 dimensions, but this has ", shape.size());

  GraphFile graph;
  graph.edges.destinationCount = shape[0];
  graph.edges.sourceCount = shape[1];
  graph.weights = toDoubles(readVector(archive, prefix + "data").view());
  if (std::ssize(graph.weights) > kMaxGraphSize)
    reject("there are ", graph.weights.size(), " entries, but a graph has at most ", kMaxGraphSize);

  Axis rows{"rows", shape[0], graph.edges.destinations};
  Axis columns{"columns", shape[1], graph.edges.sources};
  if (format == "csr") {
    readCompressed(archive, prefix, rows, columns, graph.weights);
  } else if (format == "csc") {
    readCompressed(archive, prefix, columns, rows, graph.weights);
  } else if (hasArray(archive, "coords")) {
    readStackedCoordinates(archive, rows, columns, std::ssize(graph.weights));
  } else {
    readCoordinates(archive, prefix, "row", rows, graph.weights);
    readCoordinates(archive, prefix, "col", columns, graph.weights);
  }
  return graph;
}

} // namespace

GraphFile readSparseNpz(ZipArchive &archive) {
  std::string format =
      withOrigin("array 'format'", [&] { return parseNpyString(archive.read("format.npy")); });
  if (format != "csr" && format != "csc" && format != "coo")
    reject("the sparse format ", excerpt(format), " isn't supported; save the matrix's tocsr()");
  return readMatrix(archive, format, "");
}

GraphFile readAdjacencyNpz(ZipArchive &archive) {
  GraphFile graph = readMatrix(archive, "csr", "adj_");
  std::swap(graph.edges.sources, graph.edges.destinations);
  std::swap(graph.edges.sourceCount, graph.edges.destinationCount);
  return graph;
}

} // namespace gnn::io
