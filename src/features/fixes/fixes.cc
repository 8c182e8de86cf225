#include "features/fixes/fixes.h"

#include <algorithm>

#include "base/error.h"
#include "base/text/text.h"

namespace opscope {
namespace fix_table {
namespace {

using enum Edit::Form;
using enum Fix::Alters;
using enum Fix::Trigger;
using enum Framework;

constexpr std::string_view kLoaderCall = "torch.utils.data.dataloader:DataLoader.__init__";
constexpr std::string_view kKerasCompile =
    "keras.src.models.model:Model.compile keras.src.engine.training:Model.compile "
    "keras.engine.training:Model.compile tf_keras.src.engine.training:Model.compile";
// Keras's models are modules too, and their compile() is another.
constexpr std::string_view kIsNotCompiled =
    "type(model).compile is torch.nn.Module.compile and "
    "not any(hasattr(m, '_orig_mod') or m._compiled_call_impl for m in model.modules())";

Edit in_trainer(std::string_view code, std::string_view when) {
  return {kPyTorch,
          kKeywords,
          code,
          when,
          "transformers.training_args:TrainingArguments.__init__ "
          "transformers.training_args_seq2seq:Seq2SeqTrainingArguments.__init__",
          TrainingLoop::kTrainer};
}

Edit in_lightning(std::string_view code, std::string_view when) {
  return {kPyTorch,
          kKeywords,
          code,
          when,
          "lightning.pytorch.trainer.trainer:Trainer.__init__ "
          "pytorch_lightning.trainer.trainer:Trainer.__init__",
          TrainingLoop::kLightning};
}

std::vector<Fix> input_fixes() {
  return {
      {"workers",
       kFinding,
       kDataOrder,
       false,
       {in_trainer("TrainingArguments(..., dataloader_num_workers={value}, "
                   "dataloader_persistent_workers=True)",
                   "dataloader_num_workers < cores and cores"),
        // Each worker would repeat all of an iterable dataset.
        {kPyTorch, kKeywords,
         "DataLoader(dataset, ..., num_workers={value}, persistent_workers=True)",
         "num_workers < cores and not isinstance(dataset, torch.utils.data.IterableDataset) and "
         "cores",
         kLoaderCall}}},
      {"pin-memory",
       kAlways,
       kNothing,
       true,
       {{kPyTorch, kKeywords, "DataLoader(..., pin_memory=True)", "not pin_memory", kLoaderCall}}},
      {"parallel-map",
       kFinding,
       kDataOrder,
       false,
       {{kTensorFlow, kKeywords, "ds = ds.map(f, num_parallel_calls=tf.data.AUTOTUNE)",
         "num_parallel_calls is None", "tensorflow.python.data.ops.dataset_ops:DatasetV2.map"}}},
      {"prefetch",
       kFinding,
       kNothing,
       false,
       {{kTensorFlow, kArgument, "{name} = {name}.prefetch(tf.data.AUTOTUNE)",
         "isinstance(it, tf.data.Dataset) and 'Prefetch' not in type(it).__name__",
         "tensorflow.python.data.ops.dataset_ops:DatasetV2.__iter__ "
         "keras.src.models.model:Model.fit "
         "keras.src.engine.training:Model.fit keras.engine.training:Model.fit "
         "tf_keras.src.engine.training:Model.fit"}}},
  };
}

std::vector<Fix> compiler_fixes() {
  return {
      {"compile",
       kAlways,
       kRandomNumbers,
       false,
       {in_trainer("TrainingArguments(..., torch_compile=True)", "not torch_compile"),
        {kPyTorch, kBeforeLoop, "{name}.compile()", kIsNotCompiled}}},
      {"cuda-graphs",
       kFinding,
       kRandomNumbers,
       true,
       {in_trainer(
            R"(TrainingArguments(..., torch_compile=True, torch_compile_mode="reduce-overhead"))",
            "not torch_compile_mode"),
        {kPyTorch, kBeforeLoop, R"({name}.compile(mode="reduce-overhead"))", kIsNotCompiled}}},
      {"fused-optimizer",
       kAlways,
       kRounding,
       false,
       {in_trainer(R"(TrainingArguments(..., optim="adamw_torch_fused"))",
                   "optim == 'adamw_torch'"),
        {kPyTorch, kKeywords, "torch.optim.{name}(..., fused=True)", "not fused and not foreach",
         "torch.optim.adam:Adam.__init__ torch.optim.adamw:AdamW.__init__ "
         "torch.optim.sgd:SGD.__init__"}}},
      {"compile-step",
       kFinding,
       kRounding,
       false,
       {{kTensorFlow, kStepFunction, "{name} = tf.function({name})"},
        {kTensorFlow, kKeywords, "model.compile(..., run_eagerly=False)", "run_eagerly",
         kKerasCompile},
        {kJax, kStepFunction, "{name} = jax.jit({name})"}}},
      {"jit-compile",
       kAlways,
       kRandomNumbers,
       false,
       {{kTensorFlow, kKeywords, "model.compile(..., jit_compile=True)",
         "jit_compile is not True and not run_eagerly", kKerasCompile},
        {kTensorFlow, kKeywords, "tf.function(..., jit_compile=True)", "not jit_compile",
         "tensorflow:function"}}},
      {"steps-per-execution",
       kShortSteps,
       kNothing,
       false,
       {{kTensorFlow, kKeywords, "model.compile(..., steps_per_execution=16)",
         "steps_per_execution in (None, 1) and not run_eagerly", kKerasCompile}}},
  };
}

std::vector<Fix> kernel_fixes() {
  return {
      {"autocast",
       kAlways,
       kPrecision,
       false,
       {in_trainer("TrainingArguments(..., bf16=True)", "not bf16 and not fp16"),
        in_lightning(R"(Trainer(..., precision="bf16-mixed"))",
                     "precision in (None, 32, '32', '32-true')"),
        {kPyTorch, kAroundForward, R"(with torch.autocast("{value}", dtype=torch.bfloat16):)",
         "not torch.is_autocast_enabled(device) and device"}}},
      {"tf32",
       kAlways,
       kPrecision,
       true,
       {{kPyTorch, kBeforeLoop, R"(torch.set_float32_matmul_precision("high"))",
         "torch.get_float32_matmul_precision() == 'highest'"}}},
      {"mixed-precision",
       kAlways,
       kPrecision,
       false,
       {{kTensorFlow, kBeforeCall, R"(tf.keras.mixed_precision.set_global_policy("{value}"))",
         "tf.keras.mixed_precision.global_policy().name == 'float32' and "
         "('mixed_float16' if tf.config.list_physical_devices('GPU') else 'mixed_bfloat16')",
         "keras.src.layers.layer:Layer.__init__ keras.src.engine.base_layer:Layer.__init__ "
         "keras.engine.base_layer:Layer.__init__"}}},
      {"channels-last",
       kAlways,
       kRounding,
       false,
       {{kPyTorch, kBeforeLoop, "{name}.to(memory_format=torch.channels_last)",
         "any(p.dim() == 4 and not p.is_contiguous(memory_format=torch.channels_last) for p in "
         "model.parameters())"}}},
      {"cudnn-benchmark",
       kAlways,
       kRounding,
       true,
       {{kPyTorch, kBeforeLoop, "torch.backends.cudnn.benchmark = True",
         "not torch.backends.cudnn.benchmark and any(isinstance(m, torch.nn.Conv2d) for m in "
         "model.modules())"}}},
  };
}

std::vector<Fix> host_fixes() {
  constexpr std::string_view kFreeze = "import gc; gc.collect(); gc.freeze()";
  return {
      {"gc-freeze",
       kFinding,
       kNothing,
       false,
       {{kPyTorch, kBeforeLoop, kFreeze},
        {kTensorFlow, kBeforeLoop, kFreeze},
        {kJax, kBeforeLoop, kFreeze}}},
      {"fewer-threads",
       kAlways,
       kRounding,
       false,
       {{kPyTorch, kBeforeLoop, "torch.set_num_threads({value})",
         "device == 'cpu' and min(torch.get_num_threads() // 2, cores)"},
        {kTensorFlow, kVariable, "export TF_NUM_INTRAOP_THREADS={value}",
         "device == 'cpu' and not tf.config.threading.get_intra_op_parallelism_threads() and cores "
         "// 2"},
        {kJax, kVariable, "export PJRT_NPROC={value}", "device == 'cpu' and cores // 2"}}},
      {"more-threads",
       kAlways,
       kRounding,
       false,
       {{kPyTorch, kBeforeLoop, "torch.set_num_threads({value})",
         "device == 'cpu' and torch.get_num_threads() < cores and cores"}}},
  };
}

}  // namespace
}  // namespace fix_table

std::span<const Fix> fixes() {
  static const std::vector<Fix> kAll = [] {
    std::vector<Fix> all;
    for (const auto& group : {fix_table::input_fixes(), fix_table::compiler_fixes(),
                              fix_table::kernel_fixes(), fix_table::host_fixes()})
      all.insert(all.end(), group.begin(), group.end());
    return all;
  }();
  return kAll;
}

std::string code_of(const Edit& edit, std::string_view value, std::string_view name) {
  const std::string_view usual = edit.form == Edit::Form::kArgument       ? "ds"
                                 : edit.form == Edit::Form::kStepFunction ? "train_step"
                                                                          : "model";
  return replace_all(replace_all(edit.code, "{value}", value), "{name}",
                     name.empty() ? usual : name);
}

Advice& Advice::with(std::string_view fix, const Inventory& inventory, std::string_view value) {
  const auto found = std::ranges::find(fixes(), fix, &Fix::name);
  if (found == fixes().end()) throw Error("there is no fix {}.", fix);
  const auto edit = std::ranges::find_if(found->edits, [&](const Edit& each) {
    return each.framework == inventory.framework() &&
           (each.loop == TrainingLoop::kOwn || each.loop == inventory.loop());
  });
  // The same code often serves a producer that `try` cannot run, such as TensorFlow 1.
  text_ += "\n  " + code_of(edit == found->edits.end() ? found->edits.back() : *edit, value);
  if (edit != found->edits.end()) fixes_[std::string(fix)] = value;
  return *this;
}

void Advice::give_to(Finding& finding) const {
  finding.fix = text_ + (fixes_.empty() ? "" : "\n`opscope try` can measure this on your program.");
  finding.fixes = fixes_;
}

}  // namespace opscope
