#ifndef GNN_TEST_IO_FILEFIXTURE_H
#define GNN_TEST_IO_FILEFIXTURE_H

#include "lib/IO/File.h"

#include <gmock/gmock.h>

#include <cstdlib>

namespace gnn::io {

/// Gives each test a folder of its own.
class FileFixture : public testing::Test {
protected:
  void SetUp() override {
    std::string pattern = testing::TempDir() + "gnn-io-XXXXXX";
    ASSERT_NE(mkdtemp(pattern.data()), nullptr);
    folder = pattern;
  }

  void TearDown() override { std::filesystem::remove_all(folder); }

  std::filesystem::path save(const std::string &name, std::string_view contents) const {
    writeFile(folder / name, contents);
    return folder / name;
  }

  /// The message of the Error that `action` throws, without the folder.
  template <typename Action>
  std::string errorOf(Action action) const {
    try {
      action();
    } catch (const runtime::Error &error) {
      std::string message = error.what();
      std::string prefix = folder.string() + "/";
      return message.starts_with(prefix) ? message.substr(prefix.size()) : message;
    }
    return "no error";
  }

  std::filesystem::path folder;
};

/// A version 1 .npy file, with the header's values as given.
inline std::string npyFile(std::string_view type, std::string_view shape, std::string_view data,
                           bool fortranOrder = false) {
  std::string header =
      runtime::concat("{'descr': '", type, "', 'fortran_order': ", fortranOrder ? "True" : "False",
                      ", 'shape': ", shape, ", }\n");
  return runtime::concat("\x93NUMPY\1", '\0', static_cast<char>(header.size()), '\0', header, data);
}

template <typename T>
std::string bytesOf(std::initializer_list<T> values) {
  return {reinterpret_cast<const char *>(values.begin()), values.size() * sizeof(T)};
}

} // namespace gnn::io

#endif
