#include "lib/IO/Destination.h"

#include "runtime/Support/Error.h"

#include <unistd.h>

namespace fs = std::filesystem;

namespace gnn::io {

using namespace runtime;

fs::path destinationOf(const fs::path &path) {
  fs::path at = fs::absolute(path);
  (void)fs::exists(at); // Throws on a loop.
  for (;; at = at.parent_path() / fs::read_symlink(at)) {
    at = fs::canonical(at.parent_path()) / at.filename();
    if (descriptorAt(at) || !fs::is_symlink(at))
      return at;
  }
}

std::optional<int> descriptorAt(const fs::path &destination) {
  if (destination.parent_path() != fs::weakly_canonical("/proc/self/fd") ||
      !fs::is_symlink(destination))
    return std::nullopt;
  return std::stoi(destination.filename());
}

bool wouldOverwrite(const fs::path &output, const fs::path &other) {
  std::error_code missing;
  if (fs::exists(output, missing))
    return fs::is_regular_file(output, missing) && fs::equivalent(output, other, missing);
  try {
    return destinationOf(output) == destinationOf(other);
  } catch (const std::system_error &) {
    return false; // One of them leads nowhere, which reading or writing it will report.
  }
}

void checkWritable(const fs::path &path) {
  auto require = [](const fs::path &file) {
    if (eaccess(file.c_str(), W_OK) != 0)
      throw std::system_error(errno, std::generic_category());
  };
  try {
    fs::path destination = destinationOf(path);
    if (descriptorAt(destination))
      return;
    if (fs::is_directory(destination))
      throw std::system_error(std::make_error_code(std::errc::is_a_directory));
    // Renaming would replace even a file that its owner has made read-only.
    if (fs::exists(destination))
      require(destination);
    if (!fs::is_other(path))
      require(destination.parent_path());
  } catch (const std::system_error &error) {
    reject(path.string(), ": can't be written: ", error.code().message());
  }
}

} // namespace gnn::io
