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

/* NOLINTBEGIN(modernize-use-using): this is C. */

/** Start from `{sizeof(GnncCompileOptions)}`: zero is every field's default. Later versions only
 * add fields at the end, and `size` tells the library which of them the caller knows. */
typedef struct GnncCompileOptions {
  size_t size;
  /** As for gnncCompile. */
  const char *arch;
  /** Techniques to force on or off, such as "tiles,no-reorder". These override the text's
   *  `gnn.techniques`. */
  const char *techniques;
  /** Nonzero chooses schedules by timing them on the place's GPU, or from the stored results of an
   *  earlier timing. On the CPU, where schedules play no part, it does nothing. */
  int64_t autotune;
} GnncCompileOptions;

/* NOLINTEND(modernize-use-using) */

/** gnncCompile with more choices. `options` may be null. */
GNNC_API GnncError *gnncCompileWithOptions(const GnncPlace *place, const char *mlir, size_t size,
                                           const GnncGraph *graph,
                                           const GnncCompileOptions *options,
                                           GnncExecutable **executable);

/** The schedules that were chosen and why, and any warnings, for people to read: a line each, after
 *  the op's "line:column: ". Empty for a loaded executable. Valid until it is destroyed. */
GNNC_API const char *gnncExecutableRemarks(const GnncExecutable *executable);

#endif
