#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/io/stream.h"

namespace opscope {

// Richer formats come first.
enum class Format : std::uint8_t {
  kXSpace,
  kRunMetadata,
  kStepStats,
  kEventFile,
  kPrintedStepStats,
  kLocalTrace,
  kTraceJson,
  kNsight,
  kSnapshot,
  kMemoryLog,
  kZip,
  kTar,
  kNone,
};

struct Detection {
  Format format = Format::kNone;
  // For kNone: what it is instead ("is empty (0 bytes)"), and what to do if that was unexpected.
  std::string reason;
  std::string advice;
  // Whether it is a profile that went wrong, and not just some other file.
  bool is_failed_profile = false;
  bool is_foreign = false;  // Another profiler's, so its advice says how to get one that opens.
  bool is_text = false;
  bool is_summary = false;  // TensorBoard's, so a profile may well lie nearby.
  // It was refused, or is an archive that was left shut, so nobody else should look inside.
  bool is_off_limits = false;

  // It tells of memory alone, being a log, a snapshot or a set of graphs, so any real profile comes
  // first.
  bool lacks_events = false;

  // From a JSON trace's head.
  bool is_timeline = false;
  bool is_from_xspace = false;

  bool was_meant_as_profile() const { return is_failed_profile || is_foreign; }
};

// Looks at up to `patience` bytes without consuming any. The name only words the reason.
Detection detect_format(Stream& content, std::string_view name, std::size_t patience);

}  // namespace opscope
