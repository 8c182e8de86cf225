#pragma once

#include <re2/re2.h>

#include <string_view>

#include "base/exhaustion.h"

namespace opscope {

// An RE2 that is safe to make when memory runs out: RE2's compiler can crash if `new` throws in it.
class Regex : public RE2 {
 public:
  explicit Regex(std::string_view pattern, CannedOptions options = DefaultOptions)
      : Regex(pattern, options, NewMustNotThrow()) {}

 private:
  Regex(std::string_view pattern, CannedOptions options, const NewMustNotThrow& /*meanwhile*/)
      : RE2(re2::StringPiece(pattern.data(), pattern.size()), options) {
    // Compiles the backward program, which a later match would do unguarded.
    ReverseProgramSize();
  }
};

}  // namespace opscope
