#ifndef GNN_DIALECTS_GNN_INTERFACES_TD
#define GNN_DIALECTS_GNN_INTERFACES_TD

include "dialects/GNN/GNNDialect.td"

def GNN_EdgeOpInterface : OpInterface<"EdgeOp"> {
  let cppNamespace = "::gnn";
  let description = "An op that evaluates a formula on every edge of a graph.";
  let methods = [
    InterfaceMethod<"", "mlir::Value", "getGraph">,
    InterfaceMethod<"", "mlir::OpOperand &", "getGraphMutable">,
    InterfaceMethod<"", "mlir::OperandRange", "getInputs">,
    InterfaceMethod<"", "mlir::ArrayAttr", "getEndpoints">,
    InterfaceMethod<"", "mlir::Attribute", "getScheduleAttr">,
    InterfaceMethod<"", "void", "setScheduleAttr", (ins "mlir::Attribute":$schedule)>,
    InterfaceMethod<"", "mlir::Attribute", "removeScheduleAttr">];
  let extraSharedClassDeclaration = [{
    Endpoint getEndpoint(unsigned input) {
      return llvm::cast<EndpointAttr>($_op.getEndpoints()[input]).getValue();
    }
    bool hasInput(Endpoint endpoint) {
      return llvm::is_contained($_op.getEndpoints(), EndpointAttr::get($_op->getContext(), endpoint));
    }
    mlir::Block &getFormula() { return $_op->getRegion(0).front(); }
  }];
}

def GNN_ProductOpInterface : OpInterface<"ProductOp"> {
  let cppNamespace = "::gnn";
  let description = "An op that multiplies each row by a matrix.";
  let methods = [
    InterfaceMethod<"", "mlir::Value", "getFeatures">,
    InterfaceMethod<"", "mlir::Value", "getWeight">,
    InterfaceMethod<"", "bool", "getTransposed">,
    InterfaceMethod<"", "mlir::Value", "getResult">];
}

def GNN_HeadOpInterface : OpInterface<"HeadOp"> {
  let cppNamespace = "::gnn";
  let description = "A step of a formula that reduces each head's features to one value.";
  let methods = [
    InterfaceMethod<"", "mlir::Value", "getValue">,
    InterfaceMethod<"", "uint32_t", "getHeads">,
    InterfaceMethod<"", "uint32_t", "getFeatures">];
}

#endif
