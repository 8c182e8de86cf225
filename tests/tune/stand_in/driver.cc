#include <cuda.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <fstream>
#include <map>
#include <vector>

#include "tune/stand_in/device.h"

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
struct CUevent_st {
  double at_us = -1;
};
struct CUctx_st {};

namespace stand_in {
namespace {

struct Device {
  bool started = false;
  bool broken = false;
  CUctx_st primary;
  CUcontext current = nullptr;
  double now_us = 0;
  double finished_us = 0;
  std::deque<CUevent_st> events;
  // No host address is this high, so a pointer that is used on the wrong side shows at once.
  CUdeviceptr next_address = 0xdead00000000000;
  std::map<CUdeviceptr, std::vector<char>> allocations;

  ~Device() { expect(broken || allocations.empty(), "all memory is freed"); }
} device;

int gpu_count() { return std::stoi(setting("STAND_IN_GPUS", "2")); }

CUresult in_context(const auto& work) {
  if (!expect(has_context(), "a context is current")) return CUDA_ERROR_INVALID_CONTEXT;
  if (device.broken) return CUDA_ERROR_ILLEGAL_ADDRESS;
  return work();
}

CUresult with_bytes(CUdeviceptr address, size_t size, const auto& work) {
  return in_context([&] {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    char* bytes = host_bytes(reinterpret_cast<void*>(address), size);
    if (bytes == nullptr) return CUDA_ERROR_INVALID_VALUE;
    work(bytes);
    return CUDA_SUCCESS;
  });
}

}  // namespace

bool expect(bool holds, const std::string& rule) {
  if (!holds) std::ofstream(setting("STAND_IN_LOG", "/dev/stderr"), std::ios::app) << rule << "\n";
  return holds;
}

char* host_bytes(const void* device_address, size_t size) {
  const auto address = reinterpret_cast<CUdeviceptr>(device_address);
  auto found = device.allocations.upper_bound(address);
  const bool is_inside = found != device.allocations.begin() &&
                         address + size <= (--found)->first + found->second.size();
  if (!expect(is_inside, "an access lies within an allocation")) return nullptr;
  return found->second.data() + (address - found->first);
}

bool has_context() { return device.current != nullptr; }
void spend_us(double microseconds) { device.now_us += microseconds; }
void break_context() { device.broken = true; }

std::string setting(const char* name, const std::string& fallback) {
  const char* value = std::getenv(name);
  return value == nullptr ? fallback : value;
}

}  // namespace stand_in

using stand_in::device;
using stand_in::expect;

extern "C" CUresult stand_in_unsupported() { return CUDA_ERROR_NOT_SUPPORTED; }

CUresult cuGetErrorName(CUresult error, const char** name) {
  if (error == CUDA_ERROR_NO_DEVICE) *name = "CUDA_ERROR_NO_DEVICE";
  if (error == CUDA_ERROR_ILLEGAL_ADDRESS) *name = "CUDA_ERROR_ILLEGAL_ADDRESS";
  const bool is_known = error == CUDA_ERROR_NO_DEVICE || error == CUDA_ERROR_ILLEGAL_ADDRESS;
  return is_known ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuInit(unsigned flags) {
  device.started = expect(flags == 0, "cuInit takes no flags") && stand_in::gpu_count() > 0;
  return device.started ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult cuDriverGetVersion(int* version) {
  *version = 12'040;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int* count) {
  *count = stand_in::gpu_count();
  return expect(device.started, "cuInit comes first") ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}

CUresult cuDeviceGet(CUdevice* gpu, int number) {
  *gpu = number;
  return expect(number < stand_in::gpu_count(), "the GPU exists") ? CUDA_SUCCESS
                                                                  : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGetName(char* name, int length, CUdevice gpu) {
  std::strncpy(name, ("Stand-in " + std::to_string(gpu)).c_str(), static_cast<size_t>(length));
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice /*gpu*/) {
  *value = attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR   ? 8
           : attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR ? 6
                                                                       : 40;
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice /*gpu*/) {
  *context = &device.primary;
  return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
  device.current = context;
  return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize() {
  return stand_in::in_context([] {
    device.finished_us = device.now_us;
    return CUDA_SUCCESS;
  });
}

CUresult cuMemAlloc_v2(CUdeviceptr* address, size_t size) {
  return stand_in::in_context([&] {
    if (!expect(size > 0, "an allocation is not empty")) return CUDA_ERROR_INVALID_VALUE;
    size_t used = size;
    for (const auto& [start, bytes] : device.allocations) used += bytes.size();
    if (used > std::stoul(stand_in::setting("STAND_IN_BYTES", "100000000")))
      return CUDA_ERROR_OUT_OF_MEMORY;
    *address = device.next_address;
    device.next_address += (size / 256 + 2) * 256;
    device.allocations[*address].assign(size, 0x5a);
    return CUDA_SUCCESS;
  });
}

CUresult cuMemFree_v2(CUdeviceptr address) {
  return expect(device.allocations.erase(address) == 1, "what is freed was allocated")
             ? CUDA_SUCCESS
             : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemcpyHtoD_v2(CUdeviceptr to, const void* from, size_t size) {
  return stand_in::with_bytes(to, size, [&](char* bytes) { std::memcpy(bytes, from, size); });
}

CUresult cuMemcpyDtoH_v2(void* to, CUdeviceptr from, size_t size) {
  return stand_in::with_bytes(from, size, [&](char* bytes) { std::memcpy(to, bytes, size); });
}

CUresult cuMemsetD8_v2(CUdeviceptr to, unsigned char value, size_t size) {
  return stand_in::with_bytes(to, size, [&](char* bytes) { std::memset(bytes, value, size); });
}

CUresult cuEventCreate(CUevent* event, unsigned flags) {
  return stand_in::in_context([&] {
    expect((flags & CU_EVENT_DISABLE_TIMING) == 0, "an event keeps time");
    *event = &device.events.emplace_back();
    return CUDA_SUCCESS;
  });
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  return stand_in::in_context([&] {
    expect(stream == nullptr, "events are on cuDNN's stream");
    event->at_us = device.now_us;
    return CUDA_SUCCESS;
  });
}

// As a driver from before CUDA 12.8 has it.
#undef cuEventElapsedTime
extern "C" CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  if (!expect(start->at_us >= 0 && end->at_us >= start->at_us && end->at_us <= device.finished_us,
              "both events have happened, in order")) {
    return CUDA_ERROR_NOT_READY;
  }
  *milliseconds = static_cast<float>((end->at_us - start->at_us) / 1000);
  return CUDA_SUCCESS;
}
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
