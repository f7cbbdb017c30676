// The targets for what the tools record as JSON: reports, and the tuning store's entries.

#include "lib/Audit/ReportFile.h"
#include "lib/Audit/Verifier.h"
#include "lib/Driver/Reports/RecordedOptions.h"
#include "lib/IO/File.h"
#include "lib/Tuning/Store.h"
#include "test/Fuzz/Properties.h"
#include "test/Fuzz/Targets.h"

#include <boost/scope_exit.hpp>

#include <nlohmann/json.hpp>

#include <fstream>
#include <iostream>

namespace fs = std::filesystem;

namespace gnn::fuzz {
namespace {

using audit::Json;

/// These readers take only files.
const fs::path &scratchFolder() {
  static const fs::path folder = [] {
    std::string name = fs::temp_directory_path() / "gnn-fuzz-XXXXXX";
    require(mkdtemp(name.data()) != nullptr, "there is a temporary folder");
    return name;
  }();
  [[maybe_unused]] static const int removal = std::atexit([] { fs::remove_all(folder); });
  return folder;
}

/// writeFile would wait for the disk.
void overwrite(const fs::path &file, std::string_view contents) {
  require((std::ofstream(file) << contents << std::flush).good(), "the input can be written");
}

/// As --verify compares them. `run` is a report too.
bool verifies(const Json &run, const Json &recorded) {
  std::streambuf *output = std::cout.rdbuf(nullptr);
  BOOST_SCOPE_EXIT_ALL(&) { std::cout.rdbuf(output); };
  audit::Verifier verifier("report", recorded);
  for (const char *section : {"options", "model", "graph", "inputs", "device", "versions",
                              "schedule", "source", "outputs"})
    verifier.compare(section, run[section]);
  if (!run["output_file"].is_null())
    verifier.compareOutputFile("file", run["output_file"]["sha256"]);
  return unlessRefused([&] {
           verifier.conclude();
           return true;
         })
      .has_value();
}

} // namespace

bool fuzzReport(std::string_view input) {
  std::string file = scratchFolder() / "report.json";
  overwrite(file, input);
  auto options = unlessRefused([&] { return driver::optionsToRepeat(file); });
  if (!options)
    return false;
  const Json &report = *options->recorded;
  driver::recordedOutputFile(*options);
  Json repeated = driver::recordOptions(*options);
  for (const auto &option : repeated.items())
    require(option.value().is_null() || option.value() == report["options"].at(option.key()),
            "a run is repeated with the recorded options");

  overwrite(file, report.dump());
  require(audit::readReport(file) == report, "a written report reads back");
  Json run = report;
  run["outputs"] = Json::array({{{"name", "y"}, {"sha256", "no recorded hash"}}});
  require(!verifies(run, report), "other bits are never verified");
  return true;
}

bool fuzzTuningEntry(std::string_view input) {
  static const tuning::Store store(scratchFolder());
  static const fs::path file = [] {
    store.save({}, {});
    return fs::directory_iterator(scratchFolder() / "tuning")->path();
  }();
  overwrite(file, input);
  std::optional<tuning::Result> found = store.find({});

  tuning::Result saved = found.value_or(tuning::Result{"schedule", 1, 2});
  store.save({}, saved);
  if (std::optional<tuning::Result> again = store.find({}))
    require(again->schedule == saved.schedule && again->ms == saved.ms &&
                again->costModelMs == saved.costModelMs,
            "a saved result reads back");
  else
    require(!found && io::readFile(file) == input && Json::parse(input)["version"] > 1,
            "only a later version's entry is left alone");
  return found.has_value();
}

} // namespace gnn::fuzz
