#ifndef GNN_LIB_IO_ZIPCALLS_H
#define GNN_LIB_IO_ZIPCALLS_H

#include <zlib.h>

#include <minizip/ioapi.h>

#include <ostream>

namespace gnn::io {

/// Has minizip work in a buffer that is open for reading or for writing, rather than in a file.
inline zlib_filefunc64_def zipCallsFor(std::streambuf &buffer) {
  static constexpr auto bufferOf = [](void *file) { return static_cast<std::streambuf *>(file); };
  static constexpr auto seek = [](void *file, ZPOS64_T offset, std::ios::seekdir origin) {
    // The sum of a position and a damaged offset must not overflow.
    auto signedOffset = static_cast<std::streamoff>(std::min<ZPOS64_T>(offset, INT64_MAX / 2));
    std::streamoff position = bufferOf(file)->pubseekoff(signedOffset, origin, std::ios::in);
    if (position < 0)
      position = bufferOf(file)->pubseekoff(signedOffset, origin, std::ios::out);
    return position;
  };
  zlib_filefunc64_def calls{};
  calls.opaque = &buffer;
  calls.zopen64_file = [](void *opaque, const void *, int) { return opaque; };
  calls.zread_file = [](void *, void *file, void *bytes, uLong count) -> uLong {
    return bufferOf(file)->sgetn(static_cast<char *>(bytes), count);
  };
  // A stream keeps its failures to itself, so none is thrown into C.
  calls.zwrite_file = [](void *, void *file, const void *bytes, uLong count) -> uLong {
    return std::ostream(bufferOf(file)).write(static_cast<const char *>(bytes), count) ? count : 0;
  };
  calls.ztell64_file = [](void *, void *file) -> ZPOS64_T { return seek(file, 0, std::ios::cur); };
  calls.zseek64_file = [](void *, void *file, ZPOS64_T offset, int origin) -> long {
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
