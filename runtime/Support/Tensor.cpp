#include "runtime/Support/Tensor.h"

#include "runtime/Support/Error.h"

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <algorithm>
#include <array>
#include <functional>
#include <numeric>

namespace gnn::runtime {
namespace {

constexpr std::array<std::string_view, 12> kNames = {"float16", "bfloat16", "float32", "float64",
                                                     "int8",    "int16",    "int32",   "int64",
                                                     "uint8",   "uint16",   "uint32",  "uint64"};

/// Calls `visit` with a value of the C++ type that stores `type`.
template <typename Visitor>
auto withStorageType(ElementType type, Visitor visit) {
  // clang-format off
  switch (type) {
  case ElementType::F16: return visit(__half{});
  case ElementType::BF16: return visit(__nv_bfloat16{});
  case ElementType::F32: return visit(float{});
  case ElementType::F64: return visit(double{});
  case ElementType::I8: return visit(int8_t{});
  case ElementType::I16: return visit(int16_t{});
  case ElementType::I32: return visit(int32_t{});
  case ElementType::I64: return visit(int64_t{});
  case ElementType::U8: return visit(uint8_t{});
  case ElementType::U16: return visit(uint16_t{});
  case ElementType::U32: return visit(uint32_t{});
  case ElementType::U64: break;
  }
  // clang-format on
  return visit(uint64_t{});
}

} // namespace

size_t sizeOf(ElementType type) {
  return withStorageType(type, [](auto element) { return sizeof(element); });
}

bool isFloat(ElementType type) { return type <= ElementType::F64; }

std::string_view nameOf(ElementType type) { return kNames[static_cast<size_t>(type)]; }

std::optional<ElementType> elementTypeNamed(std::string_view name) {
  const auto *found = std::ranges::find(kNames, name);
  if (found == kNames.end())
    return std::nullopt;
  return static_cast<ElementType>(found - kNames.begin());
}

int64_t elementCount(const Shape &shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies<>());
}

std::string describe(const Shape &shape) {
  std::string sizes;
  for (int64_t size : shape)
    sizes += concat(sizes.empty() ? "" : ", ", size);
  return "[" + sizes + "]";
}

HostTensor::HostTensor(ElementType type, Shape shape)
    : type(type), shape(std::move(shape)), bytes(elementCount(this->shape) * sizeOf(type)) {}

std::vector<double> toDoubles(const TensorView &tensor) {
  std::vector<double> values(elementCount(tensor.shape));
  withStorageType(tensor.type, [&]<typename T>(T) {
    std::ranges::transform(std::span(static_cast<const T *>(tensor.data), values.size()),
                           values.begin(), [](T element) {
                             if constexpr (std::is_class_v<T>)
                               return static_cast<double>(static_cast<float>(element));
                             else
                               return static_cast<double>(element);
                           });
  });
  return values;
}

void fromDoubles(std::span<const double> values, const TensorView &tensor) {
  withStorageType(tensor.type, [&]<typename T>(T) {
    std::ranges::transform(values, static_cast<T *>(tensor.data),
                           [](double value) { return static_cast<T>(value); });
  });
}

} // namespace gnn::runtime
