#ifndef GNN_TEST_RUNTIME_EXECUTION_SAMPLE_H
#define GNN_TEST_RUNTIME_EXECUTION_SAMPLE_H

#include "runtime/Execution/Executable.h"
#include "runtime/Support/Error.h"

#include <gmock/gmock.h>

namespace gnn::runtime {

/// Has every kind of step, size and argument. Its buffers are x, weight, out, product and counters.
inline Executable sampleExecutable() {
  constexpr ElementType kF32 = ElementType::F32;
  return {
      .name = "sample \"quoted\"",
      .arch = "sm_90a",
      .signature = {.inputs = {{"x", kF32, {Count::Sources, 3}}, {"weight", kF32, {2, 3}}},
                    .outputs = {{"out", kF32, {Count::Destinations, 2}}}},
      .cuda = "// caf\xC3\xA9\n",
      .model = "module {}",
      .plans = {{"gather", {{"groups", 4}, {"piece", 8}, {"split", 64}, {"sort_span", 32}}}},
      .scratch = {{kF32, {Count::Sources, 2}}, {ElementType::I32, {PlanCount{0, "items"}}}},
      .steps = {Matmul{{0}, {1}, {3}},
                Launch{.kernel = "gather",
                       .threads = 128,
                       .sharedBytes = 512,
                       .items = Count::Edges,
                       .itemsPerBlock = 2,
                       .slabs = 3,
                       .arguments = {BufferRef{2}, BufferRef{4}, PlanArray{0, "columns"}, Size{7},
                                     Size{Count::Destinations}, Size{PlanCount{0, "items"}}}}}};
}

inline auto failsWith(const std::string &message) {
  return testing::ThrowsMessage<Error>(testing::HasSubstr(message));
}

} // namespace gnn::runtime

#endif
