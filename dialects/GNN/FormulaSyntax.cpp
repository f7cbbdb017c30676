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
                 parser.parseTypeList(state.types) ||
                 parser.parseRegion(*state.addRegion(), elements));
}

static void printResultAndFormula(OpAsmPrinter &printer, Operation *op) {
  printer.printOptionalAttrDict(op->getDiscardableAttrDictionary().getValue());
  printer << " -> " << op->getResultTypes() << " ";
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

/// Parses `%graph (%element = endpoint %tensor : type, ...)`.
static ParseResult parseEdges(OpAsmParser &parser, OperationState &state, Arguments &elements,
                              ArrayAttr &endpoints) {
  MLIRContext *context = parser.getContext();
  OpAsmParser::UnresolvedOperand graph;
  Type graphType = GraphType::get(context);
  SmallVector<Attribute> parsed;
  auto parseEndpoint = [&]() -> ParseResult {
    Endpoint endpoint{};
    if (parseEnum(parser, "'source', 'destination', 'edge' or 'parameter'", endpoint))
      return failure();
    parsed.push_back(EndpointAttr::get(context, endpoint));
    return success();
  };
  if (parser.parseOperand(graph) ||
      (succeeded(parser.parseOptionalColon()) && parser.parseType(graphType)) ||
      parser.resolveOperand(graph, graphType, state.operands) ||
      parseInputs(parser, state, elements, parseEndpoint))
    return failure();
  endpoints = ArrayAttr::get(context, parsed);
  return success();
}

static void printEdges(OpAsmPrinter &printer, EdgeOp op) {
  printer << " " << op.getGraph();
  if (!isa<GraphType>(op.getGraph().getType()))
    printer << " : " << op.getGraph().getType();
  printInputs(printer, op.getFormula(), op.getInputs(),
              [&](unsigned input) { printer << stringifyEndpoint(op.getEndpoint(input)) << " "; });
}

static ParseResult parseSchedule(OpAsmParser &parser, Attribute &schedule) {
  return failure(succeeded(parser.parseOptionalKeyword("schedule")) &&
                 parser.parseAttribute(schedule));
}

static void printScheduleAndFormula(OpAsmPrinter &printer, EdgeOp op) {
  if (Attribute schedule = op.getScheduleAttr())
    printer << " schedule " << schedule;
  printResultAndFormula(printer, op);
}

static void nameElements(Region &region, ArrayAttr endpoints, OpAsmSetValueNameFn setName) {
  for (auto [element, endpoint] : llvm::zip(region.getArguments(), endpoints))
    setName(element, stringifyEndpoint(cast<EndpointAttr>(endpoint).getValue()));
}

ParseResult AggregateOp::parse(OpAsmParser &parser, OperationState &state) {
  Properties &properties = state.getOrAddProperties<Properties>();
  SmallVector<Attribute> reducers;
  auto parseReducer = [&] {
    Reducer reducer{};
    ParseResult result =
        parseEnum(parser, "'sum', 'mean', 'max', 'min', 'var', 'std' or 'softmax'", reducer);
    reducers.push_back(ReducerAttr::get(parser.getContext(), reducer));
    return result;
  };
  Arguments elements;
  int32_t rowScales = 0;
  int32_t columnScales = 0;
  if (parser.parseCommaSeparatedList(parseReducer) ||
      parseEdges(parser, state, elements, properties.endpoints) ||
      parseScale(parser, state, "row_scale", rowScales) ||
      parseScale(parser, state, "column_scale", columnScales) ||
      parseSchedule(parser, properties.schedule))
    return failure();
  properties.reducer = cast<ReducerAttr>(reducers.front());
  if (reducers.size() > 1)
    properties.other_reducers =
        ArrayAttr::get(parser.getContext(), ArrayRef(reducers).drop_front());
  properties.operandSegmentSizes = {1, static_cast<int32_t>(elements.size()), rowScales,
                                    columnScales};
  return parseResultAndFormula(parser, state, elements);
}

void AggregateOp::print(OpAsmPrinter &printer) {
  printer << " " << stringifyReducer(getReducer());
  for (unsigned result = 1; getOtherReducers() && result < getNumResults(); ++result)
    printer << ", " << stringifyReducer(getReducerOf(result));
  printEdges(printer, *this);
  if (Value scale = getRowScale())
    printer << " row_scale(" << scale << " : " << scale.getType() << ")";
  if (Value scale = getColumnScale())
    printer << " column_scale(" << scale << " : " << scale.getType() << ")";
  printScheduleAndFormula(printer, *this);
}

void AggregateOp::getAsmBlockArgumentNames(Region &region, OpAsmSetValueNameFn setName) {
  nameElements(region, getEndpoints(), setName);
}

ParseResult EdgeMapOp::parse(OpAsmParser &parser, OperationState &state) {
  Properties &properties = state.getOrAddProperties<Properties>();
  Arguments elements;
  return failure(parseEdges(parser, state, elements, properties.endpoints) ||
                 parseSchedule(parser, properties.schedule) ||
                 parseResultAndFormula(parser, state, elements));
}

void EdgeMapOp::print(OpAsmPrinter &printer) {
  printEdges(printer, *this);
  printScheduleAndFormula(printer, *this);
}

void EdgeMapOp::getAsmBlockArgumentNames(Region &region, OpAsmSetValueNameFn setName) {
  nameElements(region, getEndpoints(), setName);
}

ParseResult MapOp::parse(OpAsmParser &parser, OperationState &state) {
  if (succeeded(parser.parseOptionalKeyword("fused")))
    state.getOrAddProperties<Properties>().fused = parser.getBuilder().getUnitAttr();
  Arguments elements;
  return failure(parseInputs(parser, state, elements, [] { return ParseResult(success()); }) ||
                 parseResultAndFormula(parser, state, elements));
}

void MapOp::print(OpAsmPrinter &printer) {
  if (getFused())
    printer << " fused";
  printInputs(printer, *getBody(), getInputs(), [](unsigned) {});
  printResultAndFormula(printer, *this);
}

} // namespace gnn
