#ifndef GNN_TEST_CAPI_CHECK_H
#define GNN_TEST_CAPI_CHECK_H

#include "gnn-c/Runtime.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) ((condition) ? (void)0 : fail(__FILE__, __LINE__, #condition))
#define CHECK_OK(call) checkOk(__FILE__, __LINE__, call)
#define CHECK_ERROR(call, kind, text) checkError(__FILE__, __LINE__, call, kind, text)
#define CHECK_REJECTED(call, text) CHECK_ERROR(call, GNNC_ERROR_INVALID_INPUT, text)

static const GnncPlace kCpu = {{kDLCPU, 0}, NULL, NULL};
static const DLDataType kInt32 = {kDLInt, 32, 1};

static inline void fail(const char *file, int line, const char *what) {
  fprintf(stderr, "%s:%d: failed: %s\n", file, line, what);
  exit(1);
}

static inline void checkOk(const char *file, int line, GnncError *error) {
  if (error)
    fail(file, line, gnncErrorMessage(error));
}

static inline void checkError(const char *file, int line, GnncError *error, GnncErrorKind kind,
                              const char *text) {
  if (!error)
    fail(file, line, "the call succeeded");
  if (gnncErrorKind(error) != kind || !strstr(gnncErrorMessage(error), text))
    fail(file, line, gnncErrorMessage(error));
  gnncErrorDestroy(error);
}

static inline DLTensor hostTensor(void *data, DLDataType dtype, int ndim, int64_t *shape) {
  return (DLTensor){
      .data = data, .device = kCpu.device, .ndim = ndim, .dtype = dtype, .shape = shape};
}

/* Four nodes, with the edges 0>1, 0>2 and 1>2. */
static inline GnncGraph *makeGraph(void) {
  DLTensor indptr = hostTensor((int32_t[]){0, 0, 1, 3, 3}, kInt32, 1, (int64_t[]){5});
  DLTensor indices = hostTensor((int32_t[]){0, 0, 1}, kInt32, 1, (int64_t[]){3});
  GnncGraph *graph = NULL;
  CHECK_OK(gnncGraphFromCsr(&kCpu, &indptr, &indices, 4, &graph));
  return graph;
}

#endif
