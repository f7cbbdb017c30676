#ifndef GNN_RUNTIME_SUPPORT_ERROR_H
#define GNN_RUNTIME_SUPPORT_ERROR_H

#include <cstdint>
#include <sstream>
#include <stdexcept>
#include <string>

namespace gnn::runtime {

enum class ErrorKind : uint8_t {
  InvalidInput,
  /// No GPU, no driver, or a CUDA library that can't be opened.
  Unavailable,
  OutOfMemory,
  /// A CUDA call or a kernel's compilation failed.
  Device,
};

/// The runtime's one exception. It must be caught before it reaches MLIR or a C caller.
class Error : public std::runtime_error {
public:
  Error(ErrorKind kind, const std::string &message) : std::runtime_error(message), kind(kind) {}
  ErrorKind kind;
};

template <typename... Parts>
std::string concat(const Parts &...parts) {
  std::ostringstream text;
  (text << ... << parts);
  return text.str();
}

/// Rejects the user's input, with a message made of `parts`.
template <typename... Parts>
[[noreturn]] void reject(const Parts &...parts) {
  throw Error(ErrorKind::InvalidInput, concat(parts...));
}

} // namespace gnn::runtime

#endif
