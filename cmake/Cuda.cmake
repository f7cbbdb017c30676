# Plans are built by ahead-of-time kernels; models are compiled at run time by NVRTC.
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
  set(CMAKE_CUDA_ARCHITECTURES 75-real 80 90-real)
endif()
enable_language(CUDA)
find_package(CUDAToolkit 12.8 REQUIRED)
# Lets the build tree open this toolkit's NVRTC, wherever it is. Installing removes the path.
set(CMAKE_BUILD_RPATH ${CUDAToolkit_LIBRARY_DIR})

# Debian 12's CMake 3.25.1 doesn't know this flag of nvcc's.
set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
# The static runtime opens libcuda.so.1 on first use, so everything loads without a driver.
set(CMAKE_CUDA_RUNTIME_LIBRARY Static)
add_compile_options(
  "$<$<COMPILE_LANGUAGE:CUDA>:--extended-lambda;--expt-relaxed-constexpr>")
