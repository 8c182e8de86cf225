#pragma once

#include <cudnn.h>

#include <array>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "tune/measure/backend.h"
#include "tune/measure/shared_library.h"

// cuDNN 9's graph interface, which is the one that TensorFlow, XLA and PyTorch tune with.
namespace opscope::tune::cudnn {

// A backend descriptor. It keeps alive those that it refers to.
struct Descriptor {
  std::vector<std::shared_ptr<void>> parts;  // First, so that they go last.
  std::shared_ptr<void> own;
};

// An engine with its knobs set.
struct EngineConfig {
  Descriptor descriptor;
  std::string name;  // As XLA and TensorFlow log it: eng28{k2=1,k3=0}.
  std::vector<cudnnBackendNumericalNote_t> notes;
};

struct Plan {
  Descriptor descriptor;
  std::int64_t workspace_bytes = 0;
};

// Errors are thrown as Refusal. Each function that returns a function checks and builds first, so
// that what it returns only launches.
class Library {
 public:
  // A GPU's context must be current. Throws Unavailable.
  explicit Library(const std::vector<std::string>& paths);

  std::string version() const;
  const std::string& path() const { return file_.path(); }

  Descriptor operation_graph(const Convolution& convolution, Layout layout) const;
  // Best first, by the library's guess.
  std::vector<EngineConfig> engine_configs(const Descriptor& graph,
                                           cudnnBackendHeurMode_t mode) const;
  Plan plan(const EngineConfig& config) const;

  using Launcher = std::function<void()>;
  // `tensors` is by Tensor.
  Launcher convolver(const Plan& plan, const std::array<void*, 3>& tensors, void* workspace) const;
  Launcher transposer(const Sizes& dimensions, Precision precision, Layout from, const void* source,
                      Layout to, void* target) const;

 private:
  class Builder;

  void check(cudnnStatus_t status, const char* action) const;
  Descriptor create(cudnnBackendDescriptorType_t type) const;
  Descriptor tensor(const Convolution& convolution, Tensor tensor, Layout layout) const;
  template <class Value>
  std::vector<Value> get(const Descriptor& from, cudnnBackendAttributeName_t name,
                         cudnnBackendAttributeType_t type, std::int64_t most) const;
  std::int64_t get_number(const Descriptor& from, cudnnBackendAttributeName_t name) const;
  std::vector<Descriptor> get_parts(const Descriptor& from, cudnnBackendAttributeName_t name,
                                    cudnnBackendDescriptorType_t type, std::int64_t most) const;
  EngineConfig identify(Descriptor config) const;

  SharedLibrary file_;
  decltype(&cudnnGetVersion) version_ = file_["cudnnGetVersion"];
  decltype(&cudnnGetCudartVersion) cuda_version_ = file_["cudnnGetCudartVersion"];
  decltype(&cudnnGetErrorString) error_name_ = file_["cudnnGetErrorString"];
  decltype(&cudnnCreate) create_handle_ = file_["cudnnCreate"];
  decltype(&cudnnDestroy) destroy_handle_ = file_["cudnnDestroy"];
  decltype(&cudnnBackendCreateDescriptor) create_ = file_["cudnnBackendCreateDescriptor"];
  decltype(&cudnnBackendDestroyDescriptor) destroy_ = file_["cudnnBackendDestroyDescriptor"];
  decltype(&cudnnBackendSetAttribute) set_ = file_["cudnnBackendSetAttribute"];
  decltype(&cudnnBackendGetAttribute) get_ = file_["cudnnBackendGetAttribute"];
  decltype(&cudnnBackendFinalize) finalize_ = file_["cudnnBackendFinalize"];
  decltype(&cudnnBackendExecute) execute_ = file_["cudnnBackendExecute"];
  decltype(&cudnnCreateTensorDescriptor) create_tensor_ = file_["cudnnCreateTensorDescriptor"];
  decltype(&cudnnDestroyTensorDescriptor) destroy_tensor_ = file_["cudnnDestroyTensorDescriptor"];
  decltype(&cudnnSetTensorNdDescriptor) set_tensor_ = file_["cudnnSetTensorNdDescriptor"];
  decltype(&cudnnTransformTensor) transform_ = file_["cudnnTransformTensor"];

  std::shared_ptr<cudnnContext> handle_;
};

}  // namespace opscope::tune::cudnn
