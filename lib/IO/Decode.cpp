#include "lib/IO/Decode.h"

#include "runtime/Support/Error.h"

#define ZLIB_CONST
#include <iconv.h>
#include <zlib.h>

#include <array>
#include <functional>
#include <memory>
#include <optional>

namespace gnn::io {

using namespace runtime;

namespace {

/// The values are those by which zlib is told the wrapping.
enum class Wrapping : int8_t { Gzip = 16 + MAX_WBITS, None = -MAX_WBITS };

/// Hands the expanded bytes to `take` in blocks, unless they pass `limit`. Returns their number.
std::optional<size_t> expand(std::string_view contents, Wrapping wrapping, size_t limit,
                             const std::function<void(std::string_view)> &take) {
  z_stream stream{};
  if (inflateInit2(&stream, static_cast<int>(wrapping)) != Z_OK)
    throw std::bad_alloc();
  std::unique_ptr<z_stream, int (*)(z_stream *)> end(&stream, inflateEnd);
  size_t total = 0;
  std::array<char, 1 << 16> block;
  while (true) {
    auto offered = static_cast<uInt>(std::min<size_t>(contents.size(), 1 << 30));
    stream.next_in = reinterpret_cast<const Bytef *>(contents.data());
    stream.avail_in = offered;
    stream.next_out = reinterpret_cast<Bytef *>(block.data());
    stream.avail_out = block.size();
    int status = inflate(&stream, Z_NO_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END)
      reject(wrapping == Wrapping::Gzip ? "the gzip data is " : "it is ",
             status == Z_BUF_ERROR ? "cut short" : "damaged");
    contents.remove_prefix(offered - stream.avail_in);
    size_t count = block.size() - stream.avail_out;
    total += count;
    if (total > limit)
      return std::nullopt;
    take({block.data(), count});
    if (status == Z_STREAM_END) {
      if (contents.find_first_not_of('\0') == std::string_view::npos)
        return total;
      inflateReset(&stream); // Another member follows, as after `cat a.gz b.gz`.
    }
  }
}

} // namespace

std::string gunzip(std::string_view contents, size_t limit) {
  std::string expanded;
  auto keep = [&](std::string_view block) { expanded += block; };
  // A gzip file stores its size only modulo 4 GiB. So one that could well pass the limit, or that
  // expands more than graphs do, is first measured without being kept.
  constexpr size_t kUsualRatio = 16;
  if (size_t usual = contents.size() * kUsualRatio;
      usual < limit && expand(contents, Wrapping::Gzip, usual, keep))
    return expanded;
  std::string().swap(expanded);
  std::optional<size_t> size = expand(contents, Wrapping::Gzip, limit, [](std::string_view) {});
  if (!size)
    reject("it expands to more than the limit of ", limit, " bytes; unpack it first");
  expanded.reserve(*size);
  expand(contents, Wrapping::Gzip, limit, keep);
  return expanded;
}

std::string inflateMember(std::string_view contents, size_t size) {
  if (size > kMaxDecompressedBytes)
    reject("it expands to more than the limit of ", kMaxDecompressedBytes,
           " bytes; save it uncompressed");
  // Deflate expands no further than this, which makes a damaged size harmless.
  constexpr size_t kHighestRatio = 1032;
  std::string expanded;
  expanded.reserve(std::min(size, contents.size() * kHighestRatio));
  if (expand(contents, Wrapping::None, size, [&](std::string_view block) { expanded += block; }) !=
      size)
    reject("it is damaged");
  return expanded;
}

std::string decodeText(std::string contents) {
  if (contents.starts_with(kByteOrderMark))
    contents.erase(0, kByteOrderMark.size());
  if (!contents.starts_with("\xFF\xFE") && !contents.starts_with("\xFE\xFF"))
    return contents;
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  if (reinterpret_cast<intptr_t>(converter) == -1)
    reject("this system can't convert UTF-16; save the file as UTF-8");
  std::unique_ptr<void, int (*)(iconv_t)> close(converter, iconv_close);
  std::string text(contents.size() / 2 * 3, '\0');
  char *from = contents.data();
  char *to = text.data();
  size_t unread = contents.size();
  size_t room = text.size();
  if (iconv(converter, &from, &unread, &to, &room) == static_cast<size_t>(-1))
    reject("the UTF-16 text is damaged at byte ", contents.size() - unread);
  text.resize(text.size() - room);
  return text;
}

} // namespace gnn::io
