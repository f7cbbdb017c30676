#include "runtime/Cuda/Units.h"

namespace gnn::runtime {

bool usesWgmma(std::string_view cuda) { return cuda.find("gnn::wgmma") != std::string_view::npos; }

std::map<std::string, std::string> splitIntoUnits(std::string_view cuda) {
  // How the CUDA printer starts and ends a kernel.
  constexpr std::string_view kStart = "\nextern \"C\" __global__ void __launch_bounds__(";
  constexpr std::string_view kEnd = "\n}\n";
  constexpr size_t kLongestShared = 20'000, kNone = std::string_view::npos;
  // The first kernel's comment is left out, so that no kernel's text depends on another's.
  std::string_view header = cuda.substr(0, cuda.rfind("\n\n", cuda.find(kStart)));
  std::map<std::string, std::string> units;
  std::string &others = units[""];
  for (size_t start = cuda.find(kStart); start != kNone && cuda.find(kEnd, start) != kNone;
       start = cuda.find(kStart)) {
    size_t end = cuda.find(kEnd, start) + kEnd.size();
    std::string_view kernel = cuda.substr(start, end - start);
    bool isSlow = usesWgmma(kernel) || kernel.size() > kLongestShared;
    if (isSlow) {
      std::string_view name = kernel.substr(kernel.find(") ") + 2);
      units[std::string(name.substr(0, name.find('(')))].append(header).append(kernel);
    }
    others.append(cuda.substr(0, isSlow ? start + 1 : end));
    cuda.remove_prefix(end);
  }
  others.append(cuda);
  return units;
}

} // namespace gnn::runtime
