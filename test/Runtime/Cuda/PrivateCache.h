#ifndef GNN_TEST_RUNTIME_CUDA_PRIVATECACHE_H
#define GNN_TEST_RUNTIME_CUDA_PRIVATECACHE_H

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>

namespace gnn::runtime {

/// A test with an empty kernel cache of its own.
class PrivateCacheTest : public testing::Test {
protected:
  PrivateCacheTest() {
    std::string pattern = testing::TempDir() + "gnnc cache.XXXXXX";
    cache = mkdtemp(pattern.data());
    setenv("GNNC_CACHE_DIR", cache.c_str(), /*replace=*/1);
  }

  ~PrivateCacheTest() override {
    unsetenv("GNNC_CACHE_DIR");
    std::filesystem::remove_all(cache);
  }

  std::filesystem::path cache;
};

} // namespace gnn::runtime

#endif
