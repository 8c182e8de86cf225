#include "app/doctor/log_rules.h"

#include <vector>

#include "app/doctor/machine_rules.h"

namespace opscope {
namespace {

using enum LogRule::Topic;
using enum LogRule::Role;

constexpr std::string_view kLookForCupti =
    "On the machine that ran the job, and with its Python, look for CUPTI and give it the right "
    "name:\n  opscope doctor --fix";
constexpr std::string_view kLookForDll =
    "From CUDA 11, the toolkit's DLL has another name than TensorFlow asks for, and its folder is "
    "not on PATH. From WSL on that machine:\n  opscope doctor --root /mnt/c --fix";
constexpr std::string_view kOneProfiler =
    "Run one profiler at a time. Look for Nsight, cuda-gdb, compute-sanitizer, "
    "CUDA_INJECTION64_PATH, or a second framework's profiler in the same process.";
constexpr std::string_view kFindFirstError =
    "This line only follows from an earlier fault, which the log does not show. Check that "
    "machine, or run the job again with the loader's messages:\n"
    "  opscope doctor\n  TF_CPP_MIN_LOG_LEVEL=0 TF_CPP_VMODULE=dso_loader=1 python train.py";

std::vector<LogRule> tracing_rules() {
  return {
      // PyTorch prints this hint after every failure, whatever its cause.
      {kTracing, kNoise, "If you see CUPTI_ERROR_"},
      {kTracing, kAllClear, R"(Successfully opened \w+ library (?:lib)?cupti)"},
      {kTracing, kAllClear, R"(GpuTracer has collected \d+ callback api events and [1-9])"},
      {kTracing, kCause, R"(Could not (?:load dynamic|dlopen) library '(cupti\.dll)')",
       "cupti-not-found", "TensorFlow could not load CUPTI under either of its names", kLookForDll},
      {kTracing, kCause, R"(Could not (?:load dynamic|dlopen) library '(libcupti\.so)')",
       "cupti-not-found", "TensorFlow could not load CUPTI under either of its names",
       kLookForCupti},
      // TensorFlow for CUDA 11 and later goes on to try the bare name.
      {kTracing, kDoubt,
       R"(Could not load dynamic library '(cupti64_1[1-9]\d\.dll|libcupti\.so\.1[1-9][\d.]*)')",
       "cupti-version-clash", "{} was not found, so TensorFlow took whichever CUPTI has no number",
       "If the profile has no GPU rows, that one is for another CUDA. On that machine:\n"
       "  opscope doctor --fix"},
      {kTracing, kEcho,
       R"((?:Could not (?:load dynamic|dlopen)|Couldn't open CUDA) library '?((?:lib)?cupti[\w.]*\w))",
       "cupti-not-found", "TensorFlow could not load {}", kLookForCupti},
      {kTracing, kCause, R"((libcupti[\w.-]*): cannot open shared object file)", "cupti-not-found",
       "The loader could not find {}", kLookForCupti},
      {kTracing, kCause,
       R"(CUPTI could not be loaded or symbol could not be found|in libcupti DSO|)"
       R"(cuptiGetTimestamp: error 999|Unable to load cuPTI)",
       "cupti-not-found", "The framework could not load CUPTI", kLookForCupti},
      {kTracing, kCause,
       R"(Outdated cuPTI installation|Found cuPTI version \d+, but JAX|undefined symbol: cupti|)"
       R"(version .libcupti[\w.]*' not found)",
       "cupti-version-clash", "The CUPTI that was loaded is older than the framework needs",
       "See which copy the loader picks on that machine:\n  opscope doctor"},
      {kTracing, kCause, R"(CUPTI_ERROR_VIRTUALIZED_DEVICE_INSUFFICIENT_PRIVILEGES)",
       "cupti-privileges", "The hypervisor does not allow profiling on this virtual GPU",
       "Ask its administrator to enable profiling for this virtual machine."},
      {kTracing, kCause,
       R"(CUPTI_ERROR_INSUFFICIENT_PRIVILEGES|ERR_NVGPUCTRPERM|cupti\w+: error 35\b|)"
       R"(Insufficient privilege to run libcupti|CUPTI needs? root access)",
       "cupti-privileges", "CUPTI loaded, but the driver keeps profiling for administrators",
       kPrivilegesFix},
      {kTracing, kCause, R"(CUPTI_ERROR_NOT_INITIALIZED|cupti\w+: error 15\b)",
       "cupti-not-initialized", "CUPTI loaded, but could not start: the driver is too old for it",
       "Update the NVIDIA driver, or use an older CUPTI. On that machine, this says which:\n"
       "  opscope doctor"},
      {kTracing, kCause,
       R"(CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED|cupti\w+: error 39\b|)"
       R"(Subscribe.*CUPTI_ERROR_MAX_LIMIT_REACHED|CUPTI subs?criber limit reached)",
       "cupti-in-use", "Another tool had CUPTI first", kOneProfiler},
      {kTracing, kCause, "CUPTI_ERROR_INVALID_DEVICE", "cupti-version-clash",
       "CUPTI does not know this GPU, which is most likely newer than it is",
       "Use a newer CUPTI of the same major CUDA version, or a framework built for a newer CUDA."},
      {kTracing, kCause, R"((CUPTI_ERROR_(?:\w+_DEVICE|CONFIDENTIAL_COMPUTING)_NOT_SUPPORTED))",
       "cupti-unsupported", "CUPTI does not support this kind of GPU or mode ({})",
       "Profile on a whole GPU, outside that mode. On WSL, update to CUDA 12 and driver 525."},
      {kTracing, kCause, R"((?:error:?|\d:) (CUPTI_ERROR_\w+))", "no-gpu-events",
       "CUPTI failed with {}", "Check the driver and CUPTI on that machine:\n  opscope doctor"},
      {kTracing, kEcho, R"(Failed to load libcupti \(is it installed)", "cupti-not-found",
       "CUPTI gave no answer, most often because it was not found", kFindFirstError},
      {kTracing, kEcho,
       R"(ignored due to a previous error|CuptiErrorManager is disabling|)"
       R"(CUPTI initialization failed|Failed to create CUPTI subs?criber)",
       "no-gpu-events", "GPU tracing failed", kFindFirstError},
      {kTracing, kDoubt, R"(GpuTracer has collected 0 callback api events and 0 activity)",
       "no-gpu-events", "A capture held no GPU work",
       "If the GPU was busy then, check that machine:\n  opscope doctor"},
  };
}

std::vector<LogRule> other_rules() {
  return {
      {kSession, kCause, R"(Another profil(?:e|er|ing) (?:session )?(?:is )?(?:running|active))",
       "cupti-in-use", "A profiler was started while another was running",
       "Use one at a time: a TensorBoard callback's profile_batch, a capture, or the program's "
       "own calls."},
      {kSession, kCause, "permanently disabled by env var TF_DISABLE_PROFILING",
       "profiling-disabled", "TF_DISABLE_PROFILING turned the profiler off",
       "Remove it from the job's environment:\n  unset TF_DISABLE_PROFILING"},
      {kViewer, kCause, "Can not find tool: tool_names", "plugin-version-mismatch",
       "TensorBoard's profile plugin is newer than TensorFlow; the profile itself is intact",
       "Open the profile with opscope, or for TensorFlow 2.8 to 2.10:\n"
       "  pip install tensorboard-plugin-profile==2.8.0"},
      {kViewer, kCause, "Descriptors cannot (?:not )?be created directly",
       "plugin-version-mismatch", "protobuf is too new for TensorFlow, TensorBoard or its plugin",
       "Install a version that fits:\n  pip install \"protobuf<4\""},
      {kViewer, kCause, "No module named 'pkg_resources'", "plugin-version-mismatch",
       "TensorBoard or its plugin needs pkg_resources, which setuptools has dropped",
       "Install a version that has it:\n  pip install \"setuptools<70\""},
      {kViewer, kEcho, "Failed to load plugin ProfilePluginLoader", "plugin-version-mismatch",
       "TensorBoard could not load its profile plugin",
       "Check the versions, with the Python that runs TensorBoard:\n  opscope doctor"},
      {kLayout, kCause,
       R"(layout failed: .*size of permutation 4 @ fanin shape in ?(\S+?)(?:-\d+-Transpose\S*)?(?:\s|$))",
       "layout-fails",
       "The layout optimizer gave up at {}, so each convolution transposes its own data",
       "A 4-D tf.where has a scalar branch, as dropout does. Give it a tensor, or multiply by a "
       "mask:\n  tf.where(keep, x, tf.zeros_like(x))"},
      {kLayout, kCause, "layout failed: ", "layout-fails",
       "The layout optimizer gave up, so each convolution transposes its own data",
       "The results are right, only slower. See what the transposes cost:\n  opscope layout logs"},
      {kMemory, kCause,
       R"(OOM when allocating tensor|CUDA out of memory|RESOURCE_EXHAUSTED: Out of memory)",
       "out-of-memory", "The job ran out of memory",
       "Record it up to the failure, and see what was alive:\n"
       "  opscope record -o logs -- python train.py\n  opscope memory logs"},
      {kDropped, kCause,
       R"(Detected GPU events dropped|events reaches max|Exceeded max GPU buffer count|)"
       R"(CollectTrace stopped by GPU profiler|Dropped [1-9]\d* activity records)",
       "events-dropped",
       "The profiler dropped GPU events, so totals are too low and idle time too high",
       "Record fewer steps; five are enough."},
  };
}

}  // namespace

std::span<const LogRule> log_rules() {
  static const std::vector<LogRule> kRules = [] {
    std::vector<LogRule> rules = tracing_rules();
    for (const LogRule& rule : other_rules()) rules.push_back(rule);
    return rules;
  }();
  return kRules;
}

}  // namespace opscope
