#ifndef GNN_LIB_DRIVER_REPORTS_AUDIT_H
#define GNN_LIB_DRIVER_REPORTS_AUDIT_H

#include "lib/Audit/Costs.h"
#include "lib/Audit/Verifier.h"
#include "lib/Driver/GraphFiles.h"
#include "lib/Driver/Model/ModelFile.h"

namespace gnn::driver {

/// Follows a run for --report and --verify, and does nothing without them. It is told each thing as
/// soon as that is known.
class Audit {
public:
  explicit Audit(const Options &options);
  ~Audit();

  void addModel(const ModelFile &model);
  void addGraphs(const GraphFiles &graphs);
  void addInputs(const runtime::Signature &signature, std::span<const runtime::TensorView> inputs);
  /// With no accelerator, the executable isn't what runs, and is ignored.
  void addProgram(const std::optional<audit::Accelerator> &accelerator,
                  const runtime::Executable &executable, const TunedSchedules &tuned);
  void addOutputs(const runtime::Signature &signature,
                  std::span<const runtime::TensorView> outputs);
  /// Hashes the file that --output has written, or else checks the recorded one.
  void addOutputFile();

  /// For --report: interprets the model to find the outputs' errors, writes the file and sums it
  /// up.
  void deliverReport(const audit::Costs &costs, const runtime::Place &place, ModelFile &model,
                     std::span<const runtime::EdgeList> graphs,
                     std::span<const runtime::TensorView> inputs,
                     std::span<const runtime::TensorView> outputs);
  /// For --verify: rejects a run that differs.
  void conclude() const;

private:
  void add(const char *section, const std::function<audit::Json()> &describe);

  const Options &options;
  /// Null if nothing is audited.
  std::unique_ptr<audit::Json> run;
  std::optional<audit::Verifier> verifier;
};

} // namespace gnn::driver

#endif
