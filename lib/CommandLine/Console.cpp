#include "lib/CommandLine/Console.h"

#include <algorithm>

namespace gnn::cli {

using runtime::concat;

int exitStatusOf(const std::function<void()> &tool) {
  try {
    tool();
    if (!std::cout.flush())
      runtime::reject("standard output can't be written");
    return EXIT_SUCCESS;
  } catch (const Diagnosed &) {
    return EXIT_FAILURE;
  } catch (const std::bad_alloc &) {
    std::cerr << "error: out of memory\n";
  } catch (const std::exception &error) {
    std::cerr << "error: " << error.what() << '\n';
  }
  return EXIT_FAILURE;
}

std::string listNames(std::span<const std::string> names) {
  constexpr size_t kMostNames = 12;
  std::string list;
  for (const std::string &name : names.first(std::min(names.size(), kMostNames)))
    list += concat(list.empty() ? "'" : ", '", name, "'");
  return names.size() > kMostNames ? concat(list, " and ", names.size() - kMostNames, " more")
                                   : list;
}

} // namespace gnn::cli
