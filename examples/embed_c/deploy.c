/* deploy FILE: runs what compile.c saved on a GPU, with libgnnc-runtime alone. */

#include "common.h"

#include <cuda_runtime_api.h>
#include <string.h>

static void checkCuda(cudaError_t status) {
  require(status == cudaSuccess, cudaGetErrorString(status));
}

static GnncExecutable *load(const char *path) {
  char *text = readText(path);
  GnncExecutable *executable = NULL;
  check(gnncExecutableLoad(text, strlen(text), &executable));
  free(text);
  return executable;
}

static void *onGpu(const void *contents, size_t bytes, cudaStream_t stream) {
  void *memory = NULL;
  checkCuda(cudaMalloc(&memory, bytes));
  if (contents)
    checkCuda(cudaMemcpyAsync(memory, contents, bytes, cudaMemcpyHostToDevice, stream));
  return memory;
}

int main(int argc, char **argv) {
  require(argc == 2, "usage: deploy FILE");
  GnncExecutable *executable = load(argv[1]);
  int gpus = 0;
  require(cudaGetDeviceCount(&gpus) == cudaSuccess, "the executable loads, but there is no GPU");
  cudaStream_t stream = NULL;
  checkCuda(cudaStreamCreate(&stream));
  GnncPlace gpu = {.device = {kDLCUDA, 0}, .stream = stream};

  void *from = onGpu(sources, sizeof(sources), stream);
  void *to = onGpu(destinations, sizeof(destinations), stream);
  GnncGraph *graph = makeGraph(&gpu, from, to);
  GnncProgram *program = NULL;
  check(gnncProgramBind(&gpu, executable, graph, &program));

  float sums[kNodes];
  DLTensor x = nodeTensor(&gpu, onGpu(features, sizeof(features), stream));
  DLTensor y = nodeTensor(&gpu, onGpu(NULL, sizeof(sums), stream));
  void *workspace = onGpu(NULL, gnncProgramWorkspaceBytes(program), stream);
  check(gnncProgramRun(program, stream, &x, 1, &y, 1, workspace));
  checkCuda(cudaMemcpyAsync(sums, y.data, sizeof(sums), cudaMemcpyDeviceToHost, stream));
  checkCuda(cudaStreamSynchronize(stream));
  printResult(program, sums);

  gnncProgramDestroy(program);
  gnncExecutableDestroy(executable);
  gnncGraphDestroy(graph);
  void *buffers[] = {from, to, x.data, y.data, workspace};
  for (size_t i = 0; i < sizeof(buffers) / sizeof(*buffers); ++i)
    checkCuda(cudaFree(buffers[i]));
  checkCuda(cudaStreamDestroy(stream));
  return 0;
}
