#include "runtime/Execution/Workspace.h"

#include <algorithm>
#include <array>
#include <limits>
#include <map>
#include <numeric>

namespace gnn::runtime {
namespace {

/// Empty until a step uses the buffer.
struct Lifetime {
  bool overlaps(const Lifetime &other) const {
    return std::max(first, other.first) <= std::min(last, other.last);
  }

  size_t first = std::numeric_limits<size_t>::max();
  size_t last = 0;
};

void forEachBuffer(const Step &step, auto use) {
  if (const auto *matmul = std::get_if<Matmul>(&step))
    std::ranges::for_each(std::array{matmul->features, matmul->weight, matmul->result}, use);
  else if (const auto *outer = std::get_if<Outer>(&step))
    std::ranges::for_each(std::array{outer->left, outer->right, outer->partials}, use);
  else
    for (const Launch::Argument &argument : std::get<Launch>(step).arguments)
      if (const auto *buffer = std::get_if<BufferRef>(&argument))
        use(*buffer);
}

std::vector<Lifetime> findLifetimes(const Executable &executable) {
  size_t portCount = executable.signature.inputs.size() + executable.signature.outputs.size();
  std::vector<Lifetime> lifetimes(executable.scratch.size());
  for (size_t step = 0; step < executable.steps.size(); ++step)
    forEachBuffer(executable.steps[step], [&](BufferRef buffer) {
      if (auto index = static_cast<size_t>(buffer.index); index >= portCount) {
        Lifetime &lifetime = lifetimes[index - portCount];
        lifetime = {std::min(lifetime.first, step), step};
      }
    });
  return lifetimes;
}

} // namespace

WorkspaceLayout layOutWorkspace(const Executable &executable,
                                std::span<const size_t> scratchBytes) {
  std::vector<Lifetime> lifetimes = findLifetimes(executable);
  auto sizeAt = [&](size_t buffer) {
    return (scratchBytes[buffer] + kWorkspaceAlignment - 1) / kWorkspaceAlignment *
           kWorkspaceAlignment;
  };
  // Small buffers fill the gaps that large ones leave.
  std::vector<size_t> order(lifetimes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(
      order, [&](size_t a, size_t b) { return std::pair(sizeAt(b), a) < std::pair(sizeAt(a), b); });
  WorkspaceLayout layout{std::vector<size_t>(order.size())};
  std::multimap<size_t, size_t> placedByOffset;
  for (size_t buffer : order) {
    size_t offset = 0;
    for (auto [start, other] : placedByOffset)
      if (lifetimes[buffer].overlaps(lifetimes[other]) && start < offset + sizeAt(buffer))
        offset = std::max(offset, start + sizeAt(other));
    placedByOffset.emplace(offset, buffer);
    layout.offsets[buffer] = offset;
    layout.bytes = std::max(layout.bytes, offset + sizeAt(buffer));
  }
  return layout;
}

} // namespace gnn::runtime
