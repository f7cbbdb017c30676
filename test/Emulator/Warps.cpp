#include "test/Emulator/Block.h"
#include "test/Emulator/Device.h"

#include <algorithm>

namespace gnn {
inline namespace device {

using namespace emulator;

int thread_index() { return Block::current->thread().index; }
int block_index() { return Block::current->index; }
int slab_index() { return Block::current->slab; }

void sync_block(int line) { at("sync_block", line).meetBlock(); }

void sync_warp(int line) {
  acrossWarp("sync_warp", line, [](Warp &) {});
}

unsigned untyped::shuffle(unsigned value, int lane, int width, int line) {
  struct Operands {
    unsigned value;
    int source;
    unsigned result;
  };
  int groupStart = thread_index() % kLanes / width * width;
  Operands mine{value, groupStart + (lane & (width - 1)), 0};
  acrossWarp("shuffle", line, mine, [](const Lanes<Operands> &lanes) {
    for (Operands *operands : lanes)
      operands->result = lanes[operands->source]->value;
  });
  return mine.result;
}

static int largest(std::string_view primitive, int value, int line) {
  acrossWarp(primitive, line, value, [](const Lanes<int> &lanes) {
    int result = *std::ranges::max(lanes, {}, [](const int *lane) { return *lane; });
    for (int *lane : lanes)
      *lane = result;
  });
  return value;
}

bool warp_any(bool condition, int line) { return largest("warp_any", condition, line); }

int warp_max(int value, int line) { return largest("warp_max", value, line); }

} // namespace device
} // namespace gnn
