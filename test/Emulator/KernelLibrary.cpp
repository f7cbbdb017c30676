#include "test/Emulator/KernelLibrary.h"

#include "runtime/Support/Error.h"

#include <dlfcn.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fstream>
#include <set>

namespace gnn::emulator {
namespace {

using runtime::concat;
using runtime::Error;
using runtime::ErrorKind;

std::filesystem::path makeTemporaryFolder() {
  std::string name = std::filesystem::temp_directory_path() / "gnn-emulate-XXXXXX";
  if (!mkdtemp(name.data()))
    throw Error(ErrorKind::Device, concat("cannot create ", name));
  return name;
}

void writeSource(const std::filesystem::path &path, const runtime::Executable &executable) {
  std::set<std::string> kernels;
  for (const runtime::Step &step : executable.steps)
    if (const auto *launch = std::get_if<runtime::Launch>(&step))
      kernels.insert(launch->kernel);
  std::ofstream file(path);
  file << executable.cuda << "\n";
  for (const std::string &kernel : kernels)
    file << "GNN_EMULATOR_ENTRY(" << kernel << ")\n";
}

bool compile(const char *source, const char *library, bool hasWgmma) {
  // Unoptimized, because test graphs are small and compiling is most of a case's time.
  // A kernel may offset a null pointer, which stands for an empty array, if it reads nothing there.
  std::vector<const char *> command = {GNN_HOST_COMPILER,
                                       "-std=c++20",
                                       "-O0",
                                       "-g1",
                                       "-w",
                                       "-shared",
                                       "-fPIC",
                                       "-fno-exceptions",
                                       "-fno-rtti",
                                       "-ftrivial-auto-var-init=pattern",
                                       "-fsanitize=address,undefined",
                                       "-fno-sanitize=pointer-overflow",
                                       "-fno-sanitize-recover=all",
                                       "-include",
                                       GNN_EMULATOR_PRELUDE,
                                       "-o",
                                       library,
                                       "-xc++",
                                       source};
  if (!hasWgmma)
    command.push_back("-DGNN_EMULATOR_NO_WGMMA");
  command.push_back(nullptr);
  pid_t child = 0;
  int status = 0;
  return posix_spawn(&child, command[0], nullptr, nullptr, const_cast<char **>(command.data()),
                     environ) == 0 &&
         waitpid(child, &status, 0) == child && status == 0;
}

} // namespace

KernelLibrary::KernelLibrary(const runtime::Executable &executable)
    : folder(makeTemporaryFolder()) {
  std::filesystem::path library = folder / "kernels.so";
  writeSource(source(), executable);
  if (!compile(source().c_str(), library.c_str(), executable.arch == "sm_90a"))
    throw Error(ErrorKind::Device, concat(GNN_HOST_COMPILER " did not compile ", source()));
  handle = dlopen(library.c_str(), RTLD_NOW);
  if (!handle)
    throw Error(ErrorKind::Device, dlerror());
}

KernelLibrary::~KernelLibrary() {
  dlclose(handle);
  std::error_code ignored;
  std::filesystem::remove_all(folder, ignored);
}

KernelLibrary::Entry KernelLibrary::entryOf(const std::string &kernel) const {
  void *entry = dlsym(handle, ("gnn_enter_" + kernel).c_str());
  if (!entry)
    throw Error(ErrorKind::Device, dlerror());
  return reinterpret_cast<Entry>(entry);
}

} // namespace gnn::emulator
