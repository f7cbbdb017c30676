// Fragment layouts and matrix descriptors, as the PTX ISA defines them for 16-bit types.
#include "test/Emulator/Block.h"
#include "test/Emulator/Device.h"
#include "test/Emulator/Report.h"

#include <boost/container/small_vector.hpp>

#include <array>
#include <bit>
#include <cfloat>
#include <cmath>
#include <cstring>
#include <utility>

namespace gnn {
inline namespace device {
namespace {

using namespace emulator;
using untyped::Half;

constexpr int kRows = 16;
constexpr int kDepth = 16;

/// A row-major operand of a warp's product.
struct Matrix {
  Matrix(int rows, int columns) : columns(columns), values(static_cast<size_t>(rows) * columns) {}
  double &operator()(int row, int column) { return values[row * columns + column]; }
  double operator()(int row, int column) const { return values[row * columns + column]; }

  int columns;
  /// Allocating is slow under the sanitizer.
  boost::container::small_vector<double, size_t{kRows} * kDepth> values;
};

struct ProductOperands {
  float *sums = nullptr;
  const int *a = nullptr;
  const int *b = nullptr;
  long long descriptor = 0;
  unsigned pattern = 0;
};

using Accumulators = std::array<float *, kLanes>;

float widenBits(Half type, unsigned short bits) {
  return type == Half::F16 ? widen(f16{bits}) : widen(bf16{bits});
}

/// Element `i` of a fragment, which packs two to a register.
float elementOf(Half type, const int *fragment, int i) {
  return widenBits(type, static_cast<unsigned>(fragment[i / 2]) >> (i % 2 * 16));
}

Matrix gatherA(Half type, const Lanes<ProductOperands> &lanes) {
  Matrix a(kRows, kDepth);
  for (int lane = 0; lane < kLanes; ++lane)
    for (int i = 0; i < 8; ++i)
      a(lane / 4 + i / 2 % 2 * 8, lane % 4 * 2 + i % 2 + i / 4 * 8) =
          elementOf(type, lanes[lane]->a, i);
  return a;
}

/// Puts each pair of a 2:4 operand's values in the two of four columns that its pattern names.
Matrix gatherSparseA(Half type, int selector, const Lanes<ProductOperands> &lanes) {
  Matrix kept = gatherA(type, lanes);
  Matrix a(kRows, 2 * kDepth);
  for (int row = 0; row < kRows; ++row)
    for (int group = 0; group < 8; ++group) {
      unsigned word = lanes[row % 8 * 4 + selector * 2 + group / 4]->pattern;
      int pattern = static_cast<int>(word >> (row / 8 * 16 + group % 4 * 4) & 15);
      if (pattern % 4 >= pattern / 4)
        fail("the 2:4 pattern of row ", row, ", group ", group, " is not in ascending order");
      a(row, group * 4 + pattern % 4) = kept(row, group * 2);
      a(row, group * 4 + pattern / 4) = kept(row, group * 2 + 1);
    }
  return a;
}

Matrix gatherB(Half type, const Lanes<ProductOperands> &lanes, int depth = kDepth) {
  Matrix b(depth, 8);
  for (int lane = 0; lane < kLanes; ++lane)
    for (int i = 0; i < depth / 4; ++i)
      b(lane % 4 * 2 + i % 2 + i / 2 * 8, lane / 4) = elementOf(type, lanes[lane]->b, i);
  return b;
}

Accumulators accumulatorsOf(const Lanes<ProductOperands> &lanes) {
  Accumulators sums;
  for (int lane = 0; lane < kLanes; ++lane)
    sums[lane] = lanes[lane]->sums;
  return sums;
}

/// Tensor Cores add towards zero.
float truncate(double sum) {
  float nearest = static_cast<float>(sum);
  // With no branch, which would go either way at random.
  unsigned isAbove = std::abs(nearest) > std::abs(sum), isFinite = std::isfinite(nearest);
  return std::bit_cast<float>(std::bit_cast<unsigned>(nearest) - (isAbove & isFinite));
}

/// Adds a x b to accumulators, of which a lane holds four for every eight columns.
void accumulate(const Accumulators &sums, const Matrix &a, const Matrix &b) {
  for (int first = 0; first < b.columns; first += 8)
    for (int row = 0; row < kRows; ++row) {
      std::array<double, 8> products{};
      for (int k = 0; k < a.columns; ++k) {
        const double *factors = &b.values[k * b.columns + first];
        for (int i = 0; i < 8; ++i)
          products[i] += a(row, k) * factors[i];
      }
      for (int i = 0; i < 8; ++i) {
        float &sum = sums[row % 8 * 4 + i / 2][first / 2 + row / 8 * 2 + i % 2];
        sum = truncate(sum + products[i]);
      }
    }
}

/// Describes a matrix in shared memory, of which a piece holds eight columns of one row. An
/// MN-major B is that matrix, and a K-major B is its transpose.
struct Descriptor {
  Descriptor(unsigned long long bits, bool isKMajor)
      : start(addressAt(bits, 0)), leading(addressAt(bits, 16)), stride(addressAt(bits, 32)),
        piecesPerRow(std::array{1, 8, 4, 2}[bits >> 62]), isKMajor(isKMajor) {
    if (bits & ~0xC0003FFF3FFF3FFFULL)
      fail("the matrix descriptor sets reserved bits or a base offset: 0x", std::hex, bits);
  }

  static int addressAt(unsigned long long bits, int shift) {
    return static_cast<int>(bits >> shift & 0x3FFF) << 4;
  }

  /// The matrix is made of atoms of eight rows, each row as long as the swizzle. With a swizzle,
  /// the leading offset steps to the next atom along a row and the stride offset to the next rows.
  /// MN-major without one, they trade places. A swizzle XORs address bits from 7 up into those
  /// from 4 up.
  int addressOf(int row, int piece) const {
    bool trades = piecesPerRow == 1 && !isKMajor;
    int atom =
        piece / piecesPerRow * (trades ? stride : leading) + row / 8 * (trades ? leading : stride);
    int address = start + atom + (row % 8 * piecesPerRow + piece % piecesPerRow) * kPieceBytes;
    return address ^ (address >> 7 & (piecesPerRow - 1)) << 4;
  }

  std::vector<Piece> read(int rows, int columns) const {
    if (isKMajor)
      std::swap(rows, columns);
    std::vector<Piece> pieces;
    pieces.reserve(rows * columns / 8);
    for (int row = 0; row < rows; ++row)
      for (int piece = 0; piece < columns / 8; ++piece)
        pieces.push_back(Block::current->shared.readThroughAsyncProxy(addressOf(row, piece)));
    return pieces;
  }

  int start, leading, stride, piecesPerRow;
  bool isKMajor;
};

/// Starts a warp's quarter of a `wgmma`, whose B has as many rows as `a` has columns.
/// B must hold still from now to the wait, and only then do the accumulators change.
void startProduct(Half type, int columns, bool isKMajor, const Lanes<ProductOperands> &lanes,
                  const Matrix &a) {
  Block &block = *Block::current;
  AsyncProducts &products = block.warp().products;
  if (!products.fenced)
    fail("no wgmma_fence has come before this wgmma, since the last wait");
  for (const ProductOperands *lane : lanes)
    if (lane->descriptor != lanes[0]->descriptor)
      fail("divergent warp operation: the lanes have different matrix descriptors");
  Site site = block.thread().site;
  products.history.emplace_back(site.line, lanes[0]->descriptor);
  Descriptor descriptor(lanes[0]->descriptor, isKMajor);
  products.started.emplace_back(
      [=, sums = accumulatorsOf(lanes), atStart = descriptor.read(a.columns, columns)] {
        std::vector<Piece> pieces = descriptor.read(a.columns, columns);
        if (pieces != atStart)
          fail("shared memory changed under the ", site, " before this wait");
        Matrix b(a.columns, columns);
        for (int i = 0; i < a.columns * columns; ++i)
          (isKMajor ? b(i % a.columns, i / a.columns) : b.values[i]) =
              widenBits(type, pieces[i / 8][i % 8]);
        accumulate(sums, a, b);
      });
}

void checkRegisters(const void *registers, size_t count) { checkAccess(registers, count * 4, 4); }

} // namespace

void untyped::loadMatrices(int *fragment, const void *row, bool transposes, int line) {
  struct Operands {
    int *fragment;
    const void *row;
  } mine{fragment, row};
  const char *name = transposes ? "load_matrices_transposed" : "load_matrices";
  at(name, line);
  checkRegisters(fragment, 4);
  acrossWarp(name, line, mine, [&](const Lanes<Operands> &lanes) {
    std::array<Piece, kLanes> rows;
    for (int lane = 0; lane < kLanes; ++lane) {
      SharedMemory::check(lanes[lane]->row, kPieceBytes);
      std::memcpy(&rows[lane], lanes[lane]->row, kPieceBytes);
    }
    for (int lane = 0; lane < kLanes; ++lane)
      for (int matrix = 0; matrix < 4; ++matrix) {
        auto element = [&](int across) {
          return transposes ? rows[matrix * 8 + across][lane / 4]
                            : rows[matrix * 8 + lane / 4][across];
        };
        lanes[lane]->fragment[matrix] = element(lane % 4 * 2) | element(lane % 4 * 2 + 1) << 16;
      }
  });
}

void untyped::mma(Half type, float *sums, const int *a, const int *b, int line) {
  at("mma", line);
  checkRegisters(sums, 4);
  checkRegisters(a, 4);
  checkRegisters(b, 2);
  ProductOperands mine{.sums = sums, .a = a, .b = b};
  acrossWarp("mma", line, mine, [&](const Lanes<ProductOperands> &lanes) {
    accumulate(accumulatorsOf(lanes), gatherA(type, lanes), gatherB(type, lanes));
  });
}

void untyped::mmaSparse(Half type, int selector, float *sums, const int *a, const int *b,
                        int pattern, int line) {
  at("mma_sparse", line);
  checkRegisters(sums, 4);
  checkRegisters(a, 4);
  checkRegisters(b, 4);
  ProductOperands mine{.sums = sums, .a = a, .b = b, .pattern = static_cast<unsigned>(pattern)};
  acrossWarp("mma_sparse", line, mine, [&](const Lanes<ProductOperands> &lanes) {
    accumulate(accumulatorsOf(lanes), gatherSparseA(type, selector, lanes),
               gatherB(type, lanes, 2 * kDepth));
  });
}

static int peelFrom(float *pair, std::array<float, 2> leading) {
  unsigned terms = 0;
  for (int i = 0; i < 2; ++i) {
    bf16 term{static_cast<unsigned short>(std::bit_cast<unsigned>(leading[i]) >> 16)};
    pair[i] -= widen(term);
    terms |= unsigned{term.bits} << (16 * i);
  }
  return static_cast<int>(terms);
}

int peel(float *pair) { return peelFrom(pair, {pair[0], pair[1]}); }

int peel_finite(float *pair) {
  auto finite = [](float x) { return std::isnan(x) ? NAN : std::clamp(x, -FLT_MAX, FLT_MAX); };
  return peelFrom(pair, {finite(pair[0]), finite(pair[1])});
}

void untyped::wgmma(Half type, int n, bool isKMajor, float *sums, const int *a,
                    long long descriptor, int line) {
  at("wgmma", line);
  checkRegisters(sums, n / 2);
  checkRegisters(a, 4);
  ProductOperands mine{.sums = sums, .a = a, .descriptor = descriptor};
  acrossWarp("wgmma", line, mine, [&](const Lanes<ProductOperands> &lanes) {
    startProduct(type, n, isKMajor, lanes, gatherA(type, lanes));
  });
}

void untyped::wgmmaFence(int line) {
  acrossWarp("wgmma_fence", line, [](Warp &warp) { warp.products.fenced = true; });
}

void wgmma_commit(int line) {
  acrossWarp("wgmma_commit", line, [](Warp &warp) {
    for (auto &complete : std::exchange(warp.products.started, {}))
      warp.products.committed.push_back(std::move(complete));
  });
}

void untyped::wgmmaWait(int line) {
  acrossWarp("wgmma_wait", line, [](Warp &warp) {
    for (const auto &complete : std::exchange(warp.products.committed, {}))
      complete();
    warp.products.fenced = false;
  });
}

} // namespace device
} // namespace gnn
