#ifndef GNN_DIALECTS_KERNEL_KERNELOPS_H
#define GNN_DIALECTS_KERNEL_KERNELOPS_H

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/SymbolTable.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

namespace gnn::kernel {

/// What a prefetch changes. No load can tell, but the op must not be erased.
struct Cache : mlir::SideEffects::Resource::Base<Cache> {
  llvm::StringRef getName() final { return "cache"; }
};

/// Marks an op that is one call into the device header.
template <typename ConcreteType>
class Primitive : public mlir::OpTrait::TraitBase<ConcreteType, Primitive> {};

} // namespace gnn::kernel

#include "dialects/Kernel/KernelDialect.h.inc"
#include "dialects/Kernel/KernelEnums.h.inc"

#define GET_TYPEDEF_CLASSES
#include "dialects/Kernel/KernelTypes.h.inc"

#define GET_OP_CLASSES
#include "dialects/Kernel/KernelOps.h.inc"

namespace gnn::kernel {

/// The bytes that one element of the pointer takes in memory.
int64_t elementBytes(PointerType pointer);

} // namespace gnn::kernel

#endif
