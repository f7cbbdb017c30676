#include "runtime/CAPI/Convert.h"

#include "runtime/CAPI/Handles.h"

#include <algorithm>

namespace gnn::runtime::capi {
namespace {

std::string nameOfDevice(int device) {
  return device == Place::kHost ? "the CPU" : concat("GPU ", device);
}

int toOrdinal(const DLDevice &device, std::string_view name) {
  if (device.device_type == kDLCPU)
    return Place::kHost;
  if (device.device_type != kDLCUDA || device.device_id < 0)
    reject("'", name, "' is on device ", device.device_id, " of DLPack type ", device.device_type,
           ", which is neither the CPU nor a CUDA GPU");
  return device.device_id;
}

Allocator toAllocator(const GnncAllocator &callers) {
  if (!callers.allocate || !callers.release)
    reject("an allocator needs both 'allocate' and 'release'");
  auto allocate = [](void *user, size_t bytes, int device, void *stream) {
    const auto *allocator = static_cast<const GnncAllocator *>(user);
    void *memory = nullptr;
    allocator->allocate(allocator->user, bytes, device, stream, &memory);
    return memory;
  };
  auto release = [](void *user, void *memory) {
    const auto *allocator = static_cast<const GnncAllocator *>(user);
    allocator->release(allocator->user, memory);
  };
  return {allocate, release, const_cast<GnncAllocator *>(&callers)};
}

ElementType toElementType(DLDataType dtype, std::string_view name) {
  for (int i = 0; i <= static_cast<int>(ElementType::U64); ++i) {
    auto type = static_cast<ElementType>(i);
    DLDataType candidate = toDataType(type);
    if (dtype.code == candidate.code && dtype.bits == candidate.bits && dtype.lanes == 1)
      return type;
  }
  reject("'", name, "' has an unsupported element type: DLPack code ", +dtype.code, ", ",
         +dtype.bits, " bits, ", dtype.lanes, " lanes");
}

bool isRowMajor(const DLTensor &tensor) {
  uint64_t expected = 1;
  for (int i = tensor.ndim - 1; i >= 0; --i) {
    if (tensor.shape[i] != 1 && static_cast<uint64_t>(tensor.strides[i]) != expected)
      return false;
    expected *= tensor.shape[i];
  }
  return true;
}

} // namespace

Place toPlace(const GnncPlace *place) {
  int device = toOrdinal(required(place, "place").device, "place");
  if (device == Place::kHost)
    return {};
  return {device, static_cast<cudaStream_t>(place->stream),
          place->allocator ? toAllocator(*place->allocator) : Allocator{}};
}

Place toPlace(const GnncPlace *place, const Graph &graph) {
  Place converted = toPlace(place);
  if (converted.device != graph.device())
    reject("the place is on ", nameOfDevice(converted.device), ", but the graph is on ",
           nameOfDevice(graph.device()));
  return converted;
}

TensorView toView(const DLTensor &tensor, int device, std::string_view name) {
  if (int actual = toOrdinal(tensor.device, name); actual != device)
    reject("'", name, "' is on ", nameOfDevice(actual), ", but the graph is on ",
           nameOfDevice(device));
  if (tensor.ndim < 0 || (tensor.ndim > 0 && !tensor.shape))
    reject("'", name, "' has no valid shape");
  TensorView view{nullptr, toElementType(tensor.dtype, name),
                  Shape(tensor.shape, tensor.shape + tensor.ndim)};
  if (std::ranges::any_of(view.shape, [](int64_t size) { return size < 0; }))
    reject("'", name, "' has the negative shape ", describe(view.shape));
  if (std::ranges::count(view.shape, 0) > 0)
    return view;
  if (tensor.strides && !isRowMajor(tensor))
    reject("'", name, "' must be dense and row-major, but has shape ", describe(view.shape),
           " and strides ", describe(Shape(tensor.strides, tensor.strides + tensor.ndim)));
  if (!tensor.data)
    reject("'", name, "' has shape ", describe(view.shape), " but no data");
  view.data = static_cast<std::byte *>(tensor.data) + tensor.byte_offset;
  if (reinterpret_cast<uintptr_t>(view.data) % sizeOf(view.type) != 0)
    reject("'", name, "' isn't aligned to the size of its elements");
  return view;
}

DLDataType toDataType(ElementType type) {
  DLDataTypeCode code = kDLInt;
  if (isFloat(type))
    code = type == ElementType::BF16 ? kDLBfloat : kDLFloat;
  else if (type >= ElementType::U8)
    code = kDLUInt;
  return {static_cast<uint8_t>(code), static_cast<uint8_t>(8 * sizeOf(type)), 1};
}

} // namespace gnn::runtime::capi
