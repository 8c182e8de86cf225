#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "tune/measure/backend.h"
#include "tune/measure/shared_library.h"

// oneDNN 2 or 3, whichever is installed, through its C interface. The headers of the two cannot
// share a program, so we declare the little that we call, which a major version keeps.
namespace opscope::tune::onednn {

// One of the library's objects, destroyed with its last copy.
using Handle = std::shared_ptr<void>;

// A tensor's dimensions, type and arrangement in memory.
using Format = std::shared_ptr<const void>;
using Formats = std::array<Format, 3>;  // By Tensor.

enum class Method : std::uint8_t { kWinograd = 2, kAutomatic = 3 };

// One way to compute a convolution: a primitive descriptor.
struct Implementation {
  Handle descriptor;
  std::string name;
  Formats formats;
  std::int64_t scratch_bytes = 0;
};

// A primitive with its arguments.
struct Call {
  struct Argument {
    int role;
    void* memory;
  };
  Handle primitive;
  std::vector<Argument> arguments;
};

// Errors are thrown as Refusal.
class Library {
 public:
  explicit Library(const std::vector<std::string>& paths);  // Throws Unavailable.
  Library(const Library&) = delete;
  Library& operator=(const Library&) = delete;
  ~Library();

  const SharedLibrary& file() const { return file_; }
  std::string version() const;
  std::string instruction_set() const;
  bool is_sequential() const;

  // kBlocked leaves the arrangement for an implementation to choose.
  Format format(const Convolution& convolution, Tensor tensor, Layout layout) const;
  bool are_equal(const Format& left, const Format& right) const;

  // In the library's order of preference.
  std::vector<Implementation> implementations(const Convolution& convolution,
                                              const Formats& formats, Method method) const;
  Handle primitive(const Handle& descriptor) const;
  static Call convolution_call(Pass pass, Handle primitive, const std::array<Handle, 3>& memories);
  Call reorder_call(const Format& from, const Handle& source, const Format& to,
                    const Handle& target) const;
  // Makes the calls in turn, `times` over, and waits.
  double run_us(const std::vector<Call>& calls, std::int64_t times) const;

  Handle allocate(const Format& format) const;
  size_t bytes_of(const Format& format) const;
  // The memory's bytes, for as long as the pointer lives.
  std::shared_ptr<char> map(const Handle& memory) const;

 private:
  struct Functions;

  void check(int status, const char* action) const;
  std::vector<Handle> descriptors(const Convolution& convolution, Pass pass, const Formats& formats,
                                  Method method, const Handle& forward) const;

  SharedLibrary file_;
  std::unique_ptr<const Functions> call_;
  Handle engine_;
  Handle stream_;
};

}  // namespace opscope::tune::onednn
