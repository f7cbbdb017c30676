#ifndef GNN_RUNTIME_SUPPORT_PROGRESS_H
#define GNN_RUNTIME_SUPPORT_PROGRESS_H

#include <atomic>
#include <string>
#include <thread>

namespace gnn::runtime {

/// Shows a line on stderr while a scope lasts, once that has taken two seconds. It shows nothing
/// if stderr isn't a terminal, if GNNC_PROGRESS is 0, or while another Progress has the line.
class Progress {
public:
  /// With `steps`, the line counts the calls of `advance`.
  explicit Progress(std::string task, size_t steps = 0);
  ~Progress();

  /// Any thread may call it.
  void advance() { ++done; }

private:
  void show(const std::stop_token &stop) const;

  std::string task;
  size_t steps;
  std::atomic<size_t> done = 0;
  std::jthread painter;
};

} // namespace gnn::runtime

#endif
