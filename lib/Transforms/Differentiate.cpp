// Gives a model the arguments and results of a stage of its gradient.
#include "dialects/GNN/Fusion.h"
#include "gnn/Compiler.h"
#include "gnn/Passes.h"
#include "lib/Analysis/Model.h"
#include "lib/Transforms/Decompose.h"
#include "lib/Transforms/Fuse.h"
#include "lib/Transforms/Gradients.h"
#include "lib/Transforms/OrderProducts.h"
#include "lib/Transforms/Recompute.h"

#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace gnn {

#define GEN_PASS_DEF_DIFFERENTIATEPASS
#include "gnn/Passes.h.inc"

namespace {

struct Named {
  Value tensor;
  std::string name;
};

SmallVector<Value> getTensorArguments(func::FuncOp model) {
  return llvm::filter_to_vector(ValueRange(model.getArguments()),
                                [](Value argument) { return !isa<GraphType>(argument.getType()); });
}

/// Schedules suit the ops that they were chosen for, and gradients change those.
LogicalResult dropDecisions(func::FuncOp model) {
  if (auto tiles = model.getOps<CondenseOp>(); !tiles.empty())
    return (*tiles.begin())
        .emitOpError("can't be differentiated; run --gnn-differentiate before --gnn-condense");
  dissolveFusions(model);
  for (EdgeOp op : model.getOps<EdgeOp>())
    op.removeScheduleAttr();
  for (Operation &lowered : llvm::make_early_inc_range(*model->getBlock()))
    if (&lowered != model)
      lowered.erase();
  return success();
}

/// Edits the model's arguments and results.
class Ports {
public:
  Ports(func::FuncOp model, const runtime::Signature &signature, RowExtents extents)
      : model(model), extents(std::move(extents)) {
    for (auto [tensor, port] : llvm::zip(getTensorArguments(model), signature.inputs))
      describe(cast<BlockArgument>(tensor), {tensor, port.name});
  }

  /// An argument with the type and rows of a tensor of the model.
  Value addArgument(unsigned index, const Named &like) {
    (void)model.insertArgument(index, like.tensor.getType(), nullptr, like.tensor.getLoc());
    describe(model.getArgument(index), like);
    return model.getArgument(index);
  }

  /// For the tensors that have been made since.
  LogicalResult inferRows() {
    FailureOr<RowExtents> inferred = RowExtents::infer(model);
    if (succeeded(inferred))
      extents = std::move(*inferred);
    return inferred;
  }

  void setResults(ArrayRef<Named> results) {
    auto tensors = llvm::map_to_vector(results, [](const Named &result) { return result.tensor; });
    model.front().getTerminator()->setOperands(tensors);
    model.setType(model.getFunctionType().clone(model.getArgumentTypes(), ValueRange(tensors)));
    model.removeResAttrsAttr();
    llvm::StringSet<> taken;
    for (auto [index, result] : llvm::enumerate(results))
      model.setResultAttr(index, GNNDialect::kNameAttr, makeUnique(result.name, taken));
    eraseUnusedOps(model);
  }

private:
  void describe(BlockArgument argument, const Named &like) {
    model.setArgAttr(argument.getArgNumber(), GNNDialect::kNameAttr,
                     makeUnique(like.name, argumentNames));
    if (hasRows(argument))
      declareRows(argument, extents.of(like.tensor));
  }

  StringAttr makeUnique(std::string name, llvm::StringSet<> &taken) {
    while (!taken.insert(name).second)
      name += '_';
    return StringAttr::get(model.getContext(), name);
  }

  func::FuncOp model;
  RowExtents extents;
  llvm::StringSet<> argumentNames;
};

Value makeZeros(func::FuncOp model, Value like) {
  ImplicitLocOpBuilder builder(like.getLoc(), model.front().getTerminator());
  FormulaBuilder formula(builder);
  formula.read(like);
  return formula.map(like.getType(), formula.number(0));
}

LogicalResult buildStage(func::FuncOp model, const runtime::Signature &signature,
                         GradientStage stage, ValueRange wrt) {
  if (stage == GradientStage::Forward || stage == GradientStage::Backward)
    separateSumsOfProducts(model);
  FailureOr<RowExtents> extents = RowExtents::infer(model);
  if (failed(extents))
    return failure();
  SmallVector<Value> inputs = getTensorArguments(model);
  unsigned argumentCount = model.getNumArguments();
  auto forward = llvm::to_vector(llvm::make_pointer_range(model.front().without_terminator()));
  Recomputation recomputation(model, *extents, inputs);
  Ports ports(model, signature, std::move(*extents));

  Backward backward(model, wrt);
  SmallVector<Named> results;
  for (auto [result, port] : llvm::zip(model.front().back().getOperands(), signature.outputs)) {
    results.push_back({result, port.name});
    backward.add(result, ports.addArgument(model.getNumArguments(), {result, port.name + ".grad"}));
  }
  for (Operation *op : llvm::reverse(forward))
    if (failed(backward.visit(op)))
      return failure();
  recomputation.addForwardOps(backward.forwardOps);
  if (!backward.forwardOps.empty() && failed(ports.inferRows()))
    return failure();
  SmallVector<Named> gradients;
  for (auto [input, port] : llvm::zip(inputs, signature.inputs))
    if (llvm::is_contained(wrt, input)) {
      Value gradient = backward.getGradient(input);
      gradients.push_back({gradient ? gradient : makeZeros(model, input), port.name + ".grad"});
    }
  if (stage == GradientStage::Gradients)
    results.clear();
  if (stage == GradientStage::Both || stage == GradientStage::Gradients) {
    results.append(gradients);
    ports.setResults(results);
    return success();
  }

  size_t resultCount = results.size();
  SmallVector<Value> saved = recomputation.findSaved(
      llvm::map_to_vector(gradients, [](const Named &named) { return named.tensor; }));
  for (Value tensor : saved)
    if (!llvm::is_contained(model.front().back().getOperands(), tensor))
      results.push_back({tensor, "saved" + std::to_string(results.size() - resultCount)});
  if (stage == GradientStage::Forward) {
    ports.setResults(results);
    llvm::BitVector upstream(model.getNumArguments());
    return model.eraseArguments(upstream.set(argumentCount, upstream.size()));
  }
  for (auto [index, result] : llvm::enumerate(results)) {
    Value argument = ports.addArgument(argumentCount + index, result);
    if (llvm::is_contained(saved, result.tensor))
      result.tensor.replaceAllUsesWith(argument);
  }
  ports.setResults(gradients);
  recomputation.delayUntilUsed();
  return success();
}

/// Seeds, and layers' dropout rates and slopes. They get a gradient only if it is asked for.
DenseSet<Value> findSettings(func::FuncOp model) {
  DenseSet<Value> settings;
  model.walk([&](Operation *op) {
    TypeSwitch<Operation *>(op)
        .Case<GatOp, Gatv2Op>([&](auto layer) {
          settings.insert_range(std::array<Value, 3>{layer.getSeed(), layer.getDropoutValue(),
                                                     layer.getNegativeSlopeValue()});
        })
        .Case([&](TransformerOp layer) {
          settings.insert_range(std::array<Value, 2>{layer.getSeed(), layer.getDropoutValue()});
        })
        .Case([&](RandomOp random) {
          unsigned input = cast<BlockArgument>(random.getSeed()).getArgNumber();
          settings.insert(getFormulaInputs(op->getParentOp())[input]);
        });
  });
  return settings;
}

LogicalResult differentiateModel(func::FuncOp model, const runtime::Signature &signature,
                                 GradientStage stage, ArrayRef<unsigned> wrtTensorIndices) {
  if (wrtTensorIndices.empty())
    return emitError(model.getLoc(), "there is no tensor to differentiate by");
  SmallVector<Value> inputs = getTensorArguments(model);
  SmallVector<Value> wrt;
  for (unsigned index : wrtTensorIndices) {
    if (index >= inputs.size())
      return emitError(model.getLoc(), "can't differentiate by tensor ")
             << index << " of a model that takes " << inputs.size();
    wrt.push_back(inputs[index]);
  }
  model.getContext()->loadDialect<GNNDialect>();
  if (failed(dropDecisions(model)))
    return failure();
  decomposeLayers(model);
  separateReducers(model);
  return success(
      succeeded(fusePrimitives(model, FuseFor::Differentiating)) &&
      succeeded(orderProducts(model, FuseFor::Differentiating, wrt)) &&
      succeeded(aggregateConstantsFirst(model, wrt)) &&
      succeeded(prepareAggregations(model, wrt)) &&
      succeeded(buildStage(model, signature, stage, wrt)) &&
      succeeded(fusePrimitives(model, stage == GradientStage::Gradients ? FuseFor::Differentiating
                                                                        : FuseFor::Running)));
}

struct Differentiate : impl::DifferentiatePassBase<Differentiate> {
  using Base::Base;

  void runOnOperation() override {
    if (failed(run(getOperation())))
      signalPassFailure();
  }

  LogicalResult run(ModuleOp module) {
    auto chosen = llvm::StringSwitch<std::optional<GradientStage>>(stage)
                      .Case("both", GradientStage::Both)
                      .Case("forward", GradientStage::Forward)
                      .Case("backward", GradientStage::Backward)
                      .Case("gradients", GradientStage::Gradients)
                      .Default(std::nullopt);
    if (!chosen)
      return emitError(module.getLoc(),
                       "the stage is both, forward, backward or gradients, but not '")
             << stage << "'";
    FailureOr<func::FuncOp> model = findModel(module);
    if (failed(model))
      return failure();
    FailureOr<runtime::Signature> signature = getSignature(*model);
    if (failed(signature))
      return failure();

    auto names = llvm::map_to_vector(signature->inputs, [](const auto &port) { return port.name; });
    for (const std::string &name : wrt)
      if (!llvm::is_contained(names, name))
        return emitError(model->getLoc(), "no argument is named '")
               << name << "'; the model takes " << llvm::join(names, ", ");
    DenseSet<Value> settings = findSettings(*model);
    SmallVector<unsigned> indices;
    for (auto [index, tensor] : llvm::enumerate(getTensorArguments(*model)))
      if (wrt.empty() ? !settings.contains(tensor) : llvm::is_contained(wrt, names[index]))
        indices.push_back(index);
    return differentiateModel(*model, *signature, *chosen, indices);
  }
};

} // namespace

LogicalResult differentiate(ModuleOp module, GradientStage stage,
                            ArrayRef<unsigned> wrtTensorIndices) {
  FailureOr<func::FuncOp> model = findModel(module);
  if (failed(model))
    return failure();
  FailureOr<runtime::Signature> signature = getSignature(*model);
  if (failed(signature))
    return failure();
  return differentiateModel(*model, *signature, stage, wrtTensorIndices);
}

} // namespace gnn
