#ifndef GNN_LIB_CONVERSION_TILE_RING_H
#define GNN_LIB_CONVERSION_TILE_RING_H

#include "lib/Conversion/Tile/KernelBuilder.h"

namespace gnn {

struct Stage {
  /// Counts the tiles that the block has passed through the ring.
  Expr step;
  /// Which of the ring's buffers holds this one.
  Expr index;
};

/// The barriers of a circular buffer in shared memory, whose stages producers fill and consumers
/// release. A barrier's phase flips in each pass of the ring.
struct Ring {
  /// The counts are the arrivals that each stage waits for. A block barrier must follow.
  void start(int producers, int consumers) const {
    when(threadIndex() < stages, [&] {
      emit<kernel::BarrierInitOp>(filled + threadIndex(), Expr(producers));
      emit<kernel::BarrierInitOp>(drained + threadIndex(), Expr(consumers));
    });
  }
  Stage stageOf(Expr step) const {
    step = let("step", step);
    return {step, let("stage", step % stages)};
  }

  // For a producer. The two waits return at once in the first pass.
  void awaitLastFill(const Stage &stage) const { wait(filled, stage, 1); }
  void awaitFree(const Stage &stage) const { wait(drained, stage, 1); }
  void publish(const Stage &stage) const { emit<kernel::BarrierArriveOp>(filled + stage.index); }
  void publishAfterCopies(const Stage &stage) const {
    emit<kernel::BarrierArriveAfterCopiesOp>(filled + stage.index);
  }

  // For a consumer.
  void awaitFilled(const Stage &stage) const { wait(filled, stage, 0); }
  void release(const Stage &stage) const { emit<kernel::BarrierArriveOp>(drained + stage.index); }

  void wait(Expr barriers, const Stage &stage, int passesAgo) const {
    Expr parity = (stage.step / stages + passesAgo) % 2;
    emit<kernel::BarrierWaitOp>(barriers + stage.index,
                                passesAgo ? let("last_pass", parity) : parity);
  }

  int stages;
  Expr filled = sharedArray("filled", i64(), stages, 8);
  Expr drained = sharedArray("drained", i64(), stages, 8);
};

/// Gives the first warps of the block to `consume`, since `wgmma` needs its four aligned, and the
/// others to `produce`, which gets their threads' numbers from 0. `thread` is any of this warp's.
inline void splitRoles(Expr thread, int consumerWarps, Body consume,
                       function_ref<void(Expr)> produce) {
  auto asConsumer = [&] {
    comment("Consumer warps: multiply each stage's tile by its rows.");
    consume();
  };
  when(thread < consumerWarps * kWarpSize, asConsumer, [&] {
    comment("Producer warps: gather each tile into the next free stage.");
    produce(let("producer", threadIndex() - consumerWarps * kWarpSize));
    emit<kernel::WaitForCopiesOp>();
  });
}

} // namespace gnn

#endif
