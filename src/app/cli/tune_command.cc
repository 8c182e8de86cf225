#include "app/cli/tune_command.h"

#include <algorithm>
#include <cstdio>

#include "app/cli/analysis_command.h"
#include "app/cli/console.h"
#include "base/error.h"
#include "base/io/file.h"
#include "base/io/terminal.h"
#include "base/text/text.h"
#include "session/graph_convolutions.h"
#include "session/layout_query.h"
#include "tune/cache.h"
#include "tune/present.h"
#include "tune/tables.h"

namespace opscope {
namespace {

constexpr std::string_view kTuneExample =
    "opscope tune --batch 64 --size 32 --channels 1 --filters 6 --kernel 5";

constexpr Option kUntimedCalls{"warm-up", "N", "Untimed calls of each candidate", CountValue{}};
constexpr Option kSamples{"repeats", "N", "Timed samples of each", CountValue{}};
constexpr Option kTimeout{"timeout", "SECONDS", "Give up on a call after this long", CountValue{}};
constexpr Option kTunedThreads{"threads", "N", "oneDNN: how many; by default its own choice",
                               CountValue{}};
constexpr Option kTunedDevice{"device", "N", "cuDNN: which GPU; by default 0", CountValue{0}};
constexpr Option kWorkspace{"workspace", "MIB",
                            "cuDNN: the most scratch memory; by default 4096, as in TensorFlow",
                            CountValue{0}};

std::vector<OptionSpec> convolution_specs() {
  return {
      {"size", "HxW", "The input's height and width; 32 is 32x32, and DxHxW makes it 3-D"},
      {"channels", "N", "The input's channels"},
      {"filters", "N", "The output's channels"},
      {"kernel", "HxW", "The filter's height and width; 3 is 3x3"},
      {"stride", "HxW", "By default 1"},
      {"dilation", "HxW", "By default 1"},
      {"padding", "HOW", "valid (the default), same, or zeros on each side: 1, 1x2, 0+1"},
      {"groups", "N", "By default 1; as many as the channels is depthwise"},
      {"pass", "", "By default forward", {"forward", "backward_data", "backward_filter", "all"}},
      {"layout", "", "How the data arrives and must leave; by default NHWC", {"NHWC", "NCHW"}},
  };
}

std::vector<OptionSpec> tuned_graph_specs() {
  std::vector<OptionSpec> specs = layout_graph_options();
  std::erase_if(specs, [](const OptionSpec& spec) {
    return !equals_any(spec.name, {"inputs", "signature", "fetch"});
  });
  return specs;
}

std::vector<OptionSpec> measuring_specs() {
  const tune::TunerOptions usual;
  const auto with_fallback = [](OptionSpec spec, std::int64_t number) {
    spec.fallback = std::to_string(number);
    return spec;
  };
  return {
      {"backend", "", "cuDNN if it finds a GPU, or oneDNN", {"auto", "cudnn", "onednn"}, "auto"},
      {"library", "PATH", "That library's file, its folder, or an environment that has it"},
      with_fallback(kUntimedCalls, usual.settings.warm_up),
      with_fallback(kSamples, usual.settings.repeats),
      with_fallback(kTimeout, usual.patience.count()),
      kTunedThreads,
      kTunedDevice,
      kWorkspace,
      {"no-tf32", "", "cuDNN: keep float32 off the tensor cores"},
  };
}

std::string typed_among(const Options& given, const std::vector<OptionSpec>& specs) {
  std::vector<std::string> typed;
  for (const OptionSpec& spec : specs) {
    if (given.contains(spec.name)) typed.push_back("--" + spec.name);
  }
  return join(typed, ", ");
}

std::vector<tune::Layer> layers_in(const Options& given, std::vector<Warning>& warnings) {
  if (given.contains("graph")) {
    if (const std::string flags = typed_among(given, convolution_specs()); !flags.empty())
      throw Error("a graph describes its own convolutions. Leave out either it or {}.", flags);
    return read_convolutions(given.at("graph"), given, warnings);
  }
  if (const std::string flags = typed_among(given, tuned_graph_specs()); !flags.empty())
    throw Error("{} applies to a graph, and none is named.", flags);
  std::vector<std::string> missing;
  for (const char* name : {"size", "channels", "filters", "kernel"}) {
    if (!given.contains(name)) missing.push_back(std::string("--") + name);
  }
  if (!missing.empty()) {
    throw Error("tune needs a graph, or a convolution; this one lacks {}. For example:\n  {}",
                join(missing, ", "), kTuneExample);
  }
  return tune::layers_of_flags(given, warnings);
}

// A flag that only one back end takes is a choice of that one.
std::optional<tune::BackendKind> backend_in(const Options& given) {
  using enum tune::BackendKind;
  auto backend = tune::named<tune::BackendKind>(tune::kBackendNames, given.at("backend"));
  std::string reason = "--backend " + given.at("backend");
  for (const auto& [flag, kind] : {std::pair{"threads", kOnednn},
                                   {"device", kCudnn},
                                   {"workspace", kCudnn},
                                   {"no-tf32", kCudnn}}) {
    if (!given.contains(flag) || backend == kind) continue;
    if (backend)
      throw Error("--{} is for {}, and does not go with {}.", flag, title_of(kind), reason);
    backend = kind;
    reason = fmt::format("--{}", flag);
  }
  if (backend || !given.contains("library")) return backend;
  const std::string_view file = after_last(given.at("library"), "/");
  if (starts_with_any(file, {"libdnnl", "libcudnn"}))
    return file.starts_with("libdnnl") ? kOnednn : kCudnn;
  throw Error("--library needs --backend onednn or --backend cudnn, to say what to look for.");
}

tune::TunerOptions tuner_options_in(const Options& given) {
  if (given.contains("no-cache") && given.contains("cache"))
    throw Error("--cache and --no-cache do not go together.");
  tune::TunerOptions options{.backend = backend_in(given),
                             .library = value_of(given, "library"),
                             .patience = std::chrono::seconds(*kTimeout.in(given)),
                             .cache_path = expand_home(value_of(given, "cache")),
                             .retune = given.contains("retune")};
  if (options.cache_path.empty() && !given.contains("no-cache"))
    options.cache_path = tune::default_cache_path();
  tune::Settings& settings = options.settings;
  settings.warm_up = *kUntimedCalls.in(given);
  settings.repeats = *kSamples.in(given);
  settings.workspace_mib = kWorkspace.in(given).value_or(settings.workspace_mib);
  settings.tf32 = !given.contains("no-tf32");
  settings.gpu = kTunedDevice.in(given).value_or(0);
  settings.threads = kTunedThreads.in(given).value_or(0);
  return options;
}

// Says which shape is being tuned, on a terminal, until it goes.
class TuningLine {
 public:
  TuningLine() = default;
  TuningLine(const TuningLine&) = delete;
  TuningLine& operator=(const TuningLine&) = delete;
  ~TuningLine() { show(""); }

  void show(const std::string& text) const {
    if (is_watched_) static_cast<void>(std::fprintf(stderr, "\r\x1b[K%s", text.c_str()));
  }

 private:
  bool is_watched_ = describe_terminal(StandardStream::kError).interactive;
};

tune::Tuning tune_with_progress(const std::vector<tune::Layer>& layers,
                                tune::TunerOptions options) {
  std::vector<tune::Convolution> convolutions;
  for (const tune::Layer& layer : layers) convolutions.push_back(layer.convolution);
  const TuningLine line;
  options.on_progress = [&](size_t done, size_t total) {
    line.show(fmt::format("Tuning shape {} of {}", done + 1, total));
  };
  options.on_wait = [] { print_message("waiting for another `opscope tune` on this device."); };
  return tune_convolutions(convolutions, options);
}

// Minutes of tuning should not end in a complaint about a flag.
void check_output_flags(const Options& given) {
  Result empty;
  for (const TableSchema& schema : tune::tune_schemas()) empty.tables.push_back({schema});
  if (given.contains("table")) empty.table(given.at("table"));
}

ExitStatus run_tune(const Options& given) {
  check_output_flags(given);
  const tune::TunerOptions options = tuner_options_in(given);
  std::vector<Warning> warnings;
  const std::vector<tune::Layer> layers = layers_in(given, warnings);
  Result result;
  try {
    result = present_tuning(layers, tune_with_progress(layers, options));
  } catch (const Error&) {
    print_warnings(warnings);
    throw;
  }
  result.warnings.insert(result.warnings.begin(), warnings.begin(), warnings.end());
  print_result(std::move(result), given);
  return ExitStatus::kDone;
}

}  // namespace

Command tune_command() {
  Command command{
      .name = "tune",
      .summary = "Which algorithm and layout is fastest for a convolution, on this machine?",
      .positionals = {{.spec = {"graph", "GRAPH",
                                "A GraphDef, MetaGraphDef, SavedModel or event file: tune all its "
                                "convolutions"}}},
      .flags = {{{"batch", "N", "The batch size; for a graph, where it is open. By default 1"}},
                {{"dtype",
                  "",
                  "By default float32, or a graph's own",
                  {tune::kPrecisionNames.begin(), tune::kPrecisionNames.end()}}}},
      .footer = fmt::format("Any number of a shape can be a list or a range: 1,8,64 or 32:256:32.\n"
                            "  {}\n\n{}",
                            kTuneExample, describe_tables(tune::tune_schemas())),
      .run = run_tune};
  const auto add = [&](const std::string& group, const std::vector<OptionSpec>& specs) {
    for (const OptionSpec& spec : specs) command.flags.push_back({spec, group});
  };
  add("For a convolution", convolution_specs());
  add("For a graph", tuned_graph_specs());
  add("Measuring", measuring_specs());
  add("Cache", {{"cache", "FILE", "By default in ~/.cache/opscope"},
                {"no-cache", "", "Neither read nor write it"},
                {"retune", "", "Measure again, and replace what it holds"}});
  std::ranges::copy(output_flags(), std::back_inserter(command.flags));
  return command;
}

}  // namespace opscope
