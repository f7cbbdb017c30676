// Names and comments stay text, whatever they hold.
// RUN: gnn-opt %s --gnn-prepare-for-emission | gnn-translate --gnn-to-cuda -o %t.cu
// RUN: FileCheck %s --input-file %t.cu --match-full-lines
// RUN: nvcc -arch=sm_80 -Werror all-warnings -ptx %t.cu -o %t.ptx

!ints = !gnn_kernel.ptr<i32>

// CHECK: // One #error two
// CHECK-NEXT: extern "C" __global__ void __launch_bounds__(32) k_error_void_k(
// CHECK-NEXT: int *__restrict__ x_int_y,
// CHECK-NEXT: int threadidx,
// CHECK-NEXT: int nan,
// CHECK-NEXT: int value,
// CHECK-NEXT: int value_2nd,
// CHECK-NEXT: int shared,
// CHECK-NEXT: int gr_e,
// CHECK-NEXT: int int_2,
// CHECK-NEXT: int linux_2,
// CHECK-NEXT: int gnn_2,
// CHECK-NEXT: int expf_2,
// CHECK-NEXT: int min_2) {
gnn_kernel.func @"k() {}\n#error\nvoid k"(
    %x: !ints "x, int y", %n: i32 "threadIdx", %0: i32 "NAN", %1: i32 "", %2: i32 "2nd",
    %3: i32 "__shared__", %4: i32 "größe", %5: i32 "int", %6: i32 "linux", %7: i32 "gnn",
    %8: i32 "expf", %9: i32 "min") threads 32 summary "One\n#error two" {
  // CHECK-NEXT: // A return #error and a _ null
  gnn_kernel.comment "A return\0D#error and a \00 null"
  // CHECK-NEXT: // Ends in _
  gnn_kernel.comment "Ends in \\ "
  // CHECK-NEXT: // Ends in ??_
  gnn_kernel.comment "Ends in ??/"
  // CHECK-NEXT: // Reverses ___ the text */
  gnn_kernel.comment "Reverses \E2\80\AE the text */"
  // CHECK-NEXT: for (int i_0 = threadidx; i_0 < nan; i_0 += value) {
  scf.for %i = %n to %0 step %1 : i32 {
    // CHECK-NEXT: const int a_0_exit_1 = i_0;
    %a = gnn_kernel.let "a = 0; exit(1); //" = %i : i32
    gnn_kernel.store %a, %x[%n : i32] : !ints
  } {gnn_kernel.name = "i = 0;;) {}"}
}

// CHECK: extern "C" {{.*}} main_2() {
gnn_kernel.func @main() threads 32 {}
// CHECK: extern "C" {{.*}} y0f_2() {
gnn_kernel.func @y0f() threads 32 {}
// CHECK: extern "C" {{.*}} float4_2() {
gnn_kernel.func @float4() threads 32 {}
// CHECK: extern "C" {{.*}} select_2() {
gnn_kernel.func @select() threads 32 {}
// CHECK: extern "C" {{.*}} size_t_2() {
gnn_kernel.func @size_t() threads 32 {}
