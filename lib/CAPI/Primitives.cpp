#include "lib/CAPI/Primitives.h"

#include "dialects/GNN/Fusion.h"
#include "gnn/Compiler.h"
#include "gnn/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

using namespace mlir;
namespace json = llvm::json;

namespace gnn {
namespace {

json::Value describe(Attribute attribute) {
  return llvm::TypeSwitch<Attribute, json::Value>(attribute)
      .Case([](EndpointAttr endpoint) { return stringifyEndpoint(endpoint.getValue()); })
      .Case([](ReducerAttr reducer) { return stringifyReducer(reducer.getValue()); })
      .Case([](BoolAttr flag) { return flag.getValue(); })
      .Case([](IntegerAttr number) { return number.getInt(); })
      // As text, since JSON has no infinities.
      .Case([](FloatAttr number) {
        return llvm::formatv("{0}", llvm::format("%.17g", number.getValueAsDouble())).str();
      })
      .Case<DenseI32ArrayAttr, DenseI64ArrayAttr>(
          [](auto numbers) { return json::Array(numbers.asArrayRef()); })
      .Case([](ArrayAttr array) {
        return json::Array(llvm::map_range(array, [](Attribute each) { return describe(each); }));
      })
      .Case([](UnitAttr) { return true; })
      .Default([](Attribute) { return nullptr; });
}

/// Numbers the values of a model, in the order that they are defined.
class Lister {
public:
  json::Object list(Block &block) {
    json::Array arguments = define(block.getArguments());
    json::Array ops;
    for (Operation &op : block.without_terminator())
      ops.push_back(list(op));
    return json::Object{{"arguments", std::move(arguments)},
                        {"ops", std::move(ops)},
                        {"results", refer(block.getTerminator()->getOperands())}};
  }

private:
  json::Object list(Operation &op) {
    json::Object attributes;
    for (NamedAttribute attribute : op.getAttrDictionary())
      attributes[attribute.getName().str()] = describe(attribute.getValue());
    if (auto comparison = dyn_cast<arith::CmpFOp>(op))
      attributes["predicate"] = arith::stringifyCmpFPredicate(comparison.getPredicate());
    json::Object listed{{"name", op.getName().getStringRef()},
                        {"operands", refer(op.getOperands())},
                        {"attributes", std::move(attributes)}};
    if (op.getNumRegions() > 0)
      listed["formula"] = list(op.getRegion(0).front());
    listed["results"] = define(op.getResults());
    return listed;
  }

  json::Array define(ValueRange values) {
    json::Array defined;
    for (Value value : values) {
      int64_t number = numbers.size();
      numbers[value] = number;
      json::Object described{{"id", number}};
      if (auto tensor = dyn_cast<RankedTensorType>(value.getType())) {
        described["type"] = llvm::formatv("{0}", tensor.getElementType()).str();
        described["shape"] = json::Array(llvm::map_range(tensor.getShape(), [](int64_t size) {
          return ShapedType::isDynamic(size) ? json::Value(nullptr) : json::Value(size);
        }));
      }
      defined.push_back(std::move(described));
    }
    return defined;
  }

  json::Array refer(ValueRange values) const {
    return json::Array(llvm::map_range(values, [&](Value value) { return numbers.at(value); }));
  }

  DenseMap<Value, int64_t> numbers;
};

} // namespace

FailureOr<std::string> listPrimitives(ModuleOp module) {
  PassManager passes(module->getName());
  passes.addPass(createDecomposePass());
  FailureOr<func::FuncOp> model = findModel(module);
  if (failed(model) || failed(passes.run(module)))
    return failure();
  dissolveFusions(*model);
  return llvm::formatv("{0}", json::Value(Lister().list(model->front()))).str();
}

} // namespace gnn
