#pragma once

#include <string>

#include "import/names/name_set.h"

namespace opscope::names {

// What the events of tracing and compiling say.

const NameSet kTracingEvents{.prefixes = {"tf.function-graph_building", "trace_to_jaxpr"}};
// PyTorch compiles gradients on their first use, after the function that they belong to.
const NameSet kGradientCompilations{.parts = {"backward", "bw_compiler"}};
// TensorFlow optimises a newly traced graph, and then runs it with this.
const NameSet kGraphExecutions{.prefixes = {"EagerKernelExecute"}};
// "Torch-Compiled Region: 0/1" is frame 0 at its second attempt.
const NameSet kCompiledRegions{.prefixes = {"Torch-Compiled Region: "}};

struct CompiledRegion {
  std::string function = "torch.compile";
  bool is_recompiled = false;

  static CompiledRegion named(std::string_view name) {
    const std::string_view id = after_last(name, ": ");
    return {std::string("torch.compile frame ").append(before_first(id, "/")),
            parse_number<int>(before_first(after_last(id, "/"), "_")).value_or(0) > 0};
  }
};

// "PjitFunction(train)" is "train".
inline std::string_view function_of_call(std::string_view name) {
  const size_t open = name.find("Function(");
  if (open == std::string_view::npos || !name.ends_with(')')) return name;
  name.remove_suffix(1);
  return name.substr(name.find('(') + 1);
}

}  // namespace opscope::names
