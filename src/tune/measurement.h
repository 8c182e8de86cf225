#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tune/convolution.h"

namespace opscope::tune {

// A time for one call.
struct Timing {
  double median_us = 0;
  // Where the true median probably lies. Two times differ if these ranges do not overlap.
  double low_us = 0;
  double high_us = 0;
  std::int64_t repeats = 0;

  static Timing of(std::vector<double> samples_us);
  bool operator==(const Timing&) const = default;
};

enum class Status : std::uint8_t {
  kOk,
  kWrong,        // It ran, and its result is not the reference's.
  kUnsupported,  // The library listed it and then declined, or it needs too much workspace.
  kSkipped,      // Too slow to try.
  kFailed,       // An error that another day may not bring, such as a lack of memory.
  kCrashed,
};

constexpr std::array<std::string_view, 6> kStatusNames{"ok",      "wrong",  "unsupported",
                                                       "skipped", "failed", "crashed"};
inline std::string_view name_of(Status status) { return kStatusNames[ordinal(status)]; }

// One algorithm in one layout.
struct Trial {
  Layout layout = Layout::kNhwc;
  std::string algorithm;
  std::string notes;  // What the library says of it, such as "winograd".
  Status status = Status::kOk;
  std::string problem;
  double setup_us = 0;      // Building its plan or generating its code.
  double first_run_us = 0;  // On the host's clock, as a framework waits for it.
  Timing run;
  std::array<Timing, 2> conversion{};  // Of its activations, from and to each plain layout.
  std::int64_t workspace_bytes = 0;
  double error = 0;  // The largest, relative to the size of the result.

  bool was_timed() const { return run.repeats > 0; }
  bool operator==(const Trial&) const = default;
};

// All that was measured for one convolution.
struct Measurement {
  std::vector<Trial> trials;           // Within a layout, in the library's order of preference.
  std::array<double, 3> listing_us{};  // Asking the library for each layout's candidates.

  // Whether measuring again could be expected to try the same candidates.
  bool is_complete() const;

  // Lines of fields, for the pipe from a back end and for the cache.
  std::string to_text() const;
  static std::optional<Measurement> from_text(std::string_view text);

  bool operator==(const Measurement&) const = default;
};

// How to measure.
struct Settings {
  std::int64_t warm_up = 3;
  std::int64_t repeats = 15;
  std::int64_t workspace_mib = 4096;  // TensorFlow's own limit.
  bool tf32 = true;
  // These two show in the Identity, so the cache's key leaves them out.
  std::int64_t gpu = 0;
  std::int64_t threads = 0;  // Zero leaves it to the library.

  std::string key() const;
};

// What measured. Results hold for any other with the same device and library.
struct Identity {
  std::string device;
  std::string library;
  std::string path;
};

// Fields joined by tabs and ended by a newline. Any of either within a field becomes a space.
std::string line_of(std::vector<std::string> fields);

}  // namespace opscope::tune
