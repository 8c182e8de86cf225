#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "model/memory.h"

// What the stack and the names of a block of memory say of it.
namespace opscope {

struct StackFrame {
  std::string_view file;
  std::string_view function;
  std::int64_t line = 0;
};

struct StackMeaning {
  std::string op;
  std::string source;
  std::string stack;
  Phase phase = Phase::kOther;
  MemoryRole role = MemoryRole::kUnknown;
  bool has_python = false;
};

// Of PyTorch's frames, the innermost first. They mix Python's and those of C++.
StackMeaning meaning_of_stack(std::span<const StackFrame> frames);

// Of a jitted function's argument, such as "state.opt_state[0].mu['Dense_0']['kernel']".
MemoryRole role_of_argument(std::string_view path);
// "Dense_0" for that one. Empty if it names none.
std::string layer_of_argument(std::string_view path);
// Whether it can hold several roles, as Keras's "state" does.
bool is_mixed_argument(std::string_view name);

// Whether a loss over all classes made it, which a fused kernel would not.
bool is_unfused_loss(std::string_view op, std::string_view stack);

}  // namespace opscope
