// Edge lists that could be read in two ways. Each is refused, and the flag in the error settles it.
#include "test/IO/PairFile.h"

namespace gnn::io {

using namespace runtime;

namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

using Ambiguity = PairFile;

TEST_F(Ambiguity, Triples) {
  for (const char *text :
       {"ann likes bob\nbob knows cy\n", "10 _part_of 20\n20 _part_of 30\n",
        "ann\t/people/likes\tbob\nbob\t/people/knows\tcy\n", "<a> <p> <b> .\n<b> <p> <c> .\n",
        "ann likes bob 0.5\nbob knows cy 0.9\n", "0 7 1\n1 8 2\n"}) {
    for (bool relabel : {false, true})
      EXPECT_THAT(shown(text, {.relabel = relabel}), HasSubstr("--columns")) << text;
    EXPECT_EQ(shown(text, {.relabel = true, .columns = {1, 3}}), "3x3 0>1 1>2") << text;
  }
}

TEST_F(Ambiguity, TimesAreNotWeights) {
  for (const char *text :
       {"1 2 1082040961\n3 4 1082155839\n", "1 2 1082040961.25\n3 4 1082155839.5\n",
        "1,2,1999\n3,4,2004\n", "1 2 -1\n3 4 1082155839\n", "1 2 1\n3 4 2\n",
        "1.0 2.0 20.0\n3.0 4.0 40.0\n", "source,target,when\n1,2,20240102\n3,4,20240103\n",
        "% asym\n1 2 17\n3 4 18\n", "% directed temporal\n1 2 17\n3 4 18\n"}) {
    EXPECT_THAT(shown(text), HasSubstr("--columns 1,2,3 for weights, or --columns 1,2 to")) << text;
    EXPECT_EQ(shown(text, {.columns = {1, 2}}), "4x4 0>1 2>3") << text;
  }
  EXPECT_THAT(shown("1,2,10:30\n3,4,11:00\n"), HasSubstr("--columns 1,2 reads no weights"));
  std::string late;
  for (int line = 0; line < 100; ++line)
    late += "5 6 1\n";
  EXPECT_THAT(shown(late + "5 6 2\n"), StartsWith("g:101: column 3 of '5 6 2' could hold weights"));
}

TEST_F(Ambiguity, WeightsShowByTheirNameOrTheirValues) {
  for (const char *text :
       {"1 2 3.0\n2 1 4.0\n", "a,b,weight\n1,2,3\n2,1,4\n", "% asym positive\n1 2 3\n2 1 4\n"})
    EXPECT_EQ(shown(text), "2x2 0>1:3 1>0:4") << text;
  EXPECT_EQ(shown("1 2 3\n2 1 4\n", {.columns = {1, 2, 3}}), "2x2 0>1:3 1>0:4");
  EXPECT_EQ(shown("1 2 3\n2 1 0.5\n"), "2x2 0>1:3 1>0:0.5");
  EXPECT_EQ(shown("1 2 1\n2 1 -1\n"), "2x2 0>1:1 1>0:-1");
  EXPECT_EQ(shown("1 2 1\n2 1 1\n"), "2x2 0>1:1 1>0:1");
}

TEST_F(Ambiguity, ALineOfCounts) {
  for (const char *counts : {"4 3", "3 4", "4 6", "9 3", "4 4 3", "4", "3"})
    for (auto [edges, graph] : {std::pair("1 2\n2 3\n3 4\n", "4x4 0>1 1>2 2>3"),
                                {"0 1\n1 2\n2 3\n", "4x4 0>1 1>2 2>3"},
                                {"1 2 .5\n2 3 .5\n3 4 .5\n", "4x4 0>1:0.5 1>2:0.5 2>3:0.5"}}) {
      std::string text = concat(counts, "\n", edges);
      for (bool relabel : {false, true})
        EXPECT_THAT(shown(text, {.relabel = relabel}), HasSubstr("--header-lines 1")) << text;
      EXPECT_EQ(shown(text, {.headerLines = 1}), graph) << text;
    }
  for (const char *above : {"# a path", "nodes edges", "% asym"})
    EXPECT_THAT(shown(concat(above, "\n4 3\n1 2\n2 3\n3 4\n")), HasSubstr("--header-lines 2"));
  EXPECT_THAT(shown("3 2\n1 2\n2 1\n2 3\n3 2\n"), HasSubstr("the numbers of nodes and edges"));
  EXPECT_EQ(shown("4 3\n1 2\n2 3\n3 4\n", {.headerLines = 0}), "4x4 3>2 0>1 1>2 2>3");
  EXPECT_EQ(shown("from to\n4 3\n1 2\n2 3\n3 4\n"), "4x4 3>2 0>1 1>2 2>3");
}

TEST_F(Ambiguity, AColumnOfEdgeIds) {
  for (const char *text :
       {"id,start,end,length\n0,5,6,1.5\n1,6,7,2\n", "0,5,6,1.5\n1,6,7,2\n",
        "0,5.0,6.0\n1,6.0,7.0\n", "e,u,v\n0,5,6\n1,6,7\n", "timestamp,u,v\n17,5,6\n18,6,7\n"}) {
    EXPECT_THAT(shown(text), HasSubstr("--columns")) << text;
    EXPECT_EQ(shown(text, {.indexBase = 0, .columns = {2, 3}}), "8x8 5>6 6>7") << text;
  }
  const char *neighbours = "index,neighbor,distance\n0,1,3\n1,2,0.5\n";
  EXPECT_THAT(shown(neighbours), HasSubstr("--columns"));
  EXPECT_EQ(shown(neighbours, {.columns = {1, 2, 3}}), "3x3 0>1:3 1>2:0.5");
  EXPECT_THAT(shown("0,5,likes,6\n1,6,knows,7\n"), HasSubstr("--columns"));
  EXPECT_THAT(shown("e1,a,b\ne2,b,c\n", {.relabel = true}), HasSubstr("--columns"));
}

TEST_F(Ambiguity, PandasColumnNumbers) {
  for (const char *text : {"0,1\n1,2\n2,3\n", "0\t1\n1\t2\n2\t3\n", "\"0\";\"1\"\n1;2\n2;3\n"}) {
    EXPECT_THAT(shown(text), AllOf(HasSubstr("pandas"), HasSubstr("--header-lines 1"))) << text;
    EXPECT_EQ(shown(text, {.headerLines = 1}), "3x3 0>1 1>2") << text;
    EXPECT_EQ(shown(text, {.headerLines = 0}), "4x4 0>1 1>2 2>3") << text;
  }
  EXPECT_THAT(shown("0 1 2\n5 6 0.5\n"), HasSubstr("pandas"));
  EXPECT_THAT(shown("0 1\nann bo\nbo cy\n", {.relabel = true}), HasSubstr("--header-lines 1"));
  EXPECT_THAT(read("0 1\n1 2\n").assumptions,
              Contains("line 1 is an edge, not a heading: '0 1' (--header-lines)"));
  EXPECT_EQ(shown("a,b\n0,1\n1,2\n"), "3x3 0>1 1>2");
}

TEST_F(Ambiguity, AHeaderAboveNamedNodes) {
  const char *scores = "gene_a,gene_b,score\nA,B,0.5\n";
  EXPECT_EQ(shown(scores, {.relabel = true}), "2x2 0>1:0.5");
  EXPECT_THAT(read(scores, {.relabel = true, .columns = {1, 2}}).labels, ElementsAre("A", "B"));

  const char *pairs = "gene_a,gene_b\nA,B\nB,C\n";
  EXPECT_THAT(shown(pairs, {.relabel = true}), HasSubstr("--header-lines 1"));
  EXPECT_THAT(read(pairs, {.relabel = true, .headerLines = 1}).labels, ElementsAre("A", "B", "C"));
  EXPECT_EQ(shown(pairs, {.relabel = true, .headerLines = 0}), "5x5 0>1 2>3 3>4");
}

TEST_F(Ambiguity, ADamagedCellMovesNeitherTheHeaderNorTheColumns) {
  for (auto [text, message] : std::initializer_list<std::pair<const char *, const char *>>{
           {"p,q,score\nA,B,n/a\nB,C,1\nC,D,2\n", "g:2: a weight must be a number"},
           {"p,q,score\n,B,0.5\n,C,0.5\n", "g:2: an id is missing"},
           {",B,0.5\nB,C,0.5\n", "g:1: an id is missing"}})
    EXPECT_THAT(shown(text, {.relabel = true}), StartsWith(message)) << text;
}

TEST_F(Ambiguity, NamedNodesAboveNumberedOnesAreNotTitles) {
  EXPECT_EQ(shown("x y\ny z\n7 8\n", {.relabel = true}), "5x5 0>1 1>2 3>4");
}

TEST_F(Ambiguity, ARepeatedHeaderIsNoEdge) {
  for (const char *mark : {"", "\xEF\xBB\xBF"}) {
    std::string text = concat(mark, "source,target\n1,2\n", mark, "source,target\n2,3\n");
    for (bool relabel : {false, true})
      EXPECT_EQ(shown(text, {.relabel = relabel}), "3x3 0>1 1>2");
    EXPECT_THAT(read(text).assumptions, Contains(HasSubstr("repeat a heading")));
  }
  EXPECT_EQ(shown("p,q,score\nA,B,.5\np,q,score\nB,C,2\n", {.relabel = true}), "3x3 0>1:0.5 1>2:2");
  const char *unknown = "p,q\nA,B\np,q\nB,C\n";
  EXPECT_THAT(shown(unknown, {.relabel = true}), HasSubstr("--header-lines 1"));
  EXPECT_EQ(shown(unknown, {.relabel = true, .headerLines = 1}), "3x3 0>1 1>2");
  for (const char *second : {"to,from", "From,To"})
    EXPECT_THAT(shown(concat("from,to\nA,B\n", second, "\nC,B\n"), {.relabel = true}),
                HasSubstr("remove any second header"));
}

TEST_F(Ambiguity, NodesThatAreNamedLikeAHeader) {
  for (const char *text : {"node1 node2\nnode2 node3\n", "going from\nfrom to\n"})
    EXPECT_EQ(shown(text, {.relabel = true, .headerLines = 0}), "3x3 0>1 1>2");
  for (const char *text :
       {"node1 node2\nnode2 node3\n", "going on\nfrom to\non top\n", "A,B,unknown\nB,C,0.5\n"})
    EXPECT_THAT(shown(text, {.relabel = true}), HasSubstr("--header-lines 0 if it is an edge"));
}

TEST_F(Ambiguity, HeaderLinesMustFit) {
  std::string preamble;
  for (int line = 0; line < 100; ++line)
    preamble += "7 7\n";
  EXPECT_EQ(shown(preamble + "to from\n0 1\n", {.headerLines = 101}), "2x2 1>0");
  EXPECT_THAT(shown("0 1\n", {.headerLines = 1}), StartsWith("g: the file has no edges"));
  EXPECT_THAT(shown("0 1\n", {.headerLines = -1}), StartsWith("--header-lines takes a count"));
  EXPECT_THAT(shown("%%MatrixMarket matrix array real general\n1 1\n1\n", {.headerLines = 1}),
              StartsWith("g: --header-lines is for edge lists"));
}

} // namespace
} // namespace gnn::io
