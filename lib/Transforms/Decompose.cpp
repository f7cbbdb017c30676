#include "gnn/Passes.h"
#include "lib/Transforms/Formulas.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace gnn {

#define GEN_PASS_DEF_DECOMPOSEPASS
#include "gnn/Passes.h.inc"

namespace {

Value number(ImplicitLocOpBuilder &builder, float value) {
  return arith::ConstantOp::create(builder, builder.getF32FloatAttr(value));
}

Value activate(ImplicitLocOpBuilder &builder, ActivateOp op, Value x) {
  auto whereNegative = [&](Value negative) -> Value {
    Value scaled =
        arith::MulFOp::create(builder, negative, number(builder, op.getAlphaOrDefault()));
    Value isPositive =
        arith::CmpFOp::create(builder, arith::CmpFPredicate::OGT, x, number(builder, 0));
    return arith::SelectOp::create(builder, isPositive, x, scaled);
  };
  switch (op.getFunction()) {
  case Activation::Relu:
    return arith::MaximumFOp::create(builder, x, number(builder, 0));
  case Activation::LeakyRelu:
    return whereNegative(x);
  case Activation::Elu:
    return whereNegative(math::ExpM1Op::create(builder, x));
  case Activation::Sigmoid: {
    Value one = number(builder, 1);
    Value decay = math::ExpOp::create(builder, arith::NegFOp::create(builder, x));
    return arith::DivFOp::create(builder, one, arith::AddFOp::create(builder, one, decay));
  }
  case Activation::Tanh:
    return math::TanhOp::create(builder, x);
  }
  llvm_unreachable("unknown activation");
}

Value addBias(ImplicitLocOpBuilder &builder, Value features, Value bias) {
  return createMap(builder, features.getType(), {features, bias},
                   [](ImplicitLocOpBuilder &builder, ValueRange elements) -> Value {
                     return arith::AddFOp::create(builder, elements[0], elements[1]);
                   });
}

/// Sums the product of the source's features and the edge's weight, or whichever is given.
Value sumOverEdges(ImplicitLocOpBuilder &builder, Type result, Value graph, Value features,
                   Value edgeWeight, Value scale) {
  SmallVector<Value> inputs;
  SmallVector<Attribute> endpoints;
  for (auto [input, endpoint] :
       {std::pair(features, Endpoint::Source), std::pair(edgeWeight, Endpoint::Edge)})
    if (input) {
      inputs.push_back(input);
      endpoints.push_back(builder.getAttr<EndpointAttr>(endpoint));
    }
  auto sum = AggregateOp::create(builder, result, Reducer::Sum, graph, inputs,
                                 builder.getArrayAttr(endpoints), scale, scale, nullptr);
  buildFormula(sum, inputs.size(), [](ImplicitLocOpBuilder &builder, ValueRange elements) -> Value {
    return elements.size() == 1 ? elements[0]
                                : arith::MulFOp::create(builder, elements[0], elements[1]);
  });
  return sum;
}

/// A graph, and the factor that GCN gives each of its nodes.
struct Normalized {
  Value graph;
  Value scale;
};

Normalized normalize(ImplicitLocOpBuilder &builder, Value graph, Value edgeWeight, float loopFill) {
  if (loopFill != 0)
    graph = SelfLoopsOp::create(builder, graph, APFloat(loopFill));
  auto scalars = RankedTensorType::get({ShapedType::kDynamic}, builder.getF32Type());
  Value degree = edgeWeight ? sumOverEdges(builder, scalars, graph, nullptr, edgeWeight, nullptr)
                            : DegreeOp::create(builder, scalars, graph);
  Value scale = createMap(
      builder, scalars, degree, [](ImplicitLocOpBuilder &builder, ValueRange elements) -> Value {
        Value zero = number(builder, 0);
        Value isZero = arith::CmpFOp::create(builder, arith::CmpFPredicate::OEQ, elements[0], zero);
        return arith::SelectOp::create(builder, isZero, zero,
                                       math::RsqrtOp::create(builder, elements[0]));
      });
  return {graph, scale};
}

class GcnDecomposer {
public:
  Value decompose(ImplicitLocOpBuilder &builder, GcnOp op) {
    Normalized normalized{op.getGraph(), nullptr};
    if (op.getNormalize()) {
      // As in PyG, `improved` changes nothing without edge weights.
      int loopFill = op.addsSelfLoops() ? 1 + (op.getImproved() && op.getEdgeWeight()) : 0;
      Normalized &shared = earlier[{op->getBlock(), op.getGraph(), op.getEdgeWeight(), loopFill}];
      if (!shared.graph)
        shared =
            normalize(builder, op.getGraph(), op.getEdgeWeight(), static_cast<float>(loopFill));
      normalized = shared;
    }
    Value combined = CombineOp::create(builder, op.getType(), op.getFeatures(), op.getWeight());
    Value sum = sumOverEdges(builder, op.getType(), normalized.graph, combined, op.getEdgeWeight(),
                             normalized.scale);
    return op.getBias() ? addBias(builder, sum, op.getBias()) : sum;
  }

private:
  DenseMap<std::tuple<Block *, Value, Value, int>, Normalized> earlier;
};

struct Decompose : impl::DecomposePassBase<Decompose> {
  void runOnOperation() override {
    GcnDecomposer layers;
    getOperation().walk([&](Operation *op) {
      ImplicitLocOpBuilder builder(op->getLoc(), op);
      Value replacement =
          TypeSwitch<Operation *, Value>(op)
              .Case([&](GcnOp gcn) { return layers.decompose(builder, gcn); })
              .Case(
                  [&](BiasOp bias) { return addBias(builder, bias.getFeatures(), bias.getBias()); })
              .Case([&](ActivateOp activation) {
                return createMap(builder, activation.getType(), activation.getInput(),
                                 [&](ImplicitLocOpBuilder &builder, ValueRange elements) {
                                   return activate(builder, activation, elements[0]);
                                 });
              })
              .Default(Value());
      if (replacement) {
        op->getResult(0).replaceAllUsesWith(replacement);
        op->erase();
      }
    });
  }
};

} // namespace
} // namespace gnn
