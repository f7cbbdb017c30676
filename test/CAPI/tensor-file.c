/* Reading tensor files with libgnnc-runtime. */

#include "Check.h"
#include "gnn-c/TensorFile.h"

#include <unistd.h>

int main(void) {
  static const char kHeader[] =
      "{\"w\":{\"dtype\":\"F32\",\"shape\":[2,1],\"data_offsets\":[0,8]}}";
  const uint64_t headerSize = strlen(kHeader);
  const float values[] = {1.5F, -2};
  char path[] = P_tmpdir "/gnn-c-tensors-XXXXXX";
  int descriptor = mkstemp(path);
  CHECK(write(descriptor, &headerSize, sizeof(headerSize)) == sizeof(headerSize));
  CHECK(write(descriptor, kHeader, headerSize) == (ssize_t)headerSize);
  GnncTensorFile *file = NULL;
  CHECK_REJECTED(gnncTensorFileRead(path, &file), path);
  CHECK(write(descriptor, values, sizeof(values)) == sizeof(values));
  close(descriptor);

  CHECK_OK(gnncTensorFileRead(path, &file));
  const DLTensor *found = gnncTensorFileFind(file, "w");
  CHECK(found->ndim == 2 && found->shape[0] == 2 && found->dtype.code == kDLFloat);
  CHECK(((const float *)found->data)[1] == -2 && !gnncTensorFileFind(file, "absent"));
  gnncTensorFileDestroy(file);
  gnncTensorFileDestroy(NULL);

  CHECK(remove(path) == 0);
  CHECK_REJECTED(gnncTensorFileRead(path, &file), "can't be read");
  CHECK_REJECTED(gnncTensorFileRead(NULL, &file), "'path' is null");
  return 0;
}
