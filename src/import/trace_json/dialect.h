#pragma once

#include <memory>
#include <optional>
#include <string>

#include "import/names/meaning.h"
#include "import/reading.h"
#include "import/trace_json/raw_trace.h"

namespace opscope::trace_json {

struct Placement {
  std::string process;
  std::string name;
  std::string device = "CPU:0";
  std::string task;
  Track::Role role = Track::Role::kThread;
  bool is_lane = false;
  std::optional<std::int64_t> stream;
  // Equal signatures mean the same on all threads of equal `context`.
  std::uint8_t context = 0;
};

// One producer's conventions. The base class reads any plain trace: every slice is an op.
class Dialect {
 public:
  Dialect(RawTrace& trace, Reading& reading) : trace_(trace), reading_(reading) {}
  Dialect(const Dialect&) = delete;
  Dialect& operator=(const Dialect&) = delete;
  virtual ~Dialect() = default;

  virtual std::string_view format() const { return "chrome-trace"; }
  virtual Placement place(const RawThread& thread);
  virtual Meaning interpret(const Placement& placement, const Fields& fields);
  virtual Allocation allocation(const Fields& /*fields*/) { return {}; }

  // Runs when all events are in the profile.
  virtual void finish() {}

 protected:
  RawTrace& trace() const { return trace_; }
  Reading& reading() const { return reading_; }
  Profile& profile() const { return reading_.profile(); }

  // A label with the event's own name and category, and nothing else.
  static LabelSpec named(const Fields& fields);
  Meaning meaning_of(const LabelSpec& spec) const;

  // Some writers stop at a round number of events and say nothing.
  void suspect_cap(std::initializer_list<std::int64_t> caps) const;

 private:
  RawTrace& trace_;
  Reading& reading_;
};

// Each gives nothing unless the trace is of its kind.
std::unique_ptr<Dialect> as_timeline(RawTrace& trace, Reading& reading);
std::unique_ptr<Dialect> as_tensorflow(RawTrace& trace, Reading& reading);
std::unique_ptr<Dialect> as_pytorch(RawTrace& trace, Reading& reading);
std::unique_ptr<Dialect> as_onnx_runtime(RawTrace& trace, Reading& reading);

}  // namespace opscope::trace_json
