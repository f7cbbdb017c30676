#include "lib/Audit/ReportFile.h"

#include "lib/IO/Decode.h"
#include "lib/IO/File.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/JSON.h"

#include <nlohmann/json.hpp>

#include <ctime>
#include <iomanip>

namespace gnn::audit {
namespace {

using runtime::concat;
using runtime::reject;

constexpr const char *kFormat = "gnnc-report";
constexpr int kVersion = 1;
/// Copying, comparing and printing JSON all recurse.
constexpr int kDeepest = 16;

struct Kind {
  const char *description;
  bool (*holds)(const Json &);
};

bool isHex(const Json &value) {
  return value.is_string() && llvm::all_of(value.get<std::string>(), llvm::isHexDigit);
}

constexpr Kind kObject{"an object", [](const Json &value) { return value.is_object(); }};
constexpr Kind kList{"a list", [](const Json &value) { return value.is_array(); }};
constexpr Kind kString{"a string", [](const Json &value) { return value.is_string(); }};
constexpr Kind kFlag{"true or false", [](const Json &value) { return value.is_boolean(); }};
constexpr Kind kCount{"a whole number below 2^32", [](const Json &value) {
                        return value.is_number_unsigned() && value.get<uint64_t>() <= UINT32_MAX;
                      }};
constexpr Kind kText{"text", [](const Json &value) {
                       return value.is_string() || (value.contains("hex") && isHex(value["hex"]));
                     }};
constexpr Kind kHash{"64 hexadecimal digits", [](const Json &value) {
                       return isHex(value) && value.get<std::string>().size() == 64;
                     }};

struct Rule {
  /// Keys with dots between them; `*` is each element of a list. A rule follows its parent's.
  llvm::StringRef path;
  Kind kind;
  bool mayBeNull = false;
  bool mayBeMissing = false;
};

constexpr Rule kRules[] = {
    {"files", kObject},
    {"files.folder", kText, true},
    {"files.model", kText, true},
    {"files.graph", kText, true},
    {"files.other_graphs", kList, false, true},
    {"files.other_graphs.*", kText, true, true},
    {"files.inputs", kList},
    {"files.inputs.*", kObject},
    {"files.inputs.*.name", kText},
    {"files.inputs.*.path", kText, true},
    {"options", kObject},
    {"options.index_base", kCount, true},
    {"options.nodes", kCount, true},
    {"options.direction", kString},
    {"options.relabel", kFlag},
    {"options.columns", kList, true},
    {"options.columns.*", kCount},
    {"options.header_lines", kCount, true},
    {"options.type_column", kCount, true, true},
    {"options.types", kCount, true, true},
    {"options.seed", kCount, true},
    {"options.arch", kString},
    {"options.techniques", kString},
    {"options.quick", kFlag},
    {"model", kObject},
    {"model.sha256", kHash},
    {"graph", kObject},
    {"graph.sha256", kHash},
    {"inputs", kList},
    {"inputs.*", kObject},
    {"inputs.*.name", kText},
    {"inputs.*.sha256", kHash},
    {"device", kObject},
    {"device.name", kString},
    {"source", kObject, true},
    {"source.sha256", kHash},
    {"schedule", kObject},
    {"schedule.autotuned", kList, true},
    {"schedule.autotuned.*", kString},
    {"versions", kObject},
    {"outputs", kList},
    {"outputs.*", kObject},
    {"outputs.*.name", kText},
    {"outputs.*.sha256", kHash},
    {"output_file", kObject, true},
    {"output_file.path", kText},
    {"output_file.sha256", kHash},
};

/// `value` is at `place`, and `rest` leads from there to what the rule is about.
void enforce(const Rule &rule, const Json &value, const std::string &place, llvm::StringRef rest) {
  if (rest.empty()) {
    if (!rule.kind.holds(value) && !(rule.mayBeNull && value.is_null()))
      reject("the report is damaged: ", place, " must be ", rule.kind.description, ", but is ",
             io::excerpt(value.dump()));
    return;
  }
  if (value.is_null())
    return;
  auto [key, deeper] = rest.split('.');
  if (key == "*") {
    for (size_t i = 0; i < value.size(); ++i)
      enforce(rule, value[i], concat(place, "[", i, "]"), deeper);
    return;
  }
  std::string inner = concat(place, place.empty() ? "" : ".", key.str());
  if (value.contains(key.str()))
    enforce(rule, value[key.str()], inner, deeper);
  else if (!rule.mayBeMissing)
    reject("the report is damaged: it has no ", inner);
}

Json parse(const std::string &text) {
  try {
    return Json::parse(text, [](int depth, Json::parse_event_t, Json &) {
      if (depth > kDeepest)
        reject("it isn't a report: its values nest more than ", kDeepest, " deep");
      return true;
    });
  } catch (const Json::parse_error &error) {
    reject(error.byte > text.size()
               ? "it isn't a whole report: the JSON ends early"
               : concat("it isn't a report: the JSON is invalid at byte ", error.byte));
  } catch (const Json::out_of_range &) {
    reject("it isn't a report: a number is too large");
  }
}

} // namespace

Json startReport() {
  std::time_t now = std::time(nullptr);
  return {{"format", kFormat},
          {"version", kVersion},
          {"created", concat(std::put_time(std::gmtime(&now), "%FT%TZ"))}};
}

void writeReport(const std::string &path, const Json &report) {
  io::writeFile(path, report.dump(2, ' ', false, Json::error_handler_t::replace) + "\n");
}

Json readReport(const std::string &path) {
  std::string text = io::readFile(path);
  return io::withOrigin(path, [&] {
    Json report = parse(io::decodeText(text));
    if (!report.contains("format") || report["format"] != kFormat)
      reject("it isn't a report: its format must be \"", kFormat, "\"");
    enforce({"version", kCount}, report, "", "version");
    if (report["version"] != kVersion)
      reject("the report has version ", report["version"], ", but this gnnc reads version ",
             kVersion);
    // These fields are optional.
    report.emplace("output_file", nullptr);
    if (report.contains("options") && report["options"].is_object())
      for (const char *option : {"columns", "header_lines"})
        report["options"].emplace(option, nullptr);
    for (const Rule &rule : kRules)
      enforce(rule, report, "", rule.path);
    return report;
  });
}

Json encodeText(const std::string &bytes) {
  return llvm::json::isUTF8(bytes) ? Json(bytes) : Json{{"hex", llvm::toHex(bytes, true)}};
}

std::string decodeText(const Json &text) {
  return text.is_string() ? text.get<std::string>() : llvm::fromHex(text["hex"].get<std::string>());
}

std::string shown(const Json &value) {
  Json plain = kText.holds(value) ? Json(decodeText(value)) : value;
  return plain.dump(-1, ' ', false, Json::error_handler_t::replace);
}

} // namespace gnn::audit
