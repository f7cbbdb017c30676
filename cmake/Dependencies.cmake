# Finds all that the build needs, and names everything that is missing in one message.
set(missing "")
macro(gnn_require found what)
  if(NOT ${found})
    string(APPEND missing "  ${what}\n")
  endif()
endmacro()

if(NOT CMAKE_CUDA_COMPILER AND DEFINED ENV{CUDACXX})
  set(CMAKE_CUDA_COMPILER $ENV{CUDACXX} CACHE FILEPATH "CUDA compiler")
endif()
find_program(CMAKE_CUDA_COMPILER nvcc HINTS ENV CUDA_HOME
  PATHS /usr/local/cuda ${PROJECT_SOURCE_DIR}/.cuda/wheels/nvidia/cu13 PATH_SUFFIXES bin)
execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --version OUTPUT_VARIABLE nvcc_version)
string(REGEX MATCH "release (12\\.[89]|13\\.)" nvcc_fits "${nvcc_version}")
gnn_require(nvcc_fits "the nvcc of CUDA 12.8 to 13 (on the PATH, or named by CUDACXX)")

find_package(MLIR QUIET CONFIG HINTS /usr/lib/llvm-22/lib/cmake/mlir)
string(REGEX MATCH "^2[12]\\." mlir_fits "${LLVM_VERSION}")
gnn_require(mlir_fits "MLIR 21 or 22 (libmlir-22-dev, llvm-22-dev and mlir-22-tools, or set MLIR_DIR)")
find_package(Boost QUIET CONFIG)
gnn_require(Boost_FOUND "Boost.Graph (libboost-graph-dev)")
find_package(dlpack QUIET)
gnn_require(dlpack_FOUND "DLPack (libdlpack-dev)")
find_package(nlohmann_json 3.11 QUIET)
gnn_require(nlohmann_json_FOUND "nlohmann/json 3.11 (nlohmann-json3-dev)")

# Static, so that the tools run where these aren't installed.
find_library(GNN_LIBMD libmd.a)
gnn_require(GNN_LIBMD "libmd.a (libmd-dev)")
# conda-forge has only a shared one, which scripts/wheel packs.
find_library(GNN_MINIZIP_LIBRARY NAMES libminizip.a minizip NAMES_PER_DIR)
gnn_require(GNN_MINIZIP_LIBRARY "minizip (libminizip-dev)")
find_library(GNN_ZLIB_LIBRARY libz.a)
gnn_require(GNN_ZLIB_LIBRARY "libz.a (zlib1g-dev)")
# Part of glibc, but conda-forge's libiconv hides that one's header.
find_library(GNN_ICONV_LIBRARY iconv)
find_path(GNN_LIBMD_HEADERS sha2.h)
find_path(GNN_MINIZIP_HEADERS minizip/unzip.h)

if(missing)
  message(FATAL_ERROR "Building gnnc needs these, which weren't found:\n${missing}"
    "The packages are Debian's. On any Linux, scripts/setup in gnnc's sources installs all of it. "
    "A wheel that is already built needs none of them.")
endif()
