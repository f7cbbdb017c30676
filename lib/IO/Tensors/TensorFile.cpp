#include "lib/IO/Tensors/TensorFile.h"

#include "lib/IO/File.h"
#include "lib/IO/Tensors/Npy.h"
#include "lib/IO/Tensors/Safetensors.h"
#include "lib/IO/ZipArchive.h"

namespace gnn::io {

using namespace runtime;

std::map<std::string, HostTensor> readTensorFile(const std::filesystem::path &path) {
  std::string contents = readFile(path);
  return withOrigin(path.string(), [&] {
    if (isNpy(contents)) {
      std::map<std::string, HostTensor> tensors;
      tensors[""] = parseNpy(contents);
      return tensors;
    }
    if (isSafetensors(contents))
      return parseSafetensors(contents);
    if (isZip(contents))
      reject("this is a zip archive, such as a .npz or a PyTorch checkpoint; save the tensors "
             "with safetensors' save_file or numpy.save");
    reject(contents.empty() ? "the file is empty" : "this is neither safetensors nor .npy");
  });
}

void writeTensorFile(const std::filesystem::path &path,
                     const std::map<std::string, TensorView> &tensors) {
  writeFile(path, withOrigin(path.string(), [&] {
              if (path.extension() != ".npy")
                return serializeSafetensors(tensors);
              if (tensors.size() != 1)
                reject("a .npy file holds one tensor, but there are ", tensors.size(),
                       "; use a .safetensors file");
              return serializeNpy(tensors.begin()->second);
            }));
}

} // namespace gnn::io
