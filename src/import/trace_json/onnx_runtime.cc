// What ONNX Runtime writes with `enable_profiling`.

#include "import/names/gpu.h"
#include "import/names/kernel_kinds.h"
#include "import/names/op_costs.h"
#include "import/trace_json/dialect.h"

namespace opscope::trace_json {
namespace {

constexpr std::string_view kNodeSuffix = "_kernel_time";

std::string_view node_in(std::string_view name) {
  if (name.ends_with(kNodeSuffix)) name.remove_suffix(kNodeSuffix.size());
  return name;
}

class OnnxRuntimeDialect final : public Dialect {
 public:
  using Dialect::Dialect;

  std::string_view format() const override { return "onnxruntime-json"; }

  Placement place(const RawThread& thread) override {
    Placement placement = Dialect::place(thread);
    // GPU providers put all device work on one thread of its own.
    if (thread.events.size() > 0 &&
        trace().fields_of(thread.events.label.front())[Field::kEventCategory] == "Kernel") {
      placement.process = placement.device = "GPU:0";
      placement.role = Track::Role::kStream;
    }
    return placement;
  }

  Meaning interpret(const Placement& /*placement*/, const Fields& fields) override {
    LabelSpec spec = named(fields);
    const std::string_view type = fields[Field::kOpName];
    if (spec.category == "Node" && spec.name.ends_with(kNodeSuffix)) {
      spec.kind = Kind::kOp;
      spec.op_name = node_in(spec.name);
      spec.op_type = type;
      describe_onnx_inputs(fields, spec);
    } else if (spec.category == "Kernel") {
      classify_kernel(spec);
      if (names_a_copy(spec.name) ||
          contains_any(spec.name, {"Memcpy", "CopyHost", "CopyDevice"})) {
        spec.kind = Kind::kCopy;
        spec.work = {.copy_kind = copy_kind_in(spec.name)};
      }
      spec.op_name = fields.has(Field::kParentName) ? node_in(fields[Field::kParentName]) : type;
      spec.op_type = type;
    } else if (spec.category == "Api") {
      describe_driver_call(spec);
    } else if (spec.name == "model_run") {
      spec.kind = Kind::kStepMarker;
    }
    return meaning_of(spec);
  }

  void finish() override {
    profile().framework = Framework::kOnnxRuntime;
    suspect_cap({1'000'000});
  }
};

}  // namespace

std::unique_ptr<Dialect> as_onnx_runtime(RawTrace& trace, Reading& reading) {
  for (StringId signature = 0; signature < trace.signatures.size(); ++signature) {
    const Fields fields = trace.fields_of(signature);
    const std::string_view name = fields[Field::kEventName];
    const std::string_view category = fields[Field::kEventCategory];
    if ((category == "Node" && name.ends_with(kNodeSuffix)) ||
        (category == "Session" && equals_any(name, {"model_run", "session_initialization"}))) {
      return std::make_unique<OnnxRuntimeDialect>(trace, reading);
    }
  }
  return nullptr;
}

}  // namespace opscope::trace_json
