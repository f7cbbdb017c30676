#ifndef GNN_LIB_IO_DECODE_H
#define GNN_LIB_IO_DECODE_H

#include <string>
#include <string_view>

namespace gnn::io {

/// The most that a gzipped file, or a member of a zip archive, may expand to.
inline constexpr size_t kMaxDecompressedBytes = size_t{8} << 30;

inline constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

inline bool isGzip(std::string_view contents) { return contents.starts_with("\x1F\x8B"); }

std::string gunzip(std::string_view contents, size_t limit = kMaxDecompressedBytes);

/// Expands a zip member's data, which should come to `size` bytes.
std::string inflateMember(std::string_view contents, size_t size);

/// Removes a byte-order mark, and converts the text to UTF-8 if the mark is UTF-16's.
std::string decodeText(std::string contents);

} // namespace gnn::io

#endif
