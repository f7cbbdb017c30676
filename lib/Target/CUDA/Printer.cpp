#include "lib/Target/CUDA/Printer.h"

#include "lib/Target/CUDA/Memory.h"
#include "lib/Target/CUDA/Names.h"
#include "lib/Target/CUDA/SourceWriter.h"
#include "lib/Target/CUDA/Spelling.h"
#include "lib/Target/CUDA/Subset.h"
#include "lib/Target/CUDA/Temporaries.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include "runtime/Device/DeviceHeader.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace gnn::cuda {

/// The ops of a block that get lines of their own.
static SmallVector<Operation *> statementsOf(Block *block) {
  SmallVector<Operation *> statements;
  for (Operation &op : *block)
    if (!isInlined(&op) && !op.hasTrait<OpTrait::IsTerminator>())
      statements.push_back(&op);
  return statements;
}

/// `float *` or `const float *`.
static std::string pointerType(Value pointer) {
  Type element = cast<kernel::PointerType>(pointer.getType()).getElementType();
  return (isWrittenThrough(pointer) ? "" : "const ") + typeName(element).str() + " *";
}

namespace {

class KernelPrinter {
public:
  explicit KernelPrinter(raw_ostream &out) : writer(out) {}

  void print(kernel::FuncOp kernel) {
    if (std::optional<StringRef> summary = kernel.getSummary())
      writer.comment(*summary);
    std::string bounds = std::to_string(kernel.getThreads());
    if (std::optional<uint32_t> blocks = kernel.getMinBlocks())
      bounds += ", " + std::to_string(*blocks);

    std::string header = "extern \"C\" __global__ void __launch_bounds__(" + bounds + ") " +
                         kernel.getSymName().str() + "(";
    for (BlockArgument parameter : kernel.getBody()->getArguments()) {
      writer.line(header + (parameter.getArgNumber() == 0 ? "" : ","));
      bool isPointer = isa<kernel::PointerType>(parameter.getType());
      header = "    " + (isPointer ? pointerType(parameter) + "__restrict__ " : "int ") +
               nameOf(parameter).str();
    }
    writer.open(header + ")");
    print(kernel.getBody());
    writer.close();
  }

private:
  void print(Block *block) {
    SmallVector<Operation *> statements = statementsOf(block);
    for (size_t i = 0; i < statements.size(); ++i) {
      auto next =
          i + 1 < statements.size() ? dyn_cast<kernel::StoreOp>(statements[i + 1]) : nullptr;
      if (next && initializes(next, statements[i])) {
        writer.line(typeName(next.getValue().getType()) + " " + nameOf(next.getPointer()) + " = " +
                    spell(next.getValue()).text + ";");
        ++i;
        continue;
      }
      llvm::TypeSwitch<Operation *>(statements[i])
          .Case<kernel::LetOp, kernel::LocalOp, kernel::SharedOp, kernel::StoreOp, scf::ForOp,
                scf::IfOp, scf::WhileOp>([&](auto op) { print(op); })
          .Case([&](kernel::CommentOp op) { writer.comment(op.getText()); })
          .Default([&](Operation *primitive) { writer.line(spellCall(primitive).text + ";"); });
    }
  }

  static bool initializes(kernel::StoreOp store, Operation *declaration) {
    auto local = dyn_cast<kernel::LocalOp>(declaration);
    return local && !local.getZeroed() && store.getPointer() == local && isVariable(local);
  }

  void print(kernel::LetOp let) {
    std::string type = isa<kernel::PointerType>(let.getType())
                           ? pointerType(let)
                           : "const " + typeName(let.getType()).str() + " ";
    writer.line(type + let.getName() + " = " + spell(let.getValue()).text + ";");
  }

  void print(kernel::LocalOp local) {
    Type element = local.getType().getElementType();
    std::string declaration = (typeName(element) + " " + local.getName()).str();
    if (std::optional<uint32_t> size = local.getSize())
      declaration = "alignas(16) " + declaration + "[" + std::to_string(*size) + "]";
    if (local.getZeroed()) {
      bool isNumber = !local.getSize() && (element.isF32() || element.isInteger());
      declaration += !isNumber ? " = {}" : element.isInteger(1) ? " = false" : " = 0";
    }
    writer.line(declaration + ";");
  }

  void print(kernel::SharedOp array) {
    StringRef element = typeName(array.getType().getElementType());
    writer.line(element + " *" + array.getName() + " = gnn::shared_array<" + element + ">(" +
                Twine(array.getOffsetAttr().getInt()) + ");");
  }

  void print(kernel::StoreOp store) {
    std::string element = spellElement(store.getPointer(), store.getIndex()).text;
    Operation *update = store.getValue().getDefiningOp();
    // Within one statement, equal text is the same element.
    if (update && !plainOperator(update).empty() && spell(update->getOperand(0)).text == element)
      writer.line(element + " " + plainOperator(update) + "= " + spell(update->getOperand(1)).text +
                  ";");
    else
      writer.line(element + " = " + spell(store.getValue()).text + ";");
  }

  void print(scf::ForOp loop) {
    constexpr StringRef unroll = kernel::KernelDialect::UnrollAttrHelper::getNameStr();
    if (auto attribute = loop->getAttrOfType<IntegerAttr>(unroll)) {
      uint64_t factor = attribute.getValue().getZExtValue();
      writer.directive("#pragma unroll" + (factor == 0 ? "" : " " + std::to_string(factor)));
    }
    Value counter = loop.getInductionVar();
    std::string name = nameOf(counter).str();
    std::string step = matchPattern(loop.getStep(), m_One())
                           ? "++" + name
                           : name + " += " + spell(loop.getStep()).text;
    writer.open("for (" + typeName(counter.getType()) + " " + name + " = " +
                spell(loop.getLowerBound()).text + "; " +
                binary({name}, "<", spell(loop.getUpperBound())).text + "; " + step + ")");
    print(loop.getBody());
    writer.close();
  }

  void print(scf::IfOp branch) {
    if (statementsOf(branch.thenBlock()).empty() && branch.elseBlock()) {
      writer.open("if (" + spellNegation(branch.getCondition()).text + ")");
      print(branch.elseBlock());
    } else {
      writer.open("if (" + spell(branch.getCondition()).text + ")");
      printBranches(branch);
    }
    writer.close();
  }

  void printBranches(scf::IfOp branch) {
    print(branch.thenBlock());
    if (!branch.elseBlock())
      return;
    SmallVector<Operation *> otherwise = statementsOf(branch.elseBlock());
    if (auto next = otherwise.size() == 1 ? dyn_cast<scf::IfOp>(otherwise.front()) : nullptr) {
      writer.reopen("else if (" + spell(next.getCondition()).text + ")");
      printBranches(next);
    } else if (!otherwise.empty()) {
      writer.reopen("else");
      print(branch.elseBlock());
    }
  }

  void print(scf::WhileOp loop) {
    Value condition = loop.getConditionOp().getCondition();
    if (statementsOf(loop.getBeforeBody()).empty()) {
      writer.open("while (" + spell(condition).text + ")");
    } else {
      writer.open("while (true)");
      print(loop.getBeforeBody());
      writer.line("if (" + spellNegation(condition).text + ") break;");
    }
    print(loop.getAfterBody());
    writer.close();
  }

  SourceWriter writer;
};

} // namespace

static LogicalResult notPrepared(Location location, const Twine &reason) {
  return emitError(location) << reason << ": run --gnn-prepare-for-emission before printing CUDA";
}

/// Checks that preparation has no decision left to make.
static LogicalResult verifyPrepared(kernel::FuncOp kernel) {
  if (failed(verifySubset(kernel)))
    return failure();
  WalkResult carried = kernel.getBody()->walk([](Operation *op) {
    if (isa<scf::YieldOp, scf::ConditionOp>(op) &&
        op->getNumOperands() > (isa<scf::ConditionOp>(op) ? 1 : 0))
      return WalkResult(notPrepared(op->getParentOp()->getLoc(), "this op carries values"));
    return WalkResult::advance();
  });
  if (carried.wasInterrupted())
    return failure();
  if (SmallVector<Value> values = findTemporaries(kernel); !values.empty())
    return notPrepared(values.back().getLoc(), "this value needs a name");
  if (auto renames = findValueRenames(kernel); !renames.empty())
    return notPrepared(renames.front().first.getLoc(), "this name is missing, illegal or taken");

  FailureOr<SharedLayout> layout = layOutSharedMemory(kernel);
  if (failed(layout))
    return failure();
  if (kernel.getSharedBytes() != layout->bytes || llvm::any_of(layout->offsets, [](auto each) {
        return each.first.getOffset() != each.second;
      }))
    return notPrepared(kernel.getLoc(), "this kernel's shared memory is not laid out");
  return success();
}

} // namespace gnn::cuda

LogicalResult gnn::printCuda(ModuleOp module, raw_ostream &out) {
  if (auto renames = cuda::findKernelRenames(module); !renames.empty())
    return cuda::notPrepared(renames.front().first.getLoc(),
                             "this kernel's name is illegal or taken");
  for (auto kernel : module.getOps<kernel::FuncOp>())
    if (failed(cuda::verifyPrepared(kernel)))
      return failure();

  out << runtime::deviceHeader();
  for (auto kernel : module.getOps<kernel::FuncOp>())
    cuda::KernelPrinter(out << '\n').print(kernel);
  return success();
}
