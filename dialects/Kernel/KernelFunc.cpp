#include "dialects/Kernel/KernelOps.h"

using namespace mlir;

namespace gnn::kernel {

void FuncOp::build(OpBuilder &builder, OperationState &state, StringRef name, int threads) {
  Properties &properties = state.getOrAddProperties<Properties>();
  properties.setSymName(builder.getStringAttr(name));
  properties.setParameterNames(builder.getArrayAttr({}));
  properties.setThreads(builder.getI32IntegerAttr(threads));
  state.addRegion()->emplaceBlock();
}

BlockArgument FuncOp::addParameter(StringRef name, Type type) {
  SmallVector<Attribute> names(getParameterNames().getValue());
  names.push_back(StringAttr::get(getContext(), name));
  setParameterNamesAttr(ArrayAttr::get(getContext(), names));
  return getBody()->addArgument(type, getLoc());
}

void FuncOp::getAsmBlockArgumentNames(Region &region, OpAsmSetValueNameFn setName) {
  for (auto [parameter, name] :
       llvm::zip(region.getArguments(), getParameterNames().getAsValueRange<StringAttr>()))
    setName(parameter, name);
}

ParseResult FuncOp::parse(OpAsmParser &parser, OperationState &state) {
  Properties &properties = state.getOrAddProperties<Properties>();
  SmallVector<OpAsmParser::Argument> parameters;
  SmallVector<Attribute> names;
  auto parseParameter = [&]() -> ParseResult {
    std::string name;
    OpAsmParser::Argument &parameter = parameters.emplace_back();
    if (parser.parseArgument(parameter, /*allowType=*/true) || parser.parseString(&name))
      return failure();
    names.push_back(parser.getBuilder().getStringAttr(name));
    return success();
  };
  Type i32 = parser.getBuilder().getI32Type();
  auto parseOptional = [&](StringRef keyword, auto &attribute, Type type) -> ParseResult {
    if (failed(parser.parseOptionalKeyword(keyword)))
      return success();
    return parser.parseAttribute(attribute, type);
  };

  Region &body = *state.addRegion();
  if (parser.parseSymbolName(properties.sym_name) ||
      parser.parseCommaSeparatedList(OpAsmParser::Delimiter::Paren, parseParameter) ||
      parser.parseKeyword("threads") || parser.parseAttribute(properties.threads, i32) ||
      parseOptional("min_blocks", properties.min_blocks, i32) ||
      parseOptional("shared_bytes", properties.shared_bytes, i32) ||
      parseOptional("summary", properties.summary, Type()) ||
      parser.parseOptionalAttrDictWithKeyword(state.attributes) ||
      parser.parseRegion(body, parameters))
    return failure();
  if (body.empty())
    body.emplaceBlock();
  properties.setParameterNames(parser.getBuilder().getArrayAttr(names));
  return success();
}

void FuncOp::print(OpAsmPrinter &printer) {
  printer << ' ';
  printer.printSymbolName(getSymName());
  printer << '(';
  llvm::interleaveComma(getBody()->getArguments(), printer, [&](BlockArgument parameter) {
    printer.printRegionArgument(parameter);
    printer << ' ' << getParameterNames()[parameter.getArgNumber()];
  });
  printer << ") threads " << getThreads();
  if (auto blocks = getMinBlocks())
    printer << " min_blocks " << *blocks;
  if (auto bytes = getSharedBytes())
    printer << " shared_bytes " << *bytes;
  if (StringAttr summary = getSummaryAttr())
    printer << " summary " << summary;
  printer.printOptionalAttrDictWithKeyword((*this)->getAttrs(), getAttributeNames());
  printer << ' ';
  printer.printRegion(getBodyRegion(), /*printEntryBlockArgs=*/false);
}

LogicalResult FuncOp::verify() {
  constexpr int maxThreads = 1024;
  int64_t threads = getThreadsAttr().getInt();
  if (threads < 1 || threads > maxThreads)
    return emitOpError() << "needs from 1 to " << maxThreads << " threads, but has " << threads;
  if (IntegerAttr blocks = getMinBlocksAttr(); blocks && blocks.getInt() < 1)
    return emitOpError() << "needs a positive min_blocks, but has " << blocks.getInt();
  if (IntegerAttr bytes = getSharedBytesAttr(); bytes && bytes.getInt() < 0)
    return emitOpError() << "needs a shared_bytes of 0 or more, but has " << bytes.getInt();

  Block::BlockArgListType parameters = getBody()->getArguments();
  if (parameters.size() != getParameterNames().size())
    return emitOpError() << "has " << parameters.size() << " parameters, but "
                         << getParameterNames().size() << " parameter names";
  for (auto [type, name] : llvm::zip(getBody()->getArgumentTypes(), getParameterNames())) {
    auto pointer = dyn_cast<PointerType>(type);
    if (pointer ? pointer.getSpace() != MemorySpace::Global : !type.isSignlessInteger(32))
      return emitOpError() << "takes global pointers and i32s, but parameter " << name << " is "
                           << type;
  }
  return success();
}

} // namespace gnn::kernel
