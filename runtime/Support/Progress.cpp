#include "runtime/Support/Progress.h"

#include "runtime/Support/Error.h"

#include <unistd.h>

#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <mutex>

namespace gnn::runtime {
namespace {

constexpr int kQuietSeconds = 2;
constexpr const char *kClearLine = "\r\033[K";

std::atomic_flag isLineTaken;

bool isWanted() {
  const char *choice = std::getenv("GNNC_PROGRESS");
  return isatty(STDERR_FILENO) && !(choice && std::string_view(choice) == "0");
}

} // namespace

Progress::Progress(std::string task, size_t steps) : task(std::move(task)), steps(steps) {
  if (isWanted() && !isLineTaken.test_and_set())
    painter = std::jthread([this](const std::stop_token &stop) { show(stop); });
}

Progress::~Progress() {
  if (!painter.joinable())
    return;
  painter.request_stop();
  painter.join();
  isLineTaken.clear();
}

void Progress::show(const std::stop_token &stop) const {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any timer;
  int seconds = 0;
  while (
      !timer.wait_for(lock, stop, std::chrono::seconds(1), [&] { return stop.stop_requested(); })) {
    if (++seconds < kQuietSeconds)
      continue;
    std::string count = steps ? concat(", ", done.load(), " of ", steps) : "";
    std::fprintf(stderr, "%sgnnc: %s%s (%d s)", kClearLine, task.c_str(), count.c_str(), seconds);
  }
  if (seconds >= kQuietSeconds)
    std::fputs(kClearLine, stderr);
}

} // namespace gnn::runtime
