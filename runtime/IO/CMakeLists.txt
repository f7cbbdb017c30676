find_package(nlohmann_json 3.11 REQUIRED)
# Static, so that the tools run where neither library is installed.
find_library(GNN_MINIZIP_LIBRARY libminizip.a REQUIRED)
find_library(GNN_ZLIB_LIBRARY libz.a REQUIRED)

gnn_runtime_library(GNNIO
  File.cpp GraphFile.cpp MatrixMarket.cpp Npy.cpp Safetensors.cpp SparseNpz.cpp TensorFile.cpp
  ZipArchive.cpp
  LINK GNNSupport)
target_link_libraries(GNNIO PRIVATE
  nlohmann_json::nlohmann_json ${GNN_MINIZIP_LIBRARY} ${GNN_ZLIB_LIBRARY})
