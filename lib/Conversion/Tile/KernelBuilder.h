// One GPU thread's program: its parameters, variables, control flow and copies.
#ifndef GNN_LIB_CONVERSION_TILE_KERNELBUILDER_H
#define GNN_LIB_CONVERSION_TILE_KERNELBUILDER_H

#include "lib/Analysis/TileShape.h"
#include "lib/Conversion/Host/ProgramBuilder.h"
#include "lib/Conversion/Tile/Expr.h"

namespace gnn {

using Body = function_ref<void()>;
/// Gives each of a run of values.
using Elements = function_ref<Expr(Expr i)>;

/// One kernel, and its launch. While it lives, the library's functions and operators add to it.
struct KernelBuilder {
  KernelBuilder(ProgramBuilder &program, StringRef name, int threads, const Twine &summary);
  KernelBuilder(const KernelBuilder &) = delete;
  ~KernelBuilder();
  static KernelBuilder &current();

  /// The grid has a block for every `itemsPerBlock` items in each slab, a slice of the features.
  void launch(Value items, int itemsPerBlock, int64_t slabs = 1);
  /// The shared memory declared so far, less any padding between the arrays.
  int sharedBytes();

  ProgramBuilder &program;
  mlir::ImplicitLocOpBuilder builder;
  kernel::FuncOp function;
  SmallVector<Value> arguments;
  /// The parameters that it both reads and writes.
  SmallVector<Value> overwritten;
  mlir::NamedAttrList plans;
  KernelBuilder *outer;
  Value thread, lane;
};

/// Passes one of the host program's buffers or sizes to the kernel, once.
Expr parameter(StringRef name, Value hostValue);
/// Unset if the tensor is null.
Expr pointerTo(StringRef name, Value tensor);
/// Has the kernel store `result` in the buffer of `input`, if nothing else needs that. Each thread
/// must write only elements that it alone uses, and that it has read for the last time.
void storeOver(Value input, Value result);
Expr planArray(Value plan, StringRef name, StringRef prefix = "");
Expr csrArray(Value graph, StringRef name, StringRef prefix = "");

inline int blockThreads() {
  return static_cast<int>(KernelBuilder::current().function.getThreads());
}
Expr threadIndex();
/// The thread's index in its warp.
Expr laneIndex();
inline Expr blockIndex() { return emit<kernel::BlockIndexOp>(); }
inline Expr slabIndex(int64_t slabs) { return slabs > 1 ? emit<kernel::SlabIndexOp>() : 0; }

/// Names a value in the CUDA, and computes it here.
Expr let(StringRef name, Expr value);
/// A pointer to a new variable.
Expr variable(StringRef name, Expr initial);
Expr sharedArray(StringRef name, Type element, int size, int alignment = kAccessBytes);
/// The same shared or global memory, as elements of another type.
Expr viewAs(Type element, Expr pointer);
inline void comment(const Twine &text) { emit<kernel::CommentOp>(text.str()); }
inline void syncBlock() { emit<kernel::SyncBlockOp>(); }
inline void syncWarp() { emit<kernel::SyncWarpOp>(); }

void when(Expr condition, Body then, Body otherwise = nullptr);
void loopWhile(function_ref<Expr()> condition, Body body);

/// A pointer to the last index below `count` at which `holds`. It must hold at 0, and up to there.
Expr findLast(Expr count, Elements holds);

/// `for (Expr i : Loop("i", 0, n))` runs its body once, to build the body of a loop in the kernel.
class Loop {
public:
  /// `unroll` is a factor, with 0 for all of the loop.
  Loop(StringRef name, Expr begin, Expr end, int step = 1, int unroll = 1);
  const Expr *begin() const { return &index; }
  const Expr *end() const { return &index + 1; }

private:
  mlir::OpBuilder::InsertionGuard guard{currentBuilder()};
  Expr index = 0;
};

/// A loop that leaves constant indices, so that the arrays it indexes stay in registers.
inline Loop unrolled(StringRef name, int count) { return {name, 0, count, 1, /*unroll=*/0}; }

/// Copies elements, in as few accesses as `alignment` elements allow.
void copyElements(Expr to, Expr from, int count, int alignment);

/// A thread's own array, or a part of one.
struct Array : Expr {
  Array() = default;
  Array(Expr first, int size) : Expr(first), size(size) {}
  Array(StringRef name, Type element, int size, bool zeroed = false);

  /// So that an array can be passed as Elements.
  Expr operator()(Expr i) const { return toFloat((*this)[i]); }
  Array part(Expr index, int partSize) const { return {*this + index * partSize, partSize}; }
  Array fill(Elements elements) const;
  Array setAll(Expr element) const {
    return fill([&](Expr) { return element; });
  }
  void addAll(Elements addends) const {
    fill([&](Expr i) { return (*this)[i] + addends(i); });
  }

  Expr reduce(function_ref<Expr(Expr, Expr)> combine) const;

  // These move all of it, to or from an address that is aligned as far as one access needs.
  Array load(Expr from) const;
  void storeTo(Expr to) const { copyElements(to, *this, size, size); }
  /// From read-only memory. Unless `valid`, the elements are undefined, or stay all zeros.
  Array fetch(Expr from, Expr valid = 1) const;
  /// The same, for elements that are needed much later. The compiler won't put off the load.
  Array fetchAhead(Expr from) const;

  int size = 0;
};

inline Array floats(StringRef name, int size) { return {name, f32(), size}; }
inline Array zeros(StringRef name, int size) { return {name, f32(), size, /*zeroed=*/true}; }
inline Array words(StringRef name, int size) { return {name, i32(), size}; }

// The whole warp must reach these.

/// The value that `lane` has, among this thread's group of `width` lanes.
Expr shuffle(Expr value, Expr lane, int width);
inline Expr shuffleXor(Expr value, Expr mask) {
  return emit<kernel::ShuffleXorOp>(value.type(), value, mask);
}
/// Combines the values of a group of `width` lanes, and gives each of them the result. With a
/// `stride`, only lanes that are a multiple of it apart are combined.
Expr acrossLanes(Expr value, int width, function_ref<Expr(Expr, Expr)> combine = std::plus(),
                 int stride = 1);
inline Expr anyLane(Expr condition) { return emit<kernel::WarpAnyOp>(condition); }

} // namespace gnn

#endif
