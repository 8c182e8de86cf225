// opscope-onednn: the back end of `opscope tune` for CPUs.

#include <sched.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <fstream>
#include <map>

#include "base/text/text.h"
#include "tune/measure/reference.h"
#include "tune/measure/serve.h"
#include "tune/onednn/library.h"

namespace opscope::tune::onednn {
namespace {

// The library's reference code takes about a second for this many.
constexpr double kMostReferenceMultiplications = 3e7;

// A tensor in one format.
struct Buffer {
  size_t number;
  Tensor tensor;
  Format format;
  Handle memory;
};

// Each tensor of a convolution, in every format that has been asked for.
class Buffers {
 public:
  Buffers(const Library& library, const Convolution& convolution)
      : library_(library), convolution_(convolution) {
    for (const Tensor tensor : kTensors) {
      const Buffer& first = add(tensor, library.format(convolution, tensor, Layout::kNhwc));
      if (tensor == convolution.result()) continue;
      const std::string bytes = operand_bytes(convolution, tensor);
      std::ranges::copy(bytes, library.map(first.memory).get());
    }
  }

  const Buffer& in_nhwc(Tensor tensor) const { return all_[ordinal(tensor)]; }

  const Buffer& in(const Format& format, Tensor tensor) {
    for (const Buffer& known : all_) {
      if (known.tensor == tensor && library_.are_equal(known.format, format)) return known;
    }
    const Buffer& added = add(tensor, format);
    if (tensor != convolution_.result()) library_.run_us({reorder(in_nhwc(tensor), added)}, 1);
    return added;
  }

  // Where both orders are the same, the library may still tell the formats apart.
  bool lies_as(const Buffer& buffer, Layout plain) const {
    const bool either = is_same_in_both_layouts(convolution_.dimensions(buffer.tensor));
    return std::ranges::any_of(kPlainLayouts, [&](Layout layout) {
      return (either || layout == plain) &&
             library_.are_equal(buffer.format,
                                library_.format(convolution_, buffer.tensor, layout));
    });
  }

  Call reorder(const Buffer& from, const Buffer& to) const {
    return library_.reorder_call(from.format, from.memory, to.format, to.memory);
  }

 private:
  const Buffer& add(Tensor tensor, const Format& format) {
    return all_.emplace_back(Buffer{all_.size(), tensor, format, library_.allocate(format)});
  }

  const Library& library_;
  const Convolution& convolution_;
  std::deque<Buffer> all_;
};

bool is_reference_code(const Implementation& implementation) {
  return implementation.name.starts_with("ref");
}

class Primitive final : public Candidate {
 public:
  Primitive(const Library& library, const Convolution& convolution, Buffers& buffers,
            Implementation implementation)
      : library_(library),
        convolution_(convolution),
        buffers_(buffers),
        implementation_(std::move(implementation)) {}

  std::string algorithm() const override { return implementation_.name; }

  std::int64_t set_up() override {
    if (is_reference_code(implementation_) &&
        convolution_.multiplications() > kMostReferenceMultiplications) {
      throw Refusal(Status::kSkipped, "oneDNN has only its slow reference code for this");
    }
    primitive_ = library_.primitive(implementation_.descriptor);
    return implementation_.scratch_bytes;
  }

  void load() override {
    std::array<Handle, 3> memories;
    for (const Tensor tensor : kTensors) memories[ordinal(tensor)] = own(tensor).memory;
    call_ = {Library::convolution_call(convolution_.pass, primitive_, memories)};
    const Buffer& result = own(convolution_.result());
    std::memset(library_.map(result.memory).get(), 0xff, library_.bytes_of(result.format));
  }

  double run_us(std::int64_t calls) override { return library_.run_us(call_, calls); }

  std::string result() override {
    const Buffer& computed = own(convolution_.result());
    const Buffer& plain = buffers_.in_nhwc(convolution_.result());
    if (&computed != &plain) library_.run_us({buffers_.reorder(computed, plain)}, 1);
    return {library_.map(plain.memory).get(), convolution_.bytes(convolution_.result())};
  }

  std::string conversion_name(Layout plain) override {
    std::string name;
    for (const Buffer* buffer : unlike(plain)) name += " " + std::to_string(buffer->number);
    return name;
  }

  double convert_us(Layout plain, std::int64_t calls) override {
    std::vector<Call>& reorders = conversions_[ordinal(plain)];
    if (reorders.empty()) {
      for (const Buffer* buffer : unlike(plain)) {
        const Tensor tensor = buffer->tensor;
        const Buffer& outside = buffers_.in(library_.format(convolution_, tensor, plain), tensor);
        reorders.push_back(tensor == convolution_.result() ? buffers_.reorder(*buffer, outside)
                                                           : buffers_.reorder(outside, *buffer));
      }
    }
    return library_.run_us(reorders, calls);
  }

 private:
  const Buffer& own(Tensor tensor) {
    return buffers_.in(implementation_.formats[ordinal(tensor)], tensor);
  }

  // Its activations that do not lie as in `plain`.
  std::vector<const Buffer*> unlike(Layout plain) {
    std::vector<const Buffer*> found;
    for (const Tensor tensor : {Tensor::kInput, Tensor::kOutput}) {
      if (!buffers_.lies_as(own(tensor), plain)) found.push_back(&own(tensor));
    }
    return found;
  }

  const Library& library_;
  const Convolution& convolution_;
  Buffers& buffers_;
  Implementation implementation_;
  Handle primitive_;
  std::vector<Call> call_;
  std::array<std::vector<Call>, 2> conversions_;
};

class CpuWorkbench final : public Workbench {
 public:
  CpuWorkbench(const Library& library, Convolution convolution)
      : library_(library), convolution_(std::move(convolution)), buffers_(library, convolution_) {}

  Candidates candidates(Layout layout) override {
    std::vector<Implementation> listed = list(layout);
    // Reference code is there to be right. It is worth timing only where it is what would run.
    if (!listed.empty())
      listed.erase(std::remove_if(listed.begin() + 1, listed.end(), is_reference_code),
                   listed.end());
    // Those that choose a plain layout are listed under that.
    if (layout == Layout::kBlocked)
      std::erase_if(listed, [&](const Implementation& each) { return is_plain(each); });
    Candidates candidates;
    std::map<std::string, int> namesakes;
    for (Implementation& each : listed) {
      if (const int count = ++namesakes[each.name]; count > 1)
        each.name += "#" + std::to_string(count);
      candidates.push_back(
          std::make_unique<Primitive>(library_, convolution_, buffers_, std::move(each)));
    }
    return candidates;
  }

 private:
  std::vector<Implementation> list(Layout layout) const {
    // The filter lies as each implementation likes.
    const Formats formats{library_.format(convolution_, Tensor::kInput, layout),
                          library_.format(convolution_, Tensor::kFilter, Layout::kBlocked),
                          library_.format(convolution_, Tensor::kOutput, layout)};
    std::vector<Implementation> listed =
        library_.implementations(convolution_, formats, Method::kAutomatic);
    // The automatic choice leaves Winograd out wherever it expects it to lose.
    for (Implementation& each :
         library_.implementations(convolution_, formats, Method::kWinograd)) {
      if (std::ranges::count(listed, each.name, &Implementation::name) == 0)
        listed.push_back(std::move(each));
    }
    return listed;
  }

  bool is_plain(const Implementation& implementation) const {
    return std::ranges::any_of(kPlainLayouts, [&](Layout plain) {
      return std::ranges::all_of(std::array{Tensor::kInput, Tensor::kOutput}, [&](Tensor tensor) {
        return buffers_.lies_as(
            {.tensor = tensor, .format = implementation.formats[ordinal(tensor)]}, plain);
      });
    });
  }

  const Library& library_;
  Convolution convolution_;
  Buffers buffers_;
};

// Arm's processors give no name, only the numbers of their maker and design.
std::string processor_name() {
  std::ifstream file("/proc/cpuinfo");
  std::map<std::string, std::string, std::less<>> fields;
  for (std::string line; std::getline(file, line) && !line.empty();) {
    const size_t colon = std::min(line.find(':'), line.size() - 1);
    fields.emplace(trim(line.substr(0, colon)), trim(line.substr(colon + 1)));
  }
  if (!fields.contains("model name"))
    return "CPU " + fields["CPU implementer"] + "/" + fields["CPU part"];
  // A virtual machine may call every generation by one name.
  return fields["model name"] + " (" + fields["cpu family"] + "/" + fields["model"] + ")";
}

// Returns how many cores are left.
int keep_to_cores(std::int64_t most) {
  cpu_set_t cores;
  if (::sched_getaffinity(0, sizeof cores, &cores) != 0) return 0;
  for (int core = CPU_SETSIZE - 1; most > 0 && CPU_COUNT(&cores) > most; --core)
    CPU_CLR(core, &cores);
  ::sched_setaffinity(0, sizeof cores, &cores);
  return CPU_COUNT(&cores);
}

class CpuBackend final : public Backend {
 public:
  explicit CpuBackend(const BackendRequest& request) : library_(request.libraries) {
    const std::int64_t wanted = request.settings.threads;
    if (library_.is_sequential()) return;
    if (library_.file().find("omp_get_max_threads") == nullptr) {
      // TBB starts a thread for each core that it may use.
      threads_ = keep_to_cores(wanted);
      return;
    }
    int (*get_threads)() = library_.file()["omp_get_max_threads"];
    void (*set_threads)(int) = library_.file()["omp_set_num_threads"];
    if (const int cores = keep_to_cores(0); wanted > 0)
      set_threads(static_cast<int>(cores > 0 ? std::min<std::int64_t>(wanted, cores) : wanted));
    threads_ = get_threads();
  }

  Identity identity() const override {
    std::string device = processor_name() + ", " + library_.instruction_set() + ", " +
                         std::to_string(threads_) + (threads_ == 1 ? " thread" : " threads");
    // These change which code runs, so results with and without them must not be mixed.
    for (const char* name : {"ONEDNN_DEFAULT_FPMATH_MODE", "DNNL_DEFAULT_FPMATH_MODE",
                             "ONEDNN_CPU_ISA_HINTS", "DNNL_CPU_ISA_HINTS"}) {
      if (const char* value = std::getenv(name)) device += std::string(", ") + name + "=" + value;
    }
    return {device, library_.version(), library_.file().path()};
  }

  std::unique_ptr<Workbench> workbench(const Convolution& convolution) override {
    return std::make_unique<CpuWorkbench>(library_, convolution);
  }

 private:
  Library library_;
  int threads_ = 1;
};

std::unique_ptr<Backend> open_cpu(const BackendRequest& request) {
  return std::make_unique<CpuBackend>(request);
}

}  // namespace
}  // namespace opscope::tune::onednn

int main() { return opscope::tune::serve_request(opscope::tune::onednn::open_cpu); }
