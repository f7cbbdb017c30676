#ifndef GNN_LIB_COMMANDLINE_CONSOLE_H
#define GNN_LIB_COMMANDLINE_CONSOLE_H

#include "runtime/Support/Error.h"

#include <functional>
#include <iostream>
#include <span>

namespace gnn::cli {

/// Says what was done, on standard output.
template <typename... Parts>
void report(const Parts &...parts) {
  std::cout << runtime::concat(parts...) << '\n' << std::flush;
}

/// Says what the user might not expect, on standard error.
template <typename... Parts>
void note(const Parts &...parts) {
  std::cerr << runtime::concat("note: ", parts..., '\n');
}

/// A failure that an MLIR diagnostic has explained already.
struct Diagnosed : std::exception {};

/// Runs a tool, and reports what it throws.
int exitStatusOf(const std::function<void()> &tool);

/// "'a', 'b' and 3 more"
std::string listNames(std::span<const std::string> names);

} // namespace gnn::cli

#endif
