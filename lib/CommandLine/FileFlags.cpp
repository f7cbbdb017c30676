#include "lib/CommandLine/FileFlags.h"

#include "lib/IO/File.h"

#include "llvm/Support/CommandLine.h"

namespace gnn::cli {

static bool isFlag(llvm::StringRef argument) {
  return argument.size() > 1 && argument.starts_with('-');
}

static bool takesFile(llvm::StringRef flag) {
  const llvm::cl::Option *option = llvm::cl::getRegisteredOptions().lookup(flag.ltrim('-'));
  return option && (option->ValueStr == "FILE" || option->ValueStr == "MAP");
}

void rejectFlagsAsFileNames(llvm::ArrayRef<const char *> arguments) {
  for (size_t i = 1; i + 1 < arguments.size() && llvm::StringRef(arguments[i]) != "--"; ++i)
    if (isFlag(arguments[i]) && takesFile(arguments[i]) && isFlag(arguments[i + 1]))
      runtime::reject(arguments[i], " needs a file name, but is followed by the flag ",
                      io::excerpt(arguments[i + 1]), "; if that is a file, put ./ before it");
}

} // namespace gnn::cli
