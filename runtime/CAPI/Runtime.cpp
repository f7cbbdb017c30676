#include "runtime/CAPI/Convert.h"
#include "runtime/CAPI/Handles.h"
#include "runtime/Cuda/CaptureWatch.h"
#include "runtime/Cuda/Gpu.h"
#include "runtime/Cuda/Machine.h"
#include "runtime/Execution/Program.h"

using namespace gnn::runtime;
using namespace gnn::runtime::capi;

namespace {

/// A signature's inputs or outputs, with their shapes on one graph.
class Ports {
public:
  Ports(const std::vector<Port> &ports, const GraphSizes &sizes) {
    shapes.reserve(ports.size());
    for (const Port &port : ports) {
      const Shape &shape = shapes.emplace_back(port.shapeFor(sizes));
      described.push_back(
          {port.name.c_str(), toDataType(port.type), static_cast<int>(shape.size()), shape.data()});
    }
  }

  size_t size() const { return described.size(); }
  const GnncPort *at(size_t index) const { return index < size() ? &described[index] : nullptr; }

  std::vector<TensorView> view(const DLTensor *tensors, size_t count, int device,
                               const char *role) const {
    std::vector<TensorView> views;
    views.reserve(size());
    for (size_t i = 0; i < count; ++i)
      views.push_back(
          toView((&required(tensors, role))[i], device, i < size() ? described[i].name : role));
    return views;
  }

  std::vector<TensorView> view(void *const *pointers, const std::vector<Port> &ports) const {
    std::vector<TensorView> views;
    for (size_t i = 0; i < size(); ++i) {
      views.push_back({pointers[i], ports[i].type, shapes[i]});
      if (views.back().byteCount() > 0)
        required(static_cast<std::byte *>(pointers[i]), described[i].name);
    }
    return views;
  }

private:
  std::vector<Shape> shapes;
  std::vector<GnncPort> described;
};

GnncError *makeFromEdges(const GnncPlace *place, const DLTensor *sources,
                         const DLTensor *destinations, int64_t sourceCount,
                         int64_t destinationCount, Effort effort, GnncGraph **graph) {
  return guarded([&] {
    GnncGraph *&result = required(graph, "graph");
    Place where = toPlace(place);
    result = new GnncGraph{Graph::fromEdges(
        where, toView(required(sources, "sources"), where.device, "sources"),
        toView(required(destinations, "destinations"), where.device, "destinations"), sourceCount,
        destinationCount, effort)};
  });
}

Backend &backendFor(const GnncExecutable &executable, const Place &place, const Graphs &graphs) {
  Effort effort = graphs.isAnyQuick() ? Effort::Quick : Effort::Full;
  std::scoped_lock lock(executable.backendsMutex);
  std::unique_ptr<Backend> &backend = executable.backends[{place.device, effort}];
  if (!backend)
    backend = createGpuBackend(executable.executable, place, effort);
  return *backend;
}

} // namespace

struct GnncProgram {
  const Ports &inputs() const { return describe().first; }
  const Ports &outputs() const { return describe().second; }

  /// A program for one batch is seldom asked for its ports.
  const std::pair<Ports, Ports> &describe() const {
    std::call_once(described, [&] {
      ports.emplace(Ports(signature->inputs, sizes), Ports(signature->outputs, sizes));
    });
    return *ports; // NOLINT(bugprone-unchecked-optional-access)
  }

  int device;
  GraphSizes sizes;
  std::shared_ptr<const Signature> signature;
  /// One of these two is set.
  std::unique_ptr<Program> onGpu = nullptr;
  HostRun onHost = nullptr;
  CaptureWatch captures = {};
  mutable std::once_flag described = {};
  mutable std::optional<std::pair<Ports, Ports>> ports = std::nullopt;
};

int gnncApiVersion() { return GNNC_API_VERSION; }

const char *gnncVersion() { return GNN_VERSION; }

GnncError *gnncDescribeMachine(int gpu, void (*receive)(void *user, const char *json, size_t size),
                               void *user) {
  return guarded([&] {
    required(receive, "receive");
    std::string json = describeMachine(gpu);
    receive(user, json.c_str(), json.size());
  });
}

GnncError *gnncGraphFromCsr(const GnncPlace *place, const DLTensor *indptr, const DLTensor *indices,
                            int64_t sourceCount, GnncGraph **graph) {
  return guarded([&] {
    GnncGraph *&result = required(graph, "graph");
    Place where = toPlace(place);
    result = new GnncGraph{
        Graph::fromCsr(where, toView(required(indptr, "indptr"), where.device, "indptr"),
                       toView(required(indices, "indices"), where.device, "indices"), sourceCount)};
  });
}

GnncError *gnncGraphFromEdges(const GnncPlace *place, const DLTensor *sources,
                              const DLTensor *destinations, int64_t sourceCount,
                              int64_t destinationCount, GnncGraph **graph) {
  return makeFromEdges(place, sources, destinations, sourceCount, destinationCount, Effort::Full,
                       graph);
}

GnncError *gnncGraphQuickFromEdges(const GnncPlace *place, const DLTensor *sources,
                                   const DLTensor *destinations, int64_t sourceCount,
                                   int64_t destinationCount, GnncGraph **graph) {
  return makeFromEdges(place, sources, destinations, sourceCount, destinationCount, Effort::Quick,
                       graph);
}

GnncError *gnncGraphFromTypedEdges(const GnncPlace *place, const DLTensor *sources,
                                   const DLTensor *destinations, const DLTensor *types,
                                   int64_t sourceCount, int64_t destinationCount, int64_t typeCount,
                                   int quick, GnncGraph **graph) {
  return guarded([&] {
    GnncGraph *&result = required(graph, "graph");
    Place where = toPlace(place);
    TensorView from = toView(required(sources, "sources"), where.device, "sources");
    result = new GnncGraph{Graph::fromTypedEdges(
        where, from, toView(required(destinations, "destinations"), where.device, "destinations"),
        toView(required(types, "types"), where.device, "types"),
        {sourceCount, destinationCount, elementCount(from.shape), typeCount},
        quick ? Effort::Quick : Effort::Full)};
  });
}

int64_t gnncGraphTypeCount(const GnncGraph *graph) {
  return graph->graph->size().types.value_or(-1);
}

GnncError *gnncGraphCopyTypes(const GnncPlace *place, const GnncGraph *graph,
                              const DLTensor *types) {
  return guarded([&] {
    const Graph &edges = *required(graph, "graph").graph;
    Place where = toPlace(place, edges);
    TensorView to = toView(required(types, "types"), where.device, "types");
    if (!edges.types())
      reject("the graph's edges have no types");
    if (to.type != ElementType::I64 || to.shape != Shape{edges.edgeCount()})
      reject("the types are copied to an int64 vector of ", edges.edgeCount(), " elements, not to ",
             nameOf(to.type), " of shape ", describe(to.shape));
    DeviceScope scope(where);
    edges.types()->copyTo(where, static_cast<int64_t *>(to.data));
  });
}

int gnncGraphIsQuick(const GnncGraph *graph) { return graph->graph->isQuick(); }

GnncError *gnncGraphCheck(const GnncPlace *place, const GnncGraph *graph) {
  return guarded([&] {
    const Graph &edges = *required(graph, "graph").graph;
    edges.check(toPlace(place, edges));
  });
}

GnncError *gnncGraphTranspose(const GnncPlace *place, const GnncGraph *graph,
                              GnncGraph **transposed) {
  return guarded([&] {
    GnncGraph *&result = required(transposed, "transposed");
    const Graph &edges = *required(graph, "graph").graph;
    result = new GnncGraph{edges.transposed(toPlace(place, edges))};
  });
}

GnncError *gnncGraphCopyEdges(const GnncPlace *place, const GnncGraph *graph,
                              const DLTensor *sources, const DLTensor *destinations) {
  return guarded([&] {
    const Graph &edges = *required(graph, "graph").graph;
    Place where = toPlace(place, edges);
    edges.copyEdges(where, toView(required(sources, "sources"), where.device, "sources"),
                    toView(required(destinations, "destinations"), where.device, "destinations"));
  });
}

GnncError *gnncGraphExpectEdges(const GnncPlace *place, const GnncGraph *graph,
                                const DLTensor *sources, const DLTensor *destinations) {
  return guarded([&] {
    const Graph &copy = *required(graph, "graph").graph;
    Place where = toPlace(place, copy);
    copy.expectEdges(where, toView(required(sources, "sources"), where.device, "sources"),
                     toView(required(destinations, "destinations"), where.device, "destinations"));
  });
}

int64_t gnncGraphSourceCount(const GnncGraph *graph) { return graph->graph->sourceCount(); }

int64_t gnncGraphDestinationCount(const GnncGraph *graph) {
  return graph->graph->destinationCount();
}

int64_t gnncGraphEdgeCount(const GnncGraph *graph) { return graph->graph->edgeCount(); }

size_t gnncGraphPlanBytes(const GnncGraph *graph) { return graph->graph->planBytes(); }

void gnncGraphDestroy(GnncGraph *graph) { delete graph; }

GnncError *gnncExecutableLoad(const char *text, size_t size, GnncExecutable **executable) {
  return guarded([&] {
    GnncExecutable *&result = required(executable, "executable");
    result = new GnncExecutable{Executable::deserialize({&required(text, "text"), size})};
  });
}

GnncError *gnncExecutableSave(const GnncExecutable *executable, const char **text, size_t *size) {
  return guarded([&] {
    required(text, "text");
    required(size, "size");
    std::scoped_lock lock(required(executable, "executable").savingMutex);
    if (executable->saved.empty())
      executable->saved = executable->executable.serialize();
    *text = executable->saved.c_str();
    *size = executable->saved.size();
  });
}

void gnncExecutableDestroy(GnncExecutable *executable) { delete executable; }

GnncError *gnncProgramBind(const GnncPlace *place, const GnncExecutable *executable,
                           const GnncGraph *graph, GnncProgram **program) {
  return gnncProgramBindGraphs(place, executable, &graph, 1, program);
}

GnncError *gnncProgramBindGraphs(const GnncPlace *place, const GnncExecutable *executable,
                                 const GnncGraph *const *graphs, size_t graphCount,
                                 GnncProgram **program) {
  return guarded([&] {
    GnncProgram *&result = required(program, "program");
    const Executable &model = required(executable, "executable").executable;
    Graphs given = toGraphs(graphs, graphCount);
    Place where = toPlace(place, *given.given.front());
    std::unique_ptr<GnncProgram> bound(new GnncProgram{
        where.device, measure(model.signature, given, where), executable->signature});
    if (where.isGpu()) {
      bound->onGpu = std::make_unique<Program>(
          model, given, where, backendFor(*executable, where, given), executable->signature);
    } else {
      bound->describe(); // Rejects impossible shapes, as binding on a GPU does.
      bound->onHost = bindOnHost(model, given);
    }
    result = bound.release();
  });
}

size_t gnncProgramInputCount(const GnncProgram *program) { return program->inputs().size(); }

size_t gnncProgramOutputCount(const GnncProgram *program) { return program->outputs().size(); }

const GnncPort *gnncProgramInput(const GnncProgram *program, size_t index) {
  return program->inputs().at(index);
}

const GnncPort *gnncProgramOutput(const GnncProgram *program, size_t index) {
  return program->outputs().at(index);
}

size_t gnncProgramWorkspaceBytes(const GnncProgram *program) {
  return program->onGpu ? program->onGpu->workspaceBytes() : 0;
}

GnncError *gnncProgramRun(const GnncProgram *program, void *stream, const DLTensor *inputs,
                          size_t inputCount, const DLTensor *outputs, size_t outputCount,
                          void *workspace) {
  return guarded([&] {
    int device = required(program, "program").device;
    auto inputViews = program->inputs().view(inputs, inputCount, device, "inputs");
    auto outputViews = program->outputs().view(outputs, outputCount, device, "outputs");
    if (program->onGpu) {
      program->captures.note(static_cast<cudaStream_t>(stream));
      program->onGpu->run(static_cast<cudaStream_t>(stream), inputViews, outputViews, workspace);
      return;
    }
    program->signature->check(program->sizes, inputViews, outputViews);
    program->onHost(inputViews, outputViews);
  });
}

GnncError *gnncProgramRunPointers(const GnncProgram *program, void *stream, void *const *pointers) {
  return guarded([&] {
    const Signature &signature = *required(program, "program").signature;
    required(pointers, "pointers");
    if (!program->onGpu)
      return program->onHost(
          program->inputs().view(pointers, signature.inputs),
          program->outputs().view(pointers + signature.inputs.size(), signature.outputs));
    program->captures.note(static_cast<cudaStream_t>(stream));
    program->onGpu->run(static_cast<cudaStream_t>(stream), pointers);
  });
}

int gnncProgramIsCaptured(const GnncProgram *program) { return program->captures.isCaptured(); }

void gnncProgramDestroy(GnncProgram *program) { delete program; }
