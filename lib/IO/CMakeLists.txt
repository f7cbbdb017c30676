gnn_runtime_library(GNNIO
  Decode.cpp Destination.cpp Excerpt.cpp File.cpp ZipArchive.cpp ZipWriter.cpp
  Graphs/EdgeIndex.cpp Graphs/EdgeListColumns.cpp Graphs/EdgeListLayout.cpp Graphs/EdgeListText.cpp
  Graphs/EdgeTypes.cpp
  Graphs/FirstRow.cpp Graphs/ForeignFormats.cpp Graphs/GraphFile.cpp Graphs/GraphWriter.cpp
  Graphs/MatrixMarket.cpp Graphs/NodeIds.cpp Graphs/Relabeller.cpp Graphs/Reverses.cpp
  Graphs/SparseNpz.cpp Graphs/TextLines.cpp
  Tensors/Npy.cpp Tensors/Safetensors.cpp Tensors/TensorFile.cpp
  LINK GNNSupport)
target_link_libraries(GNNIO PRIVATE
  $<BUILD_INTERFACE:Boost::headers> $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>
  $<BUILD_INTERFACE:${GNN_MINIZIP_LIBRARY}> $<INSTALL_INTERFACE:minizip>
  $<BUILD_INTERFACE:${GNN_ZLIB_LIBRARY}> $<INSTALL_INTERFACE:z>)
target_include_directories(GNNIO SYSTEM PRIVATE ${GNN_MINIZIP_HEADERS})
if(GNN_ICONV_LIBRARY)
  target_link_libraries(GNNIO PRIVATE ${GNN_ICONV_LIBRARY})
endif()
