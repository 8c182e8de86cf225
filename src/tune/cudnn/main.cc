// opscope-cudnn: the back end of `opscope tune` for NVIDIA's GPUs.

#include <algorithm>
#include <optional>

#include "base/text/text.h"
#include "tune/cudnn/gpu.h"
#include "tune/cudnn/library.h"
#include "tune/measure/reference.h"
#include "tune/measure/serve.h"

namespace opscope::tune::cudnn {
namespace {

constexpr std::pair<cudnnBackendNumericalNote_t, std::string_view> kNoteWords[] = {
    {CUDNN_NUMERICAL_NOTE_TENSOR_CORE, "tensor cores"},
    {CUDNN_NUMERICAL_NOTE_FFT, "FFT"},
    {CUDNN_NUMERICAL_NOTE_WINOGRAD, "Winograd"},
    {CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION, "reduced precision"},
    {CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC, "nondeterministic"},
};

bool has_note(const EngineConfig& config, cudnnBackendNumericalNote_t note) {
  return std::ranges::count(config.notes, note) > 0;
}

Layout other_than(Layout plain) { return plain == Layout::kNhwc ? Layout::kNchw : Layout::kNhwc; }

// One convolution's tensors in both layouts, and the workspace that its candidates share.
class Stage {
 public:
  Stage(const Gpu& gpu, const Library& library, Convolution convolution)
      : gpu(gpu), library(library), convolution(std::move(convolution)) {
    for (const Tensor tensor : kTensors) place(tensor);
  }

  const Gpu::Memory& memory(Tensor tensor, Layout layout) const {
    const auto& both = memories_[ordinal(tensor)];
    return layout == Layout::kNchw && both[1] ? *both[1] : *both[0];
  }

  bool needs_converting(Tensor tensor) const { return memories_[ordinal(tensor)][1].has_value(); }

  Library::Launcher transposer(Tensor tensor, Layout to) const {
    const Layout from = other_than(to);
    return library.transposer(convolution.dimensions(tensor), convolution.precision, from,
                              memory(tensor, from).address(), to, memory(tensor, to).address());
  }

  // Valid until the next call.
  void* workspace(std::int64_t bytes) {
    const auto size = static_cast<size_t>(bytes);
    if (size == 0) return nullptr;
    if (!workspace_ || workspace_->size() < size) workspace_.emplace(gpu, size);
    return workspace_->address();
  }

  const Gpu& gpu;
  const Library& library;
  const Convolution convolution;

 private:
  void place(Tensor tensor) {
    auto& [nhwc, nchw] = memories_[ordinal(tensor)];
    nhwc.emplace(gpu, convolution.bytes(tensor));
    if (!is_same_in_both_layouts(convolution.dimensions(tensor))) nchw.emplace(gpu, nhwc->size());
    if (tensor == convolution.result()) return;
    nhwc->write(operand_bytes(convolution, tensor));
    if (nchw) gpu.time_us(transposer(tensor, Layout::kNchw));
  }

  std::array<std::array<std::optional<Gpu::Memory>, 2>, 3> memories_;
  std::optional<Gpu::Memory> workspace_;
};

class Engine final : public Candidate {
 public:
  Engine(Stage& stage, const Settings& settings, Layout layout, EngineConfig config)
      : stage_(stage), settings_(settings), layout_(layout), config_(std::move(config)) {}

  std::string algorithm() const override { return config_.name; }

  std::string notes() const override {
    std::vector<std::string> words;
    for (const auto& [note, word] : kNoteWords) {
      if (has_note(config_, note)) words.emplace_back(word);
    }
    return join(words, ", ");
  }

  std::int64_t set_up() override {
    plan_ = stage_.library.plan(config_);
    if (plan_.workspace_bytes > settings_.workspace_mib << 20) {
      const std::int64_t mib = ((plan_.workspace_bytes - 1) >> 20) + 1;
      throw Refusal(Status::kUnsupported, "it needs --workspace " + std::to_string(mib));
    }
    return plan_.workspace_bytes;
  }

  void load() override {
    stage_.workspace(plan_.workspace_bytes);
    stage_.memory(stage_.convolution.result(), layout_).fill(0xff);
  }

  double run_us(std::int64_t calls) override {
    std::array<void*, 3> tensors{};
    for (const Tensor tensor : kTensors)
      tensors[ordinal(tensor)] = stage_.memory(tensor, layout_).address();
    void* const workspace = stage_.workspace(plan_.workspace_bytes);
    return repeat_us({stage_.library.convolver(plan_, tensors, workspace)}, calls);
  }

  std::string result() override {
    const Tensor tensor = stage_.convolution.result();
    if (layout_ != Layout::kNhwc && stage_.needs_converting(tensor))
      stage_.gpu.time_us(stage_.transposer(tensor, Layout::kNhwc));
    return stage_.memory(tensor, Layout::kNhwc).read();
  }

  std::string conversion_name(Layout plain) override {
    return converted(plain).empty() ? "" : std::string(name_of(layout_));
  }

  double convert_us(Layout plain, std::int64_t calls) override {
    std::vector<Library::Launcher> transposers;
    for (const Tensor tensor : converted(plain)) {
      const bool is_written = tensor == stage_.convolution.result();
      transposers.push_back(stage_.transposer(tensor, is_written ? plain : layout_));
    }
    return repeat_us(transposers, calls);
  }

 private:
  std::vector<Tensor> converted(Layout plain) const {
    std::vector<Tensor> tensors;
    for (const Tensor tensor : {Tensor::kInput, Tensor::kOutput}) {
      if (plain != layout_ && stage_.needs_converting(tensor)) tensors.push_back(tensor);
    }
    return tensors;
  }

  double repeat_us(const std::vector<Library::Launcher>& launchers, std::int64_t calls) const {
    return stage_.gpu.time_us([&] {
      for (std::int64_t call = 0; call < calls; ++call) {
        for (const Library::Launcher& launch : launchers) launch();
      }
    });
  }

  Stage& stage_;
  const Settings& settings_;
  Layout layout_;
  EngineConfig config_;
  Plan plan_;
};

class GpuWorkbench final : public Workbench {
 public:
  GpuWorkbench(const Gpu& gpu, const Library& library, const Settings& settings,
               const Convolution& convolution)
      : stage_(gpu, library, convolution), settings_(settings) {}

  Candidates candidates(Layout layout) override {
    return list(layout, {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_B});
  }
  Candidates fallbacks(Layout layout) override { return list(layout, {CUDNN_HEUR_MODE_FALLBACK}); }

 private:
  Candidates list(Layout layout, std::initializer_list<cudnnBackendHeurMode_t> modes) {
    Candidates found;
    if (layout == Layout::kBlocked) return found;
    for (const cudnnBackendHeurMode_t mode : modes) {
      for (EngineConfig& config : ranked(layout, mode)) {
        if (is_allowed(config))
          found.push_back(std::make_unique<Engine>(stage_, settings_, layout, std::move(config)));
      }
    }
    return found;
  }

  std::vector<EngineConfig> ranked(Layout layout, cudnnBackendHeurMode_t mode) const {
    const Library& library = stage_.library;
    try {
      return library.engine_configs(library.operation_graph(stage_.convolution, layout), mode);
    } catch (const Refusal& refusal) {
      // Another layout or mode may still have engines. Mode B takes no 3-D, grouped or dilated
      // convolution, and the header does not say with which status it refuses them.
      if (refusal.status != Status::kUnsupported && mode != CUDNN_HEUR_MODE_B) throw;
      return {};
    }
  }

  // No framework lets an engine round its inputs to a smaller type, TF32 apart.
  bool is_allowed(const EngineConfig& config) const {
    const bool is_tf32 = stage_.convolution.precision == Precision::kFloat32 &&
                         has_note(config, CUDNN_NUMERICAL_NOTE_TENSOR_CORE);
    return !has_note(config, CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS) &&
           (settings_.tf32 || !is_tf32);
  }

  Stage stage_;
  const Settings& settings_;
};

class GpuBackend final : public Backend {
 public:
  explicit GpuBackend(const BackendRequest& request)
      : settings_(request.settings), gpu_(settings_.gpu), library_(request.libraries) {}

  Identity identity() const override {
    return {gpu_.description(), library_.version(), library_.path()};
  }

  // Few engines pad unevenly, so TensorFlow pads the input by the difference first.
  Convolution as_run(const Convolution& convolution) const override {
    Convolution padded = convolution;
    for (Axis& axis : padded.axes) {
      axis.size += std::abs(axis.after - axis.before);
      axis.before = axis.after = std::min(axis.before, axis.after);
    }
    if (const std::string fault = padded.fault(); !fault.empty())
      throw Refusal(Status::kUnsupported, fault);
    return padded;
  }

  std::unique_ptr<Workbench> workbench(const Convolution& convolution) override {
    return std::make_unique<GpuWorkbench>(gpu_, library_, settings_, convolution);
  }

 private:
  Settings settings_;
  Gpu gpu_;
  Library library_;
};

std::unique_ptr<Backend> open_gpu(const BackendRequest& request) {
  return std::make_unique<GpuBackend>(request);
}

}  // namespace
}  // namespace opscope::tune::cudnn

int main() { return opscope::tune::serve_request(opscope::tune::cudnn::open_gpu); }
