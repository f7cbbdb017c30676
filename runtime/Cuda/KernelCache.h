#ifndef GNN_RUNTIME_CUDA_KERNELCACHE_H
#define GNN_RUNTIME_CUDA_KERNELCACHE_H

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace gnn::runtime {

/// The disk cache's folder, which may not exist yet. Empty if the environment names none.
std::filesystem::path cacheFolder();

/// A compilation's folder in the disk cache, which any number of processes may share.
/// The cache only saves time, so trouble with the disk is never an error.
class CacheEntry {
public:
  /// `key` is everything that decides the cubin.
  explicit CacheEntry(std::span<const std::string> key);

  /// Nothing, if the entry is absent or damaged.
  std::optional<std::string> readCubin() const;
  /// The entry appears whole or not at all.
  void write(std::string_view cuda, std::string_view cubin, std::string_view log) const;

private:
  /// Empty if the environment names no cache.
  std::filesystem::path folder;
};

} // namespace gnn::runtime

#endif
