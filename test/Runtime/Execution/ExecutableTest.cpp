#include "runtime/Execution/Arch.h"
#include "test/Runtime/Execution/Sample.h"

namespace gnn::runtime {
namespace {

/// What version 1 wrote. It must stay readable.
constexpr const char *kVersion1 = R"({
  "format": "gnnc-executable", "version": 1, "name": "sample \"quoted\"", "arch": "sm_90a",
  "signature": {
    "inputs": [{"name": "x", "type": "float32", "shape": ["sources", 3]},
               {"name": "weight", "type": "float32", "shape": [2, 3]}],
    "outputs": [{"name": "out", "type": "float32", "shape": ["destinations", 2]}],
    "needs_square_graph": false},
  "plans": [{"kind": "gather",
             "parameters": {"groups": 4, "piece": 8, "split": 64, "sort_span": 32}}],
  "scratch": [{"type": "float32", "shape": ["sources", 2]},
              {"type": "int32", "shape": [{"plan": 0, "count": "items"}]}],
  "steps": [{"op": "matmul", "features": 0, "weight": 1, "result": 3},
            {"op": "launch", "kernel": "gather", "threads": 128, "shared_bytes": 512,
             "items": "edges", "items_per_block": 2, "slabs": 3,
             "arguments": [{"buffer": 2}, {"buffer": 4}, {"plan": 0, "array": "columns"}, 7,
                           "destinations", {"plan": 0, "count": "items"}]}],
  "model": "module {}", "cuda": "// caf\u00e9\n"})";

TEST(Executable, ReadsVersion1) {
  EXPECT_EQ(Executable::deserialize(kVersion1).serialize(), sampleExecutable().serialize());
}

TEST(Executable, RoundTrips) {
  for (const Executable &executable : {sampleExecutable(), Executable{.arch = "sm_80"}}) {
    std::string text = executable.serialize();
    EXPECT_TRUE(Executable::isSerialized(text));
    EXPECT_EQ(Executable::deserialize(text).serialize(), text);
  }
}

TEST(Executable, StartsALaunchEarlyOnlyIfItSaysSo) {
  Executable executable = Executable::deserialize(kVersion1);
  bool &startsEarly = std::get<Launch>(executable.steps[1]).startsEarly;
  EXPECT_FALSE(startsEarly);
  startsEarly = true;
  EXPECT_TRUE(
      std::get<Launch>(Executable::deserialize(executable.serialize()).steps[1]).startsEarly);
}

TEST(Executable, HoldsWhatGradientsNeed) {
  Executable written = sampleExecutable();
  written.scratch = {{ElementType::F32, {Parts{Count::Edges, 7, 9}, 9}},
                     {ElementType::F32, {Count::Sources}, /*kept=*/true}};
  written.steps = {Outer{{0}, {1}, {3}}, Matmul{{0}, {1}, {2}, /*transposed=*/true}};
  Executable read = Executable::deserialize(written.serialize());
  EXPECT_THAT(std::get<Parts>(read.scratch[0].shape[0]), testing::FieldsAre(Count::Edges, 7, 9));
  EXPECT_TRUE(read.scratch[1].kept);
  EXPECT_EQ(std::get<Outer>(read.steps[0]).right.index, 1);
  EXPECT_TRUE(std::get<Matmul>(read.steps[1]).transposed);

  auto verifying = [&] { read.verify(); };
  read.scratch[0].kept = true;
  EXPECT_THAT(verifying, failsWith("would overwrite a kept buffer"));
  read.scratch[0] = {ElementType::F16, {1, 9}};
  EXPECT_THAT(verifying, failsWith("partial sums are float32, not float16"));
  read.scratch[0].shape[0] = Parts{Count::Edges, 0, 9};
  EXPECT_THAT(verifying, failsWith("every is 0"));
}

TEST(Executable, ReadsAFileWithAByteOrderMark) {
  std::string text = concat("\xEF\xBB\xBF\r\n", kVersion1, "\r\n");
  EXPECT_TRUE(Executable::isSerialized(text));
  EXPECT_EQ(Executable::deserialize(text).arch, "sm_90a");
}

TEST(Executable, IsToldFromMlir) {
  for (const char *text : {"", " \n", "module {}", "// {", "{-# dialect_resources: {} #-}"})
    EXPECT_FALSE(Executable::isSerialized(text)) << text;
}

TEST(Executable, RejectsEveryTruncation) {
  std::string_view text = kVersion1;
  for (size_t size = 0; size < text.size(); ++size)
    EXPECT_THAT([&] { Executable::deserialize(text.substr(0, size)); },
                failsWith("invalid executable"));
}

TEST(Executable, NamesWhatIsWrong) {
  struct Edit {
    std::string from, to, message;
  };
  const Edit edits[] = {
      {"gnnc-executable", "other", "not a gnnc executable"},
      {R"("version": 1)", R"("version": 3)", "version 3, but this gnnc reads versions 1 and 2"},
      {R"("model")", R"("modal")", R"(the file has no "model")"},
      {"sm_90a", "sm_90a -G", "'sm_90a -G' is not an architecture"},
      {"false", "0", "signature.needs_square_graph must be true or false"},
      {"int32", "int33", R"(scratch[1].type is "int33")"},
      {R"("edges")", R"("links")", R"(steps[1].items is "links")"},
      {R"("edges")", R"("nodes")", "doesn't ask for a square graph"},
      {"[2, 3]", "[2, -3]", "tensor 'weight': a size is -3"},
      {"[2, 3]", "[2, 3.5]", "signature.inputs[1].shape[1] must be an integer"},
      {"[2, 3]", "[2, 18446744073709551615]", "doesn't fit in 64 bits"},
      {R"("piece": 8)", R"("piece": "8")", "plans[0].parameters.piece must be an integer"},
      {"matmul", "conv", R"(steps[0].op is "conv")"},
      {R"("result": 3)", R"("result": 5)", "step 0: there is no buffer 5"},
      {R"("result": 3)", R"("result": 4)", "a product is float16, bfloat16 or float32, not int32"},
      {R"("result": 3)", R"("result": 0)", "overwrite its own factor"},
      {R"("weight": 1)", R"("weight": 4)", "a factor is int32"},
      {R"("buffer": 2)", R"("buffer": -1)", "step 1: there is no buffer -1"},
      {R"("buffer": 2)", R"("buffer": 4294967298)", "doesn't fit in 32 bits"},
      {R"(0, "array")", R"(1, "array")", "step 1: there is no plan 1"},
      {R"(0, "count")", R"(1, "count")", "buffer 4: there is no plan 1"},
      {"128", "1025", "threads is 1025"},
      {"512", "-1", "shared_bytes is -1"},
      {R"("items_per_block": 2)", R"("items_per_block": 0)", "items_per_block is 0"},
      {R"("slabs": 3)", R"("slabs": 65536)", "slabs is 65536"},
      {"7,", "2147483648,", "a size is 2147483648"},
  };
  for (const Edit &edit : edits) {
    std::string text = kVersion1;
    text.replace(text.find(edit.from), edit.from.size(), edit.to);
    EXPECT_THAT([&] { Executable::deserialize(text); }, failsWith(edit.message));
  }
}

TEST(Executable, SurvivesDeepNesting) {
  std::string nest = std::string(100000, '[') + std::string(100000, ']');
  EXPECT_THAT([&] { Executable::deserialize(R"({"a": )" + nest + R"(, "b": 1, "c": 2})"); },
              failsWith("not a gnnc executable"));
}

TEST(Executable, RejectsAShapeWhoseBytesOverflow) {
  Port port{"y", ElementType::F32, {Count::Edges, INT32_MAX, INT32_MAX}};
  EXPECT_THAT([&] { port.shapeFor(GraphSize{.edges = 2}); },
              failsWith("'y' would have the impossible shape"));
}

TEST(Executable, RefusesToSaveANameThatIsNotText) {
  EXPECT_THAT([] { Executable{.name = "\xFF"}.serialize(); }, failsWith("isn't UTF-8"));
}

TEST(Arch, KnowsWhereItRuns) {
  EXPECT_TRUE(Arch::parse("sm_80").runsOn(120));
  EXPECT_FALSE(Arch::parse("sm_100").runsOn(90));
  EXPECT_TRUE(Arch::parse("sm_90a").runsOn(90));
  EXPECT_FALSE(Arch::parse("sm_90a").runsOn(100));
  for (const char *name : {"", "sm_", "sm_70", "sm_080", "sm_90b", "compute_80", "sm_99999999999"})
    EXPECT_THAT([&] { Arch::parse(name); }, failsWith("is not an architecture"));
}

} // namespace
} // namespace gnn::runtime
