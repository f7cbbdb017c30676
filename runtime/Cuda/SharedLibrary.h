#ifndef GNN_RUNTIME_CUDA_SHAREDLIBRARY_H
#define GNN_RUNTIME_CUDA_SHAREDLIBRARY_H

#include <string>

/// Declares a member that holds the function `name` of the earlier member `library`.
#define GNN_IMPORT(name)                                                                           \
  decltype(&::name) name = reinterpret_cast<decltype(&::name)>(library.symbol(#name))

namespace gnn::runtime {

/// One of the CUDA toolkit's shared libraries. It stays open for the life of the process.
class SharedLibrary {
public:
  /// Opens lib<name> of CUDA 13 or 12: a copy that the process has loaded, else that of NVIDIA's
  /// wheels in the same Python environment, else the system's, else a toolkit's. CUDA 12's wheels
  /// each have a folder of their own, which `package` names.
  /// Throws an Error of kind Unavailable if there is none.
  SharedLibrary(const std::string &name, const std::string &package);

  void *symbol(const char *name) const;
  /// Loads a file from this library's folder if it is there, so that the library finds it by name.
  void preloadSibling(const std::string &fileName) const;

private:
  std::string soname;
  void *handle = nullptr;
};

} // namespace gnn::runtime

#endif
