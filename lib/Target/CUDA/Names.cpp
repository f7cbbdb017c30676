#include "lib/Target/CUDA/Names.h"

#include "lib/Target/CUDA/ReservedNames.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"

using namespace mlir;

namespace gnn::cuda {

static constexpr StringRef counterName = kernel::KernelDialect::NameAttrHelper::getNameStr();

StringRef nameOf(Value value) {
  StringAttr name;
  if (auto argument = dyn_cast<BlockArgument>(value)) {
    Operation *owner = argument.getOwner()->getParentOp();
    auto kernel = dyn_cast<kernel::FuncOp>(owner);
    name = kernel ? cast<StringAttr>(kernel.getParameterNames()[argument.getArgNumber()])
                  : owner->getAttrOfType<StringAttr>(counterName);
  } else if (isa<kernel::LetOp, kernel::LocalOp, kernel::SharedOp>(value.getDefiningOp())) {
    name = value.getDefiningOp()->getAttrOfType<StringAttr>("name");
  }
  return name ? name.getValue() : "";
}

void setName(Value value, StringRef name) {
  auto attribute = StringAttr::get(value.getContext(), name);
  if (Operation *op = value.getDefiningOp()) {
    op->setAttr("name", attribute);
    return;
  }
  Operation *owner = value.getParentBlock()->getParentOp();
  if (auto kernel = dyn_cast<kernel::FuncOp>(owner)) {
    SmallVector<Attribute> names(kernel.getParameterNames().getValue());
    names[cast<BlockArgument>(value).getArgNumber()] = attribute;
    kernel.setParameterNamesAttr(ArrayAttr::get(value.getContext(), names));
  } else {
    owner->setAttr(counterName, attribute);
  }
}

/// Lower-case words joined by single underscores. That form alone rules out nearly every macro,
/// CUDA's built-in variables, and the names that C++ reserves for the implementation.
static std::string toIdentifier(StringRef text, StringRef fallback) {
  std::string name;
  for (char c : text)
    if (llvm::isAlnum(c))
      name += llvm::toLower(c);
    else if (!name.empty() && name.back() != '_')
      name += '_';
  if (name.ends_with('_'))
    name.pop_back();
  if (name.empty())
    return fallback.str();
  return llvm::isDigit(name.front()) ? (fallback + "_" + name).str() : name;
}

/// Tries `wanted`, `wanted_2`, `wanted_3`, ..., but for the first `tried`, and counts its tries.
static std::string firstFree(const std::string &wanted, int &tried,
                             function_ref<bool(StringRef)> isTaken) {
  while (true) {
    std::string name = ++tried == 1 ? wanted : wanted + "_" + std::to_string(tried);
    if (!isTaken(name))
      return name;
  }
}

namespace {

class ValueNamer {
public:
  /// An op's regions are separate scopes, except a `while`'s two, which print as one block.
  void visit(Operation *op) {
    if (isa<kernel::LetOp, kernel::LocalOp, kernel::SharedOp>(op))
      declare(op->getResult(0));
    size_t outer = declared.size();
    for (Region &region : op->getRegions()) {
      for (Value argument : region.getArguments())
        declare(argument);
      for (Operation &nested : region.getOps())
        visit(&nested);
      if (!isa<scf::WhileOp>(op))
        closeScope(outer);
    }
    closeScope(outer);
  }

  SmallVector<std::pair<Value, std::string>> takeRenames() { return std::move(renames); }

private:
  void declare(Value value) {
    StringRef fallback = "value";
    if (isa<BlockArgument>(value) && isa<scf::ForOp>(value.getParentBlock()->getParentOp()))
      fallback = !inScope.contains("i") ? "i" : !inScope.contains("j") ? "j" : "k";
    std::string wanted = toIdentifier(nameOf(value), fallback);
    int &tried = takenCounts[wanted];
    int triedBefore = tried;
    std::string name = firstFree(wanted, tried, [&](StringRef name) {
      return isReservedInKernels(name) || inScope.contains(name);
    });
    inScope.insert(name);
    declared.push_back({name, wanted, triedBefore});
    if (name != nameOf(value))
      renames.emplace_back(value, name);
  }

  void closeScope(size_t outer) {
    while (declared.size() > outer) {
      Declaration last = declared.pop_back_val();
      inScope.erase(last.name);
      takenCounts[last.wanted] = last.triedBefore;
    }
  }

  struct Declaration {
    std::string name;
    std::string wanted;
    int triedBefore;
  };

  SmallVector<Declaration, 0> declared;
  /// For each wanted name, how many of its numbered forms are known to be taken.
  llvm::StringMap<int> takenCounts;
  llvm::StringSet<> inScope;
  SmallVector<std::pair<Value, std::string>> renames;
};

} // namespace

SmallVector<std::pair<Value, std::string>> findValueRenames(kernel::FuncOp kernel) {
  ValueNamer namer;
  namer.visit(kernel);
  return namer.takeRenames();
}

SmallVector<std::pair<kernel::FuncOp, std::string>> findKernelRenames(ModuleOp module) {
  SymbolTable symbols(module);
  llvm::StringSet<> chosen;
  SmallVector<std::pair<kernel::FuncOp, std::string>> renames;
  for (auto kernel : module.getOps<kernel::FuncOp>()) {
    StringRef own = kernel.getSymName();
    int tried = 0;
    std::string name = firstFree(toIdentifier(own, "kernel"), tried, [&](StringRef name) {
      return isReservedAtFileScope(name) || chosen.contains(name) ||
             (name != own && symbols.lookup(name));
    });
    chosen.insert(name);
    if (name != own)
      renames.emplace_back(kernel, name);
  }
  return renames;
}

} // namespace gnn::cuda
