#include "runtime/Cuda/SharedLibrary.h"

#include "runtime/Support/CudaErrors.h"
#include "runtime/Support/Error.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/auxv.h>

#include <cstdlib>
#include <filesystem>
#include <vector>

namespace fs = std::filesystem;

namespace gnn::runtime {
namespace {

/// The newest first. A driver can't run what a later major version of CUDA makes.
std::vector<int> usableCudaMajors() {
  int driver = driverCudaVersion() / 1000;
  return driver == 12 ? std::vector{12} : std::vector{13, 12};
}

std::string sonameOf(const std::string &name, int major) {
  return concat("lib", name, ".so.", major);
}

/// The shared library or the program that this code is linked into.
fs::path ownFile() {
  static const char marker = 0;
  Dl_info info;
  link_map *own = nullptr;
  if (dladdr1(&marker, &info, reinterpret_cast<void **>(&own), RTLD_DL_LINKMAP) && *own->l_name)
    return own->l_name;
  std::error_code ignored;
  return fs::read_symlink("/proc/self/exe", ignored);
}

/// Where pip may have put packages, given a file in gnnc's package or a program in `bin`.
std::vector<fs::path> packageFoldersNear(const fs::path &file) {
  fs::path folder = file.parent_path();
  // Anywhere else, such as in /tmp/build, the neighbouring folders may be anyone's.
  // auditwheel moves the tools to gnnc.scripts.
  fs::path name = folder.filename();
  if (!file.is_absolute() || (name != "gnnc" && name != "gnnc.scripts" && name != "bin"))
    return {};
  fs::path prefix = folder.parent_path();
  std::vector<fs::path> folders = {prefix};
  std::error_code ignored;
  for (const fs::path &python : fs::directory_iterator(prefix / "lib", ignored))
    if (python.filename().string().starts_with("python3"))
      folders.insert(folders.end(), {python / "site-packages", python / "dist-packages"});
  return folders;
}

/// Wheels come first, because a PyTorch that is imported later must find the copy it came with.
std::vector<fs::path> candidatesFor(const std::string &name, const std::string &package,
                                    const std::vector<int> &majors) {
  std::vector<fs::path> candidates;
  // Unlike /proc/self/exe, this names a virtual environment's Python, not the one it links to.
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  const char *program = reinterpret_cast<const char *>(getauxval(AT_EXECFN));
  for (const fs::path &file : {ownFile(), fs::path(program ? program : "")})
    for (const fs::path &packages : packageFoldersNear(file))
      for (int major : majors)
        candidates.push_back(packages / "nvidia" / (major == 12 ? package : concat("cu", major)) /
                             "lib" / sonameOf(name, major));
  for (int major : majors) {
    candidates.emplace_back(sonameOf(name, major));
    std::string versioned = concat("/usr/local/cuda-", major);
    for (const char *toolkit : std::initializer_list<const char *>{
             getenv("CUDA_HOME"), getenv("CUDA_PATH"), "/usr/local/cuda", versioned.c_str()})
      if (toolkit && *toolkit)
        for (const char *folder : {"lib64", "lib"})
          candidates.push_back(fs::path(toolkit) / folder / sonameOf(name, major));
  }
  return candidates;
}

void *open(const fs::path &path, int flags = 0) {
  return dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL | flags);
}

} // namespace

SharedLibrary::SharedLibrary(const std::string &name, const std::string &package) {
  auto tryOpening = [&](const fs::path &path, int flags) {
    soname = path.filename();
    handle = open(path, flags);
    return handle != nullptr;
  };
  std::vector<int> majors = usableCudaMajors();
  for (int major : majors)
    if (tryOpening(sonameOf(name, major), RTLD_NOLOAD))
      return;
  std::string causes;
  for (const fs::path &candidate : candidatesFor(name, package, majors)) {
    if (tryOpening(candidate, 0))
      return;
    std::error_code ignored;
    if (std::string cause = dlerror(); candidate == soname || fs::exists(candidate, ignored))
      causes += cause + "; ";
  }
  throw Error(ErrorKind::Unavailable,
              concat(causes, "install CUDA ", majors.front(), " or a torch that is built for it",
                     ", or add the folder that holds ", sonameOf(name, majors.front()),
                     " to LD_LIBRARY_PATH"));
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
    open(fs::path(loaded->l_name).replace_filename(fileName));
}

} // namespace gnn::runtime
