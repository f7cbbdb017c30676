#ifndef GNN_TEST_EMULATOR_TESTING_H
#define GNN_TEST_EMULATOR_TESTING_H

#include "test/Emulator/Device.h"
#include "test/Emulator/Launch.h"

#include <gtest/gtest.h>

namespace gnn::emulator {

/// Expects the emulator to stop the kernel, with a report that matches `pattern`.
inline void expectFault(const char *pattern, const Grid &grid,
                        const std::function<void()> &kernel) {
  EXPECT_EXIT(launch(grid, kernel), testing::ExitedWithCode(1), pattern);
}

} // namespace gnn::emulator

#endif
