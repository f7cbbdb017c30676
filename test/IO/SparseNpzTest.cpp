#include "lib/IO/Graphs/GraphFile.h"
#include "test/IO/FileFixture.h"

#include <minizip/zip.h>

namespace gnn::io {

using namespace runtime;

namespace {

using testing::ElementsAre;
using testing::StartsWith;

template <typename T>
std::string vectorOf(std::string_view type, std::initializer_list<T> values) {
  return npyFile(type, concat("(", values.size(), ",)"), bytesOf(values));
}

std::string int32s(std::initializer_list<int32_t> values) { return vectorOf("<i4", values); }
std::string int64s(std::initializer_list<int64_t> values) { return vectorOf("<i8", values); }

class SparseNpz : public FileFixture {
protected:
  std::filesystem::path archive(int method = Z_DEFLATED, bool zip64 = false) const {
    std::filesystem::path path = folder / "g.npz";
    zipFile file = zipOpen64(path.c_str(), APPEND_STATUS_CREATE);
    for (const auto &[name, contents] : arrays) {
      zipOpenNewFileInZip64(file, (name + ".npy").c_str(), nullptr, nullptr, 0, nullptr, 0, nullptr,
                            method, Z_DEFAULT_COMPRESSION, zip64);
      zipWriteInFileInZip(file, contents.data(), contents.size());
      zipCloseFileInZip(file);
    }
    zipClose(file, nullptr);
    return path;
  }

  /// The error once one array is replaced.
  std::string errorWith(const std::string &name, const std::string &contents) {
    std::string usual = std::exchange(arrays[name], contents);
    std::string error = errorOf([&] { readGraphFile(archive()); });
    arrays[name] = usual;
    return error;
  }

  /// Three rows, of which the second is empty, and four columns.
  std::map<std::string, std::string> arrays = {{"format", npyFile("|S3", "()", "csr")},
                                               {"shape", int64s({3, 4})},
                                               {"indptr", int32s({0, 2, 2, 3})},
                                               {"indices", int32s({2, 0, 1})},
                                               {"data", vectorOf<float>("<f4", {0.5, 0, -2})}};
};

TEST_F(SparseNpz, ReadsCsrInEveryKindOfArchive) {
  for (auto [method, zip64] : {std::pair(Z_DEFLATED, false), {0, false}, {Z_DEFLATED, true}}) {
    GraphFile graph = readGraphFile(archive(method, zip64));
    EXPECT_EQ(graph.edges.destinationCount, 3);
    EXPECT_EQ(graph.edges.sourceCount, 4);
    EXPECT_THAT(graph.edges.destinations, ElementsAre(0, 0, 2));
    EXPECT_THAT(graph.edges.sources, ElementsAre(2, 0, 1));
    EXPECT_THAT(graph.weights, ElementsAre(0.5, 0, -2));
  }
}

TEST_F(SparseNpz, ReadsCsc) {
  arrays["format"] = npyFile("<U3", "()", bytesOf<int32_t>({'c', 's', 'c'}));
  arrays["indptr"] = int64s({0, 1, 1, 1, 3});
  GraphFile graph = readGraphFile(archive());
  EXPECT_THAT(graph.edges.destinations, ElementsAre(2, 0, 1));
  EXPECT_THAT(graph.edges.sources, ElementsAre(0, 3, 3));
}

TEST_F(SparseNpz, ReadsCooWithItsDuplicates) {
  arrays["format"] = npyFile("|S3", "()", "coo");
  arrays["row"] = int64s({2, 0, 2});
  arrays["col"] = int64s({3, 1, 3});
  GraphFile graph = readGraphFile(archive());
  EXPECT_THAT(graph.edges.destinations, ElementsAre(2, 0, 2));
  EXPECT_THAT(graph.edges.sources, ElementsAre(3, 1, 3));
  EXPECT_EQ(errorWith("row", int32s({2, 3, 0})), "g.npz: row[1] is 3, but the matrix has 3 rows");
  EXPECT_EQ(errorWith("col", int32s({2})), "g.npz: array 'col' has 1 elements, but 'data' has 3");
}

TEST_F(SparseNpz, ReadsCoordinatesInOneArray) {
  auto stacked = [](std::string_view shape, std::initializer_list<int32_t> values) {
    return npyFile("<i4", shape, bytesOf(values));
  };
  arrays["format"] = npyFile("|S3", "()", "coo");
  arrays["coords"] = stacked("(2, 3)", {2, 0, 2, 3, 1, 3});
  GraphFile graph = readGraphFile(archive());
  EXPECT_THAT(graph.edges.destinations, ElementsAre(2, 0, 2));
  EXPECT_THAT(graph.edges.sources, ElementsAre(3, 1, 3));
  EXPECT_EQ(errorWith("coords", stacked("(2, 3)", {2, 0, 2, 3, 4, 3})),
            "g.npz: coords[1][1] is 4, but the matrix has 4 columns");
  EXPECT_THAT(errorWith("coords", stacked("(3, 2)", {2, 0, 2, 3, 1, 3})),
              testing::HasSubstr("array 'coords' should have the shape"));
}

TEST_F(SparseNpz, IgnoresSpareRoomAfterTheLastEntry) {
  arrays["indptr"] = int32s({0, 1, 1, 2});
  GraphFile graph = readGraphFile(archive());
  EXPECT_THAT(graph.edges.sources, ElementsAre(2, 0));
  EXPECT_THAT(graph.weights, ElementsAre(0.5, 0));
}

TEST_F(SparseNpz, ReadsAnEdgeIndexFromSavez) {
  arrays = {{"edge_index", npyFile("<i4", "(2, 1)", bytesOf<int32_t>({2, 0}))},
            {"edge_weight", int32s({7})},
            {"names", npyFile("|O", "(3,)", "")}};
  GraphFile graph = readGraphFile(archive());
  EXPECT_THAT(graph.edges.sources, ElementsAre(2));
  EXPECT_THAT(graph.edges.destinations, ElementsAre(0));
  EXPECT_THAT(graph.weights, ElementsAre(7));
}

TEST_F(SparseNpz, ReadsADataSetsAdjacencyFromRowToColumn) {
  arrays = {{"adj_shape", int64s({3, 3})},
            {"adj_indptr", arrays["indptr"]},
            {"adj_indices", arrays["indices"]},
            {"adj_data", arrays["data"]},
            {"attr_data", int32s({9})}};
  GraphFile graph = readGraphFile(archive());
  EXPECT_THAT(graph.edges.sources, ElementsAre(0, 0, 2));
  EXPECT_THAT(graph.edges.destinations, ElementsAre(2, 0, 1));
  EXPECT_THAT(graph.weights, ElementsAre(0.5, 0, -2));
  EXPECT_EQ(errorWith("adj_indices", int32s({2, 3, 1})),
            "g.npz: adj_indices[1] is 3, but the matrix has 3 columns");
}

TEST_F(SparseNpz, ReadsEdgesWithOneToARow) {
  arrays = {{"edges", npyFile("<i4", "(2, 2)", bytesOf<int32_t>({0, 1, 2, 3}))}};
  GraphFile graph = readGraphFile(archive());
  EXPECT_THAT(graph.edges.sources, ElementsAre(0, 2));
  EXPECT_THAT(graph.edges.destinations, ElementsAre(1, 3));
}

TEST_F(SparseNpz, ReadsTcGnnsLists) {
  arrays = {{"src_li", int64s({1, 2})},
            {"dst_li", int32s({3, 1})},
            {"num_nodes", npyFile("<i8", "()", bytesOf<int64_t>({6}))}};
  GraphFile graph = readGraphFile(archive());
  EXPECT_THAT(graph.edges.sources, ElementsAre(1, 2));
  EXPECT_THAT(graph.edges.destinations, ElementsAre(3, 1));
  EXPECT_EQ(graph.edges.sourceCount, 6);
  EXPECT_THAT(errorWith("dst_li", int32s({3})), StartsWith("g.npz: src_li and dst_li should be"));
}

TEST_F(SparseNpz, RejectsBadIndices) {
  EXPECT_EQ(errorWith("indices", int64s({0, 4294967297, 1})),
            "g.npz: indices[1] is 4294967297, but the matrix has 4 columns");
  EXPECT_EQ(errorWith("indices", int32s({0, 1, -1})),
            "g.npz: indices[2] is -1, but it can't be negative");
  EXPECT_EQ(errorWith("indices", arrays["data"]),
            "g.npz: array 'indices' should hold integers, but holds float32");
  EXPECT_EQ(errorWith("indptr", int32s({0, 2, 1, 3})),
            "g.npz: indptr[2] is 1, less than the 2 before it");
  EXPECT_EQ(errorWith("indptr", int32s({1, 2, 2, 3})), "g.npz: indptr[0] is 1, but it must be 0");
  EXPECT_EQ(errorWith("indptr", int32s({0, 2, 2, 4})),
            "g.npz: indptr[3] is 4, but there are 3 entries");
  EXPECT_EQ(errorWith("indptr", int32s({0, 3})),
            "g.npz: array 'indptr' has 2 elements, but the matrix has 3 rows and so needs 4");
  EXPECT_EQ(errorWith("shape", int64s({3, 2147483648})),
            "g.npz: shape[1] is 2147483648, but a graph has at most 2147483647 nodes");
  EXPECT_THAT(errorWith("shape", int64s({3, 2000000000})),
              StartsWith("g.npz: there would be 2000000000 nodes for 3 edges"));
  EXPECT_EQ(errorWith("shape", int64s({3})),
            "g.npz: a graph's matrix has 2 dimensions, but this has 1");
}

TEST_F(SparseNpz, RejectsOtherArchives) {
  EXPECT_EQ(errorWith("format", npyFile("|S3", "()", "dia")),
            "g.npz: the sparse format 'dia' isn't supported; save the matrix's tocsr()");
  arrays.erase("indptr");
  EXPECT_EQ(errorOf([&] { readGraphFile(archive()); }),
            "g.npz: array 'indptr': it is missing from the archive");
  arrays.erase("format");
  EXPECT_THAT(errorOf([&] { readGraphFile(archive()); }),
              StartsWith("g.npz: this archive is not a SciPy sparse matrix"));
}

TEST_F(SparseNpz, RejectsDamage) {
  std::string contents = readFile(archive(/*method=*/0));
  EXPECT_EQ(errorOf([&] { readGraphFile(save("g.npz", contents.substr(0, 200))); }),
            "g.npz: the zip archive has no directory; is the file cut short?");
  contents[contents.find(bytesOf<int32_t>({2, 0, 1}))] = 3;
  EXPECT_EQ(errorOf([&] { readGraphFile(save("g.npz", contents)); }),
            "g.npz: array 'indices': it is damaged");
}

} // namespace
} // namespace gnn::io
