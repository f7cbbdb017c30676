/* Reading safetensors and .npy files, such as an exported model's weights. In libgnnc-runtime and
 * libgnnc, since version 7. Errors and ownership are as in Runtime.h. */
#ifndef GNN_C_TENSORFILE_H
#define GNN_C_TENSORFILE_H

#include "gnn-c/Runtime.h"

typedef struct GnncTensorFile GnncTensorFile; /* NOLINT(modernize-use-using): this is C. */

GNNC_API GnncError *gnncTensorFileRead(const char *path, GnncTensorFile **file);
/** The tensor on the host, or null if the file has none of that name. A .npy file's is named "".
 *  It is valid until the file is destroyed. */
GNNC_API const DLTensor *gnncTensorFileFind(const GnncTensorFile *file, const char *name);
GNNC_API void gnncTensorFileDestroy(GnncTensorFile *file);

#endif
