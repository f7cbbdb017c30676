#ifndef GNN_LIB_DRIVER_OPTIONS_H
#define GNN_LIB_DRIVER_OPTIONS_H

#include "lib/Audit/Json.h"
#include "lib/CommandLine/GraphFlags.h"

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace gnn::driver {

enum class Device : uint8_t { Auto, Gpu, Cpu };

/// One --inputs: `FILE`, or `NAME=FILE`.
struct InputFile {
  /// Empty if the file names its own tensors.
  std::string name;
  std::string path;
};

/// The command line, over the options that --verify's report records. A path is empty if it wasn't
/// given.
struct Options {
  /// Exits on --help and on bad syntax. Rejects options that contradict each other, and a file to
  /// write that is also one to read.
  static Options parse(int argc, char **argv);

  bool emits() const {
    return explain || !cudaFile.empty() || !cubinFile.empty() || !executableFile.empty();
  }
  /// A command that only asks for compiled files or remarks doesn't run the model.
  bool runs() const {
    return !emits() || !inputs.empty() || seed || check || replays > 0 || !output.empty() ||
           audits();
  }
  bool audits() const { return !report.empty() || !verify.empty(); }

  std::string model;
  std::vector<std::string> graphs;
  const cli::GraphFlags *graphFlags = nullptr;
  io::GraphReadOptions graphReading;
  std::vector<InputFile> inputs;
  /// Present with --random-inputs.
  std::optional<uint32_t> seed;
  std::string output;
  bool check = false;
  bool failsInconclusive = false;
  /// How often to replay the model as a CUDA graph; 0 launches its steps directly.
  int replays = 0;
  Device device = Device::Auto;
  std::string arch;
  std::string techniques;
  bool quick = false;
  bool autotune = false;
  /// What autotuning chose in the run that is being repeated.
  std::optional<std::vector<std::string>> tunedSchedules;
  bool explain = false;
  std::string cudaFile;
  std::string cubinFile;
  std::string executableFile;
  std::string report;
  std::string verify;
  /// The report in that file.
  std::shared_ptr<const audit::Json> recorded;
};

} // namespace gnn::driver

#endif
