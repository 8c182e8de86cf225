#include "import/names/pytorch_ranges.h"

#include <re2/re2.h>

#include "base/text/text.h"
#include "import/names/model_scopes.h"
#include "import/names/source_lines.h"

namespace opscope {
namespace {

// SGLang: "step[EXTEND bs=15 toks=15360]" and "step[DECODE bs=8]".
bool describe_sglang_step(LabelSpec& spec) {
  static const RE2 kStep(R"(step\[([A-Z_]+)(?: bs=(\d{1,9}))?(?:.*? toks=(\d{1,9}))?.*\])");
  std::string mode;
  std::string batch;
  std::string tokens;
  if (!RE2::FullMatch(spec.name, kStep, &mode, &batch, &tokens)) return false;
  if (contains_any(mode, {"EXTEND", "PREFILL"})) spec.step_kind = StepKind::kPrefill;
  if (contains_any(mode, {"DECODE", "VERIFY", "DRAFT"})) spec.step_kind = StepKind::kDecode;
  if (mode == "MIXED") spec.step_kind = StepKind::kMixed;
  spec.step_tokens =
      parse_number<std::int64_t>(tokens.empty() && mode == "DECODE" ? batch : tokens);
  return true;
}

// vLLM: "execute_context_1(700)_generation_8(8)", of requests and their tokens. Its detailed form
// has the sum after "execute", and "sq700sk..." for 700.
bool describe_vllm_step(LabelSpec& spec) {
  static const RE2 kStep(R"(execute_(?:\d+_)?context_(\d{1,9})\((?:sq)?(\d{1,9})[^)]*\))"
                         R"(_generation_(\d{1,9})\((?:sq)?(\d{1,9})[^)]*\).*)");
  int prefills = 0;
  int decodes = 0;
  std::int64_t prompt_tokens = 0;
  std::int64_t new_tokens = 0;
  if (!RE2::FullMatch(spec.name, kStep, &prefills, &prompt_tokens, &decodes, &new_tokens) ||
      prefills + decodes == 0) {
    return false;
  }
  spec.step_kind = prefills == 0  ? StepKind::kDecode
                   : decodes == 0 ? StepKind::kPrefill
                                  : StepKind::kMixed;
  spec.step_tokens = prompt_tokens + new_tokens;
  return true;
}

// `record`, within generate(): "generate#0[prefill toks=384]".
bool describe_generation_step(LabelSpec& spec) {
  static const RE2 kStep(R"(generate#(\d{1,15})\[(prefill|decode) toks=(\d{1,15})\])");
  std::int64_t number = 0;
  std::int64_t tokens = 0;
  std::string kind;
  if (!RE2::FullMatch(spec.name, kStep, &number, &kind, &tokens)) return false;
  spec.step_number = number;
  spec.step_kind = kind == "prefill" ? StepKind::kPrefill : StepKind::kDecode;
  spec.step_tokens = tokens;
  return true;
}

}  // namespace

bool describe_step_marker(LabelSpec& spec) {
  if (spec.name.starts_with("ProfilerStep#")) {
    spec.step_number = parse_number<std::int64_t>(after_last(spec.name, "#"));
  } else if (!(spec.name.starts_with("generate#") && describe_generation_step(spec)) &&
             !(spec.name.starts_with("step[") && describe_sglang_step(spec)) &&
             !(spec.name.starts_with("execute_") && describe_vllm_step(spec))) {
    return false;
  }
  spec.kind = Kind::kStepMarker;
  return true;
}

void describe_pytorch_range(bool is_op, LabelSpec& spec) {
  static const RE2 kCompilation(
      R"(.*\(dynamo_timed\)|_compile\..*|compile_fx.*|entire_\w+_compile|dynamo)");
  const std::string_view name = spec.name;
  if (describe_step_marker(spec)) return;
  if (starts_with_any(name, {"enumerate(DataLoader)", "enumerate(DataPipe)"})) {
    spec.kind = Kind::kInputWait;
  } else if (name.starts_with("gloo:")) {
    spec.kind = Kind::kExchange;
  } else if (RE2::FullMatch(name, kCompilation)) {
    spec.kind = Kind::kCompile;
    return;
  } else if (starts_with_any(name, {"nccl:", "xccl:"}) ||
             (is_op && !starts_with_any(name, {"Optimizer.", kModuleFrame}))) {
    spec.kind = Kind::kOp;
  } else {
    spec.kind = Kind::kPython;
    spec.fallback_op = name;
    return;
  }
  spec.op_name = spec.op_type = name;
}

void describe_python_frame(LabelSpec& spec) {
  static const RE2 kProfiler(R"(.*torch/profiler/profiler\.py\(\d+\): )"
                             R"((step|start|stop|(prepare|start|stop)_trace|__enter__|__exit__))");
  const bool is_own = contains(spec.name, "profiler.py") && RE2::FullMatch(spec.name, kProfiler);
  spec.kind = is_own ? Kind::kProfiler : Kind::kPython;
  spec.source = user_line_in_stack(spec.name);
  if (spec.name.starts_with(kModuleFrame)) spec.fallback_op = spec.name;
}

bool names_a_layer(std::string_view name) {
  static const RE2 kPath(R"(\b(layers?|blocks?|h)\.\d)");
  return name.starts_with(kModuleFrame) || (contains(name, ".") && RE2::PartialMatch(name, kPath));
}

}  // namespace opscope
