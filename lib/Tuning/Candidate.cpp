#include "lib/Tuning/Candidate.h"

#include "lib/Tuning/Trial.h"

#include "llvm/Support/ThreadPool.h"

namespace gnn::tuning {

static void attempt(Candidate &candidate, llvm::function_ref<void()> action) {
  if (candidate.failure)
    return;
  try {
    action();
  } catch (const runtime::Error &error) {
    if (error.kind != runtime::ErrorKind::InvalidInput &&
        error.kind != runtime::ErrorKind::OutOfMemory)
      throw;
    candidate.failure = error;
  }
}

void Candidate::compile() {
  attempt(*this, [&] { executable = compileTrial(text); });
}

void Candidate::measure(Timer &timer) {
  attempt(*this, [&] { ms = std::min(ms, timer.measure(executable)); });
}

void compileAll(std::span<Candidate> candidates, const Timer &timer) {
  std::vector<std::exception_ptr> errors(candidates.size());
  llvm::DefaultThreadPool threads;
  for (size_t i = 0; i < candidates.size(); ++i)
    threads.async([&candidate = candidates[i], &error = errors[i], &timer] {
      try {
        candidate.compile();
        attempt(candidate, [&] { timer.compile(candidate.executable); });
      } catch (...) {
        error = std::current_exception();
      }
    });
  threads.wait();
  for (const std::exception_ptr &error : errors)
    if (error)
      std::rethrow_exception(error);
}

} // namespace gnn::tuning
