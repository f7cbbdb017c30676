#include "lib/IO/Graphs/GraphFile.h"
#include "test/IO/FileFixture.h"

namespace gnn::io {

using namespace runtime;

namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::StartsWith;

class MatrixMarket : public FileFixture {
protected:
  GraphFile read(std::string_view text) const { return readGraphFile(save("g.mtx", text)); }
  GraphFile read(std::string_view kind, std::string_view body) const {
    return read(concat("%%MatrixMarket matrix ", kind, "\n", body));
  }
  template <typename... Text>
  std::string error(Text... text) const {
    return errorOf([&] { read(text...); });
  }
};

TEST_F(MatrixMarket, ARowListsItsSourcesInFileOrder) {
  GraphFile graph = read("coordinate real general", "2 3 4\n2 3 -.5\n1 1 0\n2 3 +2D1\n1 2 3.\n");
  EXPECT_EQ(graph.edges.destinationCount, 2);
  EXPECT_EQ(graph.edges.sourceCount, 3);
  EXPECT_THAT(graph.edges.destinations, ElementsAre(1, 0, 1, 0));
  EXPECT_THAT(graph.edges.sources, ElementsAre(2, 0, 2, 1));
  EXPECT_THAT(graph.weights, ElementsAre(-0.5, 0, 20, 3));
}

TEST_F(MatrixMarket, SymmetryMirrorsAllButTheDiagonal) {
  GraphFile graph = read("coordinate pattern symmetric", "3 3 3\n2 1\n2 2\n1 3\n");
  EXPECT_THAT(graph.edges.destinations, ElementsAre(1, 1, 0, 0, 2));
  EXPECT_THAT(graph.edges.sources, ElementsAre(0, 1, 2, 1, 0));
  EXPECT_THAT(graph.weights, IsEmpty());
  EXPECT_THAT(read("coordinate integer symmetric", "2 2 1\n2 1 7\n").weights, ElementsAre(7, 7));
  EXPECT_THAT(read("coordinate integer skew-symmetric", "2 2 1\n2 1 7\n").weights,
              ElementsAre(7, -7));
}

TEST_F(MatrixMarket, AnArraysZerosAreNotEdges) {
  GraphFile general = read("array real general", "2 2\n0\n5\n6\n0\n");
  EXPECT_THAT(general.edges.destinations, ElementsAre(1, 0));
  EXPECT_THAT(general.edges.sources, ElementsAre(0, 1));
  EXPECT_THAT(general.weights, ElementsAre(5, 6));
  GraphFile symmetric = read("array real symmetric", "2 2\n0\n5\n6\n");
  EXPECT_THAT(symmetric.edges.destinations, ElementsAre(1, 1, 0));
  EXPECT_THAT(symmetric.edges.sources, ElementsAre(0, 1, 1));
  GraphFile skew = read("array real skew-symmetric", "3 3\n1\n0\n3\n");
  EXPECT_THAT(skew.edges.destinations, ElementsAre(1, 2, 0, 1));
  EXPECT_THAT(skew.weights, ElementsAre(1, 3, -1, -3));
}

TEST_F(MatrixMarket, AGraphMayHaveNoEdgesOrNodes) {
  GraphFile graph = read("coordinate pattern general", "3 3 0\n");
  EXPECT_EQ(graph.edges.sourceCount, 3);
  EXPECT_THAT(graph.edges.sources, IsEmpty());
  EXPECT_EQ(read("coordinate real symmetric", "0 0 0").edges.destinationCount, 0);
}

TEST_F(MatrixMarket, ReadsFilesAsPeopleSaveThem) {
  for (const char *text :
       {"%%MatrixMarket matrix coordinate pattern general\r\n3 3 2\r\n2 1\r\n3 2\r\n",
        "%%MatrixMarket matrix coordinate pattern general\r3 3 2\r2 1\r3 2\r",
        "\xEF\xBB\xBF%%MatrixMarket matrix coordinate pattern general\n3 3 2\n2 1\n3 2",
        "\n%%matrixmarket  MATRIX\tCoordinate Pattern General \n\n%a\n 3  3 2\n\n2\t1 \n%\n3 2\n\n",
        "%MatrixMarket matrix coordinate pattern general \n3 3 2\n2 1\n3 2\n",
        "%MatrixMarket matrix coordinate pattern general \n% 3 3 2\n2 1\n3 2\n",
        "%%MatrixMarket matrix coordinate pattern general\n% 9 9 9\n3 3 2\n2 1\n3 2\n"}) {
    SCOPED_TRACE(text);
    GraphFile graph = read(text);
    EXPECT_EQ(graph.edges.sourceCount, 3);
    EXPECT_THAT(graph.edges.destinations, ElementsAre(1, 2));
    EXPECT_THAT(graph.edges.sources, ElementsAre(0, 1));
  }
}

TEST_F(MatrixMarket, RejectsABadHeader) {
  EXPECT_EQ(error(""), "g.mtx: the file is empty");
  EXPECT_EQ(error("\n\"\""), "g.mtx:2: the file has only empty fields");
  EXPECT_THAT(error("0 1\n1 2\n"), StartsWith("g.mtx:1: Matrix Market starts with"));
  EXPECT_THAT(error("coordinate real", ""), StartsWith("g.mtx:1: expected '%%MatrixMarket matrix"));
  EXPECT_EQ(error("sparse real general", ""),
            "g.mtx:1: the format must be coordinate or array, but is 'sparse'");
  EXPECT_EQ(error("coordinate complex general", ""),
            "g.mtx:1: the field must be pattern, integer or real, but is 'complex'");
  EXPECT_THAT(error("coordinate real upper", ""), StartsWith("g.mtx:1: the symmetry must be"));
  EXPECT_EQ(error("coordinate real general", "% a\n"),
            "g.mtx:2: the file ends before its size line");
  EXPECT_EQ(error("coordinate pattern general", "2 1\n"),
            "g.mtx:2: expected the size line, 'ROWS COLUMNS ENTRIES', but found '2 1'");
  EXPECT_EQ(error("coordinate real symmetric", "2 3 0\n"),
            "g.mtx:2: a symmetric matrix is square, but this is 2 by 3");
  EXPECT_EQ(error("coordinate real general", "4 4 2147483649\n"),
            "g.mtx:2: the number of entries must be an integer from 0 to 2147483647, but is "
            "'2147483649'");
}

TEST_F(MatrixMarket, RejectsABadEntryAtItsLine) {
  const char *real = "coordinate real general";
  EXPECT_EQ(error(real, "4 4 1\r\n\r\n% a\r\n5 1 1\r\n"), "g.mtx:5: row 5 is outside 1 to 4");
  EXPECT_EQ(error(real, "4 4 1\n1 0 1\n"),
            "g.mtx:3: column 0 is outside 1 to 4; Matrix Market counts from 1");
  EXPECT_EQ(error(real, "4 4 1\n4294967297 1 1\n"), "g.mtx:3: row 4294967297 is outside 1 to 4");
  EXPECT_EQ(error(real, "4 4 1\n1.5 1 1\n"), "g.mtx:3: the row must be an integer, but is '1.5'");
  EXPECT_EQ(error(real, "4 4 1\n1 1 1,5\n"),
            "g.mtx:3: the value must be a number such as -1.5e3, but is '1,5'");
  EXPECT_EQ(error(real, "4 4 1\n1 1\n"), "g.mtx:3: expected 'ROW COLUMN VALUE', but found '1 1'");
  EXPECT_EQ(error("coordinate pattern general", "4 4 1\n1 1 2\n"),
            "g.mtx:3: expected 'ROW COLUMN' in a pattern file, but found '1 1 2'");
  EXPECT_EQ(error(real, "4 4 2\n1 1 1\n"), "g.mtx:3: the file ends after 1 of its 2 entries");
  EXPECT_EQ(error(real, "4 4 1\n1 1 1\n2 2 2\n"),
            "g.mtx:4: there are more entries than the 1 that the size line declares");
  EXPECT_THAT(error("coordinate real skew-symmetric", "4 4 1\n1 1 1\n"),
              StartsWith("g.mtx:3: a skew-symmetric matrix has zeros on its diagonal"));
}

TEST_F(MatrixMarket, RejectsASymmetricFileThatListsBothDirections) {
  EXPECT_THAT(error("coordinate pattern symmetric", "3 3 2\n2 1\n1 2\n"),
              StartsWith("g.mtx: a symmetric file lists each pair once, but this has both '2 1' "
                         "and '1 2'"));
}

} // namespace
} // namespace gnn::io
