#include "lib/Driver/Reports/Audit.h"

#include "lib/Audit/Accuracy.h"
#include "lib/Audit/Platform.h"
#include "lib/Audit/ReportFile.h"
#include "lib/Audit/Summary.h"
#include "lib/CommandLine/Console.h"
#include "lib/Driver/Reports/RecordedOptions.h"
#include "lib/IO/File.h"
#include "runtime/Support/Sha256.h"

#include <nlohmann/json.hpp>

namespace gnn::driver {

using namespace runtime;
using audit::Json;

namespace {

std::string_view bytesOf(const std::vector<int32_t> &ids) {
  return {reinterpret_cast<const char *>(ids.data()), ids.size() * sizeof(int32_t)};
}

Json describeTensors(std::span<const Port> ports, std::span<const TensorView> tensors) {
  Json list = Json::array();
  for (auto [port, tensor] : llvm::zip_equal(ports, tensors)) {
    std::string_view bytes(static_cast<const char *>(tensor.data), tensor.byteCount());
    list.push_back({{"name", audit::encodeText(port.name)},
                    {"type", nameOf(tensor.type)},
                    {"shape", tensor.shape},
                    {"sha256", sha256({bytes})}});
  }
  return list;
}

/// Each input and an index for each edge read once, and each output written once.
int64_t floorBytesOf(std::span<const EdgeList> graphs, std::span<const TensorView> inputs,
                     std::span<const TensorView> outputs) {
  size_t bytes = 0;
  for (const EdgeList &graph : graphs)
    bytes += bytesOf(graph.sources).size();
  for (std::span<const TensorView> tensors : {inputs, outputs})
    for (const TensorView &tensor : tensors)
      bytes += tensor.byteCount();
  return static_cast<int64_t>(bytes);
}

} // namespace

Audit::Audit(const Options &options) : options(options) {
  if (!options.audits())
    return;
  run = std::make_unique<Json>(audit::startReport());
  if (!options.report.empty())
    (*run)["files"] = recordFiles(options);
  if (options.recorded)
    verifier.emplace(options.verify, *options.recorded);
  add("options", [&] { return recordOptions(options); });
}

Audit::~Audit() = default;

void Audit::add(const char *section, const std::function<Json()> &describe) {
  if (!run)
    return;
  const Json &added = (*run)[section] = describe();
  if (verifier)
    verifier->compare(section, added);
}

void Audit::addModel(const ModelFile &model) {
  add("model", [&] { return Json{{"sha256", sha256({model.contents()})}}; });
}

void Audit::addGraphs(const GraphFiles &graphs) {
  auto describe = [&](const EdgeList &graph) {
    Json section{{"sources", graph.sourceCount},
                 {"destinations", graph.destinationCount},
                 {"edges", graph.sources.size()},
                 {"sha256", sha256({bytesOf(graph.sources), bytesOf(graph.destinations)})}};
    // A report that has no types was made by a run that didn't read them.
    if (graph.typeCount && (!options.recorded || (*options.recorded)["graph"].contains("types") ||
                            graphs.edges.size() > 1)) {
      section["types"] = *graph.typeCount;
      section["types_sha256"] = sha256({bytesOf(graph.types)});
    }
    return section;
  };
  add("graph", [&] {
    Json section = describe(graphs.edges.front());
    // Other ids may be numbered alike, and then a row is another node's.
    if (options.graphReading.relabel)
      section["labels_sha256"] = sha256({io::joinLines(graphs.files.front().labels)});
    for (const EdgeList &other : llvm::drop_begin(graphs.edges))
      section["others"].push_back(describe(other));
    return section;
  });
}

void Audit::addInputs(const Signature &signature, std::span<const TensorView> inputs) {
  add("inputs", [&] { return describeTensors(signature.inputs, inputs); });
}

void Audit::addProgram(const std::optional<audit::Accelerator> &accelerator,
                       const Executable &executable, const TunedSchedules &tuned) {
  add("device", [&] { return audit::describeDevice(accelerator); });
  add("versions", [&] {
    return audit::describeVersions(accelerator ? accelerator->place : Place(), executable);
  });
  add("schedule", [&] {
    return Json{{"ops", accelerator ? Json(ModelFile::schedulesIn(executable)) : Json::array()},
                {"autotuned", accelerator && tuned ? Json(*tuned) : Json()}};
  });
  add("source", [&] {
    if (!accelerator)
      return Json();
    return Json{{"arch", executable.arch}, {"sha256", sha256({executable.cuda})}};
  });
}

void Audit::addOutputs(const Signature &signature, std::span<const TensorView> outputs) {
  add("outputs", [&] { return describeTensors(signature.outputs, outputs); });
}

void Audit::addOutputFile() {
  auto hashOf = [](const std::string &path) { return sha256({io::readFile(path)}); };
  if (!options.report.empty()) {
    Json path = recordPath(options.output);
    (*run)["output_file"] =
        path.is_null() ? Json() : Json{{"path", path}, {"sha256", hashOf(options.output)}};
  }
  if (!verifier || !options.output.empty())
    return;
  std::string path = recordedOutputFile(options);
  if (std::error_code gone; std::filesystem::is_regular_file(path, gone))
    verifier->compareOutputFile(path, hashOf(path));
  else if (!path.empty())
    cli::note("the output file is no longer at ", path, ", so it isn't checked");
}

void Audit::deliverReport(const audit::Costs &costs, const Place &place, ModelFile &model,
                          std::span<const EdgeList> graphs, std::span<const TensorView> inputs,
                          std::span<const TensorView> outputs) {
  if (options.report.empty())
    return;
  costs.writeTo(*run, place, floorBytesOf(graphs, inputs, outputs));
  std::vector<HostTensor> references = model.interpretWidened(graphs, inputs);
  Json &accuracy = (*run)["accuracy"] = Json::array();
  for (auto [port, output, reference] :
       llvm::zip_equal(model.signature().outputs, outputs, references))
    accuracy.push_back(audit::measureAccuracy(port, graphs, output, reference.view()));
  audit::writeReport(options.report, *run);
  audit::printSummary(*run);
  cli::report("wrote the report to ", options.report);
}

void Audit::conclude() const {
  if (verifier)
    verifier->conclude();
}

} // namespace gnn::driver
