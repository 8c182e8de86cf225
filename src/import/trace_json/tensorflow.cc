// The trace.json.gz that TensorFlow 2 and JAX make from an XSpace.

#include <algorithm>

#include "import/names/traceme.h"
#include "import/trace_json/dialect.h"

namespace opscope::trace_json {
namespace {

class TensorFlowDialect final : public Dialect {
 public:
  TensorFlowDialect(RawTrace& trace, Reading& reading)
      : Dialect(trace, reading), trace_me_(reading.builder) {}

  std::string_view format() const override { return "xspace-json"; }

  Placement place(const RawThread& thread) override {
    Placement placement = Dialect::place(thread);
    const auto id = static_cast<std::uint32_t>(parse_id(thread.id).value_or(0));
    const LinePlacement line = place_line(placement.process, id, thread.name);
    if (std::string device = device_of_plane(placement.process); !device.empty()) {
      placement.device = std::move(device);
    }
    placement.role = line.role;
    placement.context = static_cast<std::uint8_t>(line.type);
    return placement;
  }

  Meaning interpret(const Placement& placement, const Fields& fields) override {
    const Field name = fields.has(Field::kLongName) ? Field::kLongName : Field::kEventName;
    return trace_me_.interpret(static_cast<LineType>(placement.context), fields[name], fields);
  }

  Allocation allocation(const Fields& fields) override {
    return trace_me_.allocation(fields[Field::kEventName], fields);
  }

  void finish() override {
    // A device with no events still has a process.
    for (const RawProcess& process : trace().processes) {
      const std::string device = device_of_plane(process.name);
      if (!device.empty()) reading().builder.device(device);
    }
    trace_me_.finish();
    suspect_cap({1'000'000, 5'000'000});
  }

 private:
  TraceMeEvents trace_me_;
};

}  // namespace

std::unique_ptr<Dialect> as_tensorflow(RawTrace& trace, Reading& reading) {
  const auto is_plane = [](const RawProcess& process) {
    return contains(process.name, "/") && !device_of_plane(process.name).empty();
  };
  if (std::ranges::none_of(trace.processes, is_plane)) return nullptr;
  return std::make_unique<TensorFlowDialect>(trace, reading);
}

}  // namespace opscope::trace_json
