/* infer MODEL GRAPH TENSORS...: runs a model that gnnc.export wrote, and prints its first result.
 * It runs on the CPU. deploy.c shows what a GPU needs besides. */

#include "common.h"

#include <gnn-c/Compiler.h>
#include <gnn-c/GraphFile.h>
#include <gnn-c/TensorFile.h>

#include <string.h>

enum { kMostFiles = 8, kMostPorts = 256 };
static const GnncPlace kCpu = {.device = {kDLCPU, 0}};

static GnncGraph *readGraph(const char *path) {
  GnncGraphFile *file = NULL;
  check(gnncGraphFileRead(path, NULL, &file));
  DLTensor from = {(void *)file->sources, kCpu.device, 1, {kDLInt, 32, 1}, &file->edgeCount};
  DLTensor to = from;
  to.data = (void *)file->destinations;
  GnncGraph *graph = NULL;
  check(gnncGraphFromEdges(&kCpu, &from, &to, file->sourceCount, file->destinationCount, &graph));
  gnncGraphFileDestroy(file);
  return graph;
}

static DLTensor findInput(GnncTensorFile *const *files, int count, const char *name) {
  const DLTensor *found = NULL;
  for (int i = 0; i < count && !found; ++i)
    found = gnncTensorFileFind(files[i], name);
  if (!found)
    fprintf(stderr, "the model takes '%s'\n", name);
  require(found != NULL, "no file has that tensor");
  return *found;
}

int main(int argc, char **argv) {
  int fileCount = argc - 3;
  require(fileCount > 0 && fileCount <= kMostFiles, "usage: infer MODEL GRAPH TENSORS...");
  GnncGraph *graph = readGraph(argv[2]);
  char *model = readText(argv[1]);
  GnncExecutable *executable = NULL;
  check(gnncCompile(&kCpu, model, strlen(model), graph, NULL, &executable));
  GnncProgram *program = NULL;
  check(gnncProgramBind(&kCpu, executable, graph, &program));

  GnncTensorFile *files[kMostFiles];
  for (int i = 0; i < fileCount; ++i)
    check(gnncTensorFileRead(argv[3 + i], &files[i]));
  size_t inputCount = gnncProgramInputCount(program);
  require(inputCount <= kMostPorts, "the model has too many inputs");
  DLTensor inputs[kMostPorts];
  for (size_t i = 0; i < inputCount; ++i)
    inputs[i] = findInput(files, fileCount, gnncProgramInput(program, i)->name);

  const GnncPort *port = gnncProgramOutput(program, 0);
  require(port->ndim == 2 && port->dtype.bits == 32, "the result must be a float32 matrix");
  int64_t width = port->shape[1];
  int64_t size = port->shape[0] * width;
  float *values = calloc(size + 1, sizeof(float));
  require(values != NULL, "out of memory");
  DLTensor output = {values, kCpu.device, 2, port->dtype, (int64_t *)port->shape};
  check(gnncProgramRun(program, NULL, inputs, inputCount, &output, 1, NULL));
  for (int64_t i = 0; i < size; ++i)
    printf("%.9g%c", values[i], (i + 1) % width ? ' ' : '\n');

  free(values);
  free(model);
  for (int i = 0; i < fileCount; ++i)
    gnncTensorFileDestroy(files[i]);
  gnncProgramDestroy(program);
  gnncExecutableDestroy(executable);
  gnncGraphDestroy(graph);
  return 0;
}
