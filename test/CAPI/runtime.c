/* libgnnc-runtime, with no compiler. */

#include "Check.h"

static const char kExecutable[] =
    "{\"format\": \"gnnc-executable\", \"version\": 1, \"name\": \"empty\", \"arch\": \"sm_80\","
    " \"signature\": {\"inputs\": [], \"outputs\": [], \"needs_square_graph\": false},"
    " \"plans\": [], \"scratch\": [], \"steps\": [], \"model\": \"\", \"cuda\": \"\"}";

static void testGraphs(void) {
  int32_t ends[] = {0, 0, 4, 1, 2, 2};
  int64_t edges = 3;
  DLTensor sources = hostTensor(ends, kInt32, 1, &edges);
  DLTensor destinations = sources;
  destinations.byte_offset = 3 * sizeof(int32_t);
  GnncGraph *graph = NULL;
  CHECK_OK(gnncGraphFromEdges(&kCpu, &sources, &destinations, 5, 4, &graph));
  CHECK(gnncGraphSourceCount(graph) == 5);
  CHECK(gnncGraphDestinationCount(graph) == 4);
  CHECK(gnncGraphEdgeCount(graph) == 3);
  gnncGraphDestroy(graph);

  graph = NULL;
  CHECK_REJECTED(gnncGraphFromEdges(&kCpu, &sources, &destinations, 4, 4, &graph), "4");
  CHECK_REJECTED(gnncGraphFromEdges(NULL, &sources, &destinations, 5, 4, &graph),
                 "'place' is null");
  CHECK_REJECTED(gnncGraphFromEdges(&kCpu, &sources, &destinations, 5, 4, NULL), "'graph' is null");
  DLTensor wrong = sources;
  wrong.strides = (int64_t[]){2};
  CHECK_REJECTED(gnncGraphFromEdges(&kCpu, &wrong, &destinations, 5, 4, &graph), "strides [2]");
  wrong = sources;
  wrong.device.device_type = kDLCUDA;
  CHECK_REJECTED(gnncGraphFromEdges(&kCpu, &wrong, &destinations, 5, 4, &graph), "is on GPU 0");
  wrong = sources;
  wrong.dtype.code = kDLComplex;
  CHECK_REJECTED(gnncGraphFromEdges(&kCpu, &wrong, &destinations, 5, 4, &graph), "element type");
  wrong = sources;
  wrong.data = NULL;
  CHECK_REJECTED(gnncGraphFromEdges(&kCpu, &wrong, &destinations, 5, 4, &graph), "no data");
  CHECK(graph == NULL);
}

static void testExecutables(void) {
  GnncExecutable *executable = NULL;
  CHECK_REJECTED(gnncExecutableLoad(kExecutable, 40, &executable), "invalid executable");
  CHECK_OK(gnncExecutableLoad(kExecutable, strlen(kExecutable), &executable));
  const char *text = NULL;
  size_t size = 0;
  CHECK_OK(gnncExecutableSave(executable, &text, &size));
  CHECK(size == strlen(text) && strstr(text, "\"empty\""));

  GnncGraph *graph = makeGraph();
  GnncProgram *program = NULL;
  GnncPlace gpu = {{kDLCUDA, 0}, NULL, NULL};
  CHECK_REJECTED(gnncProgramBind(&gpu, executable, graph, &program), "the graph is on the CPU");
  CHECK_ERROR(gnncProgramBind(&kCpu, executable, graph, &program), GNNC_ERROR_UNAVAILABLE,
              "link libgnnc");
  gnncGraphDestroy(graph);
  gnncExecutableDestroy(executable);
}

int main(void) {
  CHECK(gnncApiVersion() == GNNC_API_VERSION);
  CHECK(strchr(gnncVersion(), '.'));
  testGraphs();
  testExecutables();
  gnncErrorDestroy(NULL);
  gnncGraphDestroy(NULL);
  gnncExecutableDestroy(NULL);
  gnncProgramDestroy(NULL);
  return 0;
}
