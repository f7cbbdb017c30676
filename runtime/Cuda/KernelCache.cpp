#include "runtime/Cuda/KernelCache.h"

#include "runtime/Support/Error.h"

#include <sha2.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <fstream>

namespace gnn::runtime {
namespace {

namespace fs = std::filesystem;

constexpr const char *kCacheFormat = "gnnc-kernel-cache-1";
constexpr const char *kCubinFile = "kernels.cubin";
constexpr const char *kChecksumFile = "kernels.cubin.sha256";

std::string sha256(std::string_view bytes) {
  std::array<char, SHA256_DIGEST_STRING_LENGTH> digest{};
  return SHA256Data(reinterpret_cast<const uint8_t *>(bytes.data()), bytes.size(), digest.data());
}

fs::path pathIn(const char *variable) {
  const char *value = std::getenv(variable);
  return value ? value : "";
}

std::string contentsOf(const fs::path &path) {
  return concat(std::ifstream(path, std::ios::binary).rdbuf());
}

bool writeAndSync(const fs::path &path, std::string_view bytes) {
  std::FILE *file = std::fopen(path.c_str(), "wbe");
  if (!file)
    return false;
  bool written = std::fwrite(bytes.data(), 1, bytes.size(), file) == bytes.size() &&
                 std::fflush(file) == 0 && fsync(fileno(file)) == 0;
  return std::fclose(file) == 0 && written;
}

} // namespace

fs::path cacheFolder() {
  if (fs::path chosen = pathIn("GNNC_CACHE_DIR"); !chosen.empty())
    return chosen;
  if (fs::path caches = pathIn("XDG_CACHE_HOME"); caches.is_absolute())
    return caches / "gnnc";
  if (fs::path home = pathIn("HOME"); home.is_absolute())
    return home / ".cache" / "gnnc";
  return {};
}

CacheEntry::CacheEntry(std::span<const std::string> key) : folder(cacheFolder()) {
  if (folder.empty())
    return;
  std::string joined = kCacheFormat;
  for (const std::string &part : key)
    joined += concat(" ", part.size(), ":", part);
  folder /= sha256(joined);
}

std::optional<std::string> CacheEntry::readCubin() const {
  if (folder.empty())
    return std::nullopt;
  std::string cubin = contentsOf(folder / kCubinFile);
  if (sha256(cubin) != contentsOf(folder / kChecksumFile))
    return std::nullopt;
  return cubin;
}

void CacheEntry::write(std::string_view cuda, std::string_view cubin, std::string_view log) const {
  if (folder.empty())
    return;
  std::error_code ignored;
  fs::create_directories(folder.parent_path(), ignored);
  std::string pattern = folder.string() + ".XXXXXX";
  if (!mkdtemp(pattern.data()))
    return;
  fs::path scratch = pattern;
  bool isComplete = writeAndSync(scratch / "kernels.cu", cuda) &&
                    writeAndSync(scratch / "nvrtc.log", log) &&
                    writeAndSync(scratch / kCubinFile, cubin) &&
                    writeAndSync(scratch / kChecksumFile, sha256(cubin));
  // A sound entry means that another process won the race; any other is damaged.
  if (isComplete && !readCubin()) {
    fs::remove_all(folder, ignored);
    fs::rename(scratch, folder, ignored);
  }
  fs::remove_all(scratch, ignored);
}

} // namespace gnn::runtime
