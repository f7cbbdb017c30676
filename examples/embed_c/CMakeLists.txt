cmake_minimum_required(VERSION 3.25)
project(embed_c LANGUAGES C)

find_package(gnnc 0.1 REQUIRED)

foreach(program compile infer)
  add_executable(${program} ${program}.c)
  target_link_libraries(${program} PRIVATE gnnc::gnnc)
endforeach()

# gnnc doesn't need the toolkit, but this program calls cudaMalloc itself.
find_package(CUDAToolkit)
if(CUDAToolkit_FOUND)
  add_executable(deploy deploy.c)
  target_link_libraries(deploy PRIVATE gnnc::runtime CUDA::cudart_static)
endif()
