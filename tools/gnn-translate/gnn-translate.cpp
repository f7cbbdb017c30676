#include "lib/Pipelines/Pipelines.h"

#include "mlir/Tools/mlir-translate/MlirTranslateMain.h"

int main(int argc, char **argv) {
  gnn::registerTranslations();
  return mlir::failed(mlir::mlirTranslateMain(argc, argv, "gnnc's translator"));
}
