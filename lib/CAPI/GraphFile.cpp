#include "gnn-c/GraphFile.h"

#include "lib/IO/Graphs/GraphFile.h"
#include "runtime/CAPI/Handles.h"

#include <algorithm>

using namespace gnn;
using namespace gnn::runtime;
using namespace gnn::runtime::capi;

namespace {

struct OwnedGraphFile : GnncGraphFile {
  explicit OwnedGraphFile(io::GraphFile read)
      : GnncGraphFile(), file(std::move(read)), labelLines(io::joinLines(file.labels)),
        assumptionLines(io::joinLines(file.assumptions)),
        typeLabelLines(io::joinLines(file.typeLabels)) {
    sourceCount = file.edges.sourceCount;
    destinationCount = file.edges.destinationCount;
    edgeCount = std::ssize(file.edges.sources);
    sources = file.edges.sources.data();
    destinations = file.edges.destinations.data();
    weights = file.weights.empty() ? nullptr : file.weights.data();
    labels = labelLines.c_str();
    labelsSize = labelLines.size();
    assumptions = assumptionLines.c_str();
    typeCount = file.edges.typeCount.value_or(-1);
    types = file.edges.types.data();
    typeLabels = typeLabelLines.c_str();
    typeLabelsSize = typeLabelLines.size();
  }

  io::GraphFile file;
  std::string labelLines;
  std::string assumptionLines;
  std::string typeLabelLines;
};

io::GraphReadOptions toOptions(const GnncReadOptions &given) {
  if (given.direction < GNNC_DIRECTION_AUTO || given.direction > GNNC_DIRECTION_BOTH)
    reject("'direction' is ", given.direction, ", which is not a GnncDirection");
  io::GraphReadOptions options;
  if (given.indexBase)
    options.indexBase = *given.indexBase;
  if (given.nodeCount)
    options.nodeCount = *given.nodeCount;
  options.direction = static_cast<io::Direction>(given.direction);
  options.relabel = given.relabel != 0;
  return options;
}

} // namespace

GnncError *gnncGraphFileRead(const char *path, const GnncReadOptions *options,
                             GnncGraphFile **file) {
  return gnncGraphFileReadColumns(path, options, nullptr, 0, file);
}

GnncError *gnncGraphFileReadColumns(const char *path, const GnncReadOptions *options,
                                    const int64_t *columns, size_t columnCount,
                                    GnncGraphFile **file) {
  return gnncGraphFileReadTable(path, options, columns, columnCount, nullptr, nullptr, nullptr,
                                file);
}

GnncError *gnncGraphFileReadTable(const char *path, const GnncReadOptions *options,
                                  const int64_t *columns, size_t columnCount,
                                  const int64_t *headerLines, const int64_t *typeColumn,
                                  const int64_t *typeCount, GnncGraphFile **file) {
  return guarded([&] {
    GnncGraphFile *&result = required(file, "file");
    io::GraphReadOptions reading = toOptions(options ? *options : GnncReadOptions{});
    if (columnCount > 0)
      std::copy_n(&required(columns, "columns"), columnCount, std::back_inserter(reading.columns));
    if (headerLines)
      reading.headerLines = *headerLines;
    if (typeColumn)
      reading.typeColumn = *typeColumn;
    if (typeCount)
      reading.typeCount = *typeCount;
    result = new OwnedGraphFile(io::readGraphFile(&required(path, "path"), reading));
  });
}

void gnncGraphFileDestroy(GnncGraphFile *file) { delete static_cast<OwnedGraphFile *>(file); }
