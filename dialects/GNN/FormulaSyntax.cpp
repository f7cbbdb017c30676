// The syntax of the ops whose inputs each name an argument of a formula region.

#include "dialects/GNN/GNNOps.h"

using namespace mlir;

namespace gnn {

using Arguments = SmallVector<OpAsmParser::Argument>;

static ParseResult parseTypedOperand(OpAsmParser &parser, OperationState &state) {
  OpAsmParser::UnresolvedOperand operand;
  Type type;
  return failure(parser.parseOperand(operand) || parser.parseColonType(type) ||
                 parser.resolveOperand(operand, type, state.operands));
}

/// Parses `(%element = <label> %tensor : type, ...)`.
static ParseResult parseInputs(OpAsmParser &parser, OperationState &state, Arguments &elements,
                               function_ref<ParseResult()> parseLabel) {
  return parser.parseCommaSeparatedList(OpAsmParser::Delimiter::Paren, [&] {
    OpAsmParser::Argument &element = elements.emplace_back();
    element.type = parser.getBuilder().getF32Type();
    return failure(parser.parseArgument(element) || parser.parseEqual() || parseLabel() ||
                   parseTypedOperand(parser, state));
  });
}

static void printInputs(OpAsmPrinter &printer, Block &formula, ValueRange inputs,
                        function_ref<void(unsigned)> printLabel) {
  printer << " (";
  llvm::interleaveComma(formula.getArguments(), printer, [&](BlockArgument element) {
    printer << element << " = ";
    printLabel(element.getArgNumber());
    Value input = inputs[element.getArgNumber()];
    printer << input << " : " << input.getType();
  });
  printer << ")";
}

static ParseResult parseResultAndFormula(OpAsmParser &parser, OperationState &state,
                                         const Arguments &elements) {
  return failure(parser.parseOptionalAttrDict(state.attributes) || parser.parseArrow() ||
                 parser.parseType(state.types.emplace_back()) ||
                 parser.parseRegion(*state.addRegion(), elements));
}

static void printResultAndFormula(OpAsmPrinter &printer, Operation *op) {
  printer.printOptionalAttrDict(op->getDiscardableAttrDictionary().getValue());
  printer << " -> " << op->getResult(0).getType() << " ";
  printer.printRegion(op->getRegion(0), /*printEntryBlockArgs=*/false);
}

template <typename Enum>
static ParseResult parseEnum(OpAsmParser &parser, StringRef choices, Enum &value) {
  SMLoc location = parser.getCurrentLocation();
  StringRef keyword;
  (void)parser.parseOptionalKeyword(&keyword);
  std::optional<Enum> parsed = symbolizeEnum<Enum>(keyword);
  if (!parsed)
    return parser.emitError(location, "expected ") << choices;
  value = *parsed;
  return success();
}

static ParseResult parseScale(OpAsmParser &parser, OperationState &state, StringRef keyword,
                              int32_t &count) {
  count = succeeded(parser.parseOptionalKeyword(keyword));
  return failure(
      count && (parser.parseLParen() || parseTypedOperand(parser, state) || parser.parseRParen()));
}

ParseResult AggregateOp::parse(OpAsmParser &parser, OperationState &state) {
  MLIRContext *context = parser.getContext();
  Properties &properties = state.getOrAddProperties<Properties>();
  Reducer reducer{};
  OpAsmParser::UnresolvedOperand graph;
  Type graphType = GraphType::get(context);
  if (parseEnum(parser, "'sum' or 'mean'", reducer) || parser.parseOperand(graph) ||
      (succeeded(parser.parseOptionalColon()) && parser.parseType(graphType)) ||
      parser.resolveOperand(graph, graphType, state.operands))
    return failure();

  Arguments elements;
  SmallVector<Attribute> endpoints;
  auto parseEndpoint = [&]() -> ParseResult {
    Endpoint endpoint{};
    if (parseEnum(parser, "'source', 'destination' or 'edge'", endpoint))
      return failure();
    endpoints.push_back(EndpointAttr::get(context, endpoint));
    return success();
  };
  int32_t rowScales = 0;
  int32_t columnScales = 0;
  if (parseInputs(parser, state, elements, parseEndpoint) ||
      parseScale(parser, state, "row_scale", rowScales) ||
      parseScale(parser, state, "column_scale", columnScales) ||
      (succeeded(parser.parseOptionalKeyword("schedule")) &&
       parser.parseAttribute(properties.schedule)))
    return failure();
  properties.reducer = ReducerAttr::get(context, reducer);
  properties.endpoints = ArrayAttr::get(context, endpoints);
  properties.operandSegmentSizes = {1, static_cast<int32_t>(elements.size()), rowScales,
                                    columnScales};
  return parseResultAndFormula(parser, state, elements);
}

void AggregateOp::print(OpAsmPrinter &printer) {
  printer << " " << stringifyReducer(getReducer()) << " " << getGraph();
  if (!isa<GraphType>(getGraph().getType()))
    printer << " : " << getGraph().getType();
  printInputs(printer, *getBody(), getInputs(),
              [&](unsigned input) { printer << stringifyEndpoint(getEndpoint(input)) << " "; });
  if (Value scale = getRowScale())
    printer << " row_scale(" << scale << " : " << scale.getType() << ")";
  if (Value scale = getColumnScale())
    printer << " column_scale(" << scale << " : " << scale.getType() << ")";
  if (Attribute schedule = getScheduleAttr())
    printer << " schedule " << schedule;
  printResultAndFormula(printer, *this);
}

void AggregateOp::getAsmBlockArgumentNames(Region &region, OpAsmSetValueNameFn setName) {
  for (auto [element, endpoint] : llvm::zip(region.getArguments(), getEndpoints()))
    setName(element, stringifyEndpoint(cast<EndpointAttr>(endpoint).getValue()));
}

ParseResult MapOp::parse(OpAsmParser &parser, OperationState &state) {
  Arguments elements;
  return failure(parseInputs(parser, state, elements, [] { return ParseResult(success()); }) ||
                 parseResultAndFormula(parser, state, elements));
}

void MapOp::print(OpAsmPrinter &printer) {
  printInputs(printer, *getBody(), getInputs(), [](unsigned) {});
  printResultAndFormula(printer, *this);
}

} // namespace gnn
