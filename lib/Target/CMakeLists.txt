add_subdirectory(CUDA)
add_subdirectory(Executable)
