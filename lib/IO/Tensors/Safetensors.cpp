#include "lib/IO/Tensors/Safetensors.h"

#include "lib/IO/File.h"
#include "lib/IO/Tensors/StoredTensor.h"

#include <nlohmann/json.hpp>

#include <array>
#include <cstring>

namespace gnn::io {

using namespace runtime;

namespace {

using Json = nlohmann::json;

constexpr size_t kLengthBytes = sizeof(uint64_t);
constexpr std::string_view kMetadataKey = "__metadata__";

struct TypeCode {
  std::string_view code;
  ElementType type;
};

constexpr std::array<TypeCode, 13> kTypeCodes = {{{"F16", ElementType::F16},
                                                  {"BF16", ElementType::BF16},
                                                  {"F32", ElementType::F32},
                                                  {"F64", ElementType::F64},
                                                  {"I8", ElementType::I8},
                                                  {"I16", ElementType::I16},
                                                  {"I32", ElementType::I32},
                                                  {"I64", ElementType::I64},
                                                  {"U8", ElementType::U8},
                                                  {"U16", ElementType::U16},
                                                  {"U32", ElementType::U32},
                                                  {"U64", ElementType::U64},
                                                  {"BOOL", ElementType::U8}}};

std::vector<int64_t> integersAt(const Json &entry, const char *key) {
  const Json &list = entry.at(key);
  if (!list.is_array() || !std::ranges::all_of(list, &Json::is_number_integer))
    reject("its ", key, " must be a list of integers");
  return list.get<std::vector<int64_t>>();
}

/// `unclaimed` counts the bytes of the data that earlier tensors have left.
HostTensor parseEntry(const Json &entry, std::string_view data, int64_t &unclaimed) {
  auto code = entry.at("dtype").get<std::string>();
  const auto *known = std::ranges::find(kTypeCodes, code, &TypeCode::code);
  if (known == kTypeCodes.end())
    reject("the type ", excerpt(code), " isn't supported");
  std::vector<int64_t> offsets = integersAt(entry, "data_offsets");
  if (offsets.size() != 2)
    reject("it should have 2 data_offsets, but has ", offsets.size());
  int64_t begin = offsets[0];
  int64_t end = offsets[1];
  if (begin < 0 || begin > end || end > std::ssize(data))
    reject("it lies at bytes ", begin, " to ", end, " of the data, but the file has only ",
           data.size(), "; is the file cut short?");
  unclaimed -= end - begin;
  if (unclaimed < 0)
    reject("the tensors overlap, and claim more than the ", data.size(), " bytes of data");
  return loadTensor(known->type, integersAt(entry, "shape"), data.substr(begin, end - begin));
}

} // namespace

bool isSafetensors(std::string_view contents) {
  return contents.size() > kLengthBytes && contents[kLengthBytes] == '{';
}

std::map<std::string, HostTensor> parseSafetensors(std::string_view contents) {
  if (!isSafetensors(contents))
    reject("this is not a safetensors file");
  uint64_t length = 0;
  std::memcpy(&length, contents.data(), kLengthBytes);
  contents.remove_prefix(kLengthBytes);
  if (length > contents.size())
    reject("the file ends inside its header");

  std::map<std::string, HostTensor> tensors;
  std::string_view data = contents.substr(length);
  int64_t unclaimed = std::ssize(data);
  try {
    Json header = Json::parse(contents.substr(0, length));
    header.erase(std::string(kMetadataKey));
    for (const auto &entry : header.items())
      tensors[entry.key()] = withOrigin("tensor " + excerpt(entry.key()),
                                        [&] { return parseEntry(entry.value(), data, unclaimed); });
  } catch (const Json::exception &error) {
    // The message quotes a whole token, however long.
    reject("the header is damaged: ", std::string_view(error.what()).substr(0, 300));
  }
  return tensors;
}

std::string serializeSafetensors(const std::map<std::string, TensorView> &tensors) {
  // With the widest elements first, every tensor is aligned without gaps, which the format forbids.
  std::vector<std::pair<std::string, TensorView>> ordered;
  for (size_t size : {8, 4, 2, 1})
    std::ranges::copy_if(tensors, std::back_inserter(ordered),
                         [&](const auto &named) { return sizeOf(named.second.type) == size; });

  Json header = Json::object();
  size_t offset = 0;
  for (const auto &[name, tensor] : ordered) {
    if (name == kMetadataKey)
      reject("safetensors reserves the name '", kMetadataKey, "'");
    header[name] = {{"dtype", std::ranges::find(kTypeCodes, tensor.type, &TypeCode::type)->code},
                    {"shape", tensor.shape},
                    {"data_offsets", {offset, offset + tensor.byteCount()}}};
    offset += tensor.byteCount();
  }
  std::string text;
  try {
    text = header.dump();
  } catch (const Json::type_error &) {
    reject("a tensor's name must be UTF-8");
  }
  text.append((kLengthBytes - text.size() % kLengthBytes) % kLengthBytes, ' ');

  auto length = std::bit_cast<std::array<char, kLengthBytes>>(uint64_t{text.size()});
  std::string contents(length.begin(), length.end());
  contents.reserve(kLengthBytes + text.size() + offset);
  contents += text;
  for (const auto &[name, tensor] : ordered)
    contents += storedBytes(tensor);
  return contents;
}

} // namespace gnn::io
