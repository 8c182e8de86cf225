#pragma once

#include <optional>
#include <string>
#include <vector>

#include "result/result.h"

namespace opscope {

// While one lives, what commands would print comes here instead.
class Transcript {
 public:
  Transcript() { current_ = this; }
  Transcript(const Transcript&) = delete;
  Transcript& operator=(const Transcript&) = delete;
  ~Transcript() { current_ = nullptr; }

  // Null if there is none.
  static Transcript* current() { return current_; }

  std::optional<Result> result;
  std::vector<Warning> warnings;  // Beside the result's own.
  std::string last_message;

 private:
  static inline Transcript* current_ = nullptr;
};

}  // namespace opscope
