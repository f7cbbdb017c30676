#include "lib/Transforms/Formulas.h"

using namespace mlir;

namespace gnn {

void buildFormula(Operation *op, size_t inputCount, Formula formula) {
  ImplicitLocOpBuilder builder(op->getLoc(), op->getContext());
  Block *block = builder.createBlock(&op->getRegion(0), {},
                                     SmallVector<Type>(inputCount, builder.getF32Type()),
                                     SmallVector<Location>(inputCount, op->getLoc()));
  YieldOp::create(builder, formula(builder, block->getArguments()));
}

MapOp createMap(ImplicitLocOpBuilder &builder, Type result, ValueRange inputs, Formula formula) {
  auto map = MapOp::create(builder, result, inputs);
  buildFormula(map, inputs.size(), formula);
  return map;
}

} // namespace gnn
