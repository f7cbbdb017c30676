#include "runtime/Cuda/SharedLibrary.h"

#include "runtime/Support/Error.h"

#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <link.h>

#include <filesystem>

namespace gnn::runtime {
namespace {

void *open(const std::filesystem::path &path) {
  return dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
}

} // namespace

SharedLibrary::SharedLibrary(const std::string &name)
    : soname(concat("lib", name, ".so.", CUDART_VERSION / 1000)), handle(open(soname)) {
  if (handle)
    return;
  std::string cause = dlerror();
  handle = open(std::filesystem::path(GNN_CUDA_LIBRARY_DIR) / soname);
  if (!handle)
    throw Error(ErrorKind::Unavailable,
                concat(cause, "; install CUDA ", CUDART_VERSION / 1000,
                       ", or add the folder that holds ", soname, " to LD_LIBRARY_PATH"));
}

void *SharedLibrary::symbol(const char *name) const {
  void *address = dlsym(handle, name);
  if (!address)
    throw Error(ErrorKind::Unavailable, concat(soname, " has no function ", name));
  return address;
}

void SharedLibrary::preloadSibling(const std::string &fileName) const {
  link_map *loaded = nullptr;
  if (dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void *>(&loaded)) == 0)
    open(std::filesystem::path(loaded->l_name).replace_filename(fileName));
}

} // namespace gnn::runtime
