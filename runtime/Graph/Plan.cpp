#include "runtime/Graph/Plan.h"

#include "runtime/Support/Error.h"

namespace gnn::runtime {

bool PlanFormat::operator==(const PlanFormat &) const = default;
std::strong_ordering PlanFormat::operator<=>(const PlanFormat &) const = default;

void *Plan::array(const std::string &name) const {
  auto found = arrays.find(name);
  if (found == arrays.end())
    reject("the plan has no array named '", name, "'");
  return found->second.data();
}

int64_t Plan::count(const std::string &name) const {
  auto found = counts.find(name);
  if (found == counts.end())
    reject("the plan has no count named '", name, "'");
  return found->second;
}

} // namespace gnn::runtime
