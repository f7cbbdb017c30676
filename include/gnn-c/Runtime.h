/* gnnc's runtime: graphs, saved executables, and running them. In libgnnc-runtime and libgnnc.
 *
 * A function that can fail returns null on success, and otherwise an error that the caller owns;
 * its results are then untouched. Each handle is destroyed by its own function, which accepts null,
 * in any order: none needs another to stay alive. Threads may share every handle.
 * Tensors are dense and row-major, and are only borrowed. */
#ifndef GNN_C_RUNTIME_H
#define GNN_C_RUNTIME_H

#include <dlpack/dlpack.h>

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define GNNC_API extern "C" __attribute__((visibility("default")))
#else
#define GNNC_API
#endif

/* NOLINTBEGIN(modernize-use-using, performance-enum-size): this is C. */

/** Grows when the API does. A library serves every caller written for its version or an earlier. */
#define GNNC_API_VERSION 7

GNNC_API int gnncApiVersion(void);
/** The release, such as "0.1.0". */
GNNC_API const char *gnncVersion(void);

/* Errors */

typedef struct GnncError GnncError;

typedef enum GnncErrorKind {
  GNNC_ERROR_INVALID_INPUT = 1,
  /** No GPU or driver, a CUDA library that can't be opened, or no interpreter in this library. */
  GNNC_ERROR_UNAVAILABLE = 2,
  GNNC_ERROR_OUT_OF_MEMORY = 3,
  /** A CUDA call or a kernel's compilation failed. */
  GNNC_ERROR_DEVICE = 4,
  /** A bug in gnnc. */
  GNNC_ERROR_INTERNAL = 5
} GnncErrorKind;

GNNC_API GnncErrorKind gnncErrorKind(const GnncError *error);
/** Valid until the error is destroyed. */
GNNC_API const char *gnncErrorMessage(const GnncError *error);
GNNC_API void gnncErrorDestroy(GnncError *error);

/* Places */

/** The caller's GPU allocator. It must outlive every graph and program that it was used for. */
typedef struct GnncAllocator {
  /** Sets `*memory` to memory aligned to 256 bytes and usable on `stream`, or leaves it null. */
  void (*allocate)(void *user, size_t bytes, int device, void *stream, void **memory);
  /** May be called while work on the allocation's stream still uses the memory. */
  void (*release)(void *user, void *memory);
  void *user;
} GnncAllocator;

/** Where a call works. A call that takes a place may synchronize its stream, except as
 *  gnncGraphQuickFromEdges says. */
typedef struct GnncPlace {
  /** kDLCPU or kDLCUDA. The CPU ignores the other fields. */
  DLDevice device;
  /** A cudaStream_t; null is the default stream. */
  void *stream;
  /** Null for cudaMalloc and cudaFree. */
  const GnncAllocator *allocator;
} GnncPlace;

/** Gives `receive` a JSON object that says what gnnc finds for a GPU. Each of its members "gpu",
 *  "driver", "nvrtc", "cublaslt" and "cache" is {"found": description} or {"missing": reason}.
 *  The GPU can be used if nothing but the cache is missing. Since version 7. */
GNNC_API GnncError *gnncDescribeMachine(int gpu,
                                        void (*receive)(void *user, const char *json, size_t size),
                                        void *user);

/* Graphs */

/** An immutable directed multigraph on one device. It copies the arrays that it is made from,
 *  which are int32 or int64 and on that device, and rejects any index that is out of range. */
typedef struct GnncGraph GnncGraph;

/** Row i lists the nodes that send to i. */
GNNC_API GnncError *gnncGraphFromCsr(const GnncPlace *place, const DLTensor *indptr,
                                     const DLTensor *indices, int64_t sourceCount,
                                     GnncGraph **graph);
/** Edge e runs from `sources[e]` to `destinations[e]`. */
GNNC_API GnncError *gnncGraphFromEdges(const GnncPlace *place, const DLTensor *sources,
                                       const DLTensor *destinations, int64_t sourceCount,
                                       int64_t destinationCount, GnncGraph **graph);
/** As gnncGraphFromEdges, for edges that are used once, such as a sampled batch. Since version 4.
 *
 * An executable compiled for one quick graph suits them all. Making the graph, binding and running
 * only enqueue, provided that the place has an allocator, the executable has been bound before, and
 * its schedules are gathers in the given order, as they are unless forced. So a CUDA graph may
 * capture all three; a program that is bound during a capture runs only in that capture.
 *
 * On a GPU, an index out of range fills every output of every run with NaN. Once the GPU has met
 * it, one later call fails and names it: one that makes a quick graph or starts an edge check on
 * the same thread, or binds or runs on a quick graph that this thread made. */
GNNC_API GnncError *gnncGraphQuickFromEdges(const GnncPlace *place, const DLTensor *sources,
                                            const DLTensor *destinations, int64_t sourceCount,
                                            int64_t destinationCount, GnncGraph **graph);
/** As gnncGraphFromEdges, where edge e has the type `types[e]`, below `typeCount`. If `quick` is
 *  nonzero, the graph is planned as a quick graph is. But making it, and binding to it, may
 *  synchronize and can't be captured. Since version 7. */
GNNC_API GnncError *gnncGraphFromTypedEdges(const GnncPlace *place, const DLTensor *sources,
                                            const DLTensor *destinations, const DLTensor *types,
                                            int64_t sourceCount, int64_t destinationCount,
                                            int64_t typeCount, int quick, GnncGraph **graph);
/** -1 if the edges have no types. Since version 7. */
GNNC_API int64_t gnncGraphTypeCount(const GnncGraph *graph);
/** Enqueues a copy of the edges' types to an int64 vector. Since version 7. */
GNNC_API GnncError *gnncGraphCopyTypes(const GnncPlace *place, const GnncGraph *graph,
                                       const DLTensor *types);
GNNC_API int gnncGraphIsQuick(const GnncGraph *graph);
/** Waits for a quick graph's indices to be checked, and fails if one is out of range. */
GNNC_API GnncError *gnncGraphCheck(const GnncPlace *place, const GnncGraph *graph);
/** A new graph with every edge reversed. Edge tensors keep the order of `graph`'s edges. */
GNNC_API GnncError *gnncGraphTranspose(const GnncPlace *place, const GnncGraph *graph,
                                       GnncGraph **transposed);
/** Enqueues a copy of the edges, in the order that they were given, to two int64 vectors.
 *  Since version 7. */
GNNC_API GnncError *gnncGraphCopyEdges(const GnncPlace *place, const GnncGraph *graph,
                                       const DLTensor *sources, const DLTensor *destinations);
/** For a quick graph on a GPU: enqueues a comparison with the edges that it was made from, as they
 *  are by then. Any difference has the effect of a bad index. So the calls in a capture can share
 *  one plan, and never silently use old edges. Since version 7. */
GNNC_API GnncError *gnncGraphExpectEdges(const GnncPlace *place, const GnncGraph *graph,
                                         const DLTensor *sources, const DLTensor *destinations);
GNNC_API int64_t gnncGraphSourceCount(const GnncGraph *graph);
GNNC_API int64_t gnncGraphDestinationCount(const GnncGraph *graph);
GNNC_API int64_t gnncGraphEdgeCount(const GnncGraph *graph);
/** The memory that the graph's plans and row orders hold so far, beyond its own arrays. */
GNNC_API size_t gnncGraphPlanBytes(const GnncGraph *graph);
GNNC_API void gnncGraphDestroy(GnncGraph *graph);

/* Edge checks. Since version 7. */

/** Reads an edge list once, to check its indices and to take its fingerprint. A caller that gets
 *  edge lists again and again can start a check, enqueue its work on the graph that it expects, and
 *  then finish the check, so that the GPU never idles. Only one thread may use it at a time. */
typedef struct GnncEdgeCheck GnncEdgeCheck;

/** Edge e runs from `sources[e]` to `destinations[e]`. */
typedef struct GnncEdges {
  const void *sources;
  const void *destinations;
  /** 4 for int32, or 8 for int64. */
  int64_t indexBytes;
  int64_t edgeCount;
  int64_t sourceCount;
  int64_t destinationCount;
} GnncEdges;

GNNC_API GnncError *gnncEdgeCheckCreate(DLDevice device, GnncEdgeCheck **check);
/** Only enqueues, and can't be captured. The edges and the stream must last until it is finished.
 *  Unless `quick` is null, the same pass makes a quick graph of them. Its bad indices are reported
 *  by this check alone, so discard its results if finishing fails. */
GNNC_API GnncError *gnncEdgeCheckStart(const GnncPlace *place, GnncEdgeCheck *check,
                                       const GnncEdges *edges, GnncGraph **quick);
/** Notes the work that the place's stream has been given so far. It can't be captured. */
GNNC_API GnncError *gnncEdgeCheckMark(const GnncPlace *place, GnncEdgeCheck *check);
/** Starts one check of several lists, on a stream of its own. It follows the work before the last
 *  mark, and runs beside what was enqueued since, which must not write to the lists. */
GNNC_API GnncError *gnncEdgeCheckStartAtMark(GnncEdgeCheck *check, const GnncEdges *lists,
                                             size_t count);
/** Waits for the check, but not for work that was enqueued after it. Fails if an index is out of
 *  range. The fingerprint is 128 bits that depend on every edge and on their order, but not on the
 *  type of the indices or on the device. */
GNNC_API GnncError *gnncEdgeCheckFinish(GnncEdgeCheck *check, uint64_t fingerprint[2]);
GNNC_API void gnncEdgeCheckDestroy(GnncEdgeCheck *check);

/* Executables */

/** A compiled model. It is correct for any graph, and fastest on the one it was compiled for. */
typedef struct GnncExecutable GnncExecutable;

/** Reads the contents of a saved executable. It holds code: load only what you trust. */
GNNC_API GnncError *gnncExecutableLoad(const char *text, size_t size, GnncExecutable **executable);
/** Gives the contents to save, which stay valid until the executable is destroyed. */
GNNC_API GnncError *gnncExecutableSave(const GnncExecutable *executable, const char **text,
                                       size_t *size);
GNNC_API void gnncExecutableDestroy(GnncExecutable *executable);

/* Programs */

/** An executable bound to a graph. Keep it until its binding and runs have finished, and for as
 * long as a CUDA graph that captured one may be replayed: see gnncProgramIsCaptured. */
typedef struct GnncProgram GnncProgram;

/** A tensor that a program takes or gives. Its pointers are valid while the program lives. */
typedef struct GnncPort {
  const char *name;
  DLDataType dtype;
  int ndim;
  const int64_t *shape;
} GnncPort;

/** On a GPU, builds the graph's plans and compiles and loads the kernels. On the CPU, the program
 *  runs through the reference interpreter, which libgnnc has and libgnnc-runtime doesn't. */
GNNC_API GnncError *gnncProgramBind(const GnncPlace *place, const GnncExecutable *executable,
                                    const GnncGraph *graph, GnncProgram **program);
/** The same for a model of several graphs, in the order of its arguments. Since version 7. */
GNNC_API GnncError *gnncProgramBindGraphs(const GnncPlace *place, const GnncExecutable *executable,
                                          const GnncGraph *const *graphs, size_t graphCount,
                                          GnncProgram **program);
GNNC_API size_t gnncProgramInputCount(const GnncProgram *program);
GNNC_API size_t gnncProgramOutputCount(const GnncProgram *program);
/** Both return null past the last port. */
GNNC_API const GnncPort *gnncProgramInput(const GnncProgram *program, size_t index);
GNNC_API const GnncPort *gnncProgramOutput(const GnncProgram *program, size_t index);
GNNC_API size_t gnncProgramWorkspaceBytes(const GnncProgram *program);

/** On a GPU, only checks and enqueues, so a CUDA graph may capture it. There, tensors are aligned
 *  to 16 bytes and outputs overlap no other tensor; the workspace is aligned to 256 bytes, and runs
 *  that may overlap need one each. On the CPU, the outputs are complete on return. */
GNNC_API GnncError *gnncProgramRun(const GnncProgram *program, void *stream, const DLTensor *inputs,
                                   size_t inputCount, const DLTensor *outputs, size_t outputCount,
                                   void *workspace);
/** gnncProgramRun for a caller that has checked each tensor's device, type, shape and strides
 *  against its port. `pointers` holds the inputs' data, then the outputs', then the workspace.
 *  On a GPU it allocates nothing. Since version 4. */
GNNC_API GnncError *gnncProgramRunPointers(const GnncProgram *program, void *stream,
                                           void *const *pointers);
/** Nonzero while a CUDA graph that captured a run, or an instance or clone of it, still exists, and
 *  for a moment after. Those use the program's plans, so destroy it only once this is zero. */
GNNC_API int gnncProgramIsCaptured(const GnncProgram *program);
GNNC_API void gnncProgramDestroy(GnncProgram *program);

/* NOLINTEND(modernize-use-using, performance-enum-size) */

#endif
