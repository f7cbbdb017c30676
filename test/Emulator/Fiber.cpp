#include "test/Emulator/Fiber.h"

#include <boost/context/protected_fixedsize_stack.hpp>
#include <sanitizer/common_interface_defs.h>

#include <vector>

namespace gnn::emulator {
namespace {

namespace context = boost::context;

// AddressSanitizer writes its reports on the stack that is at fault.
constexpr size_t kStackBytes = size_t{256} << 10;

/// Lends Boost a stack that outlives the fiber.
struct BorrowedStack {
  context::stack_context allocate() const { return memory; }
  void deallocate(context::stack_context &) const {}

  context::stack_context memory;
};

context::stack_context stackOf(size_t slot) {
  static std::vector<context::stack_context> stacks;
  while (stacks.size() <= slot)
    stacks.push_back(context::protected_fixedsize_stack(kStackBytes).allocate());
  return stacks[slot];
}

} // namespace

void Fiber::start(int slot, const std::function<void()> &body) {
  context::stack_context memory = stackOf(slot);
  // Stacks that all start at a page's end would compete for a few sets of the CPU's cache.
  size_t stagger = static_cast<size_t>(slot) % 16 * 256;
  memory.sp = static_cast<char *>(memory.sp) - stagger;
  memory.size -= stagger;
  stack = {static_cast<char *>(memory.sp) - memory.size, memory.size};
  self = {std::allocator_arg, BorrowedStack{memory}, [this, &body](context::fiber &&from) {
            caller = std::move(from);
            __sanitizer_finish_switch_fiber(nullptr, &callerStack.bottom, &callerStack.bytes);
            body();
            __sanitizer_start_switch_fiber(nullptr, callerStack.bottom, callerStack.bytes);
            return std::move(caller);
          }};
}

void Fiber::resume() {
  void *fakeStack = nullptr;
  __sanitizer_start_switch_fiber(&fakeStack, stack.bottom, stack.bytes);
  self = std::move(self).resume();
  __sanitizer_finish_switch_fiber(fakeStack, nullptr, nullptr);
}

void Fiber::suspend() {
  void *fakeStack = nullptr;
  __sanitizer_start_switch_fiber(&fakeStack, callerStack.bottom, callerStack.bytes);
  caller = std::move(caller).resume();
  __sanitizer_finish_switch_fiber(fakeStack, &callerStack.bottom, &callerStack.bytes);
}

} // namespace gnn::emulator
