#ifndef GNN_LIB_IO_TENSORS_STOREDTENSOR_H
#define GNN_LIB_IO_TENSORS_STOREDTENSOR_H

#include "runtime/Support/Error.h"
#include "runtime/Support/Tensor.h"

#include <algorithm>
#include <bit>

namespace gnn::io {

static_assert(std::endian::native == std::endian::little, "files are read as they are stored");

/// Copies a file's bytes into a tensor, once they prove to be as many as its header claims.
inline runtime::HostTensor loadTensor(runtime::ElementType type, const runtime::Shape &shape,
                                      std::string_view bytes) {
  auto needed = static_cast<int64_t>(sizeOf(type));
  for (int64_t size : shape)
    if (size < 0 || __builtin_mul_overflow(needed, size, &needed))
      runtime::reject("the shape ", runtime::describe(shape), " is impossible");
  if (static_cast<size_t>(needed) != bytes.size())
    runtime::reject(nameOf(type), " of shape ", runtime::describe(shape), " takes ", needed,
                    " bytes, but there are ", bytes.size());
  runtime::HostTensor tensor(type, shape);
  std::ranges::copy(std::as_bytes(std::span(bytes)), tensor.bytes.begin());
  return tensor;
}

inline std::string_view storedBytes(const runtime::TensorView &tensor) {
  return {static_cast<const char *>(tensor.data), tensor.byteCount()};
}

} // namespace gnn::io

#endif
