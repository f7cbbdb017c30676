#include "lib/IO/ZipWriter.h"

#include "lib/IO/ZipCalls.h"
#include "runtime/Support/Error.h"

#include <minizip/zip.h>

#include <algorithm>

namespace gnn::io {

using namespace runtime;

namespace {

/// 1 January 1980, so that equal contents give equal files. conda-forge's minizip names it
/// otherwise.
template <typename Info>
void setFixedDate(Info &info) {
  constexpr int kDosDate = (1 << 21) | (1 << 16);
  if constexpr (requires { info.dosDate; })
    info.dosDate = kDosDate;
  else
    info.dos_date = kDosDate;
}

bool addMember(zipFile archive, const std::string &name, std::string_view contents) {
  zip_fileinfo info{};
  setFixedDate(info);
  if (zipOpenNewFileInZip64(archive, name.c_str(), &info, nullptr, 0, nullptr, 0, nullptr,
                            /*method=*/0, /*level=*/0, contents.size() >= UINT32_MAX) != ZIP_OK)
    return false;
  constexpr size_t kBlock = 1 << 30;
  for (size_t at = 0; at < contents.size(); at += kBlock)
    if (zipWriteInFileInZip(archive, &contents[at], std::min(kBlock, contents.size() - at)) !=
        ZIP_OK)
      return false;
  return zipCloseFileInZip(archive) == ZIP_OK;
}

} // namespace

std::string serializeZip(const std::map<std::string, std::string> &members) {
  std::stringbuf file(std::ios::out);
  zlib_filefunc64_def calls = zipCallsFor(file);
  zipFile archive = zipOpen2_64("", APPEND_STATUS_CREATE, nullptr, &calls);
  bool added = std::ranges::all_of(
      members, [&](const auto &member) { return addMember(archive, member.first, member.second); });
  if (zipClose(archive, nullptr) != ZIP_OK || !added)
    throw Error(ErrorKind::OutOfMemory, "out of memory for the zip archive");
  return std::move(file).str();
}

} // namespace gnn::io
