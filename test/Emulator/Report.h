#ifndef GNN_TEST_EMULATOR_REPORT_H
#define GNN_TEST_EMULATOR_REPORT_H

#include "runtime/Support/Error.h"

#include <cstddef>
#include <string>

namespace gnn::emulator {

struct Site;
std::ostream &operator<<(std::ostream &out, const Site &site);

[[noreturn]] void report(const std::string &fault);

/// Reports a fault in the running kernel, with the thread and its site, and ends the process.
template <typename... Parts>
[[noreturn]] void fail(const Parts &...parts) {
  report(runtime::concat(parts...));
}

/// Reports that no thread can run, and where each waits.
[[noreturn]] void reportStall();

/// Fails unless `pointer` is a multiple of `alignment`, a power of two, and the bytes from there
/// may be used. The emulator itself is not instrumented, so each primitive checks the pointers that
/// it follows.
void checkAccess(const void *pointer, size_t bytes, size_t alignment);

/// Has AddressSanitizer's reports end with the thread at fault, and the cause in a kernel's terms.
void explainSanitizerReports();

} // namespace gnn::emulator

#endif
