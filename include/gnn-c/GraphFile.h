/* Reading graph files, as docs/reference/graph-files.md describes. In libgnnc-runtime and libgnnc,
 * since version 5. Errors and ownership are as in Runtime.h. */
#ifndef GNN_C_GRAPHFILE_H
#define GNN_C_GRAPHFILE_H

#include "gnn-c/Runtime.h"

/* NOLINTBEGIN(modernize-use-using, performance-enum-size): this is C. */

typedef enum GnncDirection {
  GNNC_DIRECTION_AUTO = 0,
  GNNC_DIRECTION_FORWARD = 1,
  GNNC_DIRECTION_REVERSE = 2,
  GNNC_DIRECTION_BOTH = 3
} GnncDirection;

/** The tools' flags. All zeros gives the defaults. */
typedef struct GnncReadOptions {
  /** Null for the default. */
  const int64_t *indexBase;
  /** Null for the default. */
  const int64_t *nodeCount;
  /** A GnncDirection. */
  int64_t direction;
  int64_t relabel;
} GnncReadOptions;

/** A file's edges, on the host. Its pointers are valid until it is destroyed. */
typedef struct GnncGraphFile {
  int64_t sourceCount;
  int64_t destinationCount;
  int64_t edgeCount;
  const int32_t *sources;
  const int32_t *destinations;
  /** Null if the file has none. */
  const double *weights;
  /** After relabelling, each node's id in the file, followed by a newline. */
  const char *labels;
  size_t labelsSize;
  /** What was assumed where the file is ambiguous, a line each. */
  const char *assumptions;

  /* Since version 7: */

  /** -1 if the edges have no types. */
  int64_t typeCount;
  const int32_t *types;
  /** Each type's name, followed by a newline, if the file has names. */
  const char *typeLabels;
  size_t typeLabelsSize;
} GnncGraphFile;

/** `options` may be null. */
GNNC_API GnncError *gnncGraphFileRead(const char *path, const GnncReadOptions *options,
                                      GnncGraphFile **file);
/** As gnncGraphFileRead, with an edge list's source, target and perhaps weight in the given
 *  columns, counting from 1. With a `columnCount` of 0 they are worked out as usual. Since
 *  version 6. */
GNNC_API GnncError *gnncGraphFileReadColumns(const char *path, const GnncReadOptions *options,
                                             const int64_t *columns, size_t columnCount,
                                             GnncGraphFile **file);
/** As gnncGraphFileReadColumns, with the flags --header-lines, --type-column and --types, each of
 *  which may be null. Since version 7. */
GNNC_API GnncError *gnncGraphFileReadTable(const char *path, const GnncReadOptions *options,
                                           const int64_t *columns, size_t columnCount,
                                           const int64_t *headerLines, const int64_t *typeColumn,
                                           const int64_t *typeCount, GnncGraphFile **file);
GNNC_API void gnncGraphFileDestroy(GnncGraphFile *file);

/* NOLINTEND(modernize-use-using, performance-enum-size) */

#endif
