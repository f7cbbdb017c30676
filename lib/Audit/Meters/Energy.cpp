#include "lib/Audit/Meters/Energy.h"

#include "runtime/Support/Error.h"

#include <algorithm>
#include <chrono>
#include <future>
#include <thread>
#include <vector>

namespace gnn::audit {

using namespace runtime;

namespace {

constexpr double kSettlingSeconds = 0.5;
constexpr double kWindowSeconds = 1;
constexpr double kLongestStallSeconds = 2;

struct Reading {
  double seconds;
  double joules;
};

/// The counter's first step at or after `earliest`.
Reading stepFrom(Reading last, double earliest, const EnergyCounter &counter,
                 const std::function<double()> &clock) {
  while (true) {
    double joules = counter();
    double now = clock();
    if (joules < last.joules)
      throw Error(ErrorKind::Unavailable, "the energy counter went backwards");
    if (joules > last.joules) {
      last = {now, joules};
      if (now >= earliest)
        return last;
    } else if (now - last.seconds > kLongestStallSeconds) {
      throw Error(ErrorKind::Unavailable,
                  concat("the energy counter didn't advance in ", kLongestStallSeconds, " s"));
    }
  }
}

double steadySeconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

} // namespace

EnergyWindow watchEnergy(const EnergyCounter &counter, const std::function<double()> &clock) {
  double joules = counter();
  Reading first{clock(), joules};
  Reading start = stepFrom(first, first.seconds + kSettlingSeconds, counter, clock);
  Reading end = stepFrom(start, start.seconds + kWindowSeconds, counter, clock);
  return {start.seconds, end.seconds, end.joules - start.joules};
}

double batchesWithin(const EnergyWindow &window, std::span<const double> boundaries) {
  double batches = 0;
  for (size_t i = 1; i < boundaries.size(); ++i) {
    double from = boundaries[i - 1];
    double to = boundaries[i];
    if (double overlap = std::min(to, window.end) - std::max(from, window.start); overlap > 0)
      batches += overlap / (to - from);
  }
  return batches;
}

EnergyUse measureEnergy(const EnergyCounter &counter, const std::function<void()> &runBatch) {
  using namespace std::chrono_literals;
  auto pauseAndRead = [&] {
    std::this_thread::sleep_for(1ms);
    return counter();
  };
  std::vector<double> boundaries = {steadySeconds()};
  std::future<EnergyWindow> watched =
      std::async(std::launch::async, [&] { return watchEnergy(pauseAndRead, steadySeconds); });
  for (bool isOver = false; !isOver;) {
    runBatch();
    isOver = watched.wait_for(0s) == std::future_status::ready;
    boundaries.push_back(steadySeconds());
  }
  EnergyWindow window = watched.get();
  return {window.joules, window.end - window.start, batchesWithin(window, boundaries)};
}

} // namespace gnn::audit
