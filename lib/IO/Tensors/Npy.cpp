#include "lib/IO/Tensors/Npy.h"

#include "lib/IO/File.h"
#include "lib/IO/Tensors/StoredTensor.h"

#include <array>
#include <charconv>
#include <cstring>
#include <regex>

namespace gnn::io {

using namespace runtime;

namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
/// NumPy itself refuses a longer header.
constexpr size_t kLongestHeader = 10000;

struct TypeCode {
  std::string_view code;
  ElementType type;
};

constexpr std::array<TypeCode, 12> kTypeCodes = {{{"f2", ElementType::F16},
                                                  {"f4", ElementType::F32},
                                                  {"f8", ElementType::F64},
                                                  {"i1", ElementType::I8},
                                                  {"i2", ElementType::I16},
                                                  {"i4", ElementType::I32},
                                                  {"i8", ElementType::I64},
                                                  {"u1", ElementType::U8},
                                                  {"u2", ElementType::U16},
                                                  {"u4", ElementType::U32},
                                                  {"u8", ElementType::U64},
                                                  {"b1", ElementType::U8}}};

struct StoredArray {
  bool bigEndian = false;
  std::string typeCode;
  bool fortranOrder = false;
  Shape shape;
  std::string_view data;
};

/// Finds the part of a header's value for `key` that the group in `pattern` matches.
class HeaderValue {
public:
  HeaderValue(const std::string &key, const char *pattern)
      : key(key), entry("['\"]" + key + "['\"] {0,20}: {0,20}" + pattern) {}

  std::string in(const std::string &header) const {
    std::smatch match;
    if (!std::regex_search(header, match, entry))
      reject("the header gives no plain '", key, "': ", excerpt(header));
    return match[1];
  }

private:
  std::string key;
  std::regex entry;
};

Shape parseShape(const std::string &sizes) {
  Shape shape;
  static const std::regex number("[0-9]+");
  for (std::sregex_iterator match(sizes.begin(), sizes.end(), number), end; match != end; ++match) {
    std::string digits = match->str();
    if (std::from_chars(digits.data(), digits.data() + digits.size(), shape.emplace_back()).ec !=
        std::errc())
      reject("the shape ", excerpt(sizes), " is impossible");
  }
  return shape;
}

StoredArray parseHeader(std::string_view contents) {
  if (!isNpy(contents))
    reject("this is not a NumPy array");
  auto take = [&](size_t count) {
    if (contents.size() < count)
      reject("the file ends inside its header");
    std::string_view taken = contents.substr(0, count);
    contents.remove_prefix(count);
    return taken;
  };
  take(kMagic.size());
  int version = static_cast<unsigned char>(take(2).front());
  if (version < 1 || version > 3)
    reject("version ", version, " of the .npy format is unknown");
  std::string_view lengthBytes = take(version == 1 ? 2 : 4);
  uint32_t length = 0;
  std::memcpy(&length, lengthBytes.data(), lengthBytes.size());
  if (length > kLongestHeader)
    reject("the header claims ", length, " bytes, which no array of numbers needs");

  static const HeaderValue descr("descr", "['\"]([<>|=][^'\"]{1,20})['\"]");
  static const HeaderValue fortranOrder("fortran_order", "(True|False)");
  // Python 2 wrote sizes as 2708L.
  static const HeaderValue shape("shape", "\\(([0-9L, ]{0,500})\\)");
  std::string header(take(length));
  std::string type = descr.in(header);
  return {.bigEndian = type.front() == '>',
          .typeCode = type.substr(1),
          .fortranOrder = fortranOrder.in(header) == "True",
          .shape = parseShape(shape.in(header)),
          .data = contents};
}

void swapBytes(HostTensor &tensor) {
  auto size = static_cast<ptrdiff_t>(sizeOf(tensor.type));
  for (auto element = tensor.bytes.begin(); element != tensor.bytes.end(); element += size)
    std::reverse(element, element + size);
}

HostTensor toRowMajor(const HostTensor &columnMajor) {
  HostTensor rowMajor(columnMajor.type, columnMajor.shape);
  size_t size = sizeOf(rowMajor.type);
  int64_t count = elementCount(rowMajor.shape);
  for (int64_t from = 0; from < count; ++from) {
    int64_t to = 0;
    int64_t rest = from;
    for (int64_t extent : rowMajor.shape) {
      to = to * extent + rest % extent;
      rest /= extent;
    }
    std::memcpy(&rowMajor.bytes[to * size], &columnMajor.bytes[from * size], size);
  }
  return rowMajor;
}

} // namespace

bool isNpy(std::string_view contents) { return contents.starts_with(kMagic); }

HostTensor parseNpy(std::string_view contents) {
  StoredArray array = parseHeader(contents);
  const auto *known = std::ranges::find(kTypeCodes, array.typeCode, &TypeCode::code);
  if (known == kTypeCodes.end())
    reject("NumPy's type ", excerpt(array.typeCode),
           " isn't supported; save integers, float16, float32 or float64");
  HostTensor tensor = loadTensor(known->type, array.shape, array.data);
  if (array.bigEndian)
    swapBytes(tensor);
  if (array.fortranOrder)
    return toRowMajor(tensor);
  return tensor;
}

std::string parseNpyString(std::string_view contents) {
  StoredArray array = parseHeader(contents);
  if (!array.typeCode.starts_with('S') && !array.typeCode.starts_with('U'))
    reject("expected a string, but the type is ", excerpt(array.typeCode));
  // As bytes or as UTF-32, ASCII text is itself with zeros for padding.
  std::string text(array.data);
  std::erase(text, '\0');
  return text;
}

std::string serializeNpy(const TensorView &tensor) {
  const auto *known = std::ranges::find(kTypeCodes, tensor.type, &TypeCode::type);
  if (known == kTypeCodes.end())
    reject("NumPy has no ", nameOf(tensor.type), "; use a .safetensors file");
  std::string header = concat("{'descr': '<", known->code, "', 'fortran_order': False, 'shape': (");
  for (int64_t size : tensor.shape)
    header += concat(size, ", ");
  header += "), }";

  // The data starts at a multiple of 64 bytes, after the magic, version 1.0 and a 16-bit length.
  constexpr size_t kPreamble = kMagic.size() + 4;
  header.append(63 - (kPreamble + header.size()) % 64, ' ') += '\n';
  std::string contents = concat(kMagic, '\1', '\0', static_cast<char>(header.size() % 256),
                                static_cast<char>(header.size() / 256), header);
  contents += storedBytes(tensor);
  return contents;
}

} // namespace gnn::io
