/* Graphs with types, and models of several graphs. */

#include "Check.h"
#include "gnn-c/Compiler.h"

static const DLDataType kFloat32 = {kDLFloat, 32, 1};

/* Multiplies by each edge's type on the first graph, and sums those sums on the second. */
static const char kModel[] =
    "!x = tensor<?x1xf32>\n"
    "func.func @two(%typed: !gnn.graph, %plain: !gnn.graph, %x: !x, %w: !x) -> !x {\n"
    "  %types = gnn.by_type %typed\n"
    "  %m = gnn.typed_combine %types, source %x, %w : !x, !x -> !x\n"
    "  %h = gnn.aggregate sum %typed (%e = edge %m : !x) -> !x { gnn.yield %e }\n"
    "  %y = gnn.aggregate sum %plain (%hj = source %h : !x) -> !x { gnn.yield %hj }\n"
    "  return %y : !x\n"
    "}\n";

/* Two sources, with the edges 0>0, 1>0 and 1>1. */
static GnncError *makeTyped(int32_t lastType, int64_t destinationCount, GnncGraph **graph) {
  int64_t shape[] = {3};
  DLTensor sources = hostTensor((int32_t[]){0, 1, 1}, kInt32, 1, shape);
  DLTensor destinations = hostTensor((int32_t[]){0, 0, 1}, kInt32, 1, shape);
  DLTensor types = hostTensor((int32_t[]){2, 0, lastType}, kInt32, 1, shape);
  return gnncGraphFromTypedEdges(&kCpu, &sources, &destinations, &types, 2, destinationCount, 3, 0,
                                 graph);
}

static void testTypes(const GnncGraph *typed, const GnncGraph *plain) {
  CHECK(gnncGraphTypeCount(typed) == 3 && gnncGraphTypeCount(plain) == -1);
  int64_t types[3] = {0};
  DLTensor copy = hostTensor(types, (DLDataType){kDLInt, 64, 1}, 1, (int64_t[]){3});
  CHECK_OK(gnncGraphCopyTypes(&kCpu, typed, &copy));
  CHECK(types[0] == 2 && types[1] == 0 && types[2] == 2);
  CHECK_REJECTED(gnncGraphCopyTypes(&kCpu, plain, &copy), "have no types");
  GnncGraph *bad = NULL;
  CHECK_REJECTED(makeTyped(3, 4, &bad), "edge 2 has type 3, but there are 3 types");
}

static void testRunning(const GnncExecutable *executable, const GnncGraph *const graphs[2]) {
  GnncProgram *program = NULL;
  CHECK_OK(gnncProgramBindGraphs(&kCpu, executable, graphs, 2, &program));
  CHECK(gnncProgramInput(program, 1)->shape[0] == 3);
  float y[4] = {0};
  DLTensor inputs[] = {hostTensor((float[]){1, 10}, kFloat32, 2, (int64_t[]){2, 1}),
                       hostTensor((float[]){2, 999, 3}, kFloat32, 2, (int64_t[]){3, 1})};
  DLTensor output = hostTensor(y, kFloat32, 2, (int64_t[]){4, 1});
  CHECK_OK(gnncProgramRun(program, NULL, inputs, 2, &output, 1, NULL));
  CHECK(y[0] == 0 && y[1] == 23 && y[2] == 53 && y[3] == 0);
  gnncProgramDestroy(program);
}

static void testWrongGraphs(const GnncExecutable *executable, const GnncGraph *plain) {
  GnncProgram *program = NULL;
  CHECK_REJECTED(gnncProgramBind(&kCpu, executable, plain, &program), "takes 2 graphs");
  CHECK_REJECTED(gnncProgramBindGraphs(&kCpu, executable, NULL, 2, &program), "'graphs' is null");
  const GnncGraph *graphs[] = {plain, plain};
  CHECK_REJECTED(gnncProgramBindGraphs(&kCpu, executable, graphs, 2, &program), "a type on each");
  GnncGraph *larger = NULL;
  CHECK_OK(makeTyped(0, 5, &larger));
  graphs[0] = larger;
  CHECK_REJECTED(gnncProgramBindGraphs(&kCpu, executable, graphs, 2, &program),
                 "graph 'arg0' has 5 destinations and graph 'arg1' has 4 sources");
  gnncGraphDestroy(larger);
}

int main(void) {
  GnncGraph *typed = NULL;
  GnncGraph *plain = makeGraph();
  CHECK_OK(makeTyped(2, 4, &typed));
  testTypes(typed, plain);

  const GnncGraph *graphs[] = {typed, plain};
  GnncExecutable *executable = NULL;
  CHECK_REJECTED(gnncCompile(&kCpu, kModel, strlen(kModel), typed, NULL, &executable),
                 "the model takes 2 graphs, but was given 1");
  CHECK_OK(gnncCompileForGraphs(&kCpu, kModel, strlen(kModel), graphs, 2, NULL, &executable));
  testRunning(executable, graphs);
  testWrongGraphs(executable, plain);
  gnncExecutableDestroy(executable);
  gnncGraphDestroy(typed);
  gnncGraphDestroy(plain);
  return 0;
}
