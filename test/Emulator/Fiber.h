#ifndef GNN_TEST_EMULATOR_FIBER_H
#define GNN_TEST_EMULATOR_FIBER_H

#include <boost/context/fiber.hpp>

#include <functional>

namespace gnn::emulator {

/// A stack and a place on it, whose switches AddressSanitizer is told of.
class Fiber {
public:
  /// Fibers that are alive together need different slots. A slot's stack is kept for its next use.
  void start(int slot, const std::function<void()> &body);
  /// Runs the fiber until it suspends or ends.
  void resume();
  /// Returns from `resume`. Only the fiber itself may call it.
  void suspend();

  bool hasEnded() const { return !self; }

private:
  struct Stack {
    const void *bottom = nullptr;
    size_t bytes = 0;
  };

  boost::context::fiber self, caller;
  Stack stack, callerStack;
};

} // namespace gnn::emulator

#endif
