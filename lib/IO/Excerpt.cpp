#include "lib/IO/File.h"

#include <boost/locale/utf.hpp>

#include <iterator>

namespace gnn::io {

using namespace runtime;

std::string excerpt(std::string_view text) {
  namespace utf = boost::locale::utf;
  using Utf8 = utf::utf_traits<char>;
  constexpr size_t kLongest = 60;
  constexpr utf::code_point kReplacement = 0xFFFD;
  std::string shown;
  const auto *at = text.begin();
  for (size_t count = 0; count < kLongest && at != text.end(); ++count) {
    const auto *start = at;
    utf::code_point character = Utf8::decode(at, text.end());
    bool isValid = utf::is_valid_codepoint(character);
    if (!isValid)
      at = start + 1;
    // A terminal would act on a control character.
    bool isControl = character < ' ' || (character >= 0x7F && character < 0xA0);
    if (!isValid || isControl)
      character = character == '\t' ? ' ' : kReplacement;
    Utf8::encode(character, std::back_inserter(shown));
  }
  return concat("'", shown, at != text.end() ? "...'" : "'");
}

} // namespace gnn::io
