/* Reading graph files with libgnnc-runtime. */

#include "Check.h"
#include "gnn-c/GraphFile.h"

#include <unistd.h>

int main(void) {
  static const char kText[] = "7,9,0.5\n9,4,2\n";
  char path[] = P_tmpdir "/gnn-c-graph-XXXXXX";
  int descriptor = mkstemp(path);
  CHECK(write(descriptor, kText, strlen(kText)) == (ssize_t)strlen(kText));
  close(descriptor);

  GnncGraphFile *file = NULL;
  CHECK_OK(gnncGraphFileRead(path, NULL, &file));
  CHECK(file->sourceCount == 9 && file->edgeCount == 2 && file->labelsSize == 0);
  CHECK(file->sources[0] == 6 && file->destinations[1] == 3 && file->weights[0] == 0.5);
  CHECK(strstr(file->assumptions, "ids count from 1") != NULL);
  gnncGraphFileDestroy(file);

  GnncReadOptions options = {.direction = GNNC_DIRECTION_REVERSE, .relabel = 1};
  CHECK_OK(gnncGraphFileRead(path, &options, &file));
  CHECK(file->sources[0] == 1 && strcmp(file->labels, "7\n9\n4\n") == 0);
  gnncGraphFileDestroy(file);
  gnncGraphFileDestroy(NULL);

  const int64_t columns[] = {2, 1};
  CHECK_OK(gnncGraphFileReadColumns(path, NULL, columns, 2, &file));
  CHECK(file->sources[0] == 8 && file->destinations[0] == 6 && file->weights == NULL);
  gnncGraphFileDestroy(file);
  CHECK_REJECTED(gnncGraphFileReadColumns(path, NULL, columns, 1, &file), "2 or 3 numbers");
  CHECK_REJECTED(gnncGraphFileReadColumns(path, NULL, NULL, 2, &file), "'columns' is null");

  const int64_t headerLines = 1;
  CHECK_OK(gnncGraphFileReadTable(path, NULL, columns, 2, &headerLines, NULL, NULL, &file));
  CHECK(file->edgeCount == 1 && file->sources[0] == 3);
  gnncGraphFileDestroy(file);

  options.direction = 9;
  CHECK_REJECTED(gnncGraphFileRead(path, &options, &file), "not a GnncDirection");
  CHECK_REJECTED(gnncGraphFileRead(NULL, NULL, &file), "'path' is null");
  CHECK(remove(path) == 0);
  CHECK_REJECTED(gnncGraphFileRead(path, NULL, &file), "can't be read");
  return 0;
}
