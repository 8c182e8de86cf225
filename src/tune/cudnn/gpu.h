#pragma once

#include <cuda.h>

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "tune/measure/shared_library.h"

namespace opscope::tune::cudnn {

// One GPU, through the driver's own interface, so that no CUDA runtime has to be found. cuDNN then
// works in the same primary context, and on the same default stream.
class Gpu {
 public:
  explicit Gpu(std::int64_t number);  // Throws Unavailable.

  // The model, and all else that tells one GPU's timings from another's.
  std::string description() const;

  // The GPU's time for the work that `launch` queues. Throws DeviceLost if that work faults.
  double time_us(const std::function<void()>& launch) const;

  class Memory {
   public:
    Memory(const Gpu& gpu, size_t bytes);  // Throws Refusal.
    Memory(const Memory&) = delete;
    Memory& operator=(const Memory&) = delete;
    ~Memory();

    void* address() const;
    size_t size() const { return bytes_; }
    void write(std::string_view bytes) const;
    std::string read() const;
    void fill(unsigned char byte) const;

   private:
    const Gpu& gpu_;
    size_t bytes_;
    CUdeviceptr address_ = 0;
  };

 private:
  std::string name_of(CUresult result) const;
  void check(CUresult result) const;

  SharedLibrary driver_;
  decltype(&cuGetErrorName) error_name_ = driver_["cuGetErrorName"];
  decltype(&cuInit) start_ = driver_["cuInit"];
  decltype(&cuDriverGetVersion) version_ = driver_["cuDriverGetVersion"];
  decltype(&cuDeviceGetCount) count_devices_ = driver_["cuDeviceGetCount"];
  decltype(&cuDeviceGet) get_device_ = driver_["cuDeviceGet"];
  decltype(&cuDeviceGetName) device_name_ = driver_["cuDeviceGetName"];
  decltype(&cuDeviceGetAttribute) attribute_ = driver_["cuDeviceGetAttribute"];
  decltype(&cuDevicePrimaryCtxRetain) retain_context_ = driver_["cuDevicePrimaryCtxRetain"];
  decltype(&cuCtxSetCurrent) set_context_ = driver_["cuCtxSetCurrent"];
  decltype(&cuCtxSynchronize) wait_ = driver_["cuCtxSynchronize"];
  decltype(&cuMemAlloc_v2) allocate_ = driver_["cuMemAlloc_v2"];
  decltype(&cuMemFree_v2) free_ = driver_["cuMemFree_v2"];
  decltype(&cuMemcpyHtoD_v2) upload_ = driver_["cuMemcpyHtoD_v2"];
  decltype(&cuMemcpyDtoH_v2) download_ = driver_["cuMemcpyDtoH_v2"];
  decltype(&cuMemsetD8_v2) fill_ = driver_["cuMemsetD8_v2"];
  decltype(&cuEventCreate) create_event_ = driver_["cuEventCreate"];
  decltype(&cuEventRecord) record_ = driver_["cuEventRecord"];
  // The header's _v2 has the same type, and only drivers from 12.8 on have it.
  decltype(&cuEventElapsedTime) elapsed_ms_ = driver_["cuEventElapsedTime"];

  CUdevice device_ = 0;
  CUevent before_ = nullptr;
  CUevent after_ = nullptr;
};

}  // namespace opscope::tune::cudnn
