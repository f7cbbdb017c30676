/* libgnnc: compile, save, load, bind and run. */

#include "gnn-c/Compiler.h"
#include "Check.h"

static const DLDataType kFloat32 = {kDLFloat, 32, 1};

static const char kModel[] =
    "func.func @sum(%graph: !gnn.graph, %x: tensor<?x1xf32> {gnn.name = \"x\"})\n"
    "    -> (tensor<?x1xf32> {gnn.name = \"y\"}) {\n"
    "  %y = gnn.aggregate sum %graph (%xj = source %x : tensor<?x1xf32>) -> tensor<?x1xf32> {\n"
    "    gnn.yield %xj\n"
    "  }\n"
    "  return %y : tensor<?x1xf32>\n"
    "}\n";

/* Everything that the program was made from is destroyed on return. */
static GnncProgram *makeProgram(void) {
  GnncGraph *graph = makeGraph();
  GnncExecutable *compiled = NULL;
  CHECK_OK(gnncCompile(&kCpu, kModel, strlen(kModel), graph, "sm_90a", &compiled));
  const char *text = NULL;
  size_t size = 0;
  CHECK_OK(gnncExecutableSave(compiled, &text, &size));
  CHECK(strstr(text, "\"arch\": \"sm_90a\"") && strstr(text, "__global__"));

  GnncExecutable *loaded = NULL;
  CHECK_OK(gnncExecutableLoad(text, size, &loaded));
  gnncExecutableDestroy(compiled);
  GnncProgram *program = NULL;
  CHECK_OK(gnncProgramBind(&kCpu, loaded, graph, &program));
  gnncExecutableDestroy(loaded);
  gnncGraphDestroy(graph);
  return program;
}

static void testRunning(void) {
  GnncProgram *program = makeProgram();
  CHECK(gnncProgramInputCount(program) == 1 && gnncProgramOutputCount(program) == 1);
  CHECK(!strcmp(gnncProgramInput(program, 0)->name, "x") && !gnncProgramInput(program, 1));
  const GnncPort *port = gnncProgramOutput(program, 0);
  CHECK(!strcmp(port->name, "y") && port->dtype.code == kDLFloat && port->dtype.bits == 32);
  CHECK(port->ndim == 2 && port->shape[0] == 4 && port->shape[1] == 1);
  CHECK(gnncProgramWorkspaceBytes(program) == 0);

  float y[] = {-1, -1, -1, -1};
  DLTensor input = hostTensor((float[]){1, 10, 100, 1000}, kFloat32, 2, (int64_t[]){4, 1});
  DLTensor output = hostTensor(y, kFloat32, 2, (int64_t[]){4, 1});
  CHECK_OK(gnncProgramRun(program, NULL, &input, 1, &output, 1, NULL));
  CHECK(y[0] == 0 && y[1] == 1 && y[2] == 11 && y[3] == 0);

  CHECK_REJECTED(gnncProgramRun(program, NULL, NULL, 0, &output, 1, NULL), "has 1 input");
  CHECK_REJECTED(gnncProgramRun(program, NULL, NULL, 1, &output, 1, NULL), "'inputs' is null");
  output.shape[0] = 3;
  CHECK_REJECTED(gnncProgramRun(program, NULL, &input, 1, &output, 1, NULL),
                 "'y' has shape [3, 1], but the model needs [4, 1]");
  gnncProgramDestroy(program);
}

static void testDiagnostics(void) {
  GnncGraph *graph = makeGraph();
  GnncExecutable *executable = NULL;
  const char *unknown = "\n  gnn.absent";
  CHECK_REJECTED(gnncCompile(&kCpu, unknown, strlen(unknown), graph, NULL, &executable),
                 "model:2:3: error");
  CHECK_REJECTED(gnncCompile(&kCpu, "", 0, graph, NULL, &executable), "error");
  CHECK_REJECTED(gnncCompile(&kCpu, kModel, strlen(kModel), graph, "sm_70", &executable),
                 "'sm_70' is not an architecture");
  CHECK(executable == NULL);
  gnncGraphDestroy(graph);
}

static GnncError *compileWith(const void *options, const GnncGraph *graph,
                              GnncExecutable **executable) {
  return gnncCompileWithOptions(&kCpu, kModel, strlen(kModel), graph, options, executable);
}

static void testTechniques(void) {
  GnncGraph *graph = makeGraph();
  GnncExecutable *executable = NULL;
  GnncCompileOptions options = {.size = sizeof(options), .techniques = "no-tiles", .autotune = 1};
  CHECK_OK(compileWith(&options, graph, &executable));
  CHECK(strstr(gnncExecutableRemarks(executable), "3:8: schedule #gnn.gather<"));
  gnncExecutableDestroy(executable);
  options.techniques = "tiles, no-reorder";
  CHECK_OK(compileWith(&options, graph, &executable));
  CHECK(strstr(gnncExecutableRemarks(executable), "3:8: schedule #gnn.tiling<"));
  gnncExecutableDestroy(executable);
  options.techniques = "tyles";
  GnncError *error = compileWith(&options, graph, &executable);
  CHECK(error && !strstr(gnncErrorMessage(error), "<unknown>"));
  CHECK_REJECTED(error, "unknown technique 'tyles'");
  gnncGraphDestroy(graph);
}

static void testOptionsOfOtherVersions(void) {
  GnncGraph *graph = makeGraph();
  GnncExecutable *executable = NULL;
  CHECK_OK(compileWith(NULL, graph, &executable));
  gnncExecutableDestroy(executable);
  struct {
    GnncCompileOptions known;
    int64_t added;
  } later = {.known.size = sizeof(later)};
  CHECK_OK(compileWith(&later, graph, &executable));
  gnncExecutableDestroy(executable);
  later.added = 1;
  CHECK_REJECTED(compileWith(&later, graph, &executable), "an option is set that version");
  later.known.size = 0;
  CHECK_REJECTED(compileWith(&later, graph, &executable), "sizeof(GnncCompileOptions)");
  gnncGraphDestroy(graph);
}

static GnncProgram *bindStage(const GnncGraph *graph, GnncCompileOptions options) {
  GnncExecutable *executable = NULL;
  GnncProgram *program = NULL;
  CHECK_OK(compileWith(&options, graph, &executable));
  /* A sum's gradient needs neither x nor y. */
  for (size_t i = 0; i < 4; ++i)
    CHECK(!gnncExecutableDropsInput(executable, i) == !(options.dropUnusedInputs && i < 2));
  CHECK_OK(gnncProgramBind(&kCpu, executable, graph, &program));
  gnncExecutableDestroy(executable);
  return program;
}

static void testGradients(void) {
  GnncGraph *graph = makeGraph();
  int64_t shape[] = {4, 1};
  DLTensor x = hostTensor((float[]){1, 10, 100, 1000}, kFloat32, 2, shape);
  DLTensor dy = hostTensor((float[]){1, 2, 4, 8}, kFloat32, 2, shape);
  struct {
    GnncGradients stage;
    int64_t drops;
    size_t inputCount, outputCount;
  } cases[] = {{GNNC_GRADIENTS_BOTH, 0, 2, 2},
               {GNNC_GRADIENTS_FORWARD, 0, 1, 1},
               {GNNC_GRADIENTS_BACKWARD, 0, 3, 1},
               {GNNC_GRADIENTS_BACKWARD, 1, 1, 1}};
  for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); ++i) {
    GnncCompileOptions options = {.size = sizeof(options),
                                  .gradients = cases[i].stage,
                                  .wrt = (size_t[]){0},
                                  .wrtCount = 1,
                                  .dropUnusedInputs = cases[i].drops};
    GnncProgram *program = bindStage(graph, options);
    int givesY = cases[i].stage != GNNC_GRADIENTS_BACKWARD;
    int givesDx = cases[i].stage != GNNC_GRADIENTS_FORWARD;
    float y[] = {0, 1, 11, 0};
    float found[2][4] = {{-1}, {-1}};
    DLTensor inputs[] = {x, hostTensor(y, kFloat32, 2, shape), dy};
    if (givesDx)
      inputs[cases[i].inputCount - 1] = dy;
    DLTensor outputs[] = {hostTensor(found[0], kFloat32, 2, shape),
                          hostTensor(found[1], kFloat32, 2, shape)};
    CHECK_OK(gnncProgramRun(program, NULL, inputs, cases[i].inputCount, outputs,
                            cases[i].outputCount, NULL));
    for (size_t node = 0; node < 4; ++node) {
      CHECK(!givesY || found[0][node] == y[node]);
      CHECK(!givesDx || found[givesY][node] == ((float[]){6, 4, 0, 0})[node]);
    }
    gnncProgramDestroy(program);
  }
  gnncGraphDestroy(graph);
}

static void testIgnoredResults(void) {
  GnncGraph *graph = makeGraph();
  GnncCompileOptions options = {.size = sizeof(options),
                                .gradients = GNNC_GRADIENTS_BOTH,
                                .wrt = (size_t[]){0},
                                .wrtCount = 1,
                                .ignored = (size_t[]){0},
                                .ignoredCount = 1};
  GnncProgram *program = bindStage(graph, options);
  int64_t shape[] = {4, 1};
  float dx[] = {-1, -1, -1, -1};
  DLTensor inputs[] = {hostTensor((float[]){1, 10, 100, 1000}, kFloat32, 2, shape),
                       hostTensor((float[]){1, 2, 4, 8}, kFloat32, 2, shape)};
  DLTensor output = hostTensor(dx, kFloat32, 2, shape);
  CHECK_OK(gnncProgramRun(program, NULL, inputs, 2, &output, 1, NULL));
  CHECK(dx[0] == 6 && dx[1] == 4 && dx[2] == 0 && dx[3] == 0);
  gnncProgramDestroy(program);
  GnncExecutable *executable = NULL;
  options.ignored = (size_t[]){2};
  CHECK_REJECTED(compileWith(&options, graph, &executable), "ignored");
  gnncGraphDestroy(graph);
}

static void testWrongGradientOptions(void) {
  GnncGraph *graph = makeGraph();
  GnncExecutable *executable = NULL;
  GnncCompileOptions options = {.size = sizeof(options), .gradients = 4};
  CHECK_REJECTED(compileWith(&options, graph, &executable), "not a GnncGradients");
  options.gradients = GNNC_GRADIENTS_BOTH;
  CHECK_REJECTED(compileWith(&options, graph, &executable), "must be set together");
  options.wrtCount = 2;
  CHECK_REJECTED(compileWith(&options, graph, &executable), "'wrt' is null");
  options.wrt = (size_t[]){0, 1};
  CHECK_REJECTED(compileWith(&options, graph, &executable), "position 1, but the model has 1");
  options.wrt = (size_t[]){0, 0};
  CHECK_REJECTED(compileWith(&options, graph, &executable), "must ascend");
  /* A caller of version 2 doesn't know these fields. */
  options.size = offsetof(GnncCompileOptions, gradients);
  CHECK_OK(compileWith(&options, graph, &executable));
  gnncExecutableDestroy(executable);
  gnncGraphDestroy(graph);
}

static void testTransposing(void) {
  GnncGraph *graph = makeGraph();
  GnncGraph *transposed = NULL;
  CHECK_REJECTED(gnncGraphTranspose(&kCpu, NULL, &transposed), "'graph' is null");
  CHECK_OK(gnncGraphTranspose(&kCpu, graph, &transposed));
  gnncGraphDestroy(graph);
  CHECK(gnncGraphPlanBytes(transposed) == 0);
  GnncExecutable *executable = NULL;
  CHECK_OK(compileWith(NULL, transposed, &executable));
  GnncProgram *program = NULL;
  CHECK_OK(gnncProgramBind(&kCpu, executable, transposed, &program));
  float y[] = {-1, -1, -1, -1};
  DLTensor input = hostTensor((float[]){1, 10, 100, 1000}, kFloat32, 2, (int64_t[]){4, 1});
  DLTensor output = hostTensor(y, kFloat32, 2, (int64_t[]){4, 1});
  CHECK_OK(gnncProgramRun(program, NULL, &input, 1, &output, 1, NULL));
  CHECK(y[0] == 110 && y[1] == 100 && y[2] == 0 && y[3] == 0);
  CHECK(!gnncProgramIsCaptured(program));
  gnncProgramDestroy(program);
  gnncExecutableDestroy(executable);
  gnncGraphDestroy(transposed);
}

static void keepText(void *user, const char *text, size_t size) {
  snprintf(user, 2048, "%.*s", (int)size, text);
}

static void testListingPrimitives(void) {
  char json[2048] = "";
  CHECK_OK(gnncListPrimitives(kModel, strlen(kModel), keepText, json));
  CHECK(strstr(json, "\"name\":\"gnn.aggregate\"") && strstr(json, "\"shape\":[null,1]"));
  CHECK_REJECTED(gnncListPrimitives(kModel, 40, keepText, json), "error");
}

static void testDifferentiating(void) {
  char text[2048] = "";
  CHECK_OK(gnncDifferentiate(kModel, strlen(kModel), (size_t[]){0}, 1, NULL, 0, keepText, text));
  CHECK(strstr(text, "gnn.reverse") && strstr(text, ".grad"));
  CHECK_REJECTED(
      gnncDifferentiate(kModel, strlen(kModel), (size_t[]){9}, 1, NULL, 0, keepText, text),
      "position 9");
  const size_t first = 0, second = 1;
  CHECK_REJECTED(gnncDifferentiate(kModel, strlen(kModel), &first, 1, &second, 1, keepText, text),
                 "has 1 results");
  CHECK_REJECTED(gnncDifferentiate(kModel, strlen(kModel), &first, 1, &first, 1, keepText, text),
                 "every result");
}

int main(void) {
  testDifferentiating();
  testListingPrimitives();
  testTechniques();
  testOptionsOfOtherVersions();
  testGradients();
  testIgnoredResults();
  testWrongGradientOptions();
  testTransposing();
  testRunning();
  testDiagnostics();
  return 0;
}
