#pragma once

#include "model/profile.h"

namespace opscope {

// How to read one framework's profiles, where its events do not say.
struct Conventions {
  // Ops are the program's own ranges, and one may do anything within another.
  bool ops_are_ranges = false;
  // Within a step, what is not traced is Python.
  bool untraced_is_python = false;
  // Else an op's name is only its type, and says nothing of its other executions.
  bool op_names_are_unique = true;
  // An op whose name is its type ran eagerly.
  bool names_graph_ops_only = false;
  // Ops that launch nothing are recorded too, and so are a session's feeds.
  bool records_every_node = false;
  // A compilation names no function, but what it compiled then runs as a numbered region.
  bool runs_compiled_regions = false;
  // A call traces until it compiles, and little or none of that is marked.
  bool traces_unmarked = false;
};

constexpr Conventions conventions_of(Framework framework) {
  switch (framework) {
    case Framework::kUnknown:
      return {.ops_are_ranges = true};
    case Framework::kTensorFlow1:
      return {.records_every_node = true};
    case Framework::kTensorFlow:
      return {.untraced_is_python = true, .names_graph_ops_only = true};
    case Framework::kJax:
      return {.untraced_is_python = true, .traces_unmarked = true};
    case Framework::kPyTorch:
      return {
          .untraced_is_python = true, .op_names_are_unique = false, .runs_compiled_regions = true};
    case Framework::kOnnxRuntime:
      break;
  }
  return {};
}

}  // namespace opscope
