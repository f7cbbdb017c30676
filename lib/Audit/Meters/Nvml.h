#ifndef GNN_LIB_AUDIT_METERS_NVML_H
#define GNN_LIB_AUDIT_METERS_NVML_H

#include "lib/Audit/Meters/Energy.h"

#include <cuda_runtime_api.h>

#include <string>

/// NVML comes with the driver, and is opened on first use. What needs it throws an Error of kind
/// Unavailable with the reason that it has no answer.
namespace gnn::audit {

/// Asks CUDA alone.
cudaUUID_t uuidOf(int device);

/// "GPU-8f6c…", as NVML and nvidia-smi spell it.
std::string nvmlNameOf(const cudaUUID_t &uuid);

/// The whole board's total-energy counter. NVML numbers GPUs in its own order, and ignores
/// CUDA_VISIBLE_DEVICES, so a GPU is found by its UUID.
EnergyCounter openEnergyCounter(const cudaUUID_t &uuid);

/// Such as "580.65.06".
std::string driverRelease();

} // namespace gnn::audit

#endif
