#ifndef GNN_RUNTIME_IO_STOREDTENSOR_H
#define GNN_RUNTIME_IO_STOREDTENSOR_H

#include "runtime/Support/Error.h"
#include "runtime/Support/Tensor.h"

#include <algorithm>
#include <bit>

namespace gnn::runtime {

static_assert(std::endian::native == std::endian::little, "files are read as they are stored");

/// Copies a file's bytes into a tensor, once they prove to be as many as its header claims.
inline HostTensor loadTensor(ElementType type, const Shape &shape, std::string_view bytes) {
  auto needed = static_cast<int64_t>(sizeOf(type));
  for (int64_t size : shape)
    if (size < 0 || __builtin_mul_overflow(needed, size, &needed))
      reject("the shape ", describe(shape), " is impossible");
  if (static_cast<size_t>(needed) != bytes.size())
    reject(nameOf(type), " of shape ", describe(shape), " takes ", needed, " bytes, but there are ",
           bytes.size());
  HostTensor tensor(type, shape);
  std::ranges::copy(std::as_bytes(std::span(bytes)), tensor.bytes.begin());
  return tensor;
}

inline std::string_view storedBytes(const TensorView &tensor) {
  return {static_cast<const char *>(tensor.data), tensor.byteCount()};
}

} // namespace gnn::runtime

#endif
