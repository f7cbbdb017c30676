#include "runtime/IO/ZipArchive.h"

#include "runtime/Support/Error.h"

#include <minizip/unzip.h>

#include <array>

namespace gnn::runtime {

ZipArchive::ZipArchive(const std::filesystem::path &path)
    : archive(unzOpen64(path.c_str()), unzClose) {
  if (!archive)
    reject("the zip archive has no directory; is the file cut short?");
}

bool ZipArchive::contains(const std::string &member) {
  return unzLocateFile(archive.get(), member.c_str(), /*iCaseSensitivity=*/1) == UNZ_OK;
}

std::string ZipArchive::read(const std::string &member) {
  if (!contains(member))
    reject("it is missing from the archive");
  if (unzOpenCurrentFile(archive.get()) != UNZ_OK)
    reject("it is damaged, or compressed by a method other than deflate");
  // Growing with the data, rather than to the declared size, makes a damaged size harmless.
  std::string contents;
  std::array<char, 1 << 16> block;
  int count = 0;
  while ((count = unzReadCurrentFile(archive.get(), block.data(), block.size())) > 0)
    contents.append(block.data(), count);
  if (unzCloseCurrentFile(archive.get()) != UNZ_OK || count < 0)
    reject("it is damaged");
  return contents;
}

} // namespace gnn::runtime
