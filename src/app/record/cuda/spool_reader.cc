#include "app/record/cuda/spool_reader.h"

#include <cxxabi.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <memory>
#include <ranges>

#include "base/text/text.h"
#include "base/text/unicode.h"

namespace opscope {
namespace {

using spool::Head;
using spool::Type;

// Zeros where the bytes run out.
template <class Fixed>
Fixed fixed_part(std::string_view bytes) {
  Fixed fixed{};
  std::memcpy(&fixed, bytes.data(), std::min(sizeof(fixed), bytes.size()));
  return fixed;
}

template <class Fixed>
std::string_view text_after(std::string_view record) {
  const std::string_view padded = record.substr(std::min(sizeof(Fixed), record.size()));
  return padded.substr(0, padded.find('\0'));
}

struct SpoolChunk {
  std::uint32_t thread;
  std::string thread_name;
  std::string_view records;
};

// In the order of their making, so a thread's records are in order too.
std::vector<SpoolChunk> chunks_of(std::string_view bytes) {
  std::vector<SpoolChunk> chunks;
  for (size_t at = spool::kBlockBytes; at + spool::kBlockBytes <= bytes.size();) {
    const std::string_view rest = bytes.substr(at);
    // Its size comes first in the file, and last from the writer.
    const auto size = fixed_part<std::uint32_t>(rest);
    std::atomic_thread_fence(std::memory_order_acquire);
    if (size == 0 || size % spool::kBlockBytes != 0) {
      at += spool::kBlockBytes;
      continue;
    }
    const auto chunk = fixed_part<spool::Chunk>(rest);
    const std::string name(chunk.thread_name.begin(), std::ranges::find(chunk.thread_name, '\0'));
    chunks.push_back({static_cast<std::uint32_t>(chunk.thread), name,
                      rest.substr(0, size).substr(sizeof(chunk), chunk.used)});
    at += size;
  }
  std::atomic_thread_fence(std::memory_order_acquire);
  return chunks;
}

// False if it had to stop early.
template <class Visit>
bool for_each_record(std::string_view records, Visit visit) {
  while (!records.empty()) {
    const auto head = fixed_part<Head>(records);
    if (head.bytes < sizeof(Head) || head.bytes > records.size()) return false;
    visit(head, records.substr(0, head.bytes));
    records.remove_prefix(head.bytes);
  }
  return true;
}

std::string demangled(std::string_view name) {
  std::string mangled(name);
  // It would also turn a kernel named "f" into "float".
  if (!name.starts_with("_Z")) return mangled;
  const std::unique_ptr<char, decltype(&std::free)> text(
      abi::__cxa_demangle(mangled.c_str(), nullptr, nullptr, nullptr), std::free);
  return text ? text.get() : mangled;
}

// "request 17" gives "request N"; "conv2" and "3x3" stay as they are.
std::string without_numbers(std::string_view name) {
  const auto is_alphanumeric = [](char c) { return c != '_' && is_word(c); };
  std::string general;
  while (!name.empty()) {
    const auto length = std::max<size_t>(
        static_cast<size_t>(std::ranges::find_if_not(name, is_alphanumeric) - name.begin()), 1);
    const std::string_view word = name.substr(0, length);
    general += std::ranges::all_of(word, is_digit) ? "N" : word;
    name.remove_prefix(length);
  }
  return general;
}

std::string_view name_of_memory(spool::Memory memory) {
  constexpr std::array kNames{"unknown", "pageable", "pinned", "device", "array", "managed"};
  const auto index = static_cast<size_t>(memory);
  return kNames[index < kNames.size() ? index : 0];
}

class SpoolReader {
 public:
  explicit SpoolReader(std::string_view bytes) : chunks_(chunks_of(bytes)) {
    trace_.header = header_of_spool(bytes).value_or(spool::Header{});
  }

  ProcessTrace read(std::int64_t until_ns, std::int64_t alive_ns) && {
    // A name may be in any thread's chunk.
    for (const SpoolChunk& chunk : chunks_) {
      for_each_record(chunk.records, [&](const Head& head, auto record) { name(head, record); });
    }
    for (const SpoolChunk& chunk : chunks_) {
      trace_.thread_names[chunk.thread] = to_valid_utf8(chunk.thread_name);
      thread_ = chunk.thread;
      state_ = &threads_[thread_];
      if (!for_each_record(chunk.records, [&](auto& head, auto record) { add(head, record); })) {
        ++trace_.damaged_chunks;
      }
    }
    for (const auto& [thread, name] : given_thread_names_) trace_.thread_names[thread] = name;
    end_started_ranges();
    link_copies_to_runtime_calls();
    const spool::Header& header = trace_.header;
    trace_.keep_only(std::max(header.start_ns, header.created_ns),
                     std::min({until_ns, header.stop_ns, std::max(alive_ns, latest_ns_)}));
    sort_by_start(trace_.ranges);
    sort_by_start(trace_.calls);
    sort_by_start(trace_.work);
    trace_.find_async_ranges();
    return std::move(trace_);
  }

 private:
  using Range = ProcessTrace::Range;
  using Work = ProcessTrace::Work;

  struct Pushed {
    size_t range;
    std::uint8_t depth;
  };
  struct ThreadState {
    std::map<std::uint32_t, std::vector<Pushed>> open_in_domain;
    spool::Details details{};
  };
  struct End {
    std::int64_t time_ns;
    std::uint32_t thread;
  };

  template <class Event>
  static void sort_by_start(std::vector<Event>& events) {
    std::ranges::stable_sort(events, [](const Event& a, const Event& b) {
      return std::pair(a.start_ns, b.end_ns) < std::pair(b.start_ns, a.end_ns);
    });
  }

  StringId intern(std::string_view text) { return trace_.strings.intern(to_valid_utf8(text)); }

  StringId text_of(std::uint32_t name) {
    const auto found = names_.find(name);
    return found == names_.end() ? intern("(name lost)") : found->second;
  }

  void name(const Head& head, std::string_view record) {
    if (head.type == Type::kName) {
      names_[head.name] = intern(demangled(text_after<Head>(record)));
    } else if (head.type == Type::kThreadName) {
      given_thread_names_[head.name] = to_valid_utf8(text_after<Head>(record));
    } else if (head.type == Type::kCategoryName) {
      categories_[{head.name, fixed_part<spool::Numbered>(record).number}] =
          intern(text_after<spool::Numbered>(record));
    }
  }

  void add(const Head& head, std::string_view record) {
    latest_ns_ = std::max(latest_ns_, head.time_ns);
    switch (head.type) {
      case Type::kPush:
        state_->open_in_domain[head.name].push_back({trace_.ranges.size(), head.depth});
        begin(head, text_after<Head>(record), Range::Form::kPushed);
        break;
      case Type::kPop:
        pop(head);
        break;
      case Type::kMark:
        finish(begin(head, text_after<Head>(record), Range::Form::kMark), head.time_ns, true);
        break;
      case Type::kRangeStart:
        started_.emplace_back(fixed_part<spool::Numbered>(record).number, trace_.ranges.size());
        begin(head, text_after<spool::Numbered>(record), Range::Form::kStarted);
        break;
      case Type::kRangeEnd:
        ends_.try_emplace(fixed_part<spool::Numbered>(record).number, End{head.time_ns, thread_});
        break;
      case Type::kDetails:
        state_->details = fixed_part<spool::Details>(record);
        break;
      case Type::kThreadExit:
        end_thread(head.time_ns, text_after<Head>(record));
        break;
      case Type::kCall:
        add_call(fixed_part<spool::Call>(record));
        break;
      case Type::kKernel:
        add_kernel(fixed_part<spool::Kernel>(record));
        break;
      case Type::kTransfer:
        add_transfer(fixed_part<spool::Transfer>(record));
        break;
      case Type::kDevice:
        trace_.devices[head.name] = {fixed_part<spool::Device>(record),
                                     to_valid_utf8(text_after<spool::Device>(record))};
        break;
      default:
        break;
    }
  }

  std::uint32_t range_name(std::uint32_t domain, std::string_view message) {
    const std::uint64_t key = std::uint64_t{domain} << 32 | raw_messages_.intern(message);
    const auto [entry, is_new] =
        range_names_.try_emplace(key, static_cast<std::uint32_t>(trace_.range_names.size()));
    if (!is_new) return entry->second;
    ProcessTrace::RangeName name{.message = intern(message.empty() ? "(unnamed)" : message),
                                 .domain = domain == 0 ? 0 : text_of(domain)};
    const std::string scope =
        name.domain == 0 ? "" : std::string(trace_.strings[name.domain]) + "/";
    name.op = intern(scope + std::string(trace_.strings[name.message]));
    name.type = intern(scope + without_numbers(trace_.strings[name.message]));
    trace_.range_names.push_back(name);
    return entry->second;
  }

  Range& begin(const Head& head, std::string_view message, Range::Form form) {
    Range range{.start_ns = head.time_ns,
                .end_ns = spool::kNever,
                .thread = thread_,
                .name = range_name(head.name, message),
                .form = form};
    if (const auto details = std::exchange(state_->details, {});
        details.head.time_ns == head.time_ns) {
      range.payload = details.payload;
      range.payload_type = details.payload_type;
      if (details.category != 0) {
        const auto named = categories_.find({head.name, details.category});
        range.category =
            named == categories_.end() ? intern(std::to_string(details.category)) : named->second;
      }
    }
    return trace_.ranges.emplace_back(range);
  }

  static void finish(Range& range, std::int64_t time_ns, bool is_finished) {
    range.end_ns = std::max(time_ns, range.start_ns);
    range.is_finished = is_finished;
  }

  // One whose push came before the window has nothing to end.
  void pop(const Head& head) {
    std::vector<Pushed>& open = state_->open_in_domain[head.name];
    // Depths repeat after this many, so its push is no further back.
    const auto last = open.rbegin() + std::min<std::ptrdiff_t>(std::ssize(open), UINT8_MAX + 1);
    const auto pushed = std::ranges::find(open.rbegin(), last, head.depth, &Pushed::depth);
    if (pushed == last) return;
    for (auto lost = open.rbegin(); lost != pushed; ++lost) {
      finish(trace_.ranges[lost->range], head.time_ns, false);
    }
    finish(trace_.ranges[pushed->range], head.time_ns, true);
    open.erase(std::prev(pushed.base()), open.end());
  }

  // The ranges stay open, for a destructor that runs after the tracer's.
  void end_thread(std::int64_t time_ns, std::string_view name) {
    trace_.thread_names[thread_] = to_valid_utf8(name);
    for (const auto& [domain, open] : state_->open_in_domain) {
      for (const Pushed& pushed : open) {
        Range& range = trace_.ranges[pushed.range];
        finish(range, std::min(time_ns, range.end_ns), false);
      }
    }
  }

  void end_started_ranges() {
    for (const auto& [id, index] : started_) {
      const auto end = ends_.find(id);
      if (end == ends_.end()) continue;
      Range& range = trace_.ranges[index];
      finish(range, end->second.time_ns, true);
      range.is_async = end->second.thread != range.thread;
    }
  }

  void add_call(const spool::Call& call) {
    latest_ns_ = std::max(latest_ns_, call.end_ns);
    trace_.calls.push_back({call.head.time_ns, std::max(call.end_ns, call.head.time_ns),
                            call.thread, call.correlation, text_of(call.head.name)});
  }

  void add_work(const Head& head, const spool::Work& work, Work::Form form,
                const std::string& details) {
    if (work.runtime_correlation != 0) {
      runtime_correlations_.emplace_back(trace_.work.size(), work.runtime_correlation);
    }
    trace_.work.push_back({head.time_ns, work.end_ns, work.device, work.stream, work.correlation,
                           text_of(head.name), trace_.strings.intern(details), form});
  }

  void add_kernel(const spool::Kernel& kernel) {
    add_work(kernel.head, kernel.work, Work::Form::kKernel,
             fmt::format("regs:{} static_shared:{} dynamic_shared:{} grid:{} block:{}",
                         kernel.registers, kernel.static_shared_bytes, kernel.dynamic_shared_bytes,
                         fmt::join(kernel.grid, ","), fmt::join(kernel.block, ",")));
  }

  void add_transfer(const spool::Transfer& transfer) {
    const std::string_view to = name_of_memory(transfer.destination);
    if (transfer.is_memset != 0) {
      add_work(transfer.head, transfer.work, Work::Form::kMemset,
               fmt::format("kind:{} num_bytes:{} async:{}", to, transfer.bytes, transfer.is_async));
    } else {
      add_work(transfer.head, transfer.work, Work::Form::kCopy,
               fmt::format("kind_src:{} kind_dst:{} size:{} async:{}",
                           name_of_memory(transfer.source), to, transfer.bytes, transfer.is_async));
    }
  }

  // CUPTI may report only the runtime's call, and not the driver's beneath it.
  void link_copies_to_runtime_calls() {
    if (runtime_correlations_.empty()) return;
    HashSet<std::uint64_t> known;
    for (const ProcessTrace::Call& call : trace_.calls) known.insert(call.correlation);
    for (const auto& [index, correlation] : runtime_correlations_) {
      if (known.contains(correlation)) trace_.work[index].correlation = correlation;
    }
  }

  std::vector<SpoolChunk> chunks_;
  ProcessTrace trace_;
  std::int64_t latest_ns_ = 0;

  HashMap<std::uint64_t, StringId> names_;
  std::map<std::uint32_t, std::string> given_thread_names_;
  std::map<std::pair<std::uint32_t, std::uint64_t>, StringId> categories_;
  StringPool raw_messages_;
  HashMap<std::uint64_t, std::uint32_t> range_names_;

  std::map<std::uint32_t, ThreadState> threads_;
  std::uint32_t thread_ = 0;
  ThreadState* state_ = nullptr;
  std::vector<std::pair<std::uint64_t, size_t>> started_;
  HashMap<std::uint64_t, End> ends_;
  std::vector<std::pair<size_t, std::uint32_t>> runtime_correlations_;
};

}  // namespace

std::optional<spool::Header> header_of_spool(std::string_view spool) {
  if (spool.size() < spool::kBlockBytes || fixed_part<std::uint64_t>(spool) != spool::kMagic) {
    return std::nullopt;
  }
  std::atomic_thread_fence(std::memory_order_acquire);
  auto header = fixed_part<spool::Header>(spool);
  for (std::int64_t* time_ns : {&header.created_ns, &header.start_ns, &header.stop_ns}) {
    *time_ns = std::max<std::int64_t>(*time_ns, 0);
  }
  header.program.back() = header.cupti_failure.back() = '\0';
  return header;
}

std::uint64_t recorded_bytes(std::string_view spool) {
  std::uint64_t bytes = 0;
  for (const SpoolChunk& chunk : chunks_of(spool)) bytes += chunk.records.size();
  return bytes;
}

ProcessTrace read_spool(std::string_view spool, std::int64_t until_ns, std::int64_t alive_ns) {
  return SpoolReader(spool).read(until_ns, alive_ns);
}

}  // namespace opscope
