#include "gnn-c/TensorFile.h"

#include "lib/IO/Tensors/TensorFile.h"
#include "runtime/CAPI/Convert.h"
#include "runtime/CAPI/Handles.h"

using namespace gnn::runtime;
using namespace gnn::runtime::capi;

struct GnncTensorFile {
  std::map<std::string, HostTensor> tensors;
  std::map<std::string, DLTensor, std::less<>> described;
};

GnncError *gnncTensorFileRead(const char *path, GnncTensorFile **file) {
  return guarded([&] {
    GnncTensorFile *&result = required(file, "file");
    auto read = std::make_unique<GnncTensorFile>();
    read->tensors = gnn::io::readTensorFile(&required(path, "path"));
    for (auto &[name, tensor] : read->tensors)
      read->described[name] = {.data = tensor.bytes.data(),
                               .device = {kDLCPU, 0},
                               .ndim = static_cast<int>(tensor.shape.size()),
                               .dtype = toDataType(tensor.type),
                               .shape = tensor.shape.data()};
    result = read.release();
  });
}

const DLTensor *gnncTensorFileFind(const GnncTensorFile *file, const char *name) {
  auto found = file->described.find(name);
  return found == file->described.end() ? nullptr : &found->second;
}

void gnncTensorFileDestroy(GnncTensorFile *file) { delete file; }
