#include "runtime/Cuda/CublasLt.h"

#include "runtime/Cuda/SharedLibrary.h"
#include "runtime/Support/Error.h"

#include <cublasLt.h>

#include <map>
#include <mutex>

namespace gnn::runtime {
namespace {

/// What Program asks of every tensor. cuBLASLt works out the rows' alignment from the widths.
constexpr uint32_t kOperandAlignment = 16;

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
    if (!handle)
      check(cublasLtCreate(&handle), "opening the GPU");
    return handle;
  }

  SharedLibrary library{"cublasLt"};
  GNN_IMPORT(cublasLtCreate);
  GNN_IMPORT(cublasLtGetStatusString);
  GNN_IMPORT(cublasLtMatmul);
  GNN_IMPORT(cublasLtMatmulAlgoGetHeuristic);
  GNN_IMPORT(cublasLtMatmulDescCreate);
  GNN_IMPORT(cublasLtMatmulDescDestroy);
  GNN_IMPORT(cublasLtMatmulDescSetAttribute);
  GNN_IMPORT(cublasLtMatmulPreferenceCreate);
  GNN_IMPORT(cublasLtMatmulPreferenceDestroy);
  GNN_IMPORT(cublasLtMatmulPreferenceSetAttribute);
  GNN_IMPORT(cublasLtMatrixLayoutCreate);
  GNN_IMPORT(cublasLtMatrixLayoutDestroy);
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

/// cuBLASLt is column-major, so it sees each of our matrices transposed, and computes
/// result'[out, rows] = transpose(weight'[in, out]) * features'[in, rows].
class Product final : public Operation {
public:
  Product(const MatmulShape &shape, int device)
      : handle(cublas.handleFor(device)), operation(describeOperation(shape.type)),
        weight(describeMatrix(shape.type, shape.outFeatures, shape.inFeatures)),
        features(describeMatrix(shape.type, shape.rows, shape.inFeatures)),
        result(describeMatrix(shape.type, shape.rows, shape.outFeatures)),
        algorithm(chooseAlgorithm(shape)) {}

  void enqueue(cudaStream_t stream, void **arguments) const override {
    auto operand = [&](int i) { return *static_cast<void **>(arguments[i]); };
    const float one = 1;
    const float zero = 0;
    cublas.check(cublas.cublasLtMatmul(handle, operation.get(), &one, operand(1), weight.get(),
                                       operand(0), features.get(), &zero, operand(2), result.get(),
                                       operand(2), result.get(), &algorithm, /*workspace=*/nullptr,
                                       /*workspaceSizeInBytes=*/0, stream),
                 "launching a product");
  }

private:
  Owned<cublasLtMatmulDesc_t> describeOperation(ElementType type) const {
    // Pedantic mode stays in float32 even if the environment asks for TF32 or emulation.
    cublasComputeType_t compute =
        type == ElementType::F32 ? CUBLAS_COMPUTE_32F_PEDANTIC : CUBLAS_COMPUTE_32F;
    cublasLtMatmulDesc_t created = nullptr;
    cublas.check(cublas.cublasLtMatmulDescCreate(&created, compute, CUDA_R_32F));
    Owned<cublasLtMatmulDesc_t> owned(created, cublas.cublasLtMatmulDescDestroy);
    const int32_t transpose = CUBLAS_OP_T;
    cublas.check(cublas.cublasLtMatmulDescSetAttribute(created, CUBLASLT_MATMUL_DESC_TRANSA,
                                                       &transpose, sizeof(transpose)));
    return owned;
  }

  Owned<cublasLtMatrixLayout_t> describeMatrix(ElementType type, int64_t height,
                                               int64_t width) const {
    cublasLtMatrixLayout_t created = nullptr;
    cublas.check(
        cublas.cublasLtMatrixLayoutCreate(&created, dataTypeOf(type), width, height, width));
    return {created, cublas.cublasLtMatrixLayoutDestroy};
  }

  /// By heuristic, never by timing, and with no workspace: the same choice in every process.
  cublasLtMatmulAlgo_t chooseAlgorithm(const MatmulShape &shape) const {
    cublasLtMatmulPreference_t created = nullptr;
    cublas.check(cublas.cublasLtMatmulPreferenceCreate(&created));
    Owned<cublasLtMatmulPreference_t> preference(created, cublas.cublasLtMatmulPreferenceDestroy);
    auto prefer = [&](cublasLtMatmulPreferenceAttributes_t attribute, uint32_t value) {
      cublas.check(
          cublas.cublasLtMatmulPreferenceSetAttribute(created, attribute, &value, sizeof(value)));
    };
    // The other split-K schemes round partial sums to the result's type.
    prefer(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE);
    for (auto attribute :
         {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
          CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES})
      prefer(attribute, kOperandAlignment);

    std::string action =
        concat("finding an algorithm for a ", nameOf(shape.type), " product of ", shape.rows,
               " rows, from ", shape.inFeatures, " to ", shape.outFeatures, " features,");
    cublasLtMatmulHeuristicResult_t best{};
    int found = 0;
    cublas.check(cublas.cublasLtMatmulAlgoGetHeuristic(handle, operation.get(), weight.get(),
                                                       features.get(), result.get(), result.get(),
                                                       created, 1, &best, &found),
                 action.c_str());
    cublas.check(found ? best.state : CUBLAS_STATUS_NOT_SUPPORTED, action.c_str());
    return best.algo;
  }

  CublasLt &cublas = CublasLt::get();
  cublasLtHandle_t handle;
  Owned<cublasLtMatmulDesc_t> operation;
  Owned<cublasLtMatrixLayout_t> weight;
  Owned<cublasLtMatrixLayout_t> features;
  Owned<cublasLtMatrixLayout_t> result;
  cublasLtMatmulAlgo_t algorithm;
};

} // namespace

std::unique_ptr<Operation> prepareCublasMatmul(const MatmulShape &shape, int device) {
  return std::make_unique<Product>(shape, device);
}

} // namespace gnn::runtime
