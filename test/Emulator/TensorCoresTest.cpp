#include "test/Emulator/Testing.h"

#include <cmath>

namespace gnn::emulator {
namespace {

// Small integers, exact in both 16-bit types, with no symmetry for a wrong layout to hide in.
float aAt(int row, int k) { return static_cast<float>((row * 7 + k * k * 3 + row * k) % 11 - 5); }
float bAt(int k, int column) { return static_cast<float>((k * 31 + column * (k + 5)) % 131 - 60); }

float productAt(int row, int column, int depth) {
  float sum = 0;
  for (int k = 0; k < depth; ++k)
    sum += aAt(row, k) * bAt(k, column);
  return sum;
}

int groupRow() { return thread_index() / 32 * 16 + thread_index() % 32 / 4; }
int pairColumn() { return thread_index() % 4 * 2; }

template <typename T>
void loadA(int *a, int firstK) {
  int row = groupRow(), k = firstK + pairColumn();
  a[0] = pack<T>(aAt(row, k), aAt(row, k + 1));
  a[1] = pack<T>(aAt(row + 8, k), aAt(row + 8, k + 1));
  a[2] = pack<T>(aAt(row, k + 8), aAt(row, k + 9));
  a[3] = pack<T>(aAt(row + 8, k + 8), aAt(row + 8, k + 9));
}

void expectProduct(const float *sums, int columns, int depth) {
  for (int column = pairColumn(); column < columns; column += 8, sums += 4) {
    ASSERT_EQ(sums[0], productAt(groupRow(), column, depth));
    ASSERT_EQ(sums[1], productAt(groupRow(), column + 1, depth));
    ASSERT_EQ(sums[2], productAt(groupRow() + 8, column, depth));
    ASSERT_EQ(sums[3], productAt(groupRow() + 8, column + 1, depth));
  }
}

/// A shared row whose elements hold the lane in their high byte and the column in their low one.
f16 *writeLabelledRow(int lane) {
  f16 *row = shared_array<f16>(16 * (31 - lane));
  for (int column = 0; column < 8; ++column)
    row[column].bits = lane << 8 | column;
  return row;
}

TEST(LoadMatrices, GivesEachLaneTwoRowsOfAColumn) {
  launch({.sharedBytes = 512}, [] {
    int lane = thread_index();
    f16 *row = writeLabelledRow(lane);
    int fragment[4];
    load_matrices_transposed(fragment, row);
    if (lane == 9) {
      EXPECT_EQ(std::vector(fragment, fragment + 4),
                (std::vector{0x03020202, 0x0B020A02, 0x13021202, 0x1B021A02}));
    }
  });
}

TEST(LoadMatrices, UntransposedGivesEachLaneTwoColumnsOfARow) {
  launch({.sharedBytes = 512}, [] {
    int lane = thread_index();
    f16 *row = writeLabelledRow(lane);
    int fragment[4];
    load_matrices(fragment, row);
    if (lane == 9) {
      EXPECT_EQ(std::vector(fragment, fragment + 4),
                (std::vector{0x02030202, 0x0A030A02, 0x12031202, 0x1A031A02}));
    }
  });
}

template <typename T>
void multiplyWithMma() {
  T *b = shared_array<T>(0);
  int lane = thread_index();
  for (int i = lane; i < 32 * 16; i += 32)
    b[i] = narrow<T>(bAt(i / 16, i % 16));
  sync_warp();
  float sums[8] = {};
  for (int k = 0; k < 32; k += 16) {
    int a[4], fragment[4];
    loadA<T>(a, k);
    load_matrices_transposed(fragment, &b[(k + lane % 16) * 16 + lane / 16 * 8]);
    mma<T>(sums, a, fragment);
    mma<T>(sums + 4, a, fragment + 2);
  }
  expectProduct(sums, 16, 32);
}

TEST(Mma, MultipliesARowMajorMatrix) {
  launch({.blocks = 3, .sharedBytes = 1024}, multiplyWithMma<f16>);
  launch({.sharedBytes = 1024}, multiplyWithMma<bf16>);
}

TEST(Mma, TruncatesAndSpreadsNaN) {
  launch({}, [] {
    int ones[4] = {0x3C00, 0, 0, 0}, b[2] = {pack<f16>(0.875, 0), 0};
    float sums[4] = {0x1p24, 0, 0, 0};
    mma<f16>(sums, ones, b);
    EXPECT_EQ(sums[0], 0x1p24 + 2); // Of 3.5, which would round up to 4.
    b[1] = pack<f16>(INFINITY, 0);
    mma<f16>(sums, ones, b);
    EXPECT_TRUE(std::isnan(sums[2]));
  });
}

/// Multiplies by a B of which shared memory holds only the first 8 columns, and tests one column.
template <typename T>
void testHalfWrittenProduct(int firstColumn) {
  T *b = shared_array<T>(0);
  int lane = thread_index();
  for (int i = lane; i < 16 * 8; i += 32)
    b[i / 8 * 16 + i % 8] = narrow<T>(1);
  sync_warp();
  int zeros[4] = {}, fragment[4];
  float sums[4] = {};
  load_matrices_transposed(fragment, &b[lane % 16 * 16 + lane / 16 * 8]);
  mma<T>(sums, zeros, fragment + firstColumn / 4);
  EXPECT_TRUE(untyped::isFinite(-widen(narrow<T>(sums[0] * 2 + 1)), 7));
}

TEST(Mma, ReportsAFinitenessTestOfASumOfUnwrittenMemory) {
  const char *report = "computed from shared memory that nothing has written.*isfinite at line 7";
  for (auto test : {testHalfWrittenProduct<f16>, testHalfWrittenProduct<bf16>}) {
    launch({.sharedBytes = 512}, [&] { test(0); });
    expectFault(report, {.sharedBytes = 512}, [&] { test(8); });
  }
  expectFault(report, {.sharedBytes = 4}, [] { untyped::isFinite(*shared_array<float>(0), 7); });
  launch({}, [] { EXPECT_FALSE(untyped::isFinite(NAN, 7)); });
}

long long descriptor(const void *start, long long leading, long long stride, int swizzle) {
  return shared_address(start) >> 4 | leading >> 4 << 16 | stride >> 4 << 32 |
         static_cast<long long>(swizzle) << 62;
}

/// B is 64 x 128, in 16 KB.
struct Layout {
  /// The byte at which the eight columns from `8 * piece` of row `k` start.
  int (*offsetOf)(int k, int piece);
  int leading, stride, swizzle, bytesPerStep;
};

/// What ran on an H100: two halves of 64 columns, with piece q of row k at q ^ (k & 7).
constexpr Layout kSwizzle128 = {
    [](int k, int q) { return q / 8 * 8192 + k * 128 + (q % 8 ^ (k & 7)) * 16; }, 8192, 1024, 1,
    2048};
constexpr Layout kSwizzle64 = {
    [](int k, int q) { return q / 4 * 4096 + k * 64 + (q % 4 ^ (k / 2 & 3)) * 16; }, 4096, 512, 2,
    1024};
constexpr Layout kSwizzle32 = {
    [](int k, int q) { return q / 2 * 2048 + k * 32 + (q % 2 ^ (k / 4 & 1)) * 16; }, 2048, 256, 3,
    512};
constexpr Layout kNoSwizzle = {[](int k, int q) { return q * 1024 + k * 16; }, 128, 1024, 0, 256};

const Grid kGroup = {.threads = 128, .sharedBytes = 16384};

template <int N, typename T>
void multiplyWithWgmma(const Layout &layout) {
  std::vector<T> b(64 * 128);
  for (int i = 0; i < 64 * 128; ++i)
    b[i] = narrow<T>(bAt(i / 128, i % 128));
  launch(kGroup, [&] {
    for (int i = thread_index(); i < 64 * 16; i += 128)
      copy_async(shared_array<T>(layout.offsetOf(i / 16, i % 16)), &b[size_t{8} * i], true);
    wait_for_copies();
    fence_async_proxy();
    sync_block();
    float sums[N / 2] = {};
    int a[4][4];
    for (int step = 0; step < 4; ++step)
      loadA<T>(a[step], step * 16);
    wgmma_fence<N / 2>(sums);
    for (int step = 0; step < 4; ++step)
      wgmma<N, T>(sums, a[step],
                  descriptor(shared_array<T>(step * layout.bytesPerStep), layout.leading,
                             layout.stride, layout.swizzle));
    wgmma_commit();
    expectProduct(sums, N, 0);
    wgmma_wait<N / 2>(sums);
    expectProduct(sums, N, 64);
  });
}

TEST(Wgmma, ReadsTheLayoutThatRanOnHardware) { multiplyWithWgmma<128, f16>(kSwizzle128); }

TEST(Wgmma, ReadsEverySwizzle) {
  multiplyWithWgmma<32, bf16>(kSwizzle128);
  multiplyWithWgmma<128, bf16>(kSwizzle64);
  multiplyWithWgmma<64, f16>(kSwizzle32);
  multiplyWithWgmma<16, f16>(kNoSwizzle);
}

// As on an H100: each of B's 32 columns is 128 swizzled bytes, and a step starts 32 bytes on.
TEST(Wgmma, ReadsAKMajorMatrix) {
  launch(kGroup, [] {
    for (int i = thread_index(); i < 32 * 64; i += 128) {
      int column = i / 64, k = i % 64;
      shared_array<f16>(column * 128 + (k / 8 ^ column % 8) * 16)[k % 8] =
          narrow<f16>(bAt(k, column));
    }
    sync_block();
    float sums[16] = {};
    int a[4][4];
    wgmma_fence<16>(sums);
    for (int step = 0; step < 4; ++step) {
      loadA<f16>(a[step], step * 16);
      wgmma_dots<32, f16>(sums, a[step], descriptor(shared_array<f16>(step * 32), 16, 1024, 1));
    }
    wgmma_commit();
    wgmma_wait<16>(sums);
    expectProduct(sums, 32, 64);
  });
}

/// The steps of one product, for a test to leave out or to come between.
struct Product {
  void fence() { wgmma_fence<8>(sums); }
  void start(int offset = 0) {
    wgmma<16, f16>(sums, a, descriptor(shared_array<f16>(offset), 128, 256, 0));
  }
  void finish() {
    wgmma_commit();
    wgmma_wait<8>(sums);
  }
  void run(int offset = 0) {
    fence();
    start(offset);
    finish();
  }

  float sums[8] = {};
  int a[4] = {};
};

TEST(Wgmma, ReportsAMissingFenceOrWait) {
  expectFault("no wgmma_fence", kGroup, [] { Product().start(); });
  expectFault("had not committed and waited for", kGroup, [] {
    Product product;
    product.fence();
    product.start();
    wgmma_wait<8>(product.sums);
  });
  expectFault("no fence_async_proxy", kGroup, [] {
    copy_async<f16>(shared_array<f16>(thread_index() * 16), nullptr, false);
    wait_for_copies();
    sync_block();
    Product().run();
  });
}

TEST(Wgmma, ReportsAnOperandThatChangesOrOverruns) {
  expectFault("shared memory changed under the wgmma at line", kGroup, [] {
    Product product;
    product.fence();
    product.start();
    *shared_array<int>(0) = 0;
    product.finish();
  });
  expectFault("shared-memory overrun: byte 16384", kGroup, [] { Product().run(16384 - 256); });
}

TEST(Wgmma, ReportsAGroupThatDiverges) {
  expectFault("divergent warp group: warps 0 and 3", kGroup,
              [] { Product().run(thread_index() / 96 * 512); });
  expectFault("not in a whole group", {.threads = 64, .sharedBytes = 512}, [] { Product().run(); });
}

} // namespace
} // namespace gnn::emulator
