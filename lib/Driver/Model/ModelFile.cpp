#include "lib/Driver/Model/ModelFile.h"

#include "dialects/GNN/Fusion.h"
#include "gnn/Compiler.h"
#include "lib/CommandLine/Console.h"
#include "lib/Driver/Model/Schedules.h"
#include "lib/IO/File.h"
#include "lib/Interpreter/Interpreter.h"
#include "lib/Pipelines/Diagnostics.h"
#include "lib/Pipelines/TextLimits.h"

#include "mlir/IR/TypeUtilities.h"
#include "mlir/Parser/Parser.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;

namespace gnn::driver {
namespace {

template <typename T>
T valueOrStop(FailureOr<T> result) {
  if (failed(result))
    throw cli::Diagnosed();
  return std::move(*result);
}

} // namespace

struct ModelFile::Source {
  Source(StringRef text, const std::string &name) {
    checkTextLimits(text, name);
    DialectRegistry registry;
    registerDialects(registry);
    context.appendDialectRegistry(registry);
    context.printOpOnDiagnostic(false);
    text.consume_front("\xEF\xBB\xBF");
    files.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBufferCopy(text, name), SMLoc());
    module = parseSourceFile<ModuleOp>(files, &context);
    if (!module)
      throw cli::Diagnosed();
    model = valueOrStop(findModel(*module));
  }

  MLIRContext context{MLIRContext::Threading::DISABLED};
  llvm::SourceMgr files;
  SourceMgrDiagnosticHandler diagnostics{files, &context};
  ScopedDiagnosticHandler unlocated{&context, unlocatedPrinter(llvm::errs())};
  OwningOpRef<ModuleOp> module;
  func::FuncOp model;
};

ModelFile::ModelFile(const std::string &path)
    : path(path == "-" ? "<stdin>" : path), text(io::readFile(path == "-" ? "/dev/stdin" : path)) {
  if (runtime::Executable::isSerialized(text)) {
    saved = io::withOrigin(name(), [&] { return runtime::Executable::deserialize(text); });
    ports = saved->signature;
    return;
  }
  parsed = std::make_unique<Source>(text, name());
  ports = valueOrStop(getSignature(parsed->model));
}

ModelFile::~ModelFile() = default;

ModelFile::Source &ModelFile::source() {
  if (!parsed && saved)
    parsed = std::make_unique<Source>(saved->model, path + "(model)");
  return *parsed;
}

std::string ModelFile::arch() const {
  if (saved)
    return saved->arch;
  auto arch = parsed->module.get()->getAttrOfType<StringAttr>(GNNDialect::kArchAttr);
  return arch ? arch.str() : "";
}

void ModelFile::setTechniques(const std::string &list) {
  if (failed(gnn::setTechniques(*source().module, list)))
    throw cli::Diagnosed();
}

OwningOpRef<ModuleOp> ModelFile::unscheduledCopy(const runtime::Graphs &graphs,
                                                 const runtime::Place &place,
                                                 const std::string &arch) {
  OwningOpRef<ModuleOp> copy = source().module->clone();
  if (failed(tuning::prepare(*copy, graphs, place, arch)))
    throw cli::Diagnosed();
  return copy;
}

TunedSchedules ModelFile::autotune(const runtime::Graphs &graphs, const runtime::Place &place,
                                   const tuning::CompileOptions &options) {
  return autotuneSchedules(*unscheduledCopy(graphs, place, options.arch), graphs, place,
                           options.explain);
}

runtime::Executable ModelFile::compile(const runtime::Graphs &graphs, const runtime::Place &place,
                                       const tuning::CompileOptions &options,
                                       const TunedSchedules &tuned) {
  if (saved)
    return *saved;
  OwningOpRef<ModuleOp> copy =
      tuned ? unscheduledCopy(graphs, place, options.arch) : OwningOpRef(source().module->clone());
  if (tuned)
    setSchedules(*copy, *tuned);
  return valueOrStop(tuning::compile(*copy, graphs, place, options));
}

std::vector<std::string> ModelFile::schedulesIn(const runtime::Executable &executable) {
  return listSchedules(*Source(executable.model, executable.name).module);
}

std::vector<runtime::HostTensor> ModelFile::interpret(std::span<const runtime::EdgeList> graphs,
                                                      std::span<const runtime::TensorView> inputs,
                                                      Disturbance disturb) {
  return interpret(source().model, graphs, inputs, disturb);
}

std::vector<runtime::HostTensor>
ModelFile::interpretWidened(std::span<const runtime::EdgeList> graphs,
                            std::span<const runtime::TensorView> inputs) {
  OwningOpRef<func::FuncOp> model = source().model.clone();
  AttrTypeReplacer widener;
  widener.addReplacement([](RankedTensorType type) -> Type {
    return type.clone(Float32Type::get(type.getContext()));
  });
  widener.recursivelyReplaceElementsIn(*model, /*replaceAttrs=*/true, /*replaceLocs=*/false,
                                       /*replaceTypes=*/true);
  std::vector<runtime::HostTensor> widened;
  std::vector<runtime::TensorView> views;
  widened.reserve(inputs.size());
  for (const runtime::TensorView &input : inputs) {
    views.push_back(widened.emplace_back(runtime::ElementType::F32, input.shape).view());
    fromDoubles(toDoubles(input), views.back());
  }
  return interpret(*model, graphs, views);
}

std::vector<runtime::HostTensor> ModelFile::interpret(Operation *model,
                                                      std::span<const runtime::EdgeList> graphs,
                                                      std::span<const runtime::TensorView> inputs,
                                                      Disturbance disturb) const {
  std::vector<runtime::HostTensor> results =
      valueOrStop(gnn::interpret(cast<func::FuncOp>(model), graphs, inputs, disturb));
  if (results.size() != ports.outputs.size())
    runtime::reject(path, ": the signature has ", ports.outputs.size(),
                    " outputs, but the model gives ", results.size());
  return results;
}

runtime::ElementType ModelFile::precisionOf(size_t result) {
  SetVector<Value> slice;
  slice.insert(source().model.getBody().front().getTerminator()->getOperand(result));
  auto precision = runtime::ElementType::F32;
  for (size_t next = 0; next < slice.size(); ++next) {
    Type type = getElementTypeOrSelf(slice[next]);
    if (type.isBF16())
      return runtime::ElementType::BF16;
    if (type.isF16())
      precision = runtime::ElementType::F16;
    if (Operation *producer = lookThroughFusion(slice[next]).getDefiningOp())
      slice.insert_range(producer->getOperands());
  }
  return precision;
}

bool ModelFile::allowsTf32() {
  func::FuncOp model = source().model;
  bool allows = getForced(model, Technique::Tf32).value_or(false);
  model.walk([&](AggregateOp op) {
    auto roles = dyn_cast_if_present<RolesAttr>(op.getScheduleAttr());
    allows |= roles && roles.getTf32();
  });
  return allows;
}

} // namespace gnn::driver
