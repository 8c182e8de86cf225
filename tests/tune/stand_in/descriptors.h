#pragma once

#include <cudnn.h>

#include <cstring>
#include <map>
#include <string>
#include <vector>

namespace stand_in {

// A backend descriptor. Unlike cuDNN's, it is never really freed, so that a late use shows.
struct Object {
  cudnnBackendDescriptorType_t type;
  std::map<cudnnBackendAttributeName_t, std::string> attributes;
  bool is_final = false;
  bool is_destroyed = false;

  template <class Value>
  std::vector<Value> list(cudnnBackendAttributeName_t name) const {
    const std::string& bytes = attributes.at(name);
    std::vector<Value> values(bytes.size() / sizeof(Value));
    if (!values.empty()) std::memcpy(static_cast<void*>(values.data()), bytes.data(), bytes.size());
    return values;
  }
  template <class Value>
  Value one(cudnnBackendAttributeName_t name) const {
    return list<Value>(name).at(0);
  }
  template <class Value>
  void put(cudnnBackendAttributeName_t name, const std::vector<Value>& values) {
    attributes[name].assign(reinterpret_cast<const char*>(values.data()),
                            values.size() * sizeof(Value));
  }
  const Object& part(cudnnBackendAttributeName_t name) const;
};

// For the library's own use: it need not be destroyed.
Object* make_final(cudnnBackendDescriptorType_t type);

// Checks what the attributes mean together, and adds those that can be read.
cudnnStatus_t complete(Object& object);

}  // namespace stand_in
