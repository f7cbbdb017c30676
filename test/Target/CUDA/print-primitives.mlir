// Every primitive is a call that the device header, and its host version, accept.
// RUN: gnn-opt %s --gnn-prepare-for-emission | gnn-translate --gnn-to-cuda -o %t.cu
// RUN: FileCheck %s --input-file %t.cu --match-full-lines
// RUN: nvcc -gencode=arch=compute_90a,code=sm_90a -Werror all-warnings -cubin %t.cu -o %t.cubin
// RUN: c++ -std=c++20 -Wall -Werror -fsyntax-only -include %S/../../Emulator/Prelude.h -x c++ %t.cu

!halves = !gnn_kernel.ptr<f16>
!floats = !gnn_kernel.ptr<f32>
!ring = !gnn_kernel.ptr<f16, shared>
!barrier = !gnn_kernel.ptr<i64, shared>
!fragment = !gnn_kernel.ptr<i32, local>
!sums = !gnn_kernel.ptr<f32, local>

// CHECK-LABEL: extern "C" __global__ void __launch_bounds__(128) primitives(
// CHECK-NEXT: const gnn::f16 *__restrict__ x,
// CHECK-NEXT: float *__restrict__ out) {
gnn_kernel.func @primitives(%x: !halves "x", %out: !floats "out") threads 128 {
  // CHECK-NEXT: long long *full = gnn::shared_array<long long>(2048);
  %full = gnn_kernel.shared "full" size 1 alignment 8 : !barrier
  // CHECK-NEXT: gnn::f16 *ring = gnn::shared_array<gnn::f16>(0);
  %ring = gnn_kernel.shared "ring" size 1024 alignment 1024 : !ring
  // CHECK-NEXT: alignas(16) int a[4];
  %a = gnn_kernel.local "a" size 4 : !fragment
  // CHECK-NEXT: alignas(16) float sums[8] = {};
  %sums = gnn_kernel.local "sums" size 8 zeroed : !sums

  %thread = gnn_kernel.thread_index
  %block = gnn_kernel.block_index
  %slab = gnn_kernel.slab_index
  // CHECK-NEXT: const int shuffle = gnn::shuffle<8>(gnn::thread_index(), gnn::block_index());
  %other = gnn_kernel.shuffle(%thread, %block) {width = 8 : i32} : (i32, i32) -> i32
  // CHECK-NEXT: const int warp_max = gnn::warp_max(shuffle);
  %most = gnn_kernel.warp_max(%other) : (i32) -> i32
  %null = gnn_kernel.is_null %x : !halves
  // CHECK-NEXT: const bool warp_any = gnn::warp_any(x == nullptr);
  %any = gnn_kernel.warp_any(%null) : (i1) -> i1
  // CHECK-NEXT: gnn::warp_max(warp_max);
  %unused = gnn_kernel.warp_max(%most) : (i32) -> i32

  // CHECK-NEXT: gnn::barrier_init(full, warp_max);
  gnn_kernel.barrier_init(%full, %most) : (!barrier, i32) -> ()
  // CHECK-NEXT: gnn::sync_block();
  gnn_kernel.sync_block
  // CHECK-NEXT: gnn::copy_async(ring, x, warp_any);
  gnn_kernel.copy_async(%ring, %x, %any) : (!ring, !halves, i1) -> ()
  // CHECK-NEXT: gnn::barrier_arrive_after_copies(full);
  gnn_kernel.barrier_arrive_after_copies(%full) : (!barrier) -> ()
  // CHECK-NEXT: gnn::wait_for_copies();
  gnn_kernel.wait_for_copies
  // CHECK-NEXT: gnn::barrier_arrive(full);
  gnn_kernel.barrier_arrive(%full) : (!barrier) -> ()
  // CHECK-NEXT: gnn::barrier_wait(full, gnn::slab_index());
  gnn_kernel.barrier_wait(%full, %slab) : (!barrier, i32) -> ()
  // CHECK-NEXT: gnn::sync_warp();
  gnn_kernel.sync_warp

  // CHECK-NEXT: gnn::fetch<4>(sums, out, warp_any);
  gnn_kernel.fetch(%sums, %out, %any) {count = 4 : i32} : (!sums, !floats, i1) -> ()
  // CHECK-NEXT: gnn::load_matrices_transposed(a, ring);
  gnn_kernel.load_matrices_transposed(%a, %ring) : (!fragment, !ring) -> ()
  // CHECK-NEXT: gnn::mma<gnn::bf16>(sums, a, a);
  gnn_kernel.mma(%sums, %a, %a) {type = bf16} : (!sums, !fragment, !fragment) -> ()

  // CHECK-NEXT: gnn::load_matrices(a, ring);
  gnn_kernel.load_matrices(%a, %ring) : (!fragment, !ring) -> ()
  // CHECK-NEXT: gnn::copy_few_async<2>(ring, x, warp_any);
  gnn_kernel.copy_few_async(%ring, %x, %any) {count = 2 : i32} : (!ring, !halves, i1) -> ()

  %half = arith.constant 0.5 : f32
  %settled = gnn_kernel.settle(%half) : (f32) -> f32
  %power = gnn_kernel.exp2_fast(%settled) : (f32) -> f32
  // CHECK-NEXT: const float shuffle_xor = gnn::shuffle_xor(gnn::exp2_fast(gnn::settle(0.5f)), warp_max);
  %theirs = gnn_kernel.shuffle_xor(%power, %most) : (f32, i32) -> f32
  %pair = gnn_kernel.pack(%theirs, %half) {type = bf16} : (f32, f32) -> i32
  %masks = gnn_kernel.half_masks(%most, %other) : (i32, i32) -> i32
  // CHECK-NEXT: const int both = gnn::pair_product<gnn::bf16>(gnn::pack<gnn::bf16>(shuffle_xor, 0.5f), shuffle);
  %0 = gnn_kernel.pair_product(%pair, %other) {type = bf16} : (i32, i32) -> i32
  %product = gnn_kernel.let "both" = %0 : i32
  %larger = gnn_kernel.pair_max(%product, %masks) {type = f16} : (i32, i32) -> i32
  // CHECK-NEXT: int *words = gnn::view_as<int>(ring);
  %1 = gnn_kernel.view_as(%ring) {type = i32} : (!ring) -> !gnn_kernel.ptr<i32, shared>
  %words = gnn_kernel.let "words" = %1 : !gnn_kernel.ptr<i32, shared>
  // CHECK-NEXT: words[warp_max] = gnn::pair_max<gnn::f16>(both, gnn::half_masks(warp_max, shuffle));
  gnn_kernel.store %larger, %words[%most : i32] : !gnn_kernel.ptr<i32, shared>

  // CHECK-NEXT: gnn::fence_async_proxy();
  gnn_kernel.fence_async_proxy
  // CHECK-NEXT: gnn::pin_fragments<4>(a);
  gnn_kernel.pin_fragments(%a) {count = 4 : i32} : (!fragment) -> ()
  // CHECK-NEXT: gnn::wgmma_fence<8>(sums);
  gnn_kernel.wgmma_fence(%sums) {count = 8 : i32} : (!sums) -> ()
  %address = gnn_kernel.shared_address(%ring) : (!ring) -> i32
  %b = arith.extsi %address : i32 to i64
  // CHECK-NEXT: gnn::wgmma<16, gnn::f16>(sums, a, (long long)gnn::shared_address(ring));
  gnn_kernel.wgmma(%sums, %a, %b) {type = f16, n = 16 : i32, other.note}
      : (!sums, !fragment, i64) -> ()
  %none = arith.constant 0 : i64
  // CHECK-NEXT: gnn::wgmma_dots<8, gnn::bf16>(sums, a, 0LL);
  gnn_kernel.wgmma_dots(%sums, %a, %none) {type = bf16, n = 8 : i32} : (!sums, !fragment, i64) -> ()
  // CHECK-NEXT: gnn::wgmma_commit();
  gnn_kernel.wgmma_commit
  // CHECK-NEXT: gnn::wgmma_wait<8>(sums);
  gnn_kernel.wgmma_wait(%sums) {count = 8 : i32} : (!sums) -> ()
  // CHECK-NEXT: gnn::copy<4>(out, sums);
  gnn_kernel.copy(%out, %sums) {count = 4 : i32} : (!floats, !sums) -> ()
}
