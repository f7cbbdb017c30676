#include "lib/Driver/Reports/RecordedOptions.h"

#include "lib/Audit/ReportFile.h"
#include "lib/IO/File.h"

#include <nlohmann/json.hpp>

namespace fs = std::filesystem;

namespace gnn::driver {

using audit::Json;
using io::Direction;

namespace {

constexpr std::pair<Direction, const char *> kDirections[] = {{Direction::Auto, "auto"},
                                                              {Direction::Forward, "forward"},
                                                              {Direction::Reverse, "reverse"},
                                                              {Direction::Both, "both"}};

Direction directionNamed(const Json &name) {
  for (auto [direction, spelling] : kDirections)
    if (name == spelling)
      return direction;
  runtime::reject("the report is damaged: options.direction can't be ", audit::shown(name));
}

template <typename Number>
Json orNull(const std::optional<Number> &number) {
  return number ? Json(*number) : Json();
}

template <typename Value>
std::optional<Value> unlessNull(const Json &value) {
  return value.is_null() ? std::nullopt : std::optional(value.get<Value>());
}

/// Empty if there is none, as for a pipe.
fs::path folderOf(const std::string &file) {
  std::error_code none;
  return fs::weakly_canonical(fs::absolute(file, none), none).parent_path();
}

/// A report that has moved may have taken its files along.
std::string locate(const Json &recorded, const Json &oldFolder, const fs::path &newFolder) {
  if (recorded.is_null())
    return "";
  fs::path path = audit::decodeText(recorded);
  if (oldFolder.is_null())
    return path;
  fs::path moved =
      (newFolder / path.lexically_relative(audit::decodeText(oldFolder))).lexically_normal();
  std::error_code missing;
  return fs::is_regular_file(moved, missing) ? moved : path;
}

} // namespace

Json recordPath(const std::string &path) {
  std::error_code gone;
  if (path == "-" || !fs::is_regular_file(path, gone))
    return nullptr;
  return audit::encodeText(fs::canonical(path));
}

Json recordFiles(const Options &options) {
  Json inputs = Json::array();
  for (const InputFile &input : options.inputs)
    inputs.push_back({{"name", audit::encodeText(input.name)}, {"path", recordPath(input.path)}});
  fs::path folder = folderOf(options.report);
  Json files = {{"folder", folder.empty() ? Json() : audit::encodeText(folder)},
                {"model", recordPath(options.model)},
                {"graph", recordPath(options.graphs.front())},
                {"inputs", inputs}};
  for (const std::string &graph : llvm::drop_begin(options.graphs))
    files["other_graphs"].push_back(recordPath(graph));
  return files;
}

Json recordOptions(const Options &options) {
  const io::GraphReadOptions &reading = options.graphReading;
  const auto *direction = std::ranges::find_if(
      kDirections, [&](const auto &known) { return known.first == reading.direction; });
  return {{"index_base", orNull(reading.indexBase)},
          {"nodes", orNull(reading.nodeCount)},
          {"direction", direction->second},
          {"relabel", reading.relabel},
          {"columns", reading.columns.empty() ? Json() : Json(reading.columns)},
          {"header_lines", orNull(reading.headerLines)},
          {"type_column", orNull(reading.typeColumn)},
          {"types", orNull(reading.typeCount)},
          {"seed", orNull(options.seed)},
          {"arch", options.arch},
          {"techniques", options.techniques},
          {"quick", options.quick}};
}

Options optionsToRepeat(const std::string &reportFile) {
  Options options;
  options.verify = reportFile;
  options.recorded = std::make_shared<const Json>(audit::readReport(reportFile));
  const Json &report = *options.recorded;

  const Json &files = report["files"];
  auto find = [&](const Json &path) { return locate(path, files["folder"], folderOf(reportFile)); };
  options.model = find(files["model"]);
  options.graphs = {find(files["graph"])};
  for (const Json &graph : files.value("other_graphs", Json::array()))
    options.graphs.push_back(find(graph));
  for (const Json &input : files["inputs"])
    options.inputs.push_back({audit::decodeText(input["name"]), find(input["path"])});

  const Json &recorded = report["options"];
  options.graphReading.indexBase = unlessNull<int64_t>(recorded["index_base"]);
  options.graphReading.nodeCount = unlessNull<int64_t>(recorded["nodes"]);
  options.graphReading.direction =
      io::withOrigin(reportFile, [&] { return directionNamed(recorded["direction"]); });
  options.graphReading.relabel = recorded["relabel"];
  if (!recorded["columns"].is_null())
    recorded["columns"].get_to(options.graphReading.columns);
  options.graphReading.headerLines = unlessNull<int64_t>(recorded["header_lines"]);
  options.graphReading.typeColumn = unlessNull<int64_t>(recorded.value("type_column", Json()));
  options.graphReading.typeCount = unlessNull<int64_t>(recorded.value("types", Json()));
  options.seed = unlessNull<uint32_t>(recorded["seed"]);
  options.arch = recorded["arch"];
  options.techniques = recorded["techniques"];
  options.quick = recorded["quick"];
  options.device = report["device"]["name"] == audit::kInterpreter ? Device::Cpu : Device::Auto;
  options.tunedSchedules = unlessNull<std::vector<std::string>>(report["schedule"]["autotuned"]);
  return options;
}

std::string recordedOutputFile(const Options &options) {
  const Json &report = *options.recorded;
  const Json &file = report["output_file"];
  return file.is_null() ? ""
                        : locate(file["path"], report["files"]["folder"], folderOf(options.verify));
}

} // namespace gnn::driver
