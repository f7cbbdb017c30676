#ifndef GNN_TEST_EMULATOR_KERNELLIBRARY_H
#define GNN_TEST_EMULATOR_KERNELLIBRARY_H

#include "runtime/Execution/Executable.h"

#include <filesystem>

namespace gnn::emulator {

/// An executable's CUDA, compiled as host C++ with sanitizers, and loaded.
/// A fault leaves its temporary folder behind, for the report to refer to.
class KernelLibrary {
public:
  /// As `enter`, in Prelude.h.
  using Entry = const char *(*)(void **arguments);

  explicit KernelLibrary(const runtime::Executable &executable);
  ~KernelLibrary();
  KernelLibrary(const KernelLibrary &) = delete;
  KernelLibrary &operator=(const KernelLibrary &) = delete;

  /// Of a kernel that one of the executable's steps launches.
  Entry entryOf(const std::string &kernel) const;
  std::filesystem::path source() const { return folder / "kernels.cu"; }

private:
  std::filesystem::path folder;
  void *handle = nullptr;
};

} // namespace gnn::emulator

#endif
