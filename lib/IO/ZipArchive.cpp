#include "lib/IO/ZipArchive.h"

#include "lib/IO/Decode.h"
#include "lib/IO/ZipCalls.h"
#include "runtime/Support/Error.h"

#include <minizip/unzip.h>

#include <cstdint>
#include <utility>

namespace gnn::io {

using namespace runtime;

namespace {

std::string_view slice(std::string_view bytes, uint64_t at, uint64_t count) {
  if (at > bytes.size() || count > bytes.size() - at)
    reject("it is damaged");
  return bytes.substr(at, count);
}

template <typename Integer>
uint64_t load(std::string_view bytes, uint64_t at) {
  Integer value = 0;
  slice(bytes, at, sizeof value).copy(reinterpret_cast<char *>(&value), sizeof value);
  return value;
}

struct StoredMember {
  std::string_view data;
  uint64_t expandedSize;
};

/// Finds a member's data from its entry in the directory. Debian 12's minizip can't: it ignores
/// the zip64 field, where NumPy puts every size and position past 2 GiB.
StoredMember findData(std::string_view file, uint64_t entry) {
  // Positions within a directory entry, and within the header that comes before the data.
  constexpr uint64_t kStoredSize = 20, kExpandedSize = 24, kNameLength = 28, kExtraLength = 30,
                     kHeader = 42, kName = 46;
  constexpr uint64_t kHeaderNameLength = 26, kHeaderExtraLength = 28, kHeaderName = 30;
  constexpr uint64_t kZip64Tag = 1;
  std::string_view extra = slice(file, entry + kName + load<uint16_t>(file, entry + kNameLength),
                                 load<uint16_t>(file, entry + kExtraLength));
  uint64_t next = 0;
  while (next + 4 <= extra.size() && load<uint16_t>(extra, next) != kZip64Tag)
    next += 4 + load<uint16_t>(extra, next + 2);
  next += 4;
  auto loadWide = [&](uint64_t field) {
    uint64_t narrow = load<uint32_t>(file, entry + field);
    return narrow == UINT32_MAX ? load<uint64_t>(extra, std::exchange(next, next + 8)) : narrow;
  };
  uint64_t expandedSize = loadWide(kExpandedSize);
  uint64_t storedSize = loadWide(kStoredSize);
  uint64_t headerAt = loadWide(kHeader);
  std::string_view header = slice(file, headerAt, kHeaderName);
  uint64_t dataAt = headerAt + kHeaderName + load<uint16_t>(header, kHeaderNameLength) +
                    load<uint16_t>(header, kHeaderExtraLength);
  return {slice(file, dataAt, storedSize), expandedSize};
}

} // namespace

ZipArchive::ZipArchive(std::string contents)
    : file(std::move(contents), std::ios::in), archive(nullptr, unzClose) {
  zlib_filefunc64_def calls = zipCallsFor(file);
  archive.reset(unzOpen2_64("", &calls));
  if (!archive)
    reject("the zip archive has no directory; is the file cut short?");
}

bool ZipArchive::contains(const std::string &member) {
  return unzLocateFile(archive.get(), member.c_str(), {}) == UNZ_OK;
}

std::string ZipArchive::read(const std::string &member) {
  if (!contains(member))
    reject("it is missing from the archive");
  unz_file_info64 info{};
  unzGetCurrentFileInfo64(archive.get(), &info, nullptr, 0, nullptr, 0, nullptr, 0);
  if (info.compression_method != 0 && info.compression_method != Z_DEFLATED)
    reject("it is compressed by a method other than deflate");
  auto [data, size] = findData(file.view(), unzGetOffset64(archive.get()));
  std::string contents =
      info.compression_method == Z_DEFLATED ? inflateMember(data, size) : std::string(data);
  if (crc32_z(0, reinterpret_cast<const Bytef *>(contents.data()), contents.size()) != info.crc)
    reject("it is damaged");
  return contents;
}

} // namespace gnn::io
