find_package(Boost REQUIRED CONFIG COMPONENTS context)

# Only kernels are instrumented. The programs that load them link the sanitizers, whose allocator
# then guards every buffer, while MLIR's inline code stays the same as in its libraries.
add_library(GNNEmulator OBJECT
  Block.cpp Copies.cpp EmulatedBackend.cpp Fiber.cpp KernelLibrary.cpp Numbers.cpp Report.cpp
  SharedMemory.cpp TensorCores.cpp Warps.cpp)
target_link_libraries(GNNEmulator PUBLIC GNNSupport Boost::context ${CMAKE_DL_LIBS})
target_compile_definitions(GNNEmulator PRIVATE
  GNN_HOST_COMPILER="${CMAKE_CXX_COMPILER}"
  GNN_EMULATOR_PRELUDE="${CMAKE_CURRENT_SOURCE_DIR}/Prelude.h")
target_link_options(GNNEmulator INTERFACE
  -fsanitize=address,undefined LINKER:--export-dynamic-symbol=_ZN3gnn6device*)

add_executable(gnn-emulate gnn-emulate.cpp)
target_link_libraries(gnn-emulate PRIVATE GNNEmulator GNNDriver)

add_executable(gnn-emulator-tests BackendTest.cpp BlockTest.cpp CopiesTest.cpp TensorCoresTest.cpp)
target_link_libraries(gnn-emulator-tests PRIVATE GNNEmulator GNNDeviceHeader GTest::gtest_main)
target_compile_options(gnn-emulator-tests PRIVATE -fsanitize=address -O0)
gnn_check(gnn-emulator-tests --gtest_brief=1)
