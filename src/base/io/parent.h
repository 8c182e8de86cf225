#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

// For a process that another starts, with a pipe as its standard input.
namespace opscope {

// Calls `action`, on a thread of its own, once the parent has ended or closed that pipe. The end of
// the one thread that started us does not count.
void when_parent_ends(std::function<void()> action);

// Messages on standard input and output, each after its length in eight bytes. It takes both for
// itself: from then on, whatever else uses them finds /dev/null.
class ParentChannel {
 public:
  ParentChannel();

  // Nothing once the parent has gone.
  std::optional<std::string> receive() const;
  void send(std::string_view message) const;

 private:
  int input_;
  int output_;
};

}  // namespace opscope
