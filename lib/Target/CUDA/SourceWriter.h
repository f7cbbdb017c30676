#ifndef GNN_LIB_TARGET_CUDA_SOURCEWRITER_H
#define GNN_LIB_TARGET_CUDA_SOURCEWRITER_H

#include "llvm/ADT/Twine.h"
#include "llvm/Support/raw_ostream.h"

namespace gnn::cuda {

/// Writes C++ a line at a time, indented and wrapped.
class SourceWriter {
public:
  explicit SourceWriter(llvm::raw_ostream &out) : out(out) {}

  /// Code, with no comment that holds a space.
  void line(const llvm::Twine &code);

  /// A directive, which is never indented or wrapped.
  void directive(const llvm::Twine &text);

  /// Any text. It starts a paragraph, and nothing in it can end or extend the comment.
  void comment(llvm::StringRef text);

  /// Writes `header {`, and indents what follows.
  void open(const llvm::Twine &header);

  /// Writes `} header {`.
  void reopen(const llvm::Twine &header);

  void close();

private:
  size_t indent() const { return 2 * depth; }

  llvm::raw_ostream &out;
  size_t depth = 0;
  bool atParagraphStart = true;
};

} // namespace gnn::cuda

#endif
