/* Edge checks, and a graph's edges going back out. */

#include "Check.h"

static const DLDataType kInt64 = {kDLInt, 64, 1};

static int isSame(const uint64_t a[2], const uint64_t b[2]) { return a[0] == b[0] && a[1] == b[1]; }

static void takeFingerprint(GnncEdgeCheck *check, GnncEdges edges, uint64_t fingerprint[2]) {
  CHECK_OK(gnncEdgeCheckStart(&kCpu, check, &edges, NULL));
  CHECK_OK(gnncEdgeCheckFinish(check, fingerprint));
}

static void testFingerprints(GnncEdgeCheck *check) {
  int32_t sources[] = {0, 0, 1};
  int32_t destinations[] = {1, 2, 2};
  uint64_t first[2];
  uint64_t other[2];
  takeFingerprint(check, (GnncEdges){sources, destinations, 4, 3, 4, 4}, first);
  takeFingerprint(check, (GnncEdges){(int64_t[]){0, 0, 1}, (int64_t[]){1, 2, 2}, 8, 3, 4, 4},
                  other);
  CHECK(isSame(first, other));
  takeFingerprint(check, (GnncEdges){destinations, sources, 4, 3, 4, 4}, other);
  CHECK(!isSame(first, other));
  takeFingerprint(check, (GnncEdges){sources, (int32_t[]){2, 1, 2}, 4, 3, 4, 4}, other);
  CHECK(!isSame(first, other));
  takeFingerprint(check, (GnncEdges){NULL, NULL, 4, 0, 4, 4}, other);
  CHECK(!isSame(first, other));
}

static void testBadEdges(GnncEdgeCheck *check) {
  int32_t sources[] = {0, 9};
  int32_t destinations[] = {1, 0};
  uint64_t fingerprint[2];
  GnncEdges edges = {sources, destinations, 4, 2, 4, 4};
  GnncError *error = gnncEdgeCheckStart(&kCpu, check, &edges, NULL);
  CHECK_REJECTED(error ? error : gnncEdgeCheckFinish(check, fingerprint), "9");
  edges.sourceCount = 10;
  takeFingerprint(check, edges, fingerprint);

  edges.indexBytes = 2;
  CHECK_REJECTED(gnncEdgeCheckStart(&kCpu, check, &edges, NULL), "must be 4 or 8, not 2");
  edges = (GnncEdges){NULL, destinations, 4, 2, 10, 4};
  CHECK_REJECTED(gnncEdgeCheckStart(&kCpu, check, &edges, NULL), "'sources' is null");
  CHECK_REJECTED(gnncEdgeCheckStart(&kCpu, NULL, &(GnncEdges){NULL, NULL, 4, 0, 1, 1}, NULL),
                 "'check' is null");
}

static void takeFingerprintOfLists(GnncEdgeCheck *check, const GnncEdges *lists, size_t count,
                                   uint64_t fingerprint[2]) {
  CHECK_OK(gnncEdgeCheckMark(&kCpu, check));
  CHECK_OK(gnncEdgeCheckStartAtMark(check, lists, count));
  CHECK_OK(gnncEdgeCheckFinish(check, fingerprint));
}

static void testSeveralLists(GnncEdgeCheck *check) {
  GnncEdges narrow = {(int32_t[]){0, 1}, (int32_t[]){1, 2}, 4, 2, 3, 3};
  GnncEdges wide = {(int64_t[]){2, 0}, (int64_t[]){0, 3}, 8, 2, 3, 4};
  uint64_t first[2];
  uint64_t other[2];
  CHECK_REJECTED(gnncEdgeCheckStartAtMark(check, &narrow, 1), "no mark");
  takeFingerprint(check, narrow, first);
  takeFingerprintOfLists(check, &narrow, 1, other);
  CHECK(isSame(first, other));
  takeFingerprintOfLists(check, (GnncEdges[]){narrow, wide}, 2, first);
  takeFingerprintOfLists(check, (GnncEdges[]){wide, narrow}, 2, other);
  CHECK(!isSame(first, other));

  wide.destinationCount = 3;
  CHECK_OK(gnncEdgeCheckStartAtMark(check, (GnncEdges[]){narrow, wide}, 2));
  CHECK_REJECTED(gnncEdgeCheckFinish(check, first), "in list 1, edge 1 has destination 3");
  CHECK_REJECTED(gnncEdgeCheckStartAtMark(check, NULL, 1), "'lists' is null");
}

static void testCopying(GnncEdgeCheck *check) {
  GnncEdges edges = {(int32_t[]){4, 0, 1}, (int32_t[]){2, 1, 0}, 4, 3, 5, 3};
  GnncGraph *graph = NULL;
  uint64_t fingerprint[2];
  CHECK_OK(gnncEdgeCheckStart(&kCpu, check, &edges, &graph));
  CHECK_OK(gnncEdgeCheckFinish(check, fingerprint));
  CHECK(gnncGraphSourceCount(graph) == 5 && gnncGraphDestinationCount(graph) == 3);

  int64_t ends[6] = {0};
  DLTensor sources = hostTensor(ends, kInt64, 1, (int64_t[]){3});
  DLTensor destinations = hostTensor(ends + 3, kInt64, 1, (int64_t[]){3});
  CHECK_OK(gnncGraphCopyEdges(&kCpu, graph, &sources, &destinations));
  CHECK(memcmp(ends, (int64_t[]){4, 0, 1, 2, 1, 0}, sizeof(ends)) == 0);
  sources.shape = (int64_t[]){2};
  CHECK_REJECTED(gnncGraphCopyEdges(&kCpu, graph, &sources, &destinations), "3");
  gnncGraphDestroy(graph);

  graph = makeGraph();
  CHECK_REJECTED(gnncGraphExpectEdges(&kCpu, graph, &destinations, &destinations), "quick graph");
  gnncGraphDestroy(graph);
}

int main(void) {
  GnncEdgeCheck *check = NULL;
  CHECK_OK(gnncEdgeCheckCreate(kCpu.device, &check));
  testFingerprints(check);
  testBadEdges(check);
  testSeveralLists(check);
  testCopying(check);
  gnncEdgeCheckDestroy(check);
  gnncEdgeCheckDestroy(NULL);
  return 0;
}
