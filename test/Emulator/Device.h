// The host's version of runtime/Device/gnn_device.cuh: the same functions, on fibers.
// It includes nothing, because it is compiled again for every test case.
#ifndef GNN_DEVICE_HEADER
#define GNN_DEVICE_HEADER

// The caller's line, for reports and for telling whether a warp's lanes are at the same call.
#define GNN_LINE int line = __builtin_LINE()

// NOLINTBEGIN(readability-identifier-naming): the device header's names.
#pragma GCC visibility push(default)

// gnn-emulate exports this namespace to the kernels that it loads.
namespace gnn {
inline namespace device {

struct f16 {
  unsigned short bits;
};
struct bf16 {
  unsigned short bits;
};

/// What the templates below call.
namespace untyped {

enum class Half : bool { F16, BF16 };

template <typename T>
constexpr Half kHalf = Half::F16;
template <>
inline constexpr Half kHalf<bf16> = Half::BF16;

unsigned short narrow(Half type, float value);
bool isFinite(float value, int line);
void *sharedArray(int offset, int line);
unsigned shuffle(unsigned value, int lane, int width, int line);
void copy(void *to, const void *from, int bytes, int line);
void fetch(void *to, const void *from, bool valid, int bytes, int line);
void copyAsync(void *to, const void *from, bool valid, int bytes, int line);
void copyBulk(void *to, const void *from, long long *barrier, int bytes, int line);
void loadMatrices(int *fragment, const void *row, bool transposes, int line);
void mma(Half type, float *sums, const int *a, const int *b, int line);
void mmaSparse(Half type, int selector, float *sums, const int *a, const int *b, int pattern,
               int line);
void wgmmaFence(int line);
void wgmma(Half type, int n, bool isKMajor, float *sums, const int *a, long long descriptor,
           int line);
void wgmmaWait(int line);

} // namespace untyped

// Numbers

template <typename To, typename From>
To bit_cast(From value) {
  return __builtin_bit_cast(To, value);
}

float widen(f16 value);
float widen(bf16 value);

template <typename T>
T narrow(float value) {
  return {untyped::narrow(untyped::kHalf<T>, value)};
}

float maximum(float a, float b);
float minimum(float a, float b);
float exp2_fast(float value);
float log2_fast(float value);
float divide_fast(float dividend, float divisor);
float settle(float value);

template <typename T>
int pack(float low, float high) {
  return narrow<T>(low).bits | narrow<T>(high).bits << 16;
}

template <typename T>
float unpack(int word, int half) {
  return widen(T{static_cast<unsigned short>(word >> half * 16)});
}

template <typename T, typename Combine>
int combineHalves(int a, int b, Combine combine) {
  return pack<T>(combine(unpack<T>(a, 0), unpack<T>(b, 0)),
                 combine(unpack<T>(a, 1), unpack<T>(b, 1)));
}

template <typename T>
int pair_product(int a, int b) {
  return combineHalves<T>(a, b, [](float x, float y) { return x * y; });
}

template <typename T>
int pair_max(int a, int b) {
  return combineHalves<T>(a, b, [](float x, float y) { return __builtin_fmaxf(x, y); });
}

int half_masks(int word, int bit);

// Blocks and warps

int thread_index();
int block_index();
int slab_index();

template <typename T>
T *shared_array(int offset, GNN_LINE) {
  return static_cast<T *>(untyped::sharedArray(offset, line));
}

int shared_address(const void *pointer);

// The emulator runs one kernel at a time.
inline void await_predecessor() {}

void sync_block(GNN_LINE);
void sync_warp(GNN_LINE);

template <int Width, typename T>
T shuffle(T value, int lane, GNN_LINE) {
  return __builtin_bit_cast(
      T, untyped::shuffle(__builtin_bit_cast(unsigned, value), lane, Width, line));
}

template <typename T>
T shuffle_xor(T value, int mask, GNN_LINE) {
  return shuffle<32>(value, thread_index() ^ mask, line);
}

bool warp_any(bool condition, GNN_LINE);
int warp_max(int value, GNN_LINE);

// Copies

template <int Width, typename T>
T *row_of(T *pointer, int row) {
  return pointer + static_cast<long long>(row) * Width;
}

template <typename T>
T *view_as(void *pointer) {
  return static_cast<T *>(pointer);
}

template <typename T>
const T *view_as(const void *pointer) {
  return static_cast<const T *>(pointer);
}

// A GPU ignores a bad address, but reading it here finds the mistake.
inline void prefetch(const void *pointer) { (void)*static_cast<const volatile char *>(pointer); }

template <int Count, typename T>
void copy(T *to, const T *from, GNN_LINE) {
  untyped::copy(to, from, Count * sizeof(T), line);
}

template <int Count, typename T>
void fetch(T *to, const T *from, bool valid, GNN_LINE) {
  untyped::fetch(to, from, valid, Count * sizeof(T), line);
}

template <int Count, typename T>
void fetch_ahead(T *to, const T *from, GNN_LINE) {
  untyped::fetch(to, from, true, Count * sizeof(T), line);
}

template <typename T>
void copy_async(T *to, const T *from, bool valid, GNN_LINE) {
  untyped::copyAsync(to, from, valid, 16, line);
}

template <int Count, typename T>
void copy_few_async(T *to, const T *from, bool valid, GNN_LINE) {
  untyped::copyAsync(to, from, valid, Count * sizeof(T), line);
}

void wait_for_copies();

// Barriers in shared memory

void barrier_init(long long *barrier, int arrivals, GNN_LINE);
void barrier_arrive(long long *barrier, GNN_LINE);
void barrier_arrive_after_copies(long long *barrier, GNN_LINE);
void barrier_wait(long long *barrier, int parity, GNN_LINE);

// Tensor Cores, a warp at a time

template <typename T>
void load_matrices_transposed(int *fragment, const T *row, GNN_LINE) {
  untyped::loadMatrices(fragment, row, /*transposes=*/true, line);
}

template <typename T>
void load_matrices(int *fragment, const T *row, GNN_LINE) {
  untyped::loadMatrices(fragment, row, /*transposes=*/false, line);
}

template <typename T>
void load_fragment(int *fragment, const T *values, GNN_LINE) {
  untyped::copy(fragment, values, 16, line);
}

template <typename T>
void mma(float *sums, const int *a, const int *b, GNN_LINE) {
  untyped::mma(untyped::kHalf<T>, sums, a, b, line);
}

template <int Selector, typename T>
void mma_sparse(float *sums, const int *a, const int *b, int pattern, GNN_LINE) {
  untyped::mmaSparse(untyped::kHalf<T>, Selector, sums, a, b, pattern, line);
}

int peel(float *pair);
int peel_finite(float *pair);

// Tensor Cores, four warps at a time: sm_90a only

#ifndef GNN_EMULATOR_NO_WGMMA

void fence_async_proxy();

template <int Count, typename T>
void copy_bulk(T *to, const T *from, long long *barrier, GNN_LINE) {
  untyped::copyBulk(to, from, barrier, Count * sizeof(T), line);
}

template <int Count>
void pin_fragments(int * /*fragments*/) {}

template <int Count>
void wgmma_fence(float * /*sums*/, GNN_LINE) {
  untyped::wgmmaFence(line);
}

template <int N, typename T>
void wgmma(float *sums, const int *a, long long b_descriptor, GNN_LINE) {
  static_assert(N == 8 || N == 16 || N == 24 || N == 32 || N == 40 || N == 64 || N == 72 ||
                N == 128);
  untyped::wgmma(untyped::kHalf<T>, N, /*isKMajor=*/false, sums, a, b_descriptor, line);
}

template <int N, typename T>
void wgmma_dots(float *sums, const int *a, long long b_descriptor, GNN_LINE) {
  static_assert(N == 8 || N == 16 || N == 24 || N == 32 || N == 40 || N == 64 || N == 72 ||
                N == 128);
  untyped::wgmma(untyped::kHalf<T>, N, /*isKMajor=*/true, sums, a, b_descriptor, line);
}

void wgmma_commit(GNN_LINE);

template <int Count>
void wgmma_wait(float * /*sums*/, GNN_LINE) {
  untyped::wgmmaWait(line);
}

#endif

} // namespace device
} // namespace gnn

#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming)

#endif
