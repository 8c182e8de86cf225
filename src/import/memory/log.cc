#include "import/memory/log.h"

#include <re2/re2.h>

#include <algorithm>

#include "base/text/text.h"
#include "base/text/unicode.h"
#include "import/memory/bfc_dump.h"
#include "import/memory/sizes.h"
#include "import/reader.h"

namespace opscope {
namespace {

// A pattern in which SIZE captures a size.
class Pattern {
 public:
  explicit Pattern(std::string_view text)
      : pattern_(replace_all(text, "SIZE", R"((\d[\d.]*(?: ?[KMGTPE](?:iB)?\b| ?B\b| bytes)?))"),
                 RE2::Latin1) {}

  template <class... Captures>
  bool find(std::string_view line, Captures*... captures) const {
    return RE2::PartialMatch(line, pattern_, captures...);
  }

  std::string text_in(std::string_view line) const {
    std::string text;
    return find(line, &text) ? to_valid_utf8(text) : "";
  }

  std::optional<std::int64_t> size_in(std::string_view line) const {
    return parse_size(text_in(line));
  }

 private:
  RE2 pattern_;
};

// What opens a failure. Each demands a figure, so that code and prose about them are passed over.
const Pattern& failure_pattern() {
  static const Pattern kFailure(
      R"([Rr]an out of memory trying to allocate \d|OOM when allocating tensor with shape ?\[\d|)"
      R"((?:CUDA|HIP|XPU) out of memory\. Tried to allocate (?:more than )?\d|)"
      R"(CPUAllocator: [^\n]{0,40}you tried to allocate \d|)"
      R"(Out of memory (?:while trying to allocate|allocating) \d|)"
      R"(Failed to allocate request for \d|Used [\d.]+[KMGT] of [\d.]+[KMGT] hbm|)"
      R"(Attempting to (?:allocate|reserve) \d[^\n]{0,60}That was not possible)");
  return kFailure;
}

// One failure is logged by the allocator, then by the op, then by each layer that passes it up.
bool is_same_request(std::optional<std::int64_t> a, std::optional<std::int64_t> b) {
  constexpr std::int64_t kRounding = 256;
  constexpr std::int64_t kPrintedParts = 100;
  return a && b && std::abs(*a - *b) <= std::max(kRounding, *a / kPrintedParts);
}

// Text that is cut in "16.00MiB" must not read as 16 bytes.
std::string_view without_cut_figure(std::string_view last_line) {
  static const Pattern kFigure(R"([ \[,](\d[\d.]* ?(?:[KMGTPE]i)?)$)");
  static const RE2 kOrdinal(R"((?i)\b(?:[GX]PU|device|rank|step|epoch|batch|line) \d+$)",
                            RE2::Latin1);
  if (RE2::PartialMatch(last_line, kOrdinal)) return last_line;
  last_line.remove_suffix(kFigure.text_in(last_line).size());
  return last_line;
}

class LogReader {
 public:
  explicit LogReader(Reading& reading) : reading_(reading) {}

  void read(std::string_view text) {
    for (size_t at = 0; at < text.size();) {
      std::string_view line = before_first(text.substr(at), "\n");
      at += line.size() + 1;
      ++line_number_;
      // A progress bar ends its lines with a bare CR, and so do some terminals' captures.
      const size_t end = line.find_last_not_of(" \t\r") + 1;
      if (const size_t last = line.substr(0, end).rfind('\r'); last != std::string_view::npos) {
        for (const std::string_view part : split(line.substr(0, last), "\r")) {
          if (!trim(part).empty()) add(trim(part));
        }
        line.remove_prefix(last + 1);
      }
      if (at > text.size()) {
        add_unended(line);
      } else {
        add(trim(line));
      }
    }
    if (is_cut_short_) reading_.faults.truncated.add(text.size());
    finish();
  }

 private:
  struct Entry {
    MemoryFailure failure;
    BfcDump dump;
  };

  // Pasted text often lacks its last newline, so that alone is no sign of a cut.
  void add_unended(std::string_view line) {
    const std::string_view whole = without_cut_figure(line);
    const bool tells_of_failure = failure_pattern().find(line);
    if (tells_of_failure && contains(whole, "with shape") &&
        !contains(after_last(whole, "with shape"), "]")) {
      is_cut_short_ = true;
      return;
    }
    is_unended_ = true;
    add(trim(whole));
    is_cut_short_ = is_cut_short_ || (tells_of_failure && whole != line);
  }

  void add(std::string_view line) {
    static const RE2 kColour(R"(\x1b\[[\d;]*m)", RE2::Latin1);
    std::string plain;
    if (contains(line, "\x1b")) {
      plain = line;
      RE2::GlobalReplace(&plain, kColour, "");
      line = trim(plain);
    }
    note_framework(line);
    if (failure_pattern().find(line)) {
      if (!add_allocator_line(line) && !add_tensor_line(line) && !add_pytorch_line(line)) {
        add_xla_line(line);
      }
      add_op(line);
      is_cut_short_ = false;
      return;
    }
    // The earliest versions name the request only after the dump.
    if (BfcDump::begins_with(line) && (!dumping_ || entries_[*dumping_].dump.has_begun())) {
      dumping_ = entries_.size();
      open({});
    }
    if (dumping_ && entries_[*dumping_].dump.add(line)) {
      is_cut_short_ = !entries_[*dumping_].dump.has_ended();
      return;
    }
    if (!latest_) return;
    add_op(line);
    add_planned_buffer(line);
  }

  void note_framework(std::string_view line) {
    if (contains(line, "jax") && contains_any(line, {"jaxlib", "jax.errors", "/jax/_src/"})) {
      reading_.profile().framework = Framework::kJax;
    }
  }

  void assume(Framework framework) {
    Framework& known = reading_.profile().framework;
    if (known == Framework::kUnknown) known = framework;
  }

  MemoryFailure& open(MemoryFailure failure) {
    failure.line = line_number_;
    if (!failure.is_harmless) latest_ = entries_.size();
    lists_buffers_ = false;
    return entries_.emplace_back(Entry{std::move(failure)}).failure;
  }

  // The recent failure that a line repeats, else a new one.
  MemoryFailure& failure_of(std::optional<std::int64_t> request, const std::string& allocator) {
    constexpr size_t kLookBack = 64;
    for (size_t i = entries_.size(); i-- > 0 && entries_.size() - i <= kLookBack;) {
      MemoryFailure& earlier = entries_[i].failure;
      const bool may_be_same = allocator.empty() || earlier.allocator.empty() ||
                               earlier.allocator == allocator ||
                               (is_unended_ && earlier.allocator.starts_with(allocator));
      if (earlier.is_harmless || !may_be_same ||
          !is_same_request(earlier.requested_bytes, request)) {
        continue;
      }
      if (earlier.allocator.empty()) earlier.allocator = allocator;
      latest_ = i;
      return earlier;
    }
    return open({.allocator = allocator, .requested_bytes = request});
  }

  bool add_allocator_line(std::string_view line) {
    static const Pattern kRequest("[Rr]an out of memory trying to allocate SIZE");
    static const Pattern kName(R"(Allocator \(([^)]+)\))");
    static const Pattern kRounded(R"(\(rounded to SIZE\))");
    static const Pattern kOp(R"(requested by op (\S+))");
    if (!kRequest.find(line)) return false;
    const auto request = kRounded.find(line) ? kRounded.size_in(line) : kRequest.size_in(line);
    if (dumping_ && contains(line, "See logs for memory state")) {
      entries_[*dumping_].failure.requested_bytes = request;
      return true;
    }
    const bool is_harmless = contains(line, "not a failure");
    if (!is_harmless) dumping_ = entries_.size();
    open({.allocator = kName.text_in(line),
          .is_harmless = is_harmless,
          .requested_bytes = request,
          .op = kOp.text_in(line)});
    return true;
  }

  bool add_tensor_line(std::string_view line) {
    static const Pattern kShape(R"(OOM when allocating tensor with shape ?(\[[\d, ]*\]))");
    static const Pattern kType(R"(\] and type (\w+))");
    static const Pattern kName(R"(by allocator (\w+))");
    const std::string shape = kShape.text_in(line);
    if (shape.empty()) return false;
    assume(Framework::kTensorFlow);
    const std::string dtype = kType.text_in(line);
    const std::optional<std::int64_t> bytes = tensor_bytes(dtype, shape);
    const bool is_of_latest =
        !bytes && latest_ &&
        (entries_[*latest_].failure.shape.empty() || entries_[*latest_].failure.shape == shape);
    MemoryFailure& failure =
        is_of_latest ? entries_[*latest_].failure : failure_of(bytes, kName.text_in(line));
    failure.shape = shape;
    if (bytes || failure.dtype.empty()) failure.dtype = dtype;
    return true;
  }

  bool add_pytorch_line(std::string_view line) {
    static const Pattern kRequest("[Tt]ried to allocate (?:more than )?SIZE");
    static const Pattern kGpu(R"(GPU (\d+))");
    static const Pattern kCapacity("total capaci?ty of SIZE");
    static const Pattern kOldCapacity("SIZE total capacity");
    static const Pattern kFree("SIZE (?:is )?free");
    static const Pattern kInUse("SIZE (?:already allocated|is allocated by PyTorch)");
    static const Pattern kPool("SIZE reserved in total");
    static const Pattern kSpare("SIZE (?:is reserved by PyTorch but unallocated|cached)");
    if (!kRequest.find(line)) return false;
    assume(Framework::kPyTorch);
    const std::string gpu = kGpu.text_in(line);
    MemoryFailure& failure =
        failure_of(kRequest.size_in(line),
                   contains(line, "CPUAllocator") ? "CPU" : "GPU:" + (gpu.empty() ? "0" : gpu));
    if (failure.in_use_bytes) return true;
    failure.capacity_bytes = (kCapacity.find(line) ? kCapacity : kOldCapacity).size_in(line);
    failure.device_free_bytes = kFree.size_in(line);
    failure.in_use_bytes = kInUse.size_in(line);
    failure.pool_bytes = kPool.size_in(line);
    if (const auto spare = kSpare.size_in(line); spare && failure.in_use_bytes) {
      failure.pool_bytes = *failure.in_use_bytes + *spare;
    }
    return true;
  }

  void add_xla_line(std::string_view line) {
    static const Pattern kRequest(
        "(?:trying to allocate|memory allocating|request for|Attempting to \\w+|Used) SIZE");
    static const Pattern kCapacity(R"( of SIZE hbm)");
    static const Pattern kFree("There are SIZE free");
    static const Pattern kLargest("contiguous region of free memory is SIZE");
    const bool is_tpu = contains_any(line, {" hbm", "That was not possible"});
    MemoryFailure& failure = failure_of(kRequest.size_in(line), is_tpu ? "TPU" : "");
    if (contains(line, "Out of memory allocating") && failure.allocator.empty()) {
      failure.allocator = "CPU";
    }
    if (!is_tpu) return;
    failure.capacity_bytes = kCapacity.size_in(line);
    failure.device_free_bytes = kFree.size_in(line);
    failure.largest_free_bytes = kLargest.size_in(line);
  }

  // An exception names its op on its own line, or just below.
  void add_op(std::string_view line) {
    static const Pattern kOp(R"((?:\[Op:|\[\[\{\{node |\[\[node |\[\[Node: )([^\s\]}]+))");
    if (!latest_ || !contains(line, "[")) return;
    MemoryFailure& failure = entries_[*latest_].failure;
    if (failure.op.empty() && !failure.shape.empty()) failure.op = kOp.text_in(line);
  }

  void add_planned_buffer(std::string_view line) {
    static const Pattern kSize(R"((?:^|\s)Size: SIZE)");
    static const Pattern kOp(R"re(Operator: .*?op_name="([^"]*)")re");
    static const Pattern kLabel(R"(XLA [Ll]abel: (\S+))");
    static const Pattern kShape(R"((?:Shape|Subshape): \(?(\w+)(\[[\d,]*\]))");
    std::vector<MemoryFailure::Holding>& planned = entries_[*latest_].failure.planned;
    // The exception repeats the list that was logged.
    if (contains_any(line, {"Peak buffers:", "Largest program allocations"})) {
      lists_buffers_ = planned.empty();
    }
    if (!lists_buffers_) return;
    if (const auto bytes = kSize.size_in(line)) planned.push_back({.bytes_each = *bytes});
    if (planned.empty()) return;
    MemoryFailure::Holding& buffer = planned.back();
    if (kOp.find(line)) buffer.op = kOp.text_in(line);
    if (buffer.op.empty()) {
      buffer.op = contains(line, "Entry Parameter") ? "(argument)" : kLabel.text_in(line);
    }
    if (buffer.shape.empty()) kShape.find(line, &buffer.dtype, &buffer.shape);
  }

  void finish() {
    for (Entry& entry : entries_) {
      entry.dump.describe(entry.failure);
      if (entry.dump.has_begun() || entry.failure.is_harmless) assume(Framework::kTensorFlow);
      reading_.profile().memory_failures.push_back(std::move(entry.failure));
    }
  }

  Reading& reading_;
  std::vector<Entry> entries_;
  std::optional<size_t> latest_;   // The real failure that was last spoken of.
  std::optional<size_t> dumping_;  // The one that a dump's lines belong to.
  bool lists_buffers_ = false;
  bool is_unended_ = false;    // The current line, whose last word may be part of one.
  bool is_cut_short_ = false;  // If the log ends here.
  std::int64_t line_number_ = 0;
};

}  // namespace

bool has_memory_failure(std::string_view text) { return failure_pattern().find(text); }

void read_memory_log(const Bytes& bytes, Reading& reading) {
  LogReader(reading).read(bytes.view());
}

const Reader kMemoryLogReader{.format = Format::kMemoryLog,
                              .name = "memory-log",
                              .syntax = Syntax::kLines,
                              .recognise =
                                  [](std::string_view head, Detection& detection) {
                                    detection.lacks_events = true;
                                    return has_memory_failure(head);
                                  },
                              .read = read_memory_log};

}  // namespace opscope
