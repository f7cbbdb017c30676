#ifndef GNN_LIB_IO_ZIPCALLS_H
#define GNN_LIB_IO_ZIPCALLS_H

#include <zlib.h>

#include <minizip/ioapi.h>

#include <cstdint>
#include <ostream>

namespace gnn::io {

/// Has minizip work in a buffer that is open for reading or for writing, rather than in a file.
/// Integer types are deduced, because Debian's minizip and conda-forge's have different ones.
inline zlib_filefunc64_def zipCallsFor(std::streambuf &buffer) {
  static constexpr auto bufferOf = [](void *file) { return static_cast<std::streambuf *>(file); };
  static constexpr auto seek = [](void *file, uint64_t offset, std::ios::seekdir origin) {
    // The sum of a position and a damaged offset must not overflow.
    auto signedOffset = static_cast<std::streamoff>(std::min<uint64_t>(offset, INT64_MAX / 2));
    std::streamoff position = bufferOf(file)->pubseekoff(signedOffset, origin, std::ios::in);
    if (position < 0)
      position = bufferOf(file)->pubseekoff(signedOffset, origin, std::ios::out);
    return position;
  };
  zlib_filefunc64_def calls{};
  calls.opaque = &buffer;
  calls.zopen64_file = [](void *opaque, const void *, int) { return opaque; };
  calls.zread_file = [](void *, void *file, void *bytes, auto count) -> decltype(count) {
    return bufferOf(file)->sgetn(static_cast<char *>(bytes), count);
  };
  // A stream keeps its failures to itself, so none is thrown into C.
  calls.zwrite_file = [](void *, void *file, const void *bytes, auto count) -> decltype(count) {
    return std::ostream(bufferOf(file)).write(static_cast<const char *>(bytes), count) ? count : 0;
  };
  using Position = decltype(calls.ztell64_file(nullptr, nullptr));
  calls.ztell64_file = [](void *, void *file) -> Position { return seek(file, 0, std::ios::cur); };
  calls.zseek64_file = [](void *, void *file, Position offset, int origin) -> long {
    return seek(file, offset,
                origin == ZLIB_FILEFUNC_SEEK_SET   ? std::ios::beg
                : origin == ZLIB_FILEFUNC_SEEK_CUR ? std::ios::cur
                                                   : std::ios::end) < 0;
  };
  calls.zclose_file = calls.zerror_file = [](void *, void *) { return 0; };
  return calls;
}

} // namespace gnn::io

#endif
