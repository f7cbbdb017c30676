// gnnc's device header: a function for each primitive of the kernel dialect. It includes nothing.
#ifndef GNN_DEVICE_HEADER
#define GNN_DEVICE_HEADER

#define GNN_DEVICE __device__ __forceinline__

namespace gnn {

// Numbers

struct f16 {
  unsigned short bits;
};
struct bf16 {
  unsigned short bits;
};

template <typename T>
constexpr bool is_bf16 = false;
template <>
constexpr bool is_bf16<bf16> = true;

template <typename To, typename From>
GNN_DEVICE To bit_cast(From value) {
  static_assert(sizeof(To) == sizeof(From));
  To result;
  memcpy(&result, &value, sizeof(To));
  return result;
}

GNN_DEVICE float widen(f16 value) {
  float result;
  asm("cvt.f32.f16 %0, %1;" : "=f"(result) : "h"(value.bits));
  return result;
}

GNN_DEVICE float widen(bf16 value) { return bit_cast<float>(unsigned(value.bits) << 16); }

// sm_75 lacks a few instructions that gathers use.
#if __CUDA_ARCH__ >= 800
constexpr bool is_turing = false;
#else
constexpr bool is_turing = true;
#endif

// To the nearest, and a tie to the even one.
GNN_DEVICE unsigned short bf16_bits(float value) {
  unsigned bits = bit_cast<unsigned>(value);
  return value != value ? 0x7FFF : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

template <typename T>
GNN_DEVICE T narrow(float value) {
  T result;
  if constexpr (is_bf16<T> && is_turing)
    result.bits = bf16_bits(value);
  else if constexpr (is_bf16<T>)
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(result.bits) : "f"(value));
  else
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(result.bits) : "f"(value));
  return result;
}

// Unlike fmaxf and fminf, these two return NaN if either operand is.
GNN_DEVICE float maximum(float a, float b) {
  if constexpr (is_turing)
    return a != a || b != b ? a + b : fmaxf(a, b);
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}

GNN_DEVICE float minimum(float a, float b) {
  if constexpr (is_turing)
    return a != a || b != b ? a + b : fminf(a, b);
  asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}

GNN_DEVICE float exp2_fast(float value) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(value));
  return value;
}

GNN_DEVICE float log2_fast(float value) {
  asm("lg2.approx.ftz.f32 %0, %0;" : "+f"(value));
  return value;
}

GNN_DEVICE float divide_fast(float dividend, float divisor) {
  asm("div.full.f32 %0, %0, %1;" : "+f"(dividend) : "f"(divisor));
  return dividend;
}

// An addition with an explicit rounding mode is never contracted, and -0 changes no number.
GNN_DEVICE float settle(float value) {
  asm("add.rn.f32 %0, %0, 0f80000000;" : "+f"(value));
  return value;
}

template <typename T>
GNN_DEVICE int pack(float low, float high) {
  int result;
  if constexpr (is_turing)
    result = narrow<T>(low).bits | unsigned(narrow<T>(high).bits) << 16;
  else if constexpr (is_bf16<T>)
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(result) : "f"(high), "f"(low));
  else
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(result) : "f"(high), "f"(low));
  return result;
}

template <typename T>
GNN_DEVICE float unpack(int word, int half) {
  if constexpr (is_bf16<T>)
    return bit_cast<float>(half ? word & 0xFFFF0000 : unsigned(word) << 16);
  else
    return widen(T{static_cast<unsigned short>(word >> half * 16)});
}

// bf16 has no multiplication before sm_90, but adding -0 changes no product.
template <typename T>
GNN_DEVICE int pair_product(int a, int b) {
  if constexpr (is_bf16<T>)
    asm("fma.rn.bf16x2 %0, %0, %1, %2;" : "+r"(a) : "r"(b), "r"(0x80008000));
  else
    asm("mul.rn.f16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
  return a;
}

template <typename T>
GNN_DEVICE int pair_max(int a, int b) {
  if constexpr (is_bf16<T>)
    asm("max.bf16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
  else
    asm("max.f16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
  return a;
}

// A selector from 8 on fills a byte with the top bit of the one that it picks.
GNN_DEVICE int half_masks(int word, int bit) {
  int result;
  asm("prmt.b32 %0, %1, 0, %2;"
      : "=r"(result)
      : "r"(unsigned(word) << (7 - bit % 8)), "r"(bit < 8 ? 0xAA88 : 0xBB99));
  return result;
}

// Launches

// Both compilers may move a read-only load above an asm, but not above a loop. This one runs once.
GNN_DEVICE void await_predecessor() {
#if __CUDA_ARCH__ >= 900
  do
    asm volatile("griddepcontrol.wait;" ::: "memory");
  while (clock64() == -1);
#endif
}

// Blocks and warps

GNN_DEVICE int thread_index() { return threadIdx.x; }
GNN_DEVICE int block_index() { return blockIdx.x; }
GNN_DEVICE int slab_index() { return blockIdx.y; }

template <typename T>
GNN_DEVICE T *shared_array(int offset) {
  extern __shared__ __align__(1024) unsigned char block_memory[];
  return reinterpret_cast<T *>(block_memory + offset);
}

GNN_DEVICE int shared_address(const void *pointer) { return __cvta_generic_to_shared(pointer); }

GNN_DEVICE void sync_block() { __syncthreads(); }
GNN_DEVICE void sync_warp() { __syncwarp(); }

template <int Width, typename T>
GNN_DEVICE T shuffle(T value, int lane) {
  return __shfl_sync(~0u, value, lane, Width);
}

template <typename T>
GNN_DEVICE T shuffle_xor(T value, int mask) {
  return __shfl_xor_sync(~0u, value, mask);
}

GNN_DEVICE bool warp_any(bool condition) { return __any_sync(~0u, condition); }

GNN_DEVICE int warp_max(int value) {
#if __CUDA_ARCH__ >= 800
  return __reduce_max_sync(~0u, value);
#else
  for (int mask = 16; mask > 0; mask /= 2)
    value = max(value, shuffle_xor(value, mask));
  return value;
#endif
}

// Copies

// Written in C++, this becomes three or four instructions for every edge.
template <int Width, typename T>
GNN_DEVICE T *row_of(T *pointer, int row) {
  asm("mad.wide.s32 %0, %1, %2, %0;" : "+l"(pointer) : "r"(row), "n"(Width * int(sizeof(T))));
  return pointer;
}

template <typename T>
GNN_DEVICE T *view_as(void *pointer) {
  return static_cast<T *>(pointer);
}

template <typename T>
GNN_DEVICE const T *view_as(const void *pointer) {
  return static_cast<const T *>(pointer);
}

GNN_DEVICE void prefetch(const void *pointer) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(pointer));
}

template <int Bytes>
struct Access {
  struct alignas(Bytes) Type {
    unsigned words[Bytes / 4];
  };
};
template <>
struct Access<2> {
  using Type = unsigned short;
};

template <int Count, typename T>
GNN_DEVICE void copy(T *to, const T *from) {
  using Bits = typename Access<Count * sizeof(T)>::Type;
  *reinterpret_cast<Bits *>(to) = *reinterpret_cast<const Bits *>(from);
}

// The predicate is inside the asm so that a run of fetches is issued before the first is used.
// The old value goes in so that zeroing it ends the registers' earlier life.
#define GNN_LOAD(load, operands, valid)                                                            \
  "{ .reg .pred p; setp.ne.b32 p, " valid ", 0; @p " load operands "; }"
#define GNN_FETCH(load)                                                                            \
  constexpr int bytes = Count * sizeof(T);                                                         \
  typename Access<bytes>::Type bits;                                                               \
  memcpy(&bits, to, bytes);                                                                        \
  if constexpr (bytes == 16)                                                                       \
    asm volatile(GNN_LOAD(load, ".v4.b32 {%0, %1, %2, %3}, [%4]", "%5")                            \
                 : "+r"(bits.words[0]), "+r"(bits.words[1]), "+r"(bits.words[2]),                  \
                   "+r"(bits.words[3])                                                             \
                 : "l"(from), "r"(int(valid)));                                                    \
  else if constexpr (bytes == 8)                                                                   \
    asm volatile(GNN_LOAD(load, ".v2.b32 {%0, %1}, [%2]", "%3")                                    \
                 : "+r"(bits.words[0]), "+r"(bits.words[1])                                        \
                 : "l"(from), "r"(int(valid)));                                                    \
  else if constexpr (bytes == 4)                                                                   \
    asm volatile(GNN_LOAD(load, ".b32 %0, [%1]", "%2")                                             \
                 : "+r"(bits.words[0])                                                             \
                 : "l"(from), "r"(int(valid)));                                                    \
  else                                                                                             \
    asm volatile(GNN_LOAD(load, ".b16 %0, [%1]", "%2") : "+h"(bits) : "l"(from), "r"(int(valid))); \
  memcpy(to, &bits, bytes)

template <int Count, typename T>
GNN_DEVICE void fetch(T *to, const T *from, bool valid) {
  GNN_FETCH("ld.global.nc");
}

// To save registers, ptxas moves a read-only load down to its first use, even past a barrier.
template <int Count, typename T>
GNN_DEVICE void fetch_ahead(T *to, const T *from, bool valid = true) {
  GNN_FETCH("ld.global");
}

template <typename T>
GNN_DEVICE void copy_async(T *to, const T *from, bool valid) {
  asm volatile("{ .reg .pred skip; setp.eq.b32 skip, %2, 0;"
               "  cp.async.cg.shared.global [%0], [%1], 16, skip; }" ::"r"(shared_address(to)),
               "l"(from), "r"(int(valid))
               : "memory");
}

template <int Count, typename T>
GNN_DEVICE void copy_few_async(T *to, const T *from, bool valid) {
  asm volatile("{ .reg .pred skip; setp.eq.b32 skip, %2, 0;"
               "  cp.async.ca.shared.global [%0], [%1], %3, skip; }" ::"r"(shared_address(to)),
               "l"(from), "r"(int(valid)), "n"(Count * int(sizeof(T)))
               : "memory");
}

GNN_DEVICE void wait_for_copies() { asm volatile("cp.async.wait_all;" ::: "memory"); }

// Barriers in shared memory

GNN_DEVICE void barrier_init(long long *barrier, int arrivals) {
  asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(shared_address(barrier)), "r"(arrivals)
               : "memory");
}

GNN_DEVICE void barrier_arrive(long long *barrier) {
  asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(shared_address(barrier)) : "memory");
}

GNN_DEVICE void barrier_arrive_after_copies(long long *barrier) {
  asm volatile("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];" ::"r"(shared_address(barrier))
               : "memory");
}

#if __CUDA_ARCH__ >= 900
#define GNN_BARRIER_POLL "mbarrier.try_wait"
#else
#define GNN_BARRIER_POLL "mbarrier.test_wait"
#endif

GNN_DEVICE void barrier_wait(long long *barrier, int parity) {
  asm volatile("{ .reg .pred done; poll: " GNN_BARRIER_POLL ".parity.shared.b64 done, [%0], %1;"
               "  @!done bra poll; }" ::"r"(shared_address(barrier)),
               "r"(parity)
               : "memory");
}

// Tensor Cores, a warp at a time

#define GNN_LDMATRIX(layout)                                                                       \
  asm volatile("ldmatrix.sync.aligned.m8n8.x4" layout ".shared.b16 {%0, %1, %2, %3}, [%4];"        \
               : "=r"(fragment[0]), "=r"(fragment[1]), "=r"(fragment[2]), "=r"(fragment[3])        \
               : "r"(shared_address(row))                                                          \
               : "memory")

template <typename T>
GNN_DEVICE void load_matrices(int *fragment, const T *row) {
  GNN_LDMATRIX("");
}

template <typename T>
GNN_DEVICE void load_matrices_transposed(int *fragment, const T *row) {
  GNN_LDMATRIX(".trans");
}

template <typename T>
GNN_DEVICE void load_fragment(int *fragment, const T *values) {
  copy<4>(fragment, reinterpret_cast<const int *>(values));
}

#define GNN_SUMS_4(i) "+f"(sums[i]), "+f"(sums[i + 1]), "+f"(sums[i + 2]), "+f"(sums[i + 3])

#define GNN_MMA(type)                                                                              \
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32." type "." type ".f32 "                      \
               "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                   \
               : GNN_SUMS_4(0)                                                                     \
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))

template <typename T>
GNN_DEVICE void mma(float *sums, const int *a, const int *b) {
  if constexpr (is_bf16<T>)
    GNN_MMA("bf16");
  else
    GNN_MMA("f16");
}

#if __CUDACC_VER_MAJOR__ == 12 && __CUDACC_VER_MINOR__ < 5 // It lacks the quicker form.
#define GNN_SPARSE "mma.sp"
#else
#define GNN_SPARSE "mma.sp::ordered_metadata"
#endif

#define GNN_MMA_SPARSE(type)                                                                       \
  asm volatile(GNN_SPARSE                                                                          \
               ".sync.aligned.m16n8k32.row.col.f32." type "." type ".f32 "                         \
               "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9, %10, %11}, {%0, %1, %2, %3}, "        \
               "%12, %13;"                                                                         \
               : GNN_SUMS_4(0)                                                                     \
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]), "r"(b[2]),      \
                 "r"(b[3]), "r"(pattern), "n"(Selector))

template <int Selector, typename T>
GNN_DEVICE void mma_sparse(float *sums, const int *a, const int *b, int pattern) {
  if constexpr (is_bf16<T>)
    GNN_MMA_SPARSE("bf16");
  else
    GNN_MMA_SPARSE("f16");
}

// Truncation leaves an exact remainder, so three calls take all of a float's 24 bits.
GNN_DEVICE int peel(float *pair) {
  unsigned low = bit_cast<unsigned>(pair[0]), high = bit_cast<unsigned>(pair[1]);
  pair[0] -= bit_cast<float>(low & 0xFFFF0000);
  pair[1] -= bit_cast<float>(high & 0xFFFF0000);
  return __byte_perm(low, high, 0x7632);
}

GNN_DEVICE int peel_finite(float *pair) {
#if __CUDACC_VER_MAJOR__ == 12 && __CUDACC_VER_MINOR__ == 0 // It lacks the instruction.
  auto finite = [](float value) { return maximum(minimum(value, 0x1.FEp127f), -0x1.FEp127f); };
  float clamped[] = {finite(pair[0]), finite(pair[1])};
  int terms = peel(clamped);
#else
  int terms;
  asm("cvt.rz.satfinite.bf16x2.f32 %0, %1, %2;" : "=r"(terms) : "f"(pair[1]), "f"(pair[0]));
#endif
  pair[0] -= unpack<bf16>(terms, 0);
  pair[1] -= unpack<bf16>(terms, 1);
  return terms;
}

// Tensor Cores, four warps at a time: sm_90a only

GNN_DEVICE void fence_async_proxy() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

template <int Count, typename T>
GNN_DEVICE void copy_bulk(T *to, const T *from, long long *barrier) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%2], %3;"
               "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes"
               " [%0], [%1], %3, [%2];" ::"r"(shared_address(to)),
               "l"(from), "r"(shared_address(barrier)), "n"(Count * int(sizeof(T)))
               : "memory");
}

// Keeps the compiler from moving a use of the accumulators across this point.
template <int Count>
GNN_DEVICE void pin(float *sums) {
#pragma unroll
  for (int i = 0; i < Count; ++i)
    asm volatile("" : "+f"(sums[i])::"memory");
}

template <int Count>
GNN_DEVICE void pin_fragments(int *fragments) {
#pragma unroll
  for (int i = 0; i < Count; ++i)
    asm volatile("" : "+r"(fragments[i])::"memory");
}

template <int Count>
GNN_DEVICE void wgmma_fence(float *sums) {
  pin<Count>(sums);
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

#define GNN_SUMS_8(i) GNN_SUMS_4(i), GNN_SUMS_4(i + 4)
#define GNN_SUMS_12(i) GNN_SUMS_8(i), GNN_SUMS_4(i + 8)
#define GNN_SUMS_16(i) GNN_SUMS_8(i), GNN_SUMS_8(i + 8)
#define GNN_SUMS_20(i) GNN_SUMS_16(i), GNN_SUMS_4(i + 16)
#define GNN_SUMS_32(i) GNN_SUMS_16(i), GNN_SUMS_16(i + 16)
#define GNN_SUMS_36(i) GNN_SUMS_32(i), GNN_SUMS_4(i + 32)
#define GNN_SUMS_64(i) GNN_SUMS_32(i), GNN_SUMS_32(i + 32)
#define GNN_SLOTS_8 "%0, %1, %2, %3, %4, %5, %6, %7"
#define GNN_SLOTS_4 "%0, %1, %2, %3"
#define GNN_SLOTS_12 GNN_SLOTS_8 ", %8, %9, %10, %11"
#define GNN_SLOTS_20 GNN_SLOTS_16 ", %16, %17, %18, %19"
#define GNN_SLOTS_36 GNN_SLOTS_32 ", %32, %33, %34, %35"
#define GNN_SLOTS_16 GNN_SLOTS_8 ", %8, %9, %10, %11, %12, %13, %14, %15"
#define GNN_SLOTS_32                                                                               \
  GNN_SLOTS_16 ", %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define GNN_SLOTS_64                                                                               \
  GNN_SLOTS_32 ", %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47"  \
               ", %48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"

#define GNN_WGMMA_SHAPE(type, major, n, count, inputs)                                             \
  if constexpr (N == n)                                                                            \
  asm volatile("wgmma.mma_async.sync.aligned.m64n" #n "k16.f32." type "." type                     \
               " {" GNN_SLOTS_##count "}, " inputs ", 1, 1, 1, " major ";"                         \
               : GNN_SUMS_##count(0)                                                               \
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b_descriptor)                     \
               : "memory")

#define GNN_WGMMA_TYPE(type, major)                                                                \
  GNN_WGMMA_SHAPE(type, major, 16, 8, "{%8, %9, %10, %11}, %12");                                  \
  GNN_WGMMA_SHAPE(type, major, 8, 4, "{%4, %5, %6, %7}, %8");                                      \
  GNN_WGMMA_SHAPE(type, major, 24, 12, "{%12, %13, %14, %15}, %16");                               \
  GNN_WGMMA_SHAPE(type, major, 32, 16, "{%16, %17, %18, %19}, %20");                               \
  GNN_WGMMA_SHAPE(type, major, 40, 20, "{%20, %21, %22, %23}, %24");                               \
  GNN_WGMMA_SHAPE(type, major, 64, 32, "{%32, %33, %34, %35}, %36");                               \
  GNN_WGMMA_SHAPE(type, major, 72, 36, "{%36, %37, %38, %39}, %40");                               \
  GNN_WGMMA_SHAPE(type, major, 128, 64, "{%64, %65, %66, %67}, %68")

#define GNN_WGMMA(major)                                                                           \
  static_assert(N == 8 || N == 16 || N == 24 || N == 32 || N == 40 || N == 64 || N == 72 ||        \
                N == 128);                                                                         \
  if constexpr (is_bf16<T>) {                                                                      \
    GNN_WGMMA_TYPE("bf16", major);                                                                 \
  } else {                                                                                         \
    GNN_WGMMA_TYPE("f16", major);                                                                  \
  }

template <int N, typename T>
GNN_DEVICE void wgmma(float *sums, const int *a, long long b_descriptor) {
  GNN_WGMMA("1")
}

template <int N, typename T>
GNN_DEVICE void wgmma_dots(float *sums, const int *a, long long b_descriptor){GNN_WGMMA("0")}

GNN_DEVICE void wgmma_commit() {
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

template <int Count>
GNN_DEVICE void wgmma_wait(float *sums) {
  asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
  pin<Count>(sums);
}

} // namespace gnn

#endif
