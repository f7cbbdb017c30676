// Files whose edges have types.

#include "lib/IO/Graphs/GraphFormats.h"
#include "lib/IO/Graphs/GraphWriter.h"
#include "runtime/Support/Error.h"

#include <gmock/gmock.h>

namespace gnn::io {
namespace {

using testing::ElementsAre;

GraphFile read(const std::string &text, const GraphReadOptions &options = {}) {
  return parseGraphFile(text, "graph.txt", options);
}

void expectRefusal(const std::string &text, const GraphReadOptions &options, const char *why) {
  EXPECT_THAT([&] { read(text, options); },
              testing::ThrowsMessage<runtime::Error>(testing::HasSubstr(why)));
}

TEST(Types, NamesAreNumberedInSortedOrder) {
  GraphFile file = read("oak\tis_a\ttree\noak\thas\tleaf\ntree\tis_a\tplant\n",
                        {.relabel = true, .typeColumn = 2});
  EXPECT_THAT(file.labels, ElementsAre("oak", "tree", "leaf", "plant"));
  EXPECT_THAT(file.typeLabels, ElementsAre("has", "is_a"));
  EXPECT_THAT(file.edges.types, ElementsAre(1, 0, 1));
  EXPECT_THAT(file.edges.destinations, ElementsAre(1, 2, 3));
}

TEST(Types, NumbersAreKept) {
  for (const char *text : {"0 5 10\n5 0 2\n", "0,5,10.0\r\n5,0,2.0\r\n"}) {
    GraphFile file = read(text, {.typeColumn = 3});
    EXPECT_THAT(file.edges.types, ElementsAre(10, 2));
    EXPECT_EQ(file.edges.typeCount, 11);
    EXPECT_TRUE(file.weights.empty());
  }
  EXPECT_EQ(read("0 5 1\n", {.typeColumn = 3, .typeCount = 7}).edges.typeCount, 7);
}

TEST(Types, AHeaderOfTriplesNeedsNoFlag) {
  GraphFile file = read("Subject,Object,Predicate,weight\n0,4,\"part, of\",0.5\n4,2,near,2\n");
  EXPECT_THAT(file.edges.destinations, ElementsAre(4, 2));
  EXPECT_THAT(file.typeLabels, ElementsAre("near", "part, of"));
  EXPECT_THAT(file.weights, ElementsAre(0.5, 2));
}

TEST(Types, OtherColumnsAreNoTypesUnasked) {
  EXPECT_EQ(read("source,target,type\n0,4,Directed\n").edges.typeCount, std::nullopt);
  expectRefusal("oak is_a tree\nelm is_a tree\n", {.relabel = true}, "--type-column 2");
}

TEST(Types, Mistakes) {
  expectRefusal("0,a,5\n1,,5\n", {.typeColumn = 2}, ":2: a type is missing");
  expectRefusal("0 5 0.5\n", {.typeColumn = 3}, "a type must be a name, or a whole number");
  expectRefusal("0 5 -1\n", {.typeColumn = 3}, "a type must be a name, or a whole number");
  expectRefusal("0 5\n", {.typeColumn = 3}, "expected a type in column 3, but found 2");
  expectRefusal("0 5 1\n", {.columns = {1, 3}, .typeColumn = 3}, "both name column 3");
  expectRefusal("0 5 4\n", {.typeColumn = 3, .typeCount = 4}, "--types is 4, but must be from 5");
  expectRefusal("0 5\n", {.typeCount = 4}, "but this file has none");
}

TEST(Types, AReverseOfAnotherTypeIsNoReverse) {
  GraphFile file =
      read("0 5 1\n5 0 2\n3 4 1\n4 3 1\n", {.direction = Direction::Both, .typeColumn = 3});
  EXPECT_THAT(file.edges.sources, ElementsAre(0, 5, 3, 4, 5, 0));
  EXPECT_THAT(file.edges.types, ElementsAre(1, 2, 1, 1, 1, 2));
}

TEST(Types, SurviveReversesAndAnArchive) {
  GraphFile file =
      read("0 5 1\n2 0 3\n", {.direction = Direction::Both, .typeColumn = 3, .typeCount = 9});
  GraphFile again = read(serializeGraph(file, GraphFormat::SparseNpz));
  EXPECT_THAT(again.edges.sources, ElementsAre(0, 2, 5, 0));
  EXPECT_THAT(again.edges.types, ElementsAre(1, 3, 1, 3));
  EXPECT_EQ(again.edges.typeCount, 9);
}

} // namespace
} // namespace gnn::io
