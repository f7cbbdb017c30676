#ifndef GNN_LIB_CONVERSION_HOST_PROGRAMBUILDER_H
#define GNN_LIB_CONVERSION_HOST_PROGRAMBUILDER_H

#include "dialects/Host/HostOps.h"
#include "lib/Analysis/Model.h"

#include "llvm/ADT/StringSet.h"

namespace gnn {

/// Memory of the host program's, in rows of `width` elements.
struct Buffer {
  mlir::Value data;
  int64_t width = 0;
};

/// `parts` rows of `partials`, each with an f32 for every element of the tensor `result`.
struct PartialSum {
  Buffer partials;
  mlir::Value parts, result;
};

/// Builds a model's host program, and knows the buffer that holds each of its tensors.
class ProgramBuilder {
public:
  using PlanParameters = llvm::ArrayRef<std::pair<llvm::StringRef, int64_t>>;

  ProgramBuilder(mlir::func::FuncOp model, const RowExtents &extents, llvm::StringRef fingerprint);

  /// A new kernel gets its location.
  mlir::ImplicitLocOpBuilder &getBuilder() { return builder; }
  host::ProgramOp getProgram() { return program; }

  /// Allocates the buffer on first use, unless it is one of the model's own. What depends only on
  /// the graph is kept between runs, so its kernel must take no other buffer than its op's.
  mlir::Value bufferOf(mlir::Value tensor);
  /// Whether it has a buffer already, which is kept.
  bool isKept(mlir::Value tensor) const;
  void setBuffer(mlir::Value tensor, const Buffer &buffer) { buffers[tensor] = buffer.data; }
  /// Gives `result` the scratch buffer of `input`, if it fits and no later kernel reads that.
  bool handOverBuffer(mlir::Value input, mlir::Value result);
  mlir::Value resultBuffer(unsigned index) const { return results[index]; }
  /// The number of rows that a tensor has. A `tensor<WIDTH>` has one.
  mlir::Value rowsOf(mlir::Value tensor);
  mlir::Value destinationsOf(mlir::Value graph);
  /// A part for every `rows` of a tensor's dynamic rows, up to `most`.
  mlir::Value partsOf(mlir::Value tensor, int rows, int most);
  mlir::Value partsOfEdges(mlir::Value graph, int edges, int most);
  mlir::Value constant(int64_t size);
  /// Of f32, unless another type is given.
  Buffer allocate(mlir::Value rows, int64_t width, mlir::Type element = nullptr);

  /// A parameter that is 0 is left out, as flags are.
  mlir::Value plan(mlir::Value graph, llvm::StringRef kind, PlanParameters parameters = {});
  mlir::Value array(mlir::Value plan, llvm::StringRef name);
  mlir::Value count(mlir::Value plan, llvm::StringRef name);

  /// The first of `name`, `name_2`, `name_3`, ... that no symbol of the module has.
  std::string nameKernel(llvm::StringRef name);

  llvm::SmallVector<PartialSum> waitingSums;
  /// The destination of each edge in a `csr` plan, once they are listed.
  llvm::DenseMap<mlir::Value, mlir::Value> edgeDestinations;

private:
  mlir::Value sizeOf(const runtime::Extent &extent);
  mlir::Value partsOf(const runtime::Extent &extent, int rows, int most);
  /// Null for the first graph.
  mlir::StringAttr nameOf(const runtime::GraphPath &graph);
  bool dependsOnlyOnGraph(mlir::Value tensor) const;
  /// Creates a pure op, unless the program has its equal.
  template <typename Op, typename... Arguments>
  mlir::Value createOnce(Arguments... arguments);

  const RowExtents &extents;
  mlir::ImplicitLocOpBuilder builder;
  host::ProgramOp program;
  llvm::DenseMap<mlir::Value, mlir::Value> buffers;
  /// The tensors whose buffers are scratch, and still their own.
  llvm::DenseSet<mlir::Value> owners;
  llvm::SmallVector<mlir::Value> results;
  /// The ops that `createOnce` has made.
  llvm::SmallVector<mlir::Operation *> distinctOps;
  llvm::StringSet<> symbols;
  /// The last number that each kernel name was tried with.
  llvm::StringMap<int> copies;
};

} // namespace gnn

#endif
