/* gnnc's compiler. In libgnnc, with all of Runtime.h, whose conventions it follows. */
#ifndef GNN_C_COMPILER_H
#define GNN_C_COMPILER_H

#include "gnn-c/Runtime.h"

/** Compiles a model, given as MLIR at any stage, with schedules that suit `graph`. `arch` is a name
 *  such as "sm_90a", or null for the place's GPU ("sm_80" on the CPU). A schedule or target in the
 *  text is kept. An error's message holds the diagnostics, with their lines and columns. */
GNNC_API GnncError *gnncCompile(const GnncPlace *place, const char *mlir, size_t size,
                                const GnncGraph *graph, const char *arch,
                                GnncExecutable **executable);

#endif
