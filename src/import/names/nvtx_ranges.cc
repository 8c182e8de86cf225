#include "import/names/nvtx_ranges.h"

#include <re2/re2.h>

#include "base/text/text.h"
#include "import/names/pytorch_ranges.h"

namespace opscope {

NvtxText NvtxText::of(std::string_view text) {
  for (size_t at = text.find(", "); at != std::string_view::npos; at = text.find(", ", at + 1)) {
    if (starts_with_any(text.substr(at + 2), {"seq = ", "op_id = ", "sizes = "})) {
      return {text.substr(0, at), true};
    }
  }
  return {text};
}

void describe_nvtx_range(bool is_op, LabelSpec& spec) {
  static const RE2 kStep(
      R"((?i)(?:train(?:ing)?[ _]?)?(?:step|iter|iteration|batch)[ _#:=-]*(\d{1,15}))");
  if (std::int64_t number = 0; RE2::FullMatch(spec.name, kStep, &number)) {
    spec.kind = Kind::kStepMarker;
    spec.step_number = number;
  } else {
    describe_pytorch_range(is_op, spec);
  }
}

}  // namespace opscope
