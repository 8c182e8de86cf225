// A cuDNN that hands every call to the real one in the folder $STAND_IN_REAL_CUDNN, and runs no
// kernel. The real one ranks engines and builds plans without a GPU, if it is given a GPU's
// properties in place of a handle.
#include <cudnn.h>
#include <dlfcn.h>

#include <array>
#include <cstdlib>
#include <string>

#include "tune/stand_in/device.h"

namespace stand_in {
namespace {

constexpr std::string_view kA100 = R"({
    "deviceName": "A100", "deviceVer": 800, "driverVer": 13020, "cudaDeviceId": 0, "pciDeviceId": 0,
    "isTccDriver": 0, "supportCoopLaunch": 1, "multiProcessorCount": 108, "warpSize": 32,
    "maxGridSize": [2147483647, 65535, 65535], "maxBlockSize": [1024, 1024, 64],
    "maxThreadsPerBlock": 1024, "maxThreadsPerSM": 2048, "maxCtasPerSM": 32,
    "maxRegistersPerSM": 65536, "regsPerBlock": 65536, "maxSharedMemoryPerBlock": 49152,
    "maxSharedMemoryPerBlockOptin": 166912, "oversizedSharedMemoryPerBlock": 0,
    "reservedSharedMemoryPerBlock": 1024, "smClockRateKHz": 1410000, "memClockRateKHz": 1215000,
    "memoryBusWidth": 5120, "l2CacheSize": 41943040, "totalGlobalMem": 42505273344})";

// The library of ops needs that of graphs, so it leads to the functions of both.
template <class Function>
Function* real(Function* /*own*/, const char* name) {
  static void* const kLibrary =
      ::dlopen((setting("STAND_IN_REAL_CUDNN", "") + "/libcudnn_ops.so.9").c_str(),
               RTLD_NOW | RTLD_DEEPBIND);
  if (!expect(kLibrary != nullptr, "the real library loads")) std::abort();
  return reinterpret_cast<Function*>(::dlsym(kLibrary, name));
}

#define REAL(name) real(name, #name)

cudnnStatus_t checked(cudnnStatus_t status) {
  if (status == CUDNN_STATUS_SUCCESS || CUDNN_STATUS_CATEGORY(status) == CUDNN_STATUS_NOT_SUPPORTED)
    return status;
  std::array<char, 500> reason{};
  REAL(cudnnGetLastErrorString)(reason.data(), reason.size());
  expect(false, "the real library refused with " + std::to_string(status) + ": " + reason.data());
  return status;
}

cudnnBackendDescriptor_t properties = nullptr;

cudnnStatus_t give_properties(cudnnBackendDescriptor_t to, cudnnBackendAttributeName_t name) {
  return checked(REAL(cudnnBackendSetAttribute)(to, name, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1,
                                                static_cast<void*>(&properties)));
}

}  // namespace
}  // namespace stand_in

using namespace stand_in;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
size_t cudnnGetVersion() { return REAL(cudnnGetVersion)(); }
size_t cudnnGetCudartVersion() { return REAL(cudnnGetCudartVersion)(); }
const char* cudnnGetErrorString(cudnnStatus_t status) { return REAL(cudnnGetErrorString)(status); }
void cudnnGetLastErrorString(char* text, size_t size) { REAL(cudnnGetLastErrorString)(text, size); }

cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) {
  *handle = nullptr;
  cudnnBackendCreateDescriptor(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR, &properties);
  cudnnBackendSetAttribute(properties, CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION, CUDNN_TYPE_CHAR,
                           kA100.size(), kA100.data());
  return cudnnBackendFinalize(properties);
}

cudnnStatus_t cudnnDestroy(cudnnHandle_t /*handle*/) {
  return cudnnBackendDestroyDescriptor(properties);
}

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t type,
                                           cudnnBackendDescriptor_t* descriptor) {
  return checked(REAL(cudnnBackendCreateDescriptor)(type, descriptor));
}

cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t descriptor) {
  return checked(REAL(cudnnBackendDestroyDescriptor)(descriptor));
}

cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t descriptor,
                                       cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t count,
                                       const void* values) {
  if (name == CUDNN_ATTR_OPERATIONGRAPH_HANDLE) return CUDNN_STATUS_SUCCESS;
  if (name == CUDNN_ATTR_EXECUTION_PLAN_HANDLE)
    return give_properties(descriptor, CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP);
  if (name == CUDNN_ATTR_ENGINEHEUR_MODE)
    give_properties(descriptor, CUDNN_ATTR_ENGINEHEUR_DEVICEPROP);
  return checked(REAL(cudnnBackendSetAttribute)(descriptor, name, type, count, values));
}

cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t descriptor,
                                       cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t room,
                                       int64_t* count, void* values) {
  return checked(REAL(cudnnBackendGetAttribute)(descriptor, name, type, room, count, values));
}

cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t descriptor) {
  return checked(REAL(cudnnBackendFinalize)(descriptor));
}

cudnnStatus_t cudnnCreateTensorDescriptor(cudnnTensorDescriptor_t* tensor) {
  return checked(REAL(cudnnCreateTensorDescriptor)(tensor));
}

cudnnStatus_t cudnnDestroyTensorDescriptor(cudnnTensorDescriptor_t tensor) {
  return checked(REAL(cudnnDestroyTensorDescriptor)(tensor));
}

cudnnStatus_t cudnnSetTensorNdDescriptor(cudnnTensorDescriptor_t tensor, cudnnDataType_t type,
                                         int rank, const int dimensions[], const int strides[]) {
  return checked(REAL(cudnnSetTensorNdDescriptor)(tensor, type, rank, dimensions, strides));
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t, cudnnBackendDescriptor_t,
                                  cudnnBackendDescriptor_t) {
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnTransformTensor(cudnnHandle_t, const void*, cudnnTensorDescriptor_t, const void*,
                                   const void*, cudnnTensorDescriptor_t, void*) {
  return CUDNN_STATUS_SUCCESS;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
