#include "lib/IO/Decode.h"
#include "lib/IO/Tensors/Safetensors.h"
#include "test/IO/PairFile.h"

namespace gnn::io {

using namespace runtime;

namespace {

using namespace std::string_literals;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

/// "0 1\n", as gzip writes it.
constexpr std::string_view kGzipped("\x1f\x8b\x08\x00\x00\x00\x00\x00\x02\x03\x33\x50\x30\xe4\x02"
                                    "\x00\xf1\x8f\xaa\xcf\x04\x00\x00\x00",
                                    24);

TEST_F(PairFile, TheSpellingChangesNothing) {
  for (const char *text :
       {"0 1\n2 0\n", "1\t2\r\n\r\n 3  1 \r\n", "1,2\r3,1", "1, 2\n3, 1\n", "1;2;;\n;;;\n3;1;;\n",
        "1|2\n3|1\n", "\xEF\xBB\xBF\"0\",\" 1\"\n\"2\",\"0\"\n",
        "Friends, 2024 survey, all\n\na,b\n0,1\n2,0\n",
        "# Nodes: 9 Edges: 9\n# FromNodeId\tToNodeId\n0\t1\n# more\n2\t0 # last\n",
        "% asym unweighted\n% 2 3 3\n1 2\n3 1\n", "Type,Target,Source\nx,1,0\ny,0,2\n",
        "a,b,time\n0,1,17\n2,0,18\n", ",a,b\n0,0,1\n1,2,0\n", ",0,1\n0,0,1\n1,2,0\n",
        ",0,1\n,2,0\n", "0.0e+00 1.0e+00\n2.0 0.0\n", "0 1 {}\n2 0 {}\n", "0     1 {}\n2 0 {}\n"})
    EXPECT_EQ(shown(text), "3x3 0>1 2>0") << text;
  for (const char *text : {"0 1 .5\n2 0 -2\n", "0 1\t0.5 17\n2 0\t-2 18\n", "0;1;0,5\n2;0;-2\n",
                           "weight,src,dst\n5e-1,0,1\n-2,2,0\n", "a,b,c\n0,1,\"0,5\"\n2,0,-2\n"})
    EXPECT_EQ(shown(text), "3x3 0>1:0.5 2>0:-2") << text;
}

TEST_F(PairFile, SkipsColumnsThatAreNeitherIdsNorWeights) {
  for (const char *text :
       {"Unnamed: 0,u,v\n0,0,1\n1,2,0\n", "n,src_id,dst_id\n5,0,1\n5,2,0\n",
        "n,source_page,target_page\n5,0,1\n5,2,0\n",
        "a,b,source_type,target_type\n0,1,x,y\n2,0,x,y\n", "\"V1\" \"V2\"\n\"1\" 0 1\n\"2\" 2 0\n",
        "0,1,2024-01-02\n2,0,2024-01-03\n", "0 1 2024-01-02 10:30\n2 0 2024-01-03 11:00\n",
        "0,1,r1\n2,0,r2\n"})
    EXPECT_EQ(shown(text), "3x3 0>1 2>0") << text;
  EXPECT_EQ(shown("% asym positive\n1 2 5 17\n3 1 6\n"), "3x3 0>1:5 2>0:6");
}

TEST_F(PairFile, ColumnsCanBeGiven) {
  const char *temporal = "0 1 1082040961\n2 0 1082155839\n";
  for (const char *text : {temporal, "dst,src,weight\n0,1,5\n2,0,6\n",
                           "0 1 {'weight': 2}\n2 0 {}\n", "0 1 0 0 0 0\n2 0 0 0 0 0\n"})
    EXPECT_EQ(shown(text, {.columns = {1, 2}}), "3x3 0>1 2>0") << text;
  for (const char *text :
       {"x .5 1 0\ny -2 0 2\n", "Calls, 2024\nday;w;b;a\nMon, 1st;0,5;1;0\nTue;-2;0;2\n",
        ",.5,1,0\n,-2,0,2\n"})
    EXPECT_EQ(shown(text, {.columns = {4, 3, 2}}), "3x3 0>1:0.5 2>0:-2") << text;
  EXPECT_EQ(shown("0 1 {'weight': 2}\n2 0 {}\n", {.columns = {1, 2, 3}}), "3x3 0>1:2 2>0:1");
  EXPECT_EQ(shown("7 8 x y\n7 9 z x\n", {.relabel = true, .columns = {3, 4}}), "3x3 0>1 2>0");
}

TEST_F(PairFile, ColumnsMustFit) {
  auto with = [&](std::vector<int64_t> columns, const char *text = "0 1 5\n") {
    return shown(text, {.columns = std::move(columns)});
  };
  EXPECT_THAT(with({1}), HasSubstr("takes 2 or 3 numbers"));
  EXPECT_THAT(with({1, 2, 3, 4}), HasSubstr("takes 2 or 3 numbers"));
  EXPECT_THAT(with({0, 1}), HasSubstr("numbers from 1 to"));
  EXPECT_THAT(with({1, 2, 1}), HasSubstr("column 1 twice"));
  EXPECT_THAT(with({1, 2, 4}), StartsWith("g:1: --columns asks for column 4, but found 3 fields"));
  EXPECT_THAT(with({1, 4}), StartsWith("g:1: expected integer ids in columns 1 and 4"));
  EXPECT_THAT(with({3, 4}, "a b 0 l\na b 2 0\n"), StartsWith("g:1: an id must be"));
  EXPECT_THAT(with({1, 2}, "%%MatrixMarket matrix coordinate pattern general\n1 1 1\n1 1\n"),
              HasSubstr("--columns is for edge lists"));
}

TEST_F(PairFile, RelabelsAcrossBatches) {
  for (int edgeCount : {1, 63, 64, 65, 128, 3000}) {
    std::string text;
    std::vector<std::string> labels;
    std::map<std::string, int32_t> numbers;
    std::array<std::vector<int32_t>, 2> ends;
    for (int i = 0; i < 2 * edgeCount; ++i) {
      int node = i * i % 2003;
      std::string label = concat(std::string(1 + node % 30, 'n'), node);
      if (numbers.emplace(label, labels.size()).second)
        labels.push_back(label);
      ends[i % 2].push_back(numbers[label]);
      text += label + (i % 2 ? "\n" : " ");
    }
    GraphFile graph = read(text, {.relabel = true, .headerLines = 0});
    EXPECT_EQ(graph.labels, labels);
    EXPECT_EQ(graph.edges.sources, ends[0]);
    EXPECT_EQ(graph.edges.destinations, ends[1]);
  }
}

TEST_F(PairFile, ReadsNetworkXsAttributes) {
  EXPECT_EQ(shown("0 1 {}\n2 0 {'c': 'a, b', 'weight': 2.5}\n1 2 {'weight': np.int64(4)}\n"),
            "3x3 0>1:1 2>0:2.5 1>2:4");
  EXPECT_EQ(shown("0,1,{'c': 'a b'}\n2,0,{}\n"), "3x3 0>1 2>0");
  EXPECT_EQ(shown("x y {'weight': 2, 'c': 1}\ny z {}\n", {.relabel = true}), "3x3 0>1:2 1>2:1");
  EXPECT_THAT(shown("0 1 {}\n2 0 7\n"), StartsWith("g:2: expected attributes"));
  EXPECT_THAT(shown("Ann Lee Bo {}\n", {.relabel = true}), HasSubstr("if ids have spaces"));
}

TEST_F(PairFile, WeightsAreRoundedCorrectly) {
  EXPECT_THAT(read("0 1 0\n0 1 0.3\n0 1 7. \n0 1 1234567.12345678\n0 1 0.12345678901234567891\n"
                   "0 1 12345678901234567890\n0 1 1.5e-3\n0 1 -0.1\n",
                   {.columns = {1, 2, 3}})
                  .weights,
              ElementsAre(0, 0.3, 7, 1234567.12345678, 0.12345678901234567891,
                          12345678901234567890.0, 1.5e-3, -0.1));
}

TEST_F(PairFile, ReadsUtf16) {
  EXPECT_EQ(shown("\xFF\xFE\x31\0\t\0\x30\0"s), "2x2 1>0");
  EXPECT_EQ(shown("\xFE\xFF\0\x31\0\t\0\x30"s), "2x2 1>0");
  EXPECT_EQ(shown("\xFF\xFE\x30\0\t"s), "g: the UTF-16 text is damaged at byte 4");
}

TEST_F(PairFile, ReadsGzip) {
  EXPECT_EQ(shown(kGzipped), "2x2 0>1");
  EXPECT_EQ(shown(concat(kGzipped, kGzipped)), "2x2 0>1 0>1");
  EXPECT_EQ(shown(kGzipped.substr(0, 20)), "g: the gzip data is cut short");
  EXPECT_EQ(shown(concat(kGzipped.substr(0, 20), "abcd")), "g: the gzip data is damaged");
  EXPECT_EQ(errorOf([] { gunzip(kGzipped, 3); }),
            "it expands to more than the limit of 3 bytes; unpack it first");
  EXPECT_EQ(gunzip(kGzipped, 4), "0 1\n");
}

TEST_F(PairFile, SaysWhatItAssumesUnlessTold) {
  EXPECT_THAT(read("a,b\n1,2\n").assumptions,
              ElementsAre("line 1 is a heading: 'a,b'", StartsWith("ids count from 1"),
                          StartsWith("2 nodes"), StartsWith("each edge runs from its first id")));
  GraphReadOptions told{.indexBase = 0, .nodeCount = 5, .direction = Direction::Reverse};
  EXPECT_EQ(shown("1 2\n", told), "5x5 2>1");
  EXPECT_THAT(read("1 2\n", told).assumptions, ElementsAre());
  EXPECT_THAT(read("# Undirected graph\n0 1\n").assumptions, Contains(HasSubstr("undirected")));
}

TEST_F(PairFile, FollowsKonectsHeader) {
  const char *symmetric = "% sym weighted\n% 4 5 5\n1 2 7\n3 3 8\n1 4 9\n4 1 9\n";
  EXPECT_EQ(shown(symmetric), "5x5 0>1:7 2>2:8 0>3:9 3>0:9 1>0:7");
  EXPECT_EQ(shown(symmetric, {.direction = Direction::Forward}), "5x5 0>1:7 2>2:8 0>3:9 3>0:9");
  EXPECT_THAT(read(symmetric).assumptions, Contains(StartsWith("2 edges have their reverse")));
  EXPECT_EQ(shown("% bip\n1 20000000\n", {.nodeCount = 20000000}), "20000000x20000000 0>19999999");
  EXPECT_EQ(shown("% bip\n% 0 0 5\n"), "0x5");
  EXPECT_EQ(shown("% bip unweighted\n1 3\n2 1\n"), "2x3 0>2 1>0");
  EXPECT_THAT(shown("% bip\n1 3\n", {.direction = Direction::Both}), HasSubstr("only in a square"));
  EXPECT_THAT(shown("% sym\n% 2000000000 2 2\n1 2\n"),
              StartsWith("g: the header declares 2000000000 edges, but there are 1"));
  EXPECT_THAT(shown("% asym\n% 1 2000000000 2\n1 2\n"), StartsWith("g: there would be 2000000000"));
}

TEST_F(PairFile, RelabelsInOrderOfAppearance) {
  const char *names = "People\nfrom,to\n\"Li, \"\"Al\"\"\",Bo Ek\n# a, b\n#tag,Bo Ek\n";
  EXPECT_EQ(shown(names, {.relabel = true}), "3x3 0>1 2>1");
  EXPECT_THAT(read(names, {.relabel = true}).labels, ElementsAre("Li, \"Al\"", "Bo Ek", "#tag"));
  EXPECT_THAT(read("a b\n99999999999999999999 -4\n", {.relabel = true}).labels,
              ElementsAre("99999999999999999999", "-4"));
  EXPECT_EQ(shown("x y 2\ny z .5\n", {.relabel = true}), "3x3 0>1:2 1>2:0.5");
  EXPECT_EQ(shown("%sym\n%1 2 2\n7 9\n", {.relabel = true}), "2x2 0>1 1>0");
  EXPECT_THAT(read("#Drug\tGene\nd\tg\n", {.relabel = true}).labels, ElementsAre("d", "g"));
  EXPECT_THAT(read("from,to\na;b,c\n", {.relabel = true}).labels, ElementsAre("a;b", "c"));
}

TEST_F(PairFile, RejectsABadLineByItsNumber) {
  for (auto [text, message] : std::initializer_list<std::pair<const char *, const char *>>{
           {"0 1\n\n2\n", "g:3: expected 2 fields, but found 1 in '2'"},
           {"0,1,2\n1,2,0,5\n", "g:2: expected 3 fields, but found 4"},
           {"0 x\n1 2\n", "g:1: an id must be a plain integer, but is 'x'"},
           {"x 0\n1 2\n", "g:1: an id must be a plain integer, but is 'x'"},
           {"0,1\n#N/A,2\n", "g:2: an id must be a plain integer, but is '#N/A'"},
           {"0;1.234\n", "g:1: an id must be a plain integer, but is '1.234'"},
           {",1\n1,2\n", "g:1: an id is missing"},
           {"0 1\r\n1 2\r\n2 3 4\r\n", "g:3: expected 2 fields, but found 3"},
           {"0 1\n1 4294967297\n", "g:2: id 4294967297 is above the limit"},
           {"0 1 2\n1 2 inf\n", "g:2: a weight must be a number"},
           {"0;1;0,5\n1;2;1.234\n", "g:1: the weight's comma may mark"},
           {"0,1\n1.23457E+06,2\n", "g:2: the id '1.23457E+06' may have lost digits"},
           {"from,to,note\n0,1,\"see\n5,6\n\"\n", "g:2: a quoted field must end on its line"},
           {"0,1,2,3,4,5\n1,2,3,4,5,0\n", "g: this looks like a matrix of 2 by 6"},
           {"0 -1\n", "g:1: id -1 is below 0"},
           {"0 4294967297\n", "g:1: id 4294967297 is above the limit"},
           {"0 1 nan\n1 2 3\n", "g:1: a weight must be a number"},
           {"0;1;2\n0;1;1,234\n", "g:2: the weight's comma may mark decimals or thousands"},
           {"ann bo\nbo cy\n", "g:1: expected an edge list, with two integer ids"},
           {"0 2000000000\n", "g: there would be 2000000001 nodes for 1 edges"},
           {"source,target\n", "g: the file has no edges"},
           {"BZh9\1\2", "g: this is not text"}})
    EXPECT_THAT(shown(text), StartsWith(message));
  EXPECT_EQ(shown("1 0\n", {.indexBase = 1}), "g:1: id 0 is below --index-base");
  EXPECT_THAT(shown("0 3\n", {.nodeCount = 2}), StartsWith("g:1: id 3 is too large"));
  EXPECT_THAT(shown("0 2\n", {.nodeCount = 2}), StartsWith("g: id 2 is too large"));
  EXPECT_THAT(shown("0 2\n", {.indexBase = 2}), StartsWith("--index-base takes 0 or 1"));
}

TEST_F(PairFile, ReadsAnEdgeIndex) {
  std::string ids = bytesOf<int64_t>({1, 2, 3, 2, 1, 1});
  EXPECT_EQ(shown(npyFile("<i8", "(2, 3)", ids)), "4x4 1>2 2>1 3>1");
  EXPECT_EQ(shown(npyFile("<i8", "(3, 2)", ids), {.indexBase = 1}), "3x3 0>1 2>1 0>0");
  EXPECT_EQ(shown(npyFile("<i8", "(2, 3)", ids), {.relabel = true}), "3x3 0>1 1>0 2>0");
  EXPECT_THAT(shown(npyFile("<i8", "(6,)", ids)), StartsWith("g: an edge_index has shape"));
  EXPECT_THAT(shown(npyFile("<f8", "(2, 3)", ids)), HasSubstr("should hold integers"));
  EXPECT_THAT(shown(npyFile("<i4", "(2, 1)", bytesOf<int32_t>({0, -1}))),
              StartsWith("g: edge 0: id -1"));

  std::vector<float> weights = {4, 5, 6};
  int32_t nodes = 7;
  std::map<std::string, TensorView> tensors = {
      {"edge_index", {ids.data(), ElementType::I64, {2, 3}}},
      {"edge_weight", {weights.data(), ElementType::F32, {3}}},
      {"num_nodes", {&nodes, ElementType::I32, {}}}};
  EXPECT_EQ(shown(serializeSafetensors(tensors)), "7x7 1>2:4 2>1:5 3>1:6");
  nodes = 3;
  EXPECT_EQ(shown(serializeSafetensors(tensors)), "g: num_nodes is 3, but the edges need 4");
  tensors["edge_weight"].shape = {2};
  EXPECT_THAT(shown(serializeSafetensors(tensors)), StartsWith("g: edge_weight has 2 elements"));
}

TEST_F(PairFile, TheOptionsThatSuitAMatrixApplyToIt) {
  const char *matrix = "%%MatrixMarket matrix coordinate pattern general\n2 3 1\n1 3\n";
  EXPECT_EQ(shown(matrix, {.direction = Direction::Reverse}), "2x3 0>2");
  EXPECT_EQ(shown(matrix, {.nodeCount = 4, .direction = Direction::Both}), "4x4 2>0 0>2");
  EXPECT_EQ(shown(matrix, {.nodeCount = 2}), "g: --nodes is 2, but the matrix is 2 by 3");
  EXPECT_THAT(shown(matrix, {.indexBase = 0}), StartsWith("g: this format always counts from 1"));
  EXPECT_THAT(shown(matrix, {.relabel = true}), StartsWith("g: --relabel is for lists"));
}

TEST_F(PairFile, AMatrixWithHardlyAnyEdgesNeedsItsNodesConfirmed) {
  const char *banner = "%%MatrixMarket matrix coordinate pattern general\n";
  std::string huge = concat(banner, "2 2000000000 1\n1 3\n");
  EXPECT_EQ(
      shown(huge),
      "g: there would be 2000000000 nodes for 1 edges; give --nodes 2000000000 if that is meant");
  EXPECT_EQ(shown(huge, {.nodeCount = 2000000000}), "2000000000x2000000000 2>0");
  EXPECT_EQ(shown(concat(banner, "2 16777216 1\n1 3\n")), "16777216x2 2>0");
}

TEST_F(PairFile, ReportsProgress) {
  std::string text;
  for (int line = 0; line < 1 << 20; ++line)
    text += "0 1\n";
  std::vector<double> fractions;
  read(text, {.progress = [&](double fraction) { fractions.push_back(fraction); }});
  EXPECT_THAT(fractions, ElementsAre(0.5, 1));
}

} // namespace
} // namespace gnn::io
