#include "lib/Target/CUDA/SourceWriter.h"

#include "lib/Target/CUDA/Expression.h"
#include "llvm/ADT/StringExtras.h"

using llvm::StringRef;
using llvm::Twine;

namespace gnn::cuda {

static constexpr size_t columns = 100;
static constexpr size_t continuationIndent = 4;

/// The space at which to end a line that has `room` columns: the one after the loosest operator in
/// the fewest brackets, among those that leave the line well filled. `npos` if there is none.
static size_t findBreak(StringRef code, size_t room) {
  size_t best = StringRef::npos;
  std::pair<int, int> lowestCost;
  int brackets = 0;
  for (auto [position, c] : llvm::enumerate(code)) {
    brackets += static_cast<int>(c == '(' || c == '[') - static_cast<int>(c == ')' || c == ']');
    if (c != ' ')
      continue;
    if (position > room && best != StringRef::npos)
      break;
    StringRef before = code.take_front(position);
    std::optional<Precedence> precedence = operatorPrecedence(before.rsplit(' ').second);
    if (!precedence && !before.ends_with(",") && !before.ends_with(";") && !before.ends_with("="))
      continue;
    std::pair cost(brackets, precedence ? static_cast<int>(*precedence) : -1);
    if (best == StringRef::npos || best < room / 3 || cost <= lowestCost) {
      best = position;
      lowestCost = cost;
    }
  }
  return best;
}

void SourceWriter::line(const Twine &code) {
  std::string text = code.str();
  StringRef rest = text;
  size_t margin = indent();
  while (margin + rest.size() > columns) {
    size_t end = findBreak(rest, columns - std::min(margin, columns / 2));
    if (end == StringRef::npos)
      break;
    out.indent(margin) << rest.take_front(end) << '\n';
    rest = rest.drop_front(end + 1);
    margin = indent() + continuationIndent;
  }
  out.indent(margin) << rest << '\n';
  atParagraphStart = false;
}

void SourceWriter::directive(const Twine &text) { out << text << '\n'; }

/// Printable ASCII, without the backslash, or its trigraph, that would join the next line to this.
static std::string toCommentText(StringRef text) {
  std::string safe;
  for (char c : text) {
    bool joinsLines = c == '\\' || (c == '/' && safe.ends_with("??"));
    safe += llvm::isSpace(c) ? ' ' : llvm::isPrint(c) && !joinsLines ? c : '_';
  }
  return safe;
}

void SourceWriter::comment(StringRef text) {
  if (!atParagraphStart)
    out << '\n';
  std::string safe = toCommentText(text), current = "//";
  llvm::SmallVector<StringRef> words;
  llvm::SplitString(safe, words, " ");
  for (StringRef word : words) {
    if (current != "//" && indent() + current.size() + 1 + word.size() > columns)
      out.indent(indent()) << std::exchange(current, "//") << '\n';
    current += " " + word.str();
  }
  out.indent(indent()) << current << '\n';
  atParagraphStart = true;
}

void SourceWriter::open(const Twine &header) {
  line(header + " {");
  ++depth;
  atParagraphStart = true;
}

void SourceWriter::reopen(const Twine &header) {
  --depth;
  open("} " + header);
}

void SourceWriter::close() {
  --depth;
  line("}");
}

} // namespace gnn::cuda
