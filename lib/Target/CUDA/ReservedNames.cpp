#include "lib/Target/CUDA/ReservedNames.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Regex.h"

using llvm::StringRef;

namespace gnn::cuda {

static constexpr StringRef keywords =
    "alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t "
    "char32_t class co_await co_return co_yield compl concept const const_cast consteval constexpr "
    "constinit continue contract_assert decltype default delete do double dynamic_cast else enum "
    "explicit export extern false float for friend goto if import inline int long module mutable "
    "namespace new noexcept not not_eq nullptr operator or or_eq private protected public register "
    "reinterpret_cast requires restrict return short signed sizeof static static_assert "
    "static_cast struct switch template this thread_local throw true try typedef typeid typename "
    "typeof union unsigned using virtual void volatile wchar_t while xor xor_eq";

static constexpr StringRef macros =
    "alloca assert errno i386 linux math_errhandling offsetof stderr stdin stdout unix va_arg "
    "va_copy va_end va_start";

static constexpr StringRef usedByKernels = "gnn isfinite max min";

/// The functions of libm and of CUDA's math library, without a suffix for their type.
static constexpr StringRef mathStems =
    "acos acosh asin asinh atan atan2 atanh canonicalize cbrt ceil copysign cos cosh cospi "
    "cyl_bessel_i0 cyl_bessel_i1 dadd ddiv dfma dmul drem dsqrt dsub erf erfc erfcinv erfcx erfinv "
    "exp exp10 exp2 expm1 fabs fadd fdim fdiv fdivide ffma finite floor fma fmax fmaximum "
    "fmaximum_mag fmaximum_mag_num fmaximum_num fmaxmag fmin fminimum fminimum_mag "
    "fminimum_mag_num fminimum_num fminmag fmod fmul frexp fromfp fromfpx fsqrt fsub gamma "
    "getpayload hypot ilogb isinf isnan j0 j1 jn ldexp lgamma llogb llrint llround log log10 log1p "
    "log2 logb lrint lround modf nan nearbyint nextafter nextdown nexttoward nextup norm norm3d "
    "norm4d normcdf normcdfinv pow rcbrt remainder remquo rhypot rint rnorm rnorm3d rnorm4d round "
    "roundeven rsqrt scalb scalbln scalbn setpayload setpayloadsig significand sin sincos sincospi "
    "sinh sinpi sqrt tan tanh tgamma totalorder totalordermag trunc ufromfp ufromfpx y0 y1 yn";

/// CUDA's other names, and the C library's that read as a kernel's might.
static constexpr StringRef globals =
    "abort abs calloc clock clock64 daylight dim3 div exit ffs fpclassify free index isnormal labs "
    "llabs llmax llmin main malloc memcmp memcpy memmove memset nanosleep printf qsort rand random "
    "realloc remove rename rewind select signbit signgam std system time timezone uint ullmax "
    "ullmin ulong umax umin ushort va_list";

static bool isListed(StringRef words, StringRef name) {
  return llvm::is_contained(llvm::split(words, ' '), name);
}

bool isReservedInKernels(StringRef name) {
  return isListed(keywords, name) || isListed(macros, name) || isListed(usedByKernels, name) ||
         (name.ends_with("f") && isListed(mathStems, name.drop_back()));
}

bool isReservedAtFileScope(StringRef name) {
  static const llvm::Regex typeSuffix("^(f|l|f(16|32|64|128)x?)?(_r)?$");
  static const llvm::Regex type(
      "_t$|^(make_)?u?(char|short|int|long|longlong|float|double)[1-4](_16a|_32a)?$");
  auto isMathFunction = [&](StringRef stem) {
    return name.starts_with(stem) && typeSuffix.match(name.drop_front(stem.size()));
  };
  return isReservedInKernels(name) || isListed(globals, name) || type.match(name) ||
         llvm::any_of(llvm::split(mathStems, ' '), isMathFunction);
}

} // namespace gnn::cuda
