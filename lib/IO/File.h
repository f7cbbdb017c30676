#ifndef GNN_LIB_IO_FILE_H
#define GNN_LIB_IO_FILE_H

#include "runtime/Support/Error.h"

#include <filesystem>
#include <string>
#include <string_view>

namespace gnn::io {

/// Errors start with the path.
std::string readFile(const std::filesystem::path &path);

/// Writes aside and then renames, so that a failure leaves any earlier file as it was.
/// Errors start with the path.
void writeFile(const std::filesystem::path &path, std::string_view contents);

/// Calls `action`, and puts `origin` before the message of any Error that it throws.
template <typename Action>
auto withOrigin(std::string_view origin, Action action) {
  try {
    return action();
  } catch (const runtime::Error &error) {
    throw runtime::Error(error.kind, runtime::concat(origin, ": ", error.what()));
  }
}

/// Quotes a piece of a user's file for a message: shortened, and as valid, printable UTF-8.
std::string excerpt(std::string_view text);

} // namespace gnn::io

#endif
