#include "tune/cudnn/library.h"

#include <algorithm>
#include <map>

#include "base/text/text.h"

namespace opscope::tune::cudnn {
namespace {

using Attribute = cudnnBackendAttributeName_t;

// What frameworks promise. The driver's own allocations are aligned to 256.
constexpr std::int64_t kAlignmentBytes = 32;
constexpr std::array<std::int64_t, 3> kTensorIds{'x', 'w', 'y'};
constexpr std::array kDataTypes{CUDNN_DATA_FLOAT, CUDNN_DATA_HALF, CUDNN_DATA_BFLOAT16};
// Room for those that a newer library has added to the header's.
constexpr std::int64_t kMostNotes = 64;
// The result is this much of the convolution, and this much of what was there before.
constexpr float kAlpha = 1;
constexpr float kBeta = 0;

struct Operation {
  cudnnBackendDescriptorType_t type;
  Attribute alpha, beta, convolution;
  std::array<Attribute, 3> tensors;
};

// By Pass.
constexpr Operation kOperations[] = {
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
     {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
      CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y}},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
     {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY}},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
     {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY}},
};

}  // namespace

// Sets a new descriptor's attributes, and finalizes it.
class Library::Builder {
 public:
  Builder(const Library& library, cudnnBackendDescriptorType_t type, const char* action)
      : library_(library), action_(action), descriptor_(library.create(type)) {}

  template <class Value>
  Builder& set(Attribute name, cudnnBackendAttributeType_t type, const Value* values,
               std::int64_t count) {
    const void* const first = static_cast<const void*>(values);
    library_.check(library_.set_(descriptor_.own.get(), name, type, count, first), action_);
    return *this;
  }
  template <class Value>
  Builder& set(Attribute name, cudnnBackendAttributeType_t type, Value value) {
    return set(name, type, &value, 1);
  }
  Builder& set(Attribute name, std::int64_t number) { return set(name, CUDNN_TYPE_INT64, number); }
  Builder& set(Attribute name, const Sizes& numbers) {
    return set(name, CUDNN_TYPE_INT64, numbers.data(), std::ssize(numbers));
  }
  Builder& set(Attribute name, const Descriptor& part) {
    descriptor_.parts.push_back(std::make_shared<Descriptor>(part));
    return set(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, part.own.get());
  }

  Descriptor finish() {
    library_.check(library_.finalize_(descriptor_.own.get()), action_);
    return descriptor_;
  }

 private:
  const Library& library_;
  const char* action_;
  Descriptor descriptor_;
};

Library::Library(const std::vector<std::string>& paths) : file_(paths, "cudnnGetVersion") {
  if (version_() / 10'000 != CUDNN_MAJOR) {
    throw Unavailable(Obstacle::kNoLibrary, path() + " is version " + std::to_string(version_()));
  }
  cudnnHandle_t handle = nullptr;
  if (const cudnnStatus_t status = create_handle_(&handle); status != CUDNN_STATUS_SUCCESS) {
    throw Unavailable(Obstacle::kUnusable,
                      version() + " at " + path() + " did not start (" + error_name_(status) +
                          "); the driver may be older than that CUDA, or the GPU full or too old");
  }
  handle_.reset(handle, destroy_handle_);
}

std::string Library::version() const {
  const size_t number = version_();
  const size_t cuda = cuda_version_();
  return "cuDNN " + std::to_string(number / 10'000) + "." + std::to_string(number / 100 % 100) +
         "." + std::to_string(number % 100) + " (CUDA " + std::to_string(cuda / 1000) + "." +
         std::to_string(cuda % 1000 / 10) + ")";
}

void Library::check(cudnnStatus_t status, const char* action) const {
  if (status == CUDNN_STATUS_SUCCESS) return;
  // These are in the category of unsupported shapes, but tell of a broken installation.
  const bool is_broken = status == CUDNN_STATUS_NOT_SUPPORTED_INCOMPATIBLE_CUDA_DRIVER ||
                         status == CUDNN_STATUS_NOT_SUPPORTED_INCOMPATIBLE_CUDART ||
                         status == CUDNN_STATUS_NOT_SUPPORTED_RUNTIME_PREREQUISITE_MISSING ||
                         status == CUDNN_STATUS_NOT_SUPPORTED_SUBLIBRARY_UNAVAILABLE;
  const bool declined = !is_broken && CUDNN_STATUS_CATEGORY(status) == CUDNN_STATUS_NOT_SUPPORTED;
  throw Refusal(declined ? Status::kUnsupported : Status::kFailed,
                std::string("cuDNN could not ") + action + " (" + error_name_(status) + ")");
}

Descriptor Library::create(cudnnBackendDescriptorType_t type) const {
  cudnnBackendDescriptor_t made = nullptr;
  check(create_(type, &made), "make a descriptor");
  return {.own = {made, destroy_}};
}

template <class Value>
std::vector<Value> Library::get(const Descriptor& from, Attribute name,
                                cudnnBackendAttributeType_t type, std::int64_t most) const {
  std::vector<Value> values(static_cast<size_t>(most));
  std::int64_t count = 0;
  check(get_(from.own.get(), name, type, most, &count, values.data()), "describe an engine");
  values.resize(static_cast<size_t>(std::clamp<std::int64_t>(count, 0, most)));
  return values;
}

std::int64_t Library::get_number(const Descriptor& from, Attribute name) const {
  return get<std::int64_t>(from, name, CUDNN_TYPE_INT64, 1).at(0);
}

// The library fills descriptors that the caller has made.
std::vector<Descriptor> Library::get_parts(const Descriptor& from, Attribute name,
                                           cudnnBackendDescriptorType_t type,
                                           std::int64_t most) const {
  std::vector<Descriptor> parts;
  std::vector<cudnnBackendDescriptor_t> blanks;
  const auto whole = std::make_shared<Descriptor>(from);
  while (std::ssize(parts) < most) {
    blanks.push_back(parts.emplace_back(create(type)).own.get());
    parts.back().parts.push_back(whole);
  }
  std::int64_t count = 0;
  check(get_(from.own.get(), name, CUDNN_TYPE_BACKEND_DESCRIPTOR, most, &count,
             static_cast<void*>(blanks.data())),
        "list its engines");
  parts.resize(static_cast<size_t>(std::clamp<std::int64_t>(count, 0, most)));
  return parts;
}

Descriptor Library::tensor(const Convolution& convolution, Tensor tensor, Layout layout) const {
  const Sizes dimensions = convolution.dimensions(tensor);
  return Builder(*this, CUDNN_BACKEND_TENSOR_DESCRIPTOR, "describe a tensor")
      .set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE,
           kDataTypes[ordinal(convolution.precision)])
      .set(CUDNN_ATTR_TENSOR_DIMENSIONS, dimensions)
      .set(CUDNN_ATTR_TENSOR_STRIDES, strides_of(dimensions, layout))
      .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, kTensorIds[ordinal(tensor)])
      .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, kAlignmentBytes)
      .finish();
}

// The library finds the groups from the channels of the input and of the filter.
Descriptor Library::operation_graph(const Convolution& convolution, Layout layout) const {
  const char* const action = "describe the convolution";
  const Descriptor window =
      Builder(*this, CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR, action)
          .set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)
          .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE,
               CUDNN_CROSS_CORRELATION)
          .set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, std::ssize(convolution.axes))
          .set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, convolution.along_axes(&Axis::before))
          .set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, convolution.along_axes(&Axis::after))
          .set(CUDNN_ATTR_CONVOLUTION_DILATIONS, convolution.along_axes(&Axis::dilation))
          .set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, convolution.along_axes(&Axis::stride))
          .finish();
  const Operation& names = kOperations[ordinal(convolution.pass)];
  Builder operation(*this, names.type, action);
  for (const Tensor each : kTensors)
    operation.set(names.tensors[ordinal(each)], tensor(convolution, each, layout));
  operation.set(names.convolution, window)
      .set(names.alpha, CUDNN_TYPE_FLOAT, kAlpha)
      .set(names.beta, CUDNN_TYPE_FLOAT, kBeta);
  return Builder(*this, CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR, action)
      .set(CUDNN_ATTR_OPERATIONGRAPH_OPS, operation.finish())
      .set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, handle_.get())
      .finish();
}

EngineConfig Library::identify(Descriptor config) const {
  const Descriptor engine =
      get_parts(config, CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR, 1).at(0);
  std::map<int, std::int64_t> knobs;
  for (const Descriptor& knob :
       get_parts(config, CUDNN_ATTR_ENGINECFG_KNOB_CHOICES, CUDNN_BACKEND_KNOB_CHOICE_DESCRIPTOR,
                 CUDNN_KNOB_TYPE_COUNTS)) {
    // As an int, since a newer library has more types than the header's enumeration.
    const int type =
        get<int>(knob, CUDNN_ATTR_KNOB_CHOICE_KNOB_TYPE, CUDNN_TYPE_KNOB_TYPE, 1).at(0);
    knobs[type] = get_number(knob, CUDNN_ATTR_KNOB_CHOICE_KNOB_VALUE);
  }
  std::vector<std::string> settings;
  for (const auto& [type, value] : knobs)
    settings.push_back("k" + std::to_string(type) + "=" + std::to_string(value));
  return {std::move(config),
          "eng" + std::to_string(get_number(engine, CUDNN_ATTR_ENGINE_GLOBAL_INDEX)) + "{" +
              join(settings, ",") + "}",
          get<cudnnBackendNumericalNote_t>(engine, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE,
                                           CUDNN_TYPE_NUMERICAL_NOTE, kMostNotes)};
}

std::vector<EngineConfig> Library::engine_configs(const Descriptor& graph,
                                                  cudnnBackendHeurMode_t mode) const {
  const char* const action = "rank its engines";
  const Descriptor heuristic = Builder(*this, CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR, action)
                                   .set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph)
                                   .set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, mode)
                                   .finish();
  std::int64_t count = 0;
  check(get_(heuristic.own.get(), CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR, 0,
             &count, nullptr),
        action);
  std::vector<EngineConfig> configs;
  if (count <= 0) return configs;
  for (Descriptor& config : get_parts(heuristic, CUDNN_ATTR_ENGINEHEUR_RESULTS,
                                      CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, count)) {
    configs.push_back(identify(std::move(config)));
  }
  return configs;
}

Plan Library::plan(const EngineConfig& config) const {
  Plan plan{Builder(*this, CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR, "build its plan")
                .set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, config.descriptor)
                .set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, handle_.get())
                .finish()};
  plan.workspace_bytes = get_number(plan.descriptor, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE);
  return plan;
}

Library::Launcher Library::convolver(const Plan& plan, const std::array<void*, 3>& tensors,
                                     void* workspace) const {
  const Descriptor pack =
      Builder(*this, CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR, "take its tensors")
          .set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, tensors.data(), 3)
          .set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64, kTensorIds.data(), 3)
          .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, workspace)
          .finish();
  return [this, plan, pack] {
    check(execute_(handle_.get(), plan.descriptor.own.get(), pack.own.get()), "run it");
  };
}

Library::Launcher Library::transposer(const Sizes& dimensions, Precision precision, Layout from,
                                      const void* source, Layout to, void* target) const {
  const char* const action = "convert a tensor";
  const auto describe = [&](Layout layout) {
    cudnnTensorDescriptor_t made = nullptr;
    check(create_tensor_(&made), action);
    const std::shared_ptr<cudnnTensorStruct> tensor(made, destroy_tensor_);
    const Sizes strides = strides_of(dimensions, layout);
    // Moving two bytes is the same work in either type, and every GPU moves halves.
    check(set_tensor_(made, precision == Precision::kFloat32 ? CUDNN_DATA_FLOAT : CUDNN_DATA_HALF,
                      static_cast<int>(dimensions.size()),
                      std::vector<int>(dimensions.begin(), dimensions.end()).data(),
                      std::vector<int>(strides.begin(), strides.end()).data()),
          action);
    return tensor;
  };
  return [=, this, from = describe(from), to = describe(to)] {
    check(transform_(handle_.get(), &kAlpha, from.get(), source, &kBeta, to.get(), target), action);
  };
}

}  // namespace opscope::tune::cudnn
