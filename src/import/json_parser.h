#pragma once

#include <simdjson.h>

#include <new>
#include <string_view>

namespace opscope {

// For the small pieces of JSON inside a profile. A result lasts until the next one.
class JsonParser {
 public:
  // An error is always the text's. simdjson reports a lack of memory as it does bad JSON, which
  // callers pass over.
  simdjson::simdjson_result<simdjson::dom::element> parse(std::string_view json) {
    // simdjson would copy from an empty view's null pointer.
    auto result = parser_.parse(json.empty() ? "" : json.data(), json.size());
    if (result.error() == simdjson::MEMALLOC) throw std::bad_alloc();
    return result;
  }

 private:
  simdjson::dom::parser parser_;
};

}  // namespace opscope
