// Every supported arith and math op, which nvcc and a host compiler must accept without a warning.
// RUN: gnn-opt %s --gnn-prepare-for-emission | gnn-translate --gnn-to-cuda -o %t.cu
// RUN: FileCheck %s --input-file %t.cu --match-full-lines
// RUN: nvcc -arch=sm_80 -Werror all-warnings -ptx %t.cu -o %t.ptx
// RUN: c++ -std=c++20 -Wall -Werror -fsyntax-only -include %S/../../Emulator/Prelude.h -x c++ %t.cu

!flags = !gnn_kernel.ptr<i1>
!ints = !gnn_kernel.ptr<i32>
!longs = !gnn_kernel.ptr<i64>
!floats = !gnn_kernel.ptr<f32>
!halves = !gnn_kernel.ptr<f16>
!brains = !gnn_kernel.ptr<bf16>

// CHECK-LABEL: extern "C" {{.*}} integers(
gnn_kernel.func @integers(
    %flags: !flags "flags", %ints: !ints "ints", %longs: !longs "longs", %a: i32 "a", %b: i32 "b")
    threads 32 {
  %c0 = arith.constant 0 : i32
  // CHECK: ints[0] = (a + b) * a - (a - b);
  %0 = arith.addi %a, %b overflow<nsw> : i32
  %1 = arith.muli %0, %a overflow<nsw> : i32
  %2 = arith.subi %a, %b overflow<nsw> : i32
  %3 = arith.subi %1, %2 overflow<nsw> : i32
  gnn_kernel.store %3, %ints[%c0 : i32] : !ints
  // CHECK: ints[0] = (int)((unsigned)a * 3u + (unsigned)b - (unsigned)a);
  %4 = arith.constant 3 : i32
  %5 = arith.muli %a, %4 : i32
  %6 = arith.addi %5, %b : i32
  %7 = arith.subi %6, %a : i32
  gnn_kernel.store %7, %ints[%c0 : i32] : !ints
  // CHECK: ints[0] = a / (a % b);
  %8 = arith.remsi %a, %b : i32
  %9 = arith.divsi %a, %8 : i32
  gnn_kernel.store %9, %ints[%c0 : i32] : !ints
  // CHECK: ints[0] = (int)((unsigned)a % (unsigned)b / (unsigned)b);
  %10 = arith.remui %a, %b : i32
  %11 = arith.divui %10, %b : i32
  gnn_kernel.store %11, %ints[%c0 : i32] : !ints
  // CHECK: ints[0] = ((a + b) << b) >> b;
  %12 = arith.addi %a, %b overflow<nsw> : i32
  %13 = arith.shli %12, %b overflow<nsw> : i32
  %14 = arith.shrsi %13, %b : i32
  gnn_kernel.store %14, %ints[%c0 : i32] : !ints
  // CHECK: ints[0] = (int)(((unsigned)a >> b) & 0x10001u);
  %15 = arith.constant 65537 : i32
  %16 = arith.shrui %a, %b : i32
  %17 = arith.andi %16, %15 : i32
  gnn_kernel.store %17, %ints[%c0 : i32] : !ints
  // CHECK: ints[0] = (a & b) | (a ^ b);
  %18 = arith.andi %a, %b : i32
  %19 = arith.xori %a, %b : i32
  %20 = arith.ori %18, %19 : i32
  gnn_kernel.store %20, %ints[%c0 : i32] : !ints
  // CHECK: ints[0] = min(max(a, -2147483647 - 1), b);
  %21 = arith.constant -2147483648 : i32
  %22 = arith.maxsi %a, %21 : i32
  %23 = arith.minsi %22, %b : i32
  gnn_kernel.store %23, %ints[%c0 : i32] : !ints
  // CHECK: ints[0] = __popc(a);
  %24 = math.ctpop %a : i32
  gnn_kernel.store %24, %ints[%c0 : i32] : !ints
  // CHECK: ints[0] = (int)min(__ffs(a) - 1u, 32u);
  %25 = math.cttz %a : i32
  gnn_kernel.store %25, %ints[%c0 : i32] : !ints
  // CHECK: longs[0] = (long long)a * 128LL;
  %26 = arith.extsi %a : i32 to i64
  %27 = arith.constant 128 : i64
  %28 = arith.muli %26, %27 overflow<nsw> : i64
  gnn_kernel.store %28, %longs[%c0 : i32] : !longs
  // CHECK: longs[0] = (long long)__popcll((long long)(unsigned)a);
  %29 = arith.extui %a : i32 to i64
  %30 = math.ctpop %29 : i64
  gnn_kernel.store %30, %longs[%c0 : i32] : !longs
  // CHECK: longs[0] = (long long)min(__ffsll(-9223372036854775807LL - 1) - 1u, 64u);
  %31 = arith.constant -9223372036854775808 : i64
  %32 = math.cttz %31 : i64
  gnn_kernel.store %32, %longs[%c0 : i32] : !longs
  // CHECK: flags[0] = (a & 1) != 0;
  %33 = arith.trunci %a : i32 to i1
  gnn_kernel.store %33, %flags[%c0 : i32] : !flags
  // CHECK: flags[0] = (a < b && (unsigned)a >= (unsigned)b) || a == b;
  %34 = arith.cmpi slt, %a, %b : i32
  %35 = arith.cmpi uge, %a, %b : i32
  %36 = arith.andi %34, %35 : i1
  %37 = arith.cmpi eq, %a, %b : i32
  %38 = arith.ori %36, %37 : i1
  gnn_kernel.store %38, %flags[%c0 : i32] : !flags
  // CHECK: flags[0] = a >= b;
  %39 = arith.constant true
  %40 = arith.cmpi slt, %a, %b : i32
  %41 = arith.xori %40, %39 : i1
  gnn_kernel.store %41, %flags[%c0 : i32] : !flags
  // CHECK: ints[0] = a < b ? a : a == b ? 0 : b;
  %42 = arith.cmpi slt, %a, %b : i32
  %43 = arith.cmpi eq, %a, %b : i32
  %44 = arith.select %43, %c0, %b : i32
  %45 = arith.select %42, %a, %44 : i32
  gnn_kernel.store %45, %ints[%c0 : i32] : !ints
}

// CHECK-LABEL: extern "C" {{.*}} floats(
gnn_kernel.func @floats(
    %flags: !flags "flags", %floats: !floats "floats", %brains: !brains "brains", %a: i32 "a", %b: i32 "b")
    threads 32 {
  %c0 = arith.constant 0 : i32
  %a_f32 = arith.sitofp %a : i32 to f32
  %b_f32 = arith.sitofp %b : i32 to f32
  %x = gnn_kernel.let "x" = %a_f32 : f32
  %y = gnn_kernel.let "y" = %b_f32 : f32
  // CHECK: floats[0] = (x + (x + y)) / (x * y) - x;
  %0 = arith.addf %x, %y : f32
  %1 = arith.addf %x, %0 : f32
  %2 = arith.mulf %x, %y : f32
  %3 = arith.divf %1, %2 : f32
  %4 = arith.subf %3, %x : f32
  gnn_kernel.store %4, %floats[%c0 : i32] : !floats
  // CHECK: floats[0] = -(-x);
  %5 = arith.negf %x : f32
  %6 = arith.negf %5 : f32
  gnn_kernel.store %6, %floats[%c0 : i32] : !floats
  // CHECK: floats[0] = fminf(fmaxf(gnn::minimum(gnn::maximum(x, y), y), y), y);
  %7 = arith.maximumf %x, %y : f32
  %8 = arith.minimumf %7, %y : f32
  %9 = arith.maxnumf %8, %y : f32
  %10 = arith.minnumf %9, %y : f32
  gnn_kernel.store %10, %floats[%c0 : i32] : !floats
  // CHECK: floats[0] = log1pf(log2f(logf(expm1f(exp2f(expf(fabsf(x)))))));
  %11 = math.absf %x : f32
  %12 = math.exp %11 : f32
  %13 = math.exp2 %12 : f32
  %14 = math.expm1 %13 : f32
  %15 = math.log %14 : f32
  %16 = math.log2 %15 : f32
  %17 = math.log1p %16 : f32
  gnn_kernel.store %17, %floats[%c0 : i32] : !floats
  // CHECK: floats[0] = ceilf(floorf(cosf(sinf(erff(tanhf(rsqrtf(sqrtf(x))))))));
  %18 = math.sqrt %x : f32
  %19 = math.rsqrt %18 : f32
  %20 = math.tanh %19 : f32
  %21 = math.erf %20 : f32
  %22 = math.sin %21 : f32
  %23 = math.cos %22 : f32
  %24 = math.floor %23 : f32
  %25 = math.ceil %24 : f32
  gnn_kernel.store %25, %floats[%c0 : i32] : !floats
  // CHECK: floats[0] = fmaf(powf(x, y), copysignf(x, y), x);
  %26 = math.powf %x, %y : f32
  %27 = math.copysign %x, %y : f32
  %28 = math.fma %26, %27, %x : f32
  gnn_kernel.store %28, %floats[%c0 : i32] : !floats
  // CHECK: flags[0] = isfinite(x);
  %29 = math.isfinite %x : f32
  gnn_kernel.store %29, %flags[%c0 : i32] : !flags
  // CHECK: floats[0] = (float)(unsigned)a;
  %30 = arith.uitofp %a : i32 to f32
  gnn_kernel.store %30, %floats[%c0 : i32] : !floats
  // CHECK: floats[0] = gnn::widen(gnn::narrow<gnn::f16>(x));
  %31 = arith.truncf %x : f32 to f16
  %32 = arith.extf %31 : f16 to f32
  gnn_kernel.store %32, %floats[%c0 : i32] : !floats
  // CHECK: brains[0] = gnn::narrow<gnn::bf16>(gnn::bit_cast<float>(a));
  %33 = arith.bitcast %a : i32 to f32
  %34 = arith.truncf %33 : f32 to bf16
  gnn_kernel.store %34, %brains[%c0 : i32] : !brains
}

// CHECK-LABEL: extern "C" {{.*}} comparisons(
gnn_kernel.func @comparisons(
    %flags: !flags "flags", %a: i32 "a", %b: i32 "b")
    threads 32 {
  %c0 = arith.constant 0 : i32
  %a_f32 = arith.sitofp %a : i32 to f32
  %b_f32 = arith.sitofp %b : i32 to f32
  %x = gnn_kernel.let "x" = %a_f32 : f32
  %y = gnn_kernel.let "y" = %b_f32 : f32
  // CHECK: flags[0] = false;
  %0 = arith.cmpf false, %x, %y : f32
  gnn_kernel.store %0, %flags[%c0 : i32] : !flags
  // CHECK: flags[0] = x == y;
  %1 = arith.cmpf oeq, %x, %y : f32
  gnn_kernel.store %1, %flags[%c0 : i32] : !flags
  // CHECK: flags[0] = x > y;
  %2 = arith.cmpf ogt, %x, %y : f32
  gnn_kernel.store %2, %flags[%c0 : i32] : !flags
  // CHECK: flags[0] = x >= y;
  %3 = arith.cmpf oge, %x, %y : f32
  gnn_kernel.store %3, %flags[%c0 : i32] : !flags
  // CHECK: flags[0] = x < y;
  %4 = arith.cmpf olt, %x, %y : f32
  gnn_kernel.store %4, %flags[%c0 : i32] : !flags
  // CHECK: flags[0] = x <= y;
  %5 = arith.cmpf ole, %x, %y : f32
  gnn_kernel.store %5, %flags[%c0 : i32] : !flags
  // CHECK: flags[0] = x < y || x > y;
  %6 = arith.cmpf one, %x, %y : f32
  gnn_kernel.store %6, %flags[%c0 : i32] : !flags
  // CHECK: flags[0] = x == x && y == y;
  %7 = arith.cmpf ord, %x, %y : f32
  gnn_kernel.store %7, %flags[%c0 : i32] : !flags
  // CHECK: flags[0] = !(x < y || x > y);
  %8 = arith.cmpf ueq, %x, %y : f32
  gnn_kernel.store %8, %flags[%c0 : i32] : !flags
  // CHECK: flags[0] = !(x <= y);
  %9 = arith.cmpf ugt, %x, %y : f32
  gnn_kernel.store %9, %flags[%c0 : i32] : !flags
  // CHECK: flags[0] = !(x < y);
  %10 = arith.cmpf uge, %x, %y : f32
  gnn_kernel.store %10, %flags[%c0 : i32] : !flags
  // CHECK: flags[0] = !(x >= y);
  %11 = arith.cmpf ult, %x, %y : f32
  gnn_kernel.store %11, %flags[%c0 : i32] : !flags
  // CHECK: flags[0] = !(x > y);
  %12 = arith.cmpf ule, %x, %y : f32
  gnn_kernel.store %12, %flags[%c0 : i32] : !flags
  // CHECK: flags[0] = x != y;
  %13 = arith.cmpf une, %x, %y : f32
  gnn_kernel.store %13, %flags[%c0 : i32] : !flags
  // CHECK: flags[0] = x != x || y != y;
  %14 = arith.cmpf uno, %x, %y : f32
  gnn_kernel.store %14, %flags[%c0 : i32] : !flags
  // CHECK: flags[0] = true;
  %15 = arith.cmpf true, %x, %y : f32
  gnn_kernel.store %15, %flags[%c0 : i32] : !flags
}

// CHECK-LABEL: extern "C" {{.*}} constants(
gnn_kernel.func @constants(
    %floats: !floats "floats", %halves: !halves "halves", %brains: !brains "brains")
    threads 32 {
  %c0 = arith.constant 0 : i32
  // CHECK: floats[0] = 0.1f;
  %0 = arith.constant 0.1 : f32
  gnn_kernel.store %0, %floats[%c0 : i32] : !floats
  // CHECK: floats[0] = -0.0f;
  %1 = arith.constant -0.0 : f32
  gnn_kernel.store %1, %floats[%c0 : i32] : !floats
  // CHECK: floats[0] = 16777216.0f;
  %2 = arith.constant 16777216.0 : f32
  gnn_kernel.store %2, %floats[%c0 : i32] : !floats
  // CHECK: floats[0] = 1.0000001f;
  %3 = arith.constant 0x3F800001 : f32
  gnn_kernel.store %3, %floats[%c0 : i32] : !floats
  // CHECK: floats[0] = 1e-45f;
  %4 = arith.constant 0x00000001 : f32
  gnn_kernel.store %4, %floats[%c0 : i32] : !floats
  // CHECK: floats[0] = 3.4028235e+38f;
  %5 = arith.constant 0x7F7FFFFF : f32
  gnn_kernel.store %5, %floats[%c0 : i32] : !floats
  // CHECK: floats[0] = gnn::bit_cast<float>(/*-inf*/0xff800000u);
  %6 = arith.constant 0xFF800000 : f32
  gnn_kernel.store %6, %floats[%c0 : i32] : !floats
  // CHECK: floats[0] = gnn::bit_cast<float>(/*NaN*/0x7fc00123u);
  %7 = arith.constant 0x7FC00123 : f32
  gnn_kernel.store %7, %floats[%c0 : i32] : !floats
  // CHECK: halves[0] = gnn::f16{0x3c00};
  %8 = arith.constant 1.0 : f16
  gnn_kernel.store %8, %halves[%c0 : i32] : !halves
  // CHECK: brains[0] = gnn::bf16{0xc000};
  %9 = arith.constant -2.0 : bf16
  gnn_kernel.store %9, %brains[%c0 : i32] : !brains
}
