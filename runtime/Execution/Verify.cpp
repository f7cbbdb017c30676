// The checks on an executable that need no graph.

#include "runtime/Execution/Arch.h"
#include "runtime/Execution/Executable.h"
#include "runtime/Support/Error.h"

#include <limits>

namespace gnn::runtime {
namespace {

constexpr int64_t kMaxSize = std::numeric_limits<int32_t>::max();
constexpr int kMaxThreads = 1024;
constexpr int kMaxSlabs = 65535;

class Verifier {
public:
  explicit Verifier(const Executable &executable) : executable(executable) {}

  void run() {
    subject = "the signature";
    check(GraphPath());
    for (const auto &[one, other] : executable.signature.equalCounts) {
      check(one);
      check(other);
    }
    subject = "a plan";
    for (const PlanFormat &format : executable.plans)
      check(format.graph);
    for (const auto *ports : {&executable.signature.inputs, &executable.signature.outputs})
      for (const Port &port : *ports) {
        subject = concat("tensor '", port.name, "'");
        checkShape(port.shape);
        bufferTypes.push_back(port.type);
      }
    for (const ScratchBuffer &buffer : executable.scratch) {
      subject = concat("buffer ", bufferTypes.size());
      checkShape(buffer.shape);
      bufferTypes.push_back(buffer.type);
    }
    for (size_t i = 0; i < executable.steps.size(); ++i) {
      subject = concat("step ", i);
      check(executable.steps[i]);
    }
  }

private:
  template <typename... Parts>
  [[noreturn]] void fail(const Parts &...parts) const {
    reject("invalid executable: ", subject, ": ", parts...);
  }

  void checkRange(const char *what, int64_t value, int64_t least, int64_t most) const {
    if (value < least || value > most)
      fail(what, " is ", value, ", but must be from ", least, " to ", most);
  }

  void checkIndex(const char *what, int index, size_t count) const {
    if (index < 0 || static_cast<size_t>(index) >= count)
      fail("there is no ", what, " ", index, " among the ", count, " declared");
  }

  template <typename Dimension>
  void checkShape(const std::vector<Dimension> &shape) const {
    for (const Dimension &dimension : shape)
      check(dimension);
  }

  template <typename... Alternatives>
  void check(const std::variant<Alternatives...> &value) const {
    std::visit([this](const auto &alternative) { this->check(alternative); }, value);
  }

  void check(int64_t size) const { checkRange("a size", size, 0, kMaxSize); }

  void check(const GraphPath &graph) const {
    checkIndex("graph", graph.given, executable.signature.graphs.size());
  }

  void check(const Extent &extent) const {
    check(extent.graph);
    if (extent.count == Count::Nodes && !executable.signature.needsSquareGraph)
      fail("it counts nodes, but the signature doesn't ask for a square graph");
  }

  void check(const PlanCount &count) const {
    checkIndex("plan", count.plan, executable.plans.size());
  }

  void check(const Parts &parts) const {
    check(parts.extent);
    checkRange("every", parts.rows, 1, kMaxSize);
    checkRange("most", parts.most, 1, kMaxSize);
  }

  void check(const PlanArray &array) const {
    checkIndex("plan", array.plan, executable.plans.size());
  }

  void check(BufferRef buffer) const { checkIndex("buffer", buffer.index, bufferTypes.size()); }

  void check(const Launch &launch) const {
    if (launch.kernel.empty())
      fail("the kernel has no name");
    checkRange("threads", launch.threads, 1, kMaxThreads);
    checkRange("shared_bytes", launch.sharedBytes, 0, kMaxSize);
    checkRange("items_per_block", launch.itemsPerBlock, 1, kMaxSize);
    checkRange("slabs", launch.slabs, 1, kMaxSlabs);
    check(launch.items);
    for (const Launch::Argument &argument : launch.arguments)
      check(argument);
  }

  void check(const Matmul &matmul) const {
    checkProduct(matmul.features, matmul.weight, matmul.result, matmul.result);
  }

  void check(const Outer &outer) const {
    checkProduct(outer.left, outer.right, outer.partials, outer.left);
    if (ElementType type = bufferTypes[outer.partials.index]; type != ElementType::F32)
      fail("partial sums are float32, not ", nameOf(type));
  }

  /// Both factors must have the type of `typed`.
  void checkProduct(BufferRef first, BufferRef second, BufferRef result, BufferRef typed) const {
    for (BufferRef operand : {first, second, result})
      check(operand);
    ElementType type = bufferTypes[typed.index];
    if (!isFloat(type) || type == ElementType::F64)
      fail("a product is float16, bfloat16 or float32, not ", nameOf(type));
    for (BufferRef factor : {first, second}) {
      if (bufferTypes[factor.index] != type)
        fail("a factor is ", nameOf(bufferTypes[factor.index]), ", but the product is ",
             nameOf(type));
      if (factor.index == result.index)
        fail("the product would overwrite its own factor");
    }
    auto index = static_cast<size_t>(result.index);
    if (index < executable.signature.inputs.size())
      fail("the product would overwrite an input");
    size_t ports = bufferTypes.size() - executable.scratch.size();
    if (index >= ports && executable.scratch[index - ports].kept)
      fail("the product would overwrite a kept buffer");
  }

  const Executable &executable;
  std::vector<ElementType> bufferTypes;
  std::string subject;
};

} // namespace

void Executable::verify() const {
  Arch::parse(arch);
  Verifier(*this).run();
}

} // namespace gnn::runtime
