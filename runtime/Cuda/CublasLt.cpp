#include "runtime/Cuda/CublasLt.h"

#include "runtime/Cuda/SharedLibrary.h"
#include "runtime/Support/Error.h"

#include <cublasLt.h>

#include <bit>
#include <map>
#include <mutex>
#include <numeric>
#include <optional>

namespace gnn::runtime {
namespace {

/// What Program asks of every tensor. cuBLASLt works out the rows' alignment from the widths.
constexpr int64_t kOperandAlignment = 16;

struct CublasLt {
  static CublasLt &get() {
    static CublasLt cublas;
    return cublas;
  }

  void check(cublasStatus_t status, const char *action = "preparing a product") const {
    if (status != CUBLAS_STATUS_SUCCESS)
      throw Error(status == CUBLAS_STATUS_ALLOC_FAILED ? ErrorKind::OutOfMemory : ErrorKind::Device,
                  concat(action, " failed in cuBLASLt: ", cublasLtGetStatusString(status)));
  }

  /// Never destroyed: that would synchronize the device, perhaps during a graph capture.
  cublasLtHandle_t handleFor(int device) {
    std::scoped_lock lock(mutex);
    cublasLtHandle_t &handle = handles[device];
    if (!handle) {
      cublasLtHandle_t created = nullptr;
      check(cublasLtCreate(&created), "opening the GPU");
      handle = created;
    }
    return handle;
  }

  SharedLibrary library{"cublasLt", "cublas"};
  GNN_IMPORT(cublasLtCreate);
  GNN_IMPORT(cublasLtGetStatusString);
  GNN_IMPORT(cublasLtGetVersion);
  GNN_IMPORT(cublasLtMatmul);
  GNN_IMPORT(cublasLtMatmulAlgoCheck);
  GNN_IMPORT(cublasLtMatmulAlgoGetHeuristic);
  GNN_IMPORT(cublasLtMatmulDescCreate);
  GNN_IMPORT(cublasLtMatmulDescDestroy);
  GNN_IMPORT(cublasLtMatmulDescSetAttribute);
  GNN_IMPORT(cublasLtMatmulPreferenceCreate);
  GNN_IMPORT(cublasLtMatmulPreferenceDestroy);
  GNN_IMPORT(cublasLtMatmulPreferenceSetAttribute);
  GNN_IMPORT(cublasLtMatrixLayoutCreate);
  GNN_IMPORT(cublasLtMatrixLayoutDestroy);
  GNN_IMPORT(cublasLtMatrixLayoutSetAttribute);
  std::mutex mutex;
  std::map<int, cublasLtHandle_t> handles;
};

template <typename Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, cublasStatus_t (*)(Handle)>;

cudaDataType dataTypeOf(ElementType type) {
  if (type == ElementType::F32)
    return CUDA_R_32F;
  return type == ElementType::F16 ? CUDA_R_16F : CUDA_R_16BF;
}

/// A row-major matrix in a buffer. A batch's matrices follow each other.
struct Matrix {
  auto operator<=>(const Matrix &) const = default;
  int64_t rowBytes() const { return width * static_cast<int64_t>(sizeOf(type)); }
  void *in(void *argument) const {
    return *static_cast<std::byte **>(argument) + firstRow * rowBytes();
  }

  ElementType type;
  int64_t height;
  int64_t width;
  bool transposed = false;
  int64_t firstRow = 0;
};

/// result = left * right. cuBLASLt is column-major, so it sees each of our matrices transposed, and
/// its A is our right factor.
struct ProductShape {
  auto operator<=>(const ProductShape &) const = default;

  Matrix left;
  Matrix right;
  Matrix result;
  int32_t batch = 1;
  bool accumulates = false;
};

/// The next number that has at most two significant bits.
template <typename T>
T roundUp(T count) {
  auto step = static_cast<T>(std::max<uint64_t>(std::bit_floor<uint64_t>(count) / 2, 1));
  return (count + step - 1) / step * step;
}

class Product final : public Operation {
public:
  /// `typical`, if given, is a shape near this one whose algorithm will do.
  Product(const ProductShape &shape, int device, const std::optional<ProductShape> &typical)
      : shape(shape), handle(cublas.handleFor(device)), operation(describeOperation()),
        left(describeMatrix(shape.left, shape.batch)),
        right(describeMatrix(shape.right, shape.batch)),
        result(describeMatrix(shape.result, shape.batch)),
        algorithm(typical ? borrowAlgorithm(*typical) : chooseAlgorithm(shape)) {}

  void enqueue(cudaStream_t stream, void **arguments) const override {
    const float one = 1;
    const float kept = shape.accumulates ? 1 : 0;
    void *out = shape.result.in(arguments[2]);
    cublas.check(cublas.cublasLtMatmul(handle, operation.get(), &one, shape.right.in(arguments[1]),
                                       right.get(), shape.left.in(arguments[0]), left.get(), &kept,
                                       out, result.get(), out, result.get(), &algorithm,
                                       /*workspace=*/nullptr, /*workspaceSizeInBytes=*/0, stream),
                 "launching a product");
  }

private:
  Owned<cublasLtMatmulDesc_t> describeOperation() const {
    // Pedantic mode stays in float32 even if the environment asks for TF32 or emulation.
    cublasComputeType_t compute =
        shape.left.type == ElementType::F32 ? CUBLAS_COMPUTE_32F_PEDANTIC : CUBLAS_COMPUTE_32F;
    cublasLtMatmulDesc_t created = nullptr;
    cublas.check(cublas.cublasLtMatmulDescCreate(&created, compute, CUDA_R_32F));
    Owned<cublasLtMatmulDesc_t> owned(created, cublas.cublasLtMatmulDescDestroy);
    for (auto [attribute, factor] : {std::pair(CUBLASLT_MATMUL_DESC_TRANSA, shape.right),
                                     std::pair(CUBLASLT_MATMUL_DESC_TRANSB, shape.left)}) {
      const int32_t value = factor.transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
      cublas.check(
          cublas.cublasLtMatmulDescSetAttribute(created, attribute, &value, sizeof(value)));
    }
    return owned;
  }

  Owned<cublasLtMatrixLayout_t> describeMatrix(const Matrix &matrix, int32_t batch) const {
    cublasLtMatrixLayout_t created = nullptr;
    cublas.check(cublas.cublasLtMatrixLayoutCreate(&created, dataTypeOf(matrix.type), matrix.width,
                                                   matrix.height, matrix.width));
    Owned<cublasLtMatrixLayout_t> owned(created, cublas.cublasLtMatrixLayoutDestroy);
    auto set = [&](cublasLtMatrixLayoutAttribute_t attribute, auto value) {
      cublas.check(
          cublas.cublasLtMatrixLayoutSetAttribute(created, attribute, &value, sizeof(value)));
    };
    if (batch > 1) {
      set(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, batch);
      set(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, matrix.height * matrix.width);
    }
    return owned;
  }

  uint32_t alignmentOf(const Matrix &matrix) const {
    int64_t rows = std::gcd(matrix.firstRow, shape.batch > 1 ? matrix.height : 0);
    return static_cast<uint32_t>(std::gcd(rows * matrix.rowBytes(), kOperandAlignment));
  }

  /// The heuristic takes longer than a small product does, and every sampled batch is a new size.
  cublasLtMatmulAlgo_t borrowAlgorithm(const ProductShape &typical) const {
    static std::mutex mutex;
    static std::map<std::tuple<cublasLtHandle_t, ProductShape, uint32_t, uint32_t, uint32_t>,
                    cublasLtMatmulAlgo_t>
        chosen;
    std::tuple key(handle, typical, alignmentOf(shape.left), alignmentOf(shape.right),
                   alignmentOf(shape.result));
    std::scoped_lock lock(mutex);
    auto found = chosen.find(key);
    if (found == chosen.end())
      found = chosen.emplace(key, chooseAlgorithm(typical)).first;
    cublasLtMatmulHeuristicResult_t checked{};
    bool fits = cublas.cublasLtMatmulAlgoCheck(handle, operation.get(), right.get(), left.get(),
                                               result.get(), result.get(), &found->second,
                                               &checked) == CUBLAS_STATUS_SUCCESS;
    return fits && checked.workspaceSize == 0 ? found->second : chooseAlgorithm(shape);
  }

  /// By heuristic, never by timing, and with no workspace: the same choice in every process.
  cublasLtMatmulAlgo_t chooseAlgorithm(const ProductShape &sized) const {
    cublasLtMatmulPreference_t created = nullptr;
    cublas.check(cublas.cublasLtMatmulPreferenceCreate(&created));
    Owned<cublasLtMatmulPreference_t> preference(created, cublas.cublasLtMatmulPreferenceDestroy);
    auto prefer = [&](cublasLtMatmulPreferenceAttributes_t attribute, uint32_t value) {
      cublas.check(
          cublas.cublasLtMatmulPreferenceSetAttribute(created, attribute, &value, sizeof(value)));
    };
    // The other split-K schemes round partial sums to the result's type.
    prefer(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE);
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, alignmentOf(shape.right));
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, alignmentOf(shape.left));
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, alignmentOf(shape.result));
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, alignmentOf(shape.result));

    std::string action = concat("finding an algorithm for a ", nameOf(shape.left.type),
                                " product of ", describe({shape.left.height, shape.left.width}),
                                " and ", describe({shape.right.height, shape.right.width}));
    cublasLtMatmulHeuristicResult_t best{};
    int found = 0;
    auto a = describeMatrix(sized.right, sized.batch);
    auto b = describeMatrix(sized.left, sized.batch);
    auto c = describeMatrix(sized.result, sized.batch);
    cublas.check(cublas.cublasLtMatmulAlgoGetHeuristic(handle, operation.get(), a.get(), b.get(),
                                                       c.get(), c.get(), created, 1, &best, &found),
                 action.c_str());
    cublas.check(found ? best.state : CUBLAS_STATUS_NOT_SUPPORTED, action.c_str());
    return best.algo;
  }

  CublasLt &cublas = CublasLt::get();
  ProductShape shape;
  cublasLtHandle_t handle;
  Owned<cublasLtMatmulDesc_t> operation;
  Owned<cublasLtMatrixLayout_t> left;
  Owned<cublasLtMatrixLayout_t> right;
  Owned<cublasLtMatrixLayout_t> result;
  cublasLtMatmulAlgo_t algorithm;
};

} // namespace

std::string cublasLtRelease() {
  size_t version = CublasLt::get().cublasLtGetVersion();
  return concat(version / 10000, ".", version % 10000 / 100, ".", version % 100);
}

std::unique_ptr<Operation> prepareCublasMatmul(const MatmulShape &shape, int device,
                                               Effort effort) {
  const auto [type, rows, in, out, transposed] = shape;
  Matrix weight = transposed ? Matrix{type, in, out} : Matrix{type, out, in, true};
  auto withRows = [&](int64_t height) {
    return ProductShape{
        {shape.type, height, shape.inFeatures}, weight, {shape.type, height, shape.outFeatures}};
  };
  return std::make_unique<Product>(withRows(rows), device,
                                   effort == Effort::Quick ? std::optional(withRows(roundUp(rows)))
                                                           : std::nullopt);
}

std::unique_ptr<Operation> prepareCublasOuter(const OuterShape &shape, int device, Effort effort) {
  auto withRows = [&](int64_t firstRow, int64_t height, int64_t parts) {
    return ProductShape{{shape.type, height, shape.leftWidth, true, firstRow},
                        {shape.type, height, shape.rightWidth, false, firstRow},
                        {ElementType::F32, shape.leftWidth, shape.rightWidth},
                        static_cast<int32_t>(parts),
                        shape.accumulates};
  };
  std::optional<ProductShape> typical;
  if (effort == Effort::Quick)
    typical = withRows(0, roundUp(shape.rowsPerPart), roundUp(shape.parts));
  return std::make_unique<Product>(withRows(shape.firstRow, shape.rowsPerPart, shape.parts), device,
                                   typical);
}

} // namespace gnn::runtime
