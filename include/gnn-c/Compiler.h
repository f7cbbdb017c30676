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

/* NOLINTBEGIN(modernize-use-using, performance-enum-size): this is C. */

/** What an executable computes. Each takes and gives its tensors in the order shown. */
typedef enum GnncGradients {
  /** (inputs) -> (results) */
  GNNC_GRADIENTS_NONE = 0,
  /** (inputs, a gradient per result) -> (results, a gradient per `wrt`) */
  GNNC_GRADIENTS_BOTH = 1,
  /** (inputs) -> (results, saved tensors) */
  GNNC_GRADIENTS_FORWARD = 2,
  /** (inputs, results, saved tensors, a gradient per result) -> (a gradient per `wrt`) */
  GNNC_GRADIENTS_BACKWARD = 3
} GnncGradients;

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
   *  earlier timing. On the CPU, and for a quick graph, it does nothing. */
  int64_t autotune;

  /* Since version 3: */

  /** A GnncGradients. A forward and a backward stage fit together if they have the same `wrt`. */
  int64_t gradients;
  /** The inputs that get gradients: ascending positions among the model's tensor arguments. */
  const size_t *wrt;
  size_t wrtCount;
  /** Nonzero leaves out each input that no result depends on, so that a caller need not keep it
   *  for a backward stage. See gnncExecutableDropsInput. */
  int64_t dropUnusedInputs;

  /* Since version 7: */

  /** The positions of results to leave out, such as gradients that aren't needed this time. The
   *  inputs stay as they would be with every result. */
  const size_t *ignored;
  size_t ignoredCount;
} GnncCompileOptions;

/* NOLINTEND(modernize-use-using, performance-enum-size) */

/** gnncCompile with more choices. `options` may be null. */
GNNC_API GnncError *gnncCompileWithOptions(const GnncPlace *place, const char *mlir, size_t size,
                                           const GnncGraph *graph,
                                           const GnncCompileOptions *options,
                                           GnncExecutable **executable);

/** The same for a model of several graphs, in the order of its arguments. Since version 7. */
GNNC_API GnncError *gnncCompileForGraphs(const GnncPlace *place, const char *mlir, size_t size,
                                         const GnncGraph *const *graphs, size_t graphCount,
                                         const GnncCompileOptions *options,
                                         GnncExecutable **executable);

/** Rewrites a model's layers into primitives, and gives `receive` those as JSON, for a caller that
 *  computes them in another way. docs/reference/c-api.md has the format. Since version 7. */
GNNC_API GnncError *gnncListPrimitives(const char *mlir, size_t size,
                                       void (*receive)(void *user, const char *json, size_t size),
                                       void *user);

/** Gives `receive` the MLIR of a model from (inputs, a gradient per result) to (a gradient per
 *  `wrt`). Its own gradients are second derivatives. `wrt` is as in the options. The results at the
 *  positions in `ignored` take no gradient, and add nothing. Since version 7.
 */
GNNC_API GnncError *gnncDifferentiate(const char *mlir, size_t size, const size_t *wrt,
                                      size_t wrtCount, const size_t *ignored, size_t ignoredCount,
                                      void (*receive)(void *user, const char *mlir, size_t size),
                                      void *user);

/** The schedules that were chosen and why, and any warnings, for people to read: a line each, after
 *  the op's "line:column: ". Empty for a loaded executable. Valid until it is destroyed. */
GNNC_API const char *gnncExecutableRemarks(const GnncExecutable *executable);

/** Nonzero if `dropUnusedInputs` left out the input that would have had this position. */
GNNC_API int gnncExecutableDropsInput(const GnncExecutable *executable, size_t index);

#endif
