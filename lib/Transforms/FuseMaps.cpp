#include "gnn/Passes.h"
#include "lib/Transforms/Formulas.h"

#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/SmallVectorExtras.h"

using namespace mlir;

namespace gnn {

#define GEN_PASS_DEF_FUSEMAPSPASS
#include "gnn/Passes.h.inc"

namespace {

/// A map that casts to a 16-bit type is there for its rounding, which fusing would drop.
bool narrowsOnPurpose(MapOp map) {
  return !map.getType().getElementType().isF32() &&
         !llvm::is_contained(map.getInputs().getTypes(), map.getType());
}

/// An input's map that only `consumer` uses, and that would compute no element twice inside it.
MapOp findFusableProducer(MapOp consumer) {
  for (Value input : consumer.getInputs()) {
    auto producer = input.getDefiningOp<MapOp>();
    if (producer && llvm::all_equal(producer->getUsers()) && !narrowsOnPurpose(producer) &&
        producer.getType().getShape() == consumer.getType().getShape())
      return producer;
  }
  return nullptr;
}

Value inlineMap(OpBuilder &builder, MapOp map, const IRMapping &elementOf) {
  auto elements =
      llvm::map_to_vector(map.getInputs(), [&](Value input) { return elementOf.lookup(input); });
  return inlineFormula(builder, *map.getBody(), elements);
}

MapOp fuse(MapOp producer, MapOp consumer) {
  llvm::SetVector<Value> inputs;
  inputs.insert_range(producer.getInputs());
  inputs.insert_range(consumer.getInputs());
  inputs.remove(producer);
  ImplicitLocOpBuilder builder(consumer.getLoc(), consumer);
  MapOp fused =
      createMap(builder, consumer.getType(), inputs.getArrayRef(),
                [&](ImplicitLocOpBuilder &inside, ValueRange elements) {
                  IRMapping elementOf;
                  elementOf.map(inputs.getArrayRef(), elements);
                  elementOf.map(producer.getResult(), inlineMap(inside, producer, elementOf));
                  return inlineMap(inside, consumer, elementOf);
                });
  consumer.replaceAllUsesWith(fused.getResult());
  consumer.erase();
  producer.erase();
  return fused;
}

struct FuseMaps : impl::FuseMapsPassBase<FuseMaps> {
  void runOnOperation() override {
    getOperation().walk([](MapOp map) {
      while (MapOp producer = findFusableProducer(map))
        map = fuse(producer, map);
    });
  }
};

} // namespace
} // namespace gnn
