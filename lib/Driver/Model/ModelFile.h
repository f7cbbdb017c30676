#ifndef GNN_LIB_DRIVER_MODEL_MODELFILE_H
#define GNN_LIB_DRIVER_MODEL_MODELFILE_H

#include "lib/Interpreter/Interpreter.h"
#include "lib/Tuning/Compile.h"
#include "runtime/Execution/Executable.h"
#include "runtime/Graph/Graph.h"

#include <memory>
#include <optional>

namespace gnn::driver {

/// What autotuning chose for each op that had no schedule, as the IR shows it.
using TunedSchedules = std::optional<std::vector<std::string>>;

/// A model as the user gave it: MLIR at any stage, or a saved executable.
class ModelFile {
public:
  /// "-" is standard input.
  explicit ModelFile(const std::string &path);
  ~ModelFile();

  const std::string &name() const { return path; }
  const std::string &contents() const { return text; }
  const runtime::Signature &signature() const { return ports; }
  /// The architecture that the file has fixed, or nothing.
  std::string arch() const;

  bool isCompiled() const { return saved.has_value(); }
  /// Adds a list such as "tiles,no-reorder" to what the model forces.
  void setTechniques(const std::string &list);

  TunedSchedules autotune(const runtime::Graphs &graphs, const runtime::Place &place,
                          const tuning::CompileOptions &options);
  /// A saved executable is returned as it is. Otherwise the model is left as it was read.
  runtime::Executable compile(const runtime::Graphs &graphs, const runtime::Place &place,
                              const tuning::CompileOptions &options, const TunedSchedules &tuned);
  /// Each schedule that an executable's kernels follow.
  static std::vector<std::string> schedulesIn(const runtime::Executable &executable);

  std::vector<runtime::HostTensor> interpret(std::span<const runtime::EdgeList> graphs,
                                             std::span<const runtime::TensorView> inputs,
                                             Disturbance disturb = nullptr);
  /// As `interpret`, with every 16-bit tensor made float32, so that what those types lose shows.
  std::vector<runtime::HostTensor> interpretWidened(std::span<const runtime::EdgeList> graphs,
                                                    std::span<const runtime::TensorView> inputs);
  /// The least precise type among a result and all the tensors that it is computed from.
  runtime::ElementType precisionOf(size_t result);
  /// Whether the model has opted in to TF32-grade products.
  bool allowsTf32();

private:
  struct Source;
  /// A saved executable's MLIR is parsed only if the interpreter needs it.
  Source &source();
  /// A copy of the model, ready for its schedules to be chosen.
  mlir::OwningOpRef<mlir::ModuleOp> unscheduledCopy(const runtime::Graphs &graphs,
                                                    const runtime::Place &place,
                                                    const std::string &arch);
  std::vector<runtime::HostTensor> interpret(mlir::Operation *model,
                                             std::span<const runtime::EdgeList> graphs,
                                             std::span<const runtime::TensorView> inputs,
                                             Disturbance disturb = nullptr) const;

  std::string path;
  std::string text;
  runtime::Signature ports;
  std::optional<runtime::Executable> saved;
  std::unique_ptr<Source> parsed;
};

} // namespace gnn::driver

#endif
