#include "lib/IO/Tensors/TensorFile.h"

#include "test/IO/FileFixture.h"

namespace gnn::io {

using namespace runtime;

namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::StartsWith;

std::string safetensorsFile(std::string_view header, std::string_view data) {
  return concat(bytesOf<uint64_t>({header.size()}), header, data);
}

HostTensor tensorOf(ElementType type, const Shape &shape, const std::vector<double> &values) {
  HostTensor tensor(type, shape);
  fromDoubles(values, tensor.view());
  return tensor;
}

class TensorFile : public FileFixture {
protected:
  std::map<std::string, HostTensor> read(std::string_view contents) const {
    return readTensorFile(save("t", contents));
  }
  std::vector<double> npyValues(std::string_view contents) const {
    return toDoubles(read(contents).at("").view());
  }
  std::string error(std::string_view contents) const {
    return errorOf([&] { read(contents); });
  }
};

TEST_F(TensorFile, ReadsNpyInEitherByteOrder) {
  EXPECT_THAT(npyValues(npyFile("<i2", "(2,)", "\1\2\3\4")), ElementsAre(0x0201, 0x0403));
  EXPECT_THAT(npyValues(npyFile(">i2", "(2L,)", "\1\2\3\4")), ElementsAre(0x0102, 0x0304));
}

TEST_F(TensorFile, ReadsNpyInFortranOrder) {
  EXPECT_THAT(npyValues(npyFile("|u1", "(2, 3)", "\1\2\3\4\5\6", true)),
              ElementsAre(1, 3, 5, 2, 4, 6));
  EXPECT_THAT(npyValues(npyFile("|u1", "(2, 2, 2)", "\1\2\3\4\5\6\7\10", true)),
              ElementsAre(1, 5, 3, 7, 2, 6, 4, 8));
}

TEST_F(TensorFile, ReadsScalarAndEmptyNpy) {
  EXPECT_THAT(npyValues(npyFile("<f8", "()", bytesOf({2.5}))), ElementsAre(2.5));
  EXPECT_THAT(read(npyFile("<f4", "(0, 7)", "", true)).at("").shape, ElementsAre(0, 7));
}

TEST_F(TensorFile, RejectsBadNpy) {
  EXPECT_EQ(error(npyFile("<f4", "(2, 3)", "1234")),
            "t: float32 of shape [2, 3] takes 24 bytes, but there are 4");
  EXPECT_EQ(error(npyFile("<f4", "(4611686018427387904, 4)", "")),
            "t: the shape [4611686018427387904, 4] is impossible");
  EXPECT_THAT(error(npyFile("<c8", "(1,)", "12345678")), StartsWith("t: NumPy's type 'c8' isn't"));
  EXPECT_THAT(error(npyFile("<f4", "(-1,)", "")),
              StartsWith("t: the header gives no plain 'shape'"));
  EXPECT_EQ(error(npyFile("<f4", "(1,)", "1234").substr(0, 20)),
            "t: the file ends inside its header");
}

TEST_F(TensorFile, ReadsSafetensors) {
  auto tensors = read(safetensorsFile(R"({"__metadata__": {"format": "pt"},
      "b": {"dtype": "BF16", "shape": [1, 2], "data_offsets": [4, 8]},
      "a": {"dtype": "F32", "shape": [], "data_offsets": [0, 4]}}  )",
                                      bytesOf({1.5F}) + bytesOf<uint16_t>({0x3F80, 0xC000})));
  ASSERT_EQ(tensors.size(), 2U);
  EXPECT_THAT(tensors["a"].shape, IsEmpty());
  EXPECT_THAT(toDoubles(tensors["a"].view()), ElementsAre(1.5));
  EXPECT_EQ(tensors["b"].type, ElementType::BF16);
  EXPECT_THAT(toDoubles(tensors["b"].view()), ElementsAre(1, -2));
}

TEST_F(TensorFile, RejectsBadSafetensors) {
  auto entry = [&](const char *fields) {
    return error(safetensorsFile(concat(R"({"x": {)", fields, "}}"), "12345678"));
  };
  EXPECT_THAT(entry(R"("dtype": "F32", "shape": [3], "data_offsets": [0, 12])"),
              StartsWith("t: tensor 'x': it lies at bytes 0 to 12 of the data, but the file has"));
  EXPECT_EQ(entry(R"("dtype": "F32", "shape": [3], "data_offsets": [0, 8])"),
            "t: tensor 'x': float32 of shape [3] takes 12 bytes, but there are 8");
  EXPECT_EQ(entry(R"("dtype": "F32", "shape": [-1, -2], "data_offsets": [0, 8])"),
            "t: tensor 'x': the shape [-1, -2] is impossible");
  EXPECT_EQ(entry(R"("dtype": "F8_E4M3", "shape": [8], "data_offsets": [0, 8])"),
            "t: tensor 'x': the type 'F8_E4M3' isn't supported");
  EXPECT_THAT(entry(R"("dtype": "F32")"), StartsWith("t: the header is damaged"));
  EXPECT_EQ(entry(R"("dtype": "F32", "shape": [2], "data_offsets": [0, 24e30])"),
            "t: tensor 'x': its data_offsets must be a list of integers");
  EXPECT_EQ(entry(R"("dtype": "F32", "shape": [2.5], "data_offsets": [0, 8])"),
            "t: tensor 'x': its shape must be a list of integers");
  EXPECT_EQ(entry(R"("dtype": "F32", "shape": [2], "data_offsets": [0, 8]},
               "y": {"dtype": "F32", "shape": [2], "data_offsets": [0, 8])"),
            "t: tensor 'y': the tensors overlap, and claim more than the 8 bytes of data");
  EXPECT_LT(entry(("\"" + std::string(9999, 'x')).c_str()).size(), 400U);
  EXPECT_THAT(entry("oops"), StartsWith("t: the header is damaged"));
  EXPECT_EQ(error(bytesOf<uint64_t>({~0ULL}) + "{}"), "t: the file ends inside its header");
}

TEST_F(TensorFile, RejectsOtherFiles) {
  EXPECT_EQ(error(""), "t: the file is empty");
  EXPECT_EQ(error("1,2,3\n4,5,6\n"), "t: this is neither safetensors nor .npy");
  EXPECT_THAT(error("PK\3\4"), StartsWith("t: this is a zip archive"));
}

TEST_F(TensorFile, WritesSafetensorsThatReadBack) {
  std::map<std::string, HostTensor> tensors = {
      {"a \"quoted\" name", tensorOf(ElementType::F16, {3}, {1, 2, 3})},
      {"empty", tensorOf(ElementType::BF16, {0, 4}, {})},
      {"wide", tensorOf(ElementType::F32, {1, 2}, {0.1, -7})}};
  std::map<std::string, TensorView> views;
  for (const auto &[name, tensor] : tensors)
    views[name] = tensor.view();
  writeTensorFile(folder / "t.safetensors", views);
  auto found = readTensorFile(folder / "t.safetensors");
  ASSERT_EQ(found.size(), tensors.size());
  for (const auto &[name, tensor] : tensors) {
    EXPECT_EQ(found[name].type, tensor.type);
    EXPECT_EQ(found[name].shape, tensor.shape);
    EXPECT_EQ(found[name].bytes, tensor.bytes);
  }
}

TEST_F(TensorFile, WritesOneTensorAsNpy) {
  HostTensor half = tensorOf(ElementType::F16, {2, 1}, {1, -2});
  std::filesystem::path path = folder / "t.npy";
  writeTensorFile(path, {{"y", half.view()}});
  std::string written = readFile(path);
  EXPECT_EQ((written.size() - half.bytes.size()) % 64, 0U);
  EXPECT_THAT(npyValues(written), ElementsAre(1, -2));

  HostTensor brain(ElementType::BF16, {1});
  EXPECT_EQ(errorOf([&] { writeTensorFile(path, {{"y", brain.view()}}); }),
            "t.npy: NumPy has no bfloat16; use a .safetensors file");
  EXPECT_THAT(errorOf([&] { writeTensorFile(path, {{"y", half.view()}, {"z", half.view()}}); }),
              StartsWith("t.npy: a .npy file holds one tensor, but there are 2"));
  EXPECT_EQ(readFile(path), written);
}

} // namespace
} // namespace gnn::io
