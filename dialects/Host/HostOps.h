#ifndef GNN_DIALECTS_HOST_HOSTOPS_H
#define GNN_DIALECTS_HOST_HOSTOPS_H

#include "dialects/Kernel/KernelOps.h"

#include "mlir/IR/BuiltinOps.h"

#include "dialects/Host/HostDialect.h.inc"
#include "dialects/Host/HostEnums.h.inc"

#define GET_TYPEDEF_CLASSES
#include "dialects/Host/HostTypes.h.inc"

#define GET_ATTRDEF_CLASSES
#include "dialects/Host/HostAttrs.h.inc"

#define GET_OP_CLASSES
#include "dialects/Host/HostOps.h.inc"

#endif
