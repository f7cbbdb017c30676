#include "lib/Audit/Verifier.h"

#include "lib/Audit/ReportFile.h"
#include "lib/CommandLine/Console.h"

#include "llvm/ADT/StringExtras.h"

#include <nlohmann/json.hpp>

namespace gnn::audit {
namespace {

using runtime::concat;

std::string change(const Json &now, const Json &then) {
  auto valueOf = [](const Json &value) { return value.is_null() ? "none" : shown(value); };
  return concat("is ", valueOf(now), ", but was ", valueOf(then));
}

/// A line for each field that differs. A missing object is one with no fields.
std::vector<std::string> changedFields(const Json &now, const Json &then) {
  std::vector<std::string> lines;
  auto add = [&](const std::string &key, const Json &value, const Json &recorded) {
    std::string name = shown(key);
    if (value != recorded)
      lines.push_back(concat(name.substr(1, name.size() - 2), " ", change(value, recorded)));
  };
  for (const auto &field : now.items())
    add(field.key(), field.value(), then.contains(field.key()) ? then[field.key()] : Json());
  for (const auto &field : then.items())
    if (!now.contains(field.key()))
      add(field.key(), Json(), field.value());
  return lines;
}

Json tensorNamed(const Json &name, const Json &tensors) {
  for (const Json &tensor : tensors)
    if (tensor["name"] == name)
      return tensor;
  return nullptr;
}

} // namespace

void Verifier::compareHashed(const std::string &what, const Json &now, const Json &then) {
  Json known = then;
  // A later gnnc may have recorded more.
  for (const auto &field : then.items())
    if (!now.is_null() && !now.contains(field.key()))
      known.erase(field.key());
  std::vector<std::string> lines = changedFields(now, known);
  if (lines.empty())
    return;
  mismatches.push_back(what);
  if (now.is_null() || then.is_null())
    lines = {now.is_null() ? "only the recorded run has it" : "only this run has it"};
  for (const std::string &line : lines)
    cli::report("differs: ", what, ": ", line);
}

void Verifier::compareTensors(const std::string &kind, const Json &now, const Json &then) {
  for (const Json &tensor : now)
    if (tensorNamed(tensor["name"], then).is_null())
      compareHashed(concat(kind, " ", shown(tensor["name"])), tensor, nullptr);
  for (const Json &tensor : then)
    compareHashed(concat(kind, " ", shown(tensor["name"])), tensorNamed(tensor["name"], now),
                  tensor);
}

void Verifier::compareOutputFile(const std::string &file, const std::string &sha256) {
  compareHashed("the output file " + file, {{"sha256", sha256}}, recorded["output_file"]);
}

void Verifier::compare(const std::string &section, const Json &now) {
  const Json &then = recorded[section];
  if (section == "inputs") {
    compareTensors("input", now, then);
  } else if (section == "outputs") {
    size_t earlier = mismatches.size();
    compareTensors("output", now, then);
    outputsMatch = mismatches.size() == earlier;
  } else if (section == "model" || section == "graph" || section == "source") {
    compareHashed("the " + section, now, then);
  } else {
    // These can explain a mismatch, but are none themselves.
    for (const std::string &line : changedFields(now, then))
      cli::report("differs: the ", section, ": ", line);
  }
}

void Verifier::conclude() const {
  if (!mismatches.empty())
    runtime::reject(path, ": not verified: the outputs' bits ",
                    outputsMatch ? "match, but" : "don't match, and", " the runs differ in ",
                    llvm::join(mismatches, ", "));
  cli::report("verified: the model, graph, inputs, source and outputs match ", path,
              ", bit for bit");
}

} // namespace gnn::audit
