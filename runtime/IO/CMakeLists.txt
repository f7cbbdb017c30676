gnn_runtime_library(GNNIO
  Decode.cpp Destination.cpp EdgeIndex.cpp EdgeListColumns.cpp EdgeListLayout.cpp EdgeListText.cpp
  Excerpt.cpp File.cpp FirstRow.cpp ForeignFormats.cpp GraphFile.cpp MatrixMarket.cpp NodeIds.cpp
  Npy.cpp Relabeller.cpp Reverses.cpp Safetensors.cpp SparseNpz.cpp TensorFile.cpp TextLines.cpp
  ZipArchive.cpp
  GraphWriter.cpp ZipWriter.cpp
  LINK GNNSupport)
target_link_libraries(GNNIO PRIVATE
  $<BUILD_INTERFACE:Boost::headers> $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>
  $<BUILD_INTERFACE:${GNN_MINIZIP_LIBRARY}> $<INSTALL_INTERFACE:minizip>
  $<BUILD_INTERFACE:${GNN_ZLIB_LIBRARY}> $<INSTALL_INTERFACE:z>)
