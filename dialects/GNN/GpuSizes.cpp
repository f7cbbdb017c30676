#include "dialects/GNN/GpuSizes.h"

#include "mlir/IR/Builders.h"

using namespace mlir;

namespace gnn {

namespace {

struct Field {
  StringLiteral name;
  int64_t GpuSizes::*member;
  /// Far above any GPU's, and low enough that schedules' arithmetic can't overflow.
  int64_t limit;
};

constexpr Field kFields[] = {{"sms", &GpuSizes::sms, 1 << 16},
                             {"l2_bytes", &GpuSizes::l2Bytes, int64_t{1} << 40},
                             {"shared_bytes_per_sm", &GpuSizes::sharedBytesPerSm, 1 << 30}};

} // namespace

LogicalResult GpuSizes::verify(Attribute attribute, Location location) {
  auto sizes = dyn_cast<DictionaryAttr>(attribute);
  auto isGiven = [&](const Field &field) { return sizes.contains(field.name); };
  if (!sizes || sizes.size() != std::size(kFields) || !llvm::all_of(kFields, isGiven))
    return emitError(location,
                     "gnn.gpu must be a dictionary of sms, l2_bytes and shared_bytes_per_sm");
  for (const Field &field : kFields) {
    auto size = sizes.getAs<IntegerAttr>(field.name);
    if (!size || !size.getType().isSignlessInteger(64) || size.getInt() < 1 ||
        size.getInt() > field.limit)
      return emitError(location, "gnn.gpu's ")
             << field.name << " must be an i64 from 1 to " << field.limit << ", but is "
             << sizes.get(field.name);
  }
  return success();
}

std::optional<GpuSizes> GpuSizes::of(Operation *op) {
  for (; op; op = op->getParentOp())
    if (auto given = op->getAttrOfType<DictionaryAttr>(kAttr)) {
      GpuSizes sizes;
      for (const Field &field : kFields)
        sizes.*field.member = given.getAs<IntegerAttr>(field.name).getInt();
      return sizes;
    }
  return std::nullopt;
}

void GpuSizes::attachTo(Operation *op) const {
  Builder builder(op->getContext());
  NamedAttrList sizes;
  for (const Field &field : kFields)
    sizes.set(field.name, builder.getI64IntegerAttr(this->*field.member));
  op->setAttr(kAttr, sizes.getDictionary(op->getContext()));
}

} // namespace gnn
