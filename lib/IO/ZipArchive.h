#ifndef GNN_LIB_IO_ZIPARCHIVE_H
#define GNN_LIB_IO_ZIPARCHIVE_H

#include <memory>
#include <sstream>
#include <string>
#include <string_view>

namespace gnn::io {

/// Whether the contents start with a member, or with the end record of an empty archive.
inline bool isZip(std::string_view contents) {
  return contents.starts_with("PK\3\4") || contents.starts_with("PK\5\6");
}

/// Reads the members of a zip or zip64 file.
class ZipArchive {
public:
  explicit ZipArchive(std::string contents);
  ZipArchive(ZipArchive &&) = delete;

  bool contains(const std::string &member);
  /// Rejects a member that is missing or fails its checksum.
  std::string read(const std::string &member);

private:
  std::stringbuf file;
  std::unique_ptr<void, int (*)(void *)> archive;
};

} // namespace gnn::io

#endif
