#ifndef GNN_RUNTIME_SUPPORT_TENSOR_H
#define GNN_RUNTIME_SUPPORT_TENSOR_H

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace gnn::runtime {

enum class ElementType : uint8_t { F16, BF16, F32, F64, I8, I16, I32, I64, U8, U16, U32, U64 };

size_t sizeOf(ElementType type);
bool isFloat(ElementType type);
/// The NumPy-style name: "float16", "bfloat16", "int32".
std::string_view nameOf(ElementType type);
std::optional<ElementType> elementTypeNamed(std::string_view name);

using Shape = std::vector<int64_t>;

int64_t elementCount(const Shape &shape);
/// "[2708, 128]"
std::string describe(const Shape &shape);

/// A dense row-major tensor that someone else owns, on the host or on a GPU.
struct TensorView {
  void *data = nullptr;
  ElementType type = ElementType::F32;
  Shape shape;

  size_t byteCount() const { return elementCount(shape) * sizeOf(type); }
};

/// A dense row-major tensor in host memory.
struct HostTensor {
  HostTensor() = default;
  HostTensor(ElementType type, Shape shape);

  TensorView view() const { return {const_cast<std::byte *>(bytes.data()), type, shape}; }

  ElementType type = ElementType::F32;
  Shape shape;
  std::vector<std::byte> bytes;
};

/// Widens every element of a host tensor.
std::vector<double> toDoubles(const TensorView &tensor);
/// Rounds `values` to the nearest, ties to even, into a floating-point host tensor.
void fromDoubles(std::span<const double> values, const TensorView &tensor);

} // namespace gnn::runtime

#endif
