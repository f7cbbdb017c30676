#include "lib/Audit/Summary.h"

#include "lib/Audit/ReportFile.h"
#include "lib/CommandLine/Console.h"

#include <nlohmann/json.hpp>

#include <iomanip>

namespace gnn::audit {
namespace {

using runtime::concat;

/// About three digits, in the unit that suits them: "23.4 us". `units` are 1000 times apart.
std::string scaled(double value, std::initializer_list<const char *> units) {
  const char *const *unit = units.begin();
  for (; value >= 999.5 && unit + 1 != units.end(); ++unit)
    value /= 1000;
  return concat(std::setprecision(value >= 999.5 ? 6 : 3), value, " ", *unit);
}

std::string duration(double ms) { return scaled(ms * 1e3, {"us", "ms", "s"}); }
std::string byteCount(double bytes) { return scaled(bytes, {"B", "kB", "MB", "GB", "TB"}); }
std::string error(double value) { return concat(std::scientific, std::setprecision(2), value); }

template <typename... Parts>
void line(const char *label, const Parts &...parts) {
  cli::report(std::left, std::setw(10), label, std::right, parts...);
}

void printHashes(const Json &run) {
  const char *label = "sha256";
  auto print = [&](const Json &hashed, const std::string &what) {
    line(std::exchange(label, ""), hashed["sha256"].get<std::string>().substr(0, 16), "  ", what);
  };
  print(run["model"], "model");
  const Json &graph = run["graph"];
  print(graph, concat("graph: ", graph["edges"], " edges from ", graph["sources"], " nodes to ",
                      graph["destinations"]));
  for (const Json &tensor : run["inputs"])
    print(tensor, "input " + shown(tensor["name"]));
  if (!run["source"].is_null())
    print(run["source"], "source for " + run["source"]["arch"].get<std::string>());
  for (const Json &tensor : run["outputs"])
    print(tensor, "output " + shown(tensor["name"]));
}

void printPlatform(const Json &run) {
  line("device", run["device"]["name"].get<std::string>());
  std::string versions;
  for (const auto &version : run["versions"].items())
    if (version.value().is_string())
      versions += concat(versions.empty() ? "" : ", ", version.key(), " ",
                         version.value().get<std::string>());
  line("versions", versions);
  const char *label = run["schedule"]["autotuned"].is_null() ? "schedule" : "autotuned";
  for (const Json &schedule : run["schedule"]["ops"])
    line(std::exchange(label, ""), schedule.get<std::string>());
}

void printCosts(const Json &run) {
  const Json &time = run["time"];
  line("set-up", "reading ", duration(time["read_ms"]), ", preparing the graph ",
       duration(time["prepare_ms"]), ", compiling ", duration(time["compile_ms"]),
       ", loading kernels ", duration(time["load_ms"]), ", binding ", duration(time["bind_ms"]));
  line("time", duration(time["run_ms"]), " a run, ", std::fixed, std::setprecision(2),
       time["over_floor"].get<double>(), " times the floor of ", duration(time["floor_ms"]), " (",
       byteCount(time["floor_bytes"]), " at ",
       byteCount(time["copy_bytes_per_ms"].get<double>() * 1e3), "/s)");
  for (const Json &kernel : time["kernels"])
    line("", std::setw(9), duration(kernel["ms"]), "  ", kernel["name"].get<std::string>());

  const Json &energy = run["energy"];
  if (energy.contains("unavailable"))
    line("energy", "unavailable: ", energy["unavailable"].get<std::string>());
  else
    line("energy", scaled(energy["joules_per_run"].get<double>() * 1e6, {"uJ", "mJ", "J"}),
         " a run: ", scaled(energy["watts"], {"W"}), " for ",
         scaled(energy["window_seconds"], {"s"}));

  const Json &memory = run["memory"];
  const Json &gpu = memory["peak_gpu_bytes"];
  line("memory", "at most ", gpu.is_null() ? "" : byteCount(gpu) + " on the GPU and ",
       byteCount(memory["peak_host_bytes"]), " on the host; plans ",
       byteCount(memory["plan_bytes"]), ", workspace ", byteCount(memory["workspace_bytes"]));
}

void printAccuracy(const Json &output) {
  std::string remarks;
  if (const Json &changed = output["changed_predictions"]; !changed.is_null())
    remarks = concat("; ", changed, " of ", output["rows"], " predictions changed");
  if (const Json &count = output["non_finite_mismatches"]; count != 0)
    remarks += concat("; mismatched NaNs or infinities: ", count);
  line("error", shown(output["name"]), ": ", error(output["relative_error"]), " relative, ",
       error(output["largest_error"]), " at most", remarks);

  auto row = [](const auto &...cells) { line("", concat(concat(std::setw(11), cells)...)); };
  if (!output["by_degree"].empty())
    row("degree", "rows", "relative", "at most", "non-finite", "changed");
  for (const Json &group : output["by_degree"]) {
    int64_t least = group["least_degree"];
    int64_t most = group["most_degree"];
    row(least == most ? concat(least) : concat(least, "-", most), group["rows"].dump(),
        error(group["relative_error"]), error(group["largest_error"]),
        group["non_finite_mismatches"].dump(), group["changed_predictions"].dump());
  }
}

} // namespace

void printSummary(const Json &run) {
  printPlatform(run);
  printCosts(run);
  for (const Json &output : run["accuracy"])
    printAccuracy(output);
  printHashes(run);
}

} // namespace gnn::audit
