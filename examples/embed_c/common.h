#ifndef EMBED_C_COMMON_H
#define EMBED_C_COMMON_H

#include <gnn-c/Runtime.h>

#include <stdio.h>
#include <stdlib.h>

/* Four nodes with one feature each, and the edges 0>1, 0>2 and 1>2. */
enum { kNodes = 4, kEdges = 3 };
static int32_t sources[kEdges] = {0, 0, 1};
static int32_t destinations[kEdges] = {1, 2, 2};
static float features[kNodes] = {1, 10, 100, 1000};

static inline void require(int condition, const char *message) {
  if (!condition) {
    fprintf(stderr, "error: %s\n", message);
    exit(1);
  }
}

static inline void check(GnncError *error) {
  if (error)
    require(0, gnncErrorMessage(error));
}

/* The caller frees it. */
static inline char *readText(const char *path) {
  FILE *file = fopen(path, "rb");
  require(file != NULL, "can't read the file");
  char *text = NULL;
  size_t capacity = 0;
  require(getdelim(&text, &capacity, '\0', file) > 0, "can't read the file");
  fclose(file);
  return text;
}

/* The arrays are on the place's device. */
static inline GnncGraph *makeGraph(const GnncPlace *place, void *from, void *to) {
  int64_t shape[] = {kEdges};
  DLTensor first = {from, place->device, 1, {kDLInt, 32, 1}, shape};
  DLTensor second = {to, place->device, 1, {kDLInt, 32, 1}, shape};
  GnncGraph *graph = NULL;
  check(gnncGraphFromEdges(place, &first, &second, kNodes, kNodes, &graph));
  return graph;
}

static inline DLTensor nodeTensor(const GnncPlace *place, void *data) {
  static int64_t shape[] = {kNodes, 1};
  return (DLTensor){data, place->device, 2, {kDLFloat, 32, 1}, shape};
}

static inline void printResult(const GnncProgram *program, const float *y) {
  printf("%s = %g %g %g %g\n", gnncProgramOutput(program, 0)->name, y[0], y[1], y[2], y[3]);
}

#endif
