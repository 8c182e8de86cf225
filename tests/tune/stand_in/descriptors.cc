// The life of a descriptor: made, set, finalized, read and destroyed, in that order.
#include "tune/stand_in/descriptors.h"

#include <algorithm>
#include <deque>

#include "tune/stand_in/device.h"

namespace stand_in {
namespace {

struct Rule {
  cudnnBackendDescriptorType_t owner;
  cudnnBackendAttributeType_t type;
  std::vector<cudnnBackendAttributeName_t> names;
  bool is_read_only = false;
};

constexpr auto kPart = CUDNN_TYPE_BACKEND_DESCRIPTOR;
constexpr auto kForward = CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR;
constexpr auto kBackwardData = CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR;
constexpr auto kBackwardFilter = CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR;

// All that can be set must be.
// clang-format off
const std::vector<Rule> kRules{
    {CUDNN_BACKEND_TENSOR_DESCRIPTOR, CUDNN_TYPE_DATA_TYPE, {CUDNN_ATTR_TENSOR_DATA_TYPE}},
    {CUDNN_BACKEND_TENSOR_DESCRIPTOR, CUDNN_TYPE_INT64,
     {CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_ATTR_TENSOR_STRIDES, CUDNN_ATTR_TENSOR_UNIQUE_ID,
      CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT}},
    {CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR, CUDNN_TYPE_DATA_TYPE,
     {CUDNN_ATTR_CONVOLUTION_COMP_TYPE}},
    {CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR, CUDNN_TYPE_CONVOLUTION_MODE,
     {CUDNN_ATTR_CONVOLUTION_CONV_MODE}},
    {CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR, CUDNN_TYPE_INT64,
     {CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS,
      CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, CUDNN_ATTR_CONVOLUTION_DILATIONS,
      CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES}},
    {kForward, CUDNN_TYPE_FLOAT,
     {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA}},
    {kForward, kPart,
     {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
      CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y,
      CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC}},
    {kBackwardData, CUDNN_TYPE_FLOAT,
     {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA}},
    {kBackwardData, kPart,
     {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY,
      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC}},
    {kBackwardFilter, CUDNN_TYPE_FLOAT,
     {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA}},
    {kBackwardFilter, kPart,
     {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY,
      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC}},
    {CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR, kPart, {CUDNN_ATTR_OPERATIONGRAPH_OPS}},
    {CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR, CUDNN_TYPE_HANDLE, {CUDNN_ATTR_OPERATIONGRAPH_HANDLE}},
    {CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR, kPart, {CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH}},
    {CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR, CUDNN_TYPE_HEUR_MODE, {CUDNN_ATTR_ENGINEHEUR_MODE}},
    {CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR, kPart, {CUDNN_ATTR_ENGINEHEUR_RESULTS}, true},
    {CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, kPart,
     {CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_ATTR_ENGINECFG_KNOB_CHOICES}},
    {CUDNN_BACKEND_ENGINE_DESCRIPTOR, CUDNN_TYPE_INT64, {CUDNN_ATTR_ENGINE_GLOBAL_INDEX}},
    {CUDNN_BACKEND_ENGINE_DESCRIPTOR, CUDNN_TYPE_NUMERICAL_NOTE,
     {CUDNN_ATTR_ENGINE_NUMERICAL_NOTE}, true},
    {CUDNN_BACKEND_KNOB_CHOICE_DESCRIPTOR, CUDNN_TYPE_KNOB_TYPE, {CUDNN_ATTR_KNOB_CHOICE_KNOB_TYPE}},
    {CUDNN_BACKEND_KNOB_CHOICE_DESCRIPTOR, CUDNN_TYPE_INT64, {CUDNN_ATTR_KNOB_CHOICE_KNOB_VALUE}},
    {CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR, kPart, {CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG}},
    {CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR, CUDNN_TYPE_HANDLE, {CUDNN_ATTR_EXECUTION_PLAN_HANDLE}},
    {CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR, CUDNN_TYPE_INT64,
     {CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE}, true},
    {CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR, CUDNN_TYPE_INT64, {CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS}},
    {CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR, CUDNN_TYPE_VOID_PTR,
     {CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_ATTR_VARIANT_PACK_WORKSPACE}},
};
// clang-format on

struct Objects {
  std::deque<Object> callers, own;

  ~Objects() {
    expect(std::ranges::all_of(callers, &Object::is_destroyed), "each descriptor is destroyed");
  }
} objects;

// Null, and a misuse, unless the attribute is the object's and has that type.
const Rule* rule_for(const Object& object, cudnnBackendAttributeName_t name,
                     cudnnBackendAttributeType_t type) {
  const auto rule = std::ranges::find_if(kRules, [&](const Rule& each) {
    return each.owner == object.type && each.type == type &&
           std::ranges::count(each.names, name) > 0;
  });
  const bool fits = rule != kRules.end() && !object.is_destroyed;
  return expect(fits, "attribute " + std::to_string(name) + " fits a live descriptor") ? &*rule
                                                                                       : nullptr;
}

size_t size_of(cudnnBackendAttributeType_t type) {
  const bool is_wide = type == CUDNN_TYPE_INT64 || type == CUDNN_TYPE_VOID_PTR ||
                       type == CUDNN_TYPE_HANDLE || type == kPart;
  return is_wide ? 8 : 4;
}

}  // namespace

const Object& Object::part(cudnnBackendAttributeName_t name) const {
  const Object& found = *one<const Object*>(name);
  expect(!found.is_destroyed, "a descriptor outlives those that refer to it");
  return found;
}

Object* make_final(cudnnBackendDescriptorType_t type) {
  return &objects.own.emplace_back(Object{.type = type, .is_final = true});
}

}  // namespace stand_in

using namespace stand_in;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t type,
                                           cudnnBackendDescriptor_t* descriptor) {
  Object& object = objects.callers.emplace_back(Object{type});
  *descriptor = &object;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t descriptor) {
  Object& object = *static_cast<Object*>(descriptor);
  expect(!object.is_destroyed, "a descriptor is destroyed once");
  object.is_destroyed = true;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t descriptor,
                                       cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t count,
                                       const void* values) {
  Object& object = *static_cast<Object*>(descriptor);
  const Rule* rule = rule_for(object, name, type);
  if (rule == nullptr || !expect(!rule->is_read_only && !object.is_final, "it can be set"))
    return CUDNN_STATUS_BAD_PARAM;
  object.attributes[name].assign(static_cast<const char*>(values),
                                 static_cast<size_t>(count) * size_of(type));
  if (type == kPart && !expect(count == 1 && object.part(name).is_final, "a part is finalized"))
    return CUDNN_STATUS_BAD_PARAM;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t descriptor) {
  Object& object = *static_cast<Object*>(descriptor);
  bool is_whole = expect(!object.is_final, "a descriptor is finalized once");
  for (const Rule& rule : kRules) {
    if (rule.owner != object.type || rule.is_read_only) continue;
    for (const cudnnBackendAttributeName_t name : rule.names) {
      is_whole &=
          expect(object.attributes.contains(name), "attribute " + std::to_string(name) + " is set");
    }
  }
  if (!is_whole) return CUDNN_STATUS_BAD_PARAM;
  const cudnnStatus_t status = complete(object);
  object.is_final = status == CUDNN_STATUS_SUCCESS;
  return status;
}

cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t descriptor,
                                       cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t room,
                                       int64_t* count, void* values) {
  const Object& object = *static_cast<Object*>(descriptor);
  if (rule_for(object, name, type) == nullptr || !expect(object.is_final, "what is read is final"))
    return CUDNN_STATUS_BAD_PARAM;
  const std::string& bytes = object.attributes.at(name);
  *count = static_cast<int64_t>(bytes.size() / size_of(type));
  const auto given = static_cast<size_t>(std::min(room, *count));
  if (type != kPart) {
    if (given > 0) std::memcpy(values, bytes.data(), given * size_of(type));
    return CUDNN_STATUS_SUCCESS;
  }
  for (size_t i = 0; i < given; ++i) {
    Object* blank = static_cast<Object**>(values)[i];
    const Object& part = *object.list<const Object*>(name)[i];
    if (!expect(blank != nullptr && blank->type == part.type && !blank->is_final,
                "the caller makes the descriptors that are to be filled")) {
      return CUDNN_STATUS_BAD_PARAM;
    }
    *blank = part;
  }
  return CUDNN_STATUS_SUCCESS;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
