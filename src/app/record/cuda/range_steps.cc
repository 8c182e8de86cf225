#include "app/record/cuda/range_steps.h"

#include <algorithm>
#include <queue>

#include "base/text/text.h"

namespace opscope {
namespace {

using Span = RangeSteps::Span;
using Ranges = std::vector<const ProcessTrace::Range*>;

// Steps that miss most of the launches would describe something else than the program.
constexpr double kLeastLaunchShare = 0.5;
// Ranges that hold nearly as much as the best one are told apart by their names.
constexpr double kNearlyAsMuch = 0.8;

// Leaves out those within another of the same thread.
Ranges outermost_of(const Ranges& ranges) {
  Ranges kept;
  HashMap<std::uint64_t, std::int64_t> covered_until;
  for (const ProcessTrace::Range* range : ranges) {
    if (!range->is_async) {
      std::int64_t& until = covered_until[range->thread];
      if (range->start_ns < until) continue;
      until = range->end_ns;
    }
    kept.push_back(range);
  }
  return kept;
}

std::vector<Span> spans_of(const Ranges& ranges) {
  std::vector<Span> spans;
  spans.reserve(ranges.size());
  for (const ProcessTrace::Range* range : ranges) spans.push_back({range->start_ns, range->end_ns});
  return spans;
}

std::int64_t most_at_once(const std::vector<Span>& spans) {
  std::priority_queue<std::int64_t, std::vector<std::int64_t>, std::greater<>> ends;
  std::int64_t most = 0;
  for (const Span& span : spans) {
    while (!ends.empty() && ends.top() <= span.start_ns) ends.pop();
    ends.push(span.end_ns);
    most = std::max(most, std::ssize(ends));
  }
  return most;
}

std::vector<Span> one_after_another(const std::vector<Span>& spans) {
  std::vector<Span> steps = spans;
  // The nth start and the nth end bound the same time as the ranges themselves do.
  std::ranges::sort(steps, {}, &Span::end_ns);
  for (size_t i = 0; i < steps.size(); ++i) {
    steps[i].start_ns = std::max(spans[i].start_ns, i == 0 ? 0 : steps[i - 1].end_ns);
    steps[i].end_ns = std::max(steps[i].end_ns, steps[i].start_ns + 1);
  }
  return steps;
}

// When the program's work began: its launches or, with no GPU, its ranges.
class WorkStarts {
 public:
  explicit WorkStarts(const ProcessTrace& trace) {
    HashSet<std::uint64_t> with_work;
    for (const ProcessTrace::Work& item : trace.work) with_work.insert(item.correlation);
    for (const ProcessTrace::Call& call : trace.calls) {
      if (with_work.contains(call.correlation)) add(call.thread, call.start_ns);
    }
    if (!all_.empty()) return;
    for (const ProcessTrace::Range& range : trace.ranges) add(range.thread, range.start_ns);
  }

  // What another thread does meanwhile counts only for ranges that belong to no thread.
  double share_inside(const Ranges& ranges) const {
    if (ranges.front()->is_async) return share_during(ranges);
    std::int64_t inside = 0;
    for (const ProcessTrace::Range* range : ranges) {
      const auto own = by_thread_.find(range->thread);
      if (own != by_thread_.end()) inside += count(own->second, range->start_ns, range->end_ns);
    }
    return static_cast<double>(inside) / static_cast<double>(all_.size());
  }

  double share_during(const Ranges& ranges) const {
    std::int64_t during = 0;
    for (const Span& span : one_after_another(spans_of(ranges))) {
      during += count(all_, span.start_ns, span.end_ns);
    }
    return static_cast<double>(during) / static_cast<double>(all_.size());
  }

 private:
  using Times = std::vector<std::int64_t>;

  void add(std::uint32_t thread, std::int64_t time_ns) {
    by_thread_[thread].push_back(time_ns);
    all_.push_back(time_ns);
  }

  static std::int64_t count(const Times& times, std::int64_t from_ns, std::int64_t until_ns) {
    return std::ranges::lower_bound(times, until_ns) - std::ranges::lower_bound(times, from_ns);
  }

  HashMap<std::uint64_t, Times> by_thread_;
  Times all_;
};

struct StepCandidate {
  std::string name;
  Ranges ranges;
  double share = 0;
};

// Of an epoch, its steps and their layers, each may hold every launch. A telling name decides, and
// failing that the outermost wins.
StepCandidate likeliest(std::vector<StepCandidate> candidates) {
  if (candidates.empty()) return {};
  const double best = std::ranges::max_element(candidates, {}, &StepCandidate::share)->share;
  return std::move(*std::ranges::max_element(candidates, {}, [&](const StepCandidate& candidate) {
    const bool is_telling =
        contains_any(to_lower(candidate.name), {"step", "iter", "request", "batch", "infer"}) &&
        !contains(to_lower(candidate.name), "norm");
    return std::tuple(candidate.share >= best * kNearlyAsMuch, is_telling,
                      -std::ssize(candidate.ranges), candidate.share,
                      -candidate.ranges.front()->start_ns);
  }));
}

StepCandidate choose_step_range(const ProcessTrace& trace, const Ranges& finished) {
  std::map<StringId, Ranges> by_type;
  for (const ProcessTrace::Range* range : finished) {
    by_type[trace.range_names[range->name].type].push_back(range);
  }
  const WorkStarts work(trace);
  std::vector<StepCandidate> candidates;
  for (const auto& [type, all] : by_type) {
    const std::string name(trace.strings[type]);
    Ranges ranges = outermost_of(all);
    // Ranges that are all open at once are the lives of a pool's threads.
    const bool repeats = std::ssize(ranges) > most_at_once(spans_of(ranges));
    if (!repeats || contains_any(to_lower(name), {"wait", "idle", "sleep"}) ||
        work.share_during(ranges) < kLeastLaunchShare) {
      continue;
    }
    const double share = work.share_inside(ranges);
    candidates.push_back({name, std::move(ranges), share});
  }
  return likeliest(std::move(candidates));
}

// A range of exactly that name wins over those that only contain it.
StepCandidate named_step_range(const ProcessTrace& trace, const Ranges& finished,
                               const std::string& wanted) {
  std::vector<int> match;
  match.reserve(trace.range_names.size());
  for (const ProcessTrace::RangeName& name : trace.range_names) {
    const StringPool& text = trace.strings;
    const bool is_exact = equals_any(wanted, {text[name.message], text[name.op], text[name.type]});
    match.push_back(is_exact ? 2 : contains(text[name.op], wanted) ? 1 : 0);
  }
  int best = 1;
  for (const ProcessTrace::Range* range : finished) best = std::max(best, match[range->name]);
  Ranges matching;
  std::ranges::copy_if(finished, std::back_inserter(matching),
                       [&](const auto* range) { return match[range->name] == best; });
  return {wanted, outermost_of(matching)};
}

}  // namespace

RangeSteps find_range_steps(const ProcessTrace& trace, const StepChoice& choice,
                            std::int64_t until_ns) {
  Ranges finished;
  for (const ProcessTrace::Range& range : trace.ranges) {
    if (range.is_finished && range.end_ns <= until_ns &&
        range.form != ProcessTrace::Range::Form::kMark) {
      finished.push_back(&range);
    }
  }
  const StepCandidate chosen = choice.name.empty() ? choose_step_range(trace, finished)
                                                   : named_step_range(trace, finished, choice.name);
  RangeSteps found{.name = chosen.name, .ranges = spans_of(chosen.ranges)};
  if (!choice.name.empty()) {
    // A program that ends during its warm-up leaves that.
    found.first_number = choice.skip < std::ssize(found.ranges) ? choice.skip : 0;
    found.ranges.erase(found.ranges.begin(), found.ranges.begin() + found.first_number);
    if (choice.count && *choice.count < std::ssize(found.ranges)) {
      found.ranges.resize(static_cast<size_t>(*choice.count));
    }
  }
  found.steps = one_after_another(found.ranges);
  found.most_at_once = most_at_once(found.ranges);
  return found;
}

}  // namespace opscope
