#include <algorithm>
#include <functional>
#include <set>

#include "base/error.h"
#include "base/text/text.h"
#include "base/text/units.h"
#include "tune/workload.h"

namespace opscope::tune {
namespace {

// At a second each, more would be a slip of the finger.
constexpr size_t kMostCombinations = 10'000;

void check_combinations(size_t count) {
  if (count <= kMostCombinations) return;
  throw Error("that is more than {} convolutions. Give the ranges a step, as in 32:512:32.",
              format_count(kMostCombinations));
}

// Builds every combination, one flag at a time.
class Sweep {
 public:
  explicit Sweep(const Flags& flags) : flags_(flags) {
    if (const auto precision = named<Precision>(kPrecisionNames, text_of("dtype")))
      all_.front().precision = *precision;
    const size_t rank = std::max<size_t>(split(text_of("size"), "x").size(), 2);
    if (rank > 3) throw Error("--size takes one, two or three sizes, not \"{}\".", text_of("size"));
    all_.front().axes.resize(rank);
  }

  void vary(const std::string& flag, std::int64_t Convolution::* member) {
    if (!flags_.contains(flag)) return;
    multiply(parse_sweep(flag, text_of(flag)),
             [&](Convolution& each, std::int64_t value) { each.*member = value; });
  }

  // One value stands for every axis.
  void vary(const std::string& flag, std::int64_t Axis::* member) {
    if (!flags_.contains(flag)) return;
    const std::vector<std::string_view> parts = parts_of(flag);
    for (size_t part = 0; part < parts.size(); ++part) {
      multiply(parse_sweep(flag, parts[part]), [&](Convolution& each, std::int64_t value) {
        for (size_t axis = 0; axis < each.axes.size(); ++axis) {
          if (parts.size() == 1 || axis == part) each.axes[axis].*member = value;
        }
      });
    }
  }

  void vary_pass() {
    const std::optional<Pass> pass = named<Pass>(kPassNames, text_of("pass"));
    if (!pass && text_of("pass") != "all") return;
    multiply(pass ? Sizes{static_cast<std::int64_t>(*pass)} : Sizes{0, 1, 2},
             [](Convolution& each, std::int64_t value) { each.pass = static_cast<Pass>(value); });
  }

  void pad() {
    const std::string word = to_lower(text_of("padding"));
    if (!flags_.contains("padding") || word == "valid") return;
    const std::vector<std::string_view> parts = parts_of("padding");
    for (Convolution& each : all_) {
      for (size_t i = 0; i < each.axes.size(); ++i) {
        if (word == "same") {
          each.axes[i].pad_same();
        } else {
          set_margins(each.axes[i], parts[parts.size() == 1 ? 0 : i]);
        }
      }
    }
  }

  const std::vector<Convolution>& all() const { return all_; }

  std::string_view text_of(std::string_view flag) const {
    const auto found = flags_.find(flag);
    return found == flags_.end() ? std::string_view() : found->second;
  }

 private:
  std::vector<std::string_view> parts_of(const std::string& flag) const {
    std::vector<std::string_view> parts = split(text_of(flag), "x");
    const size_t rank = all_.front().axes.size();
    if (parts.size() == 1 || parts.size() == rank) return parts;
    throw Error("--{} takes one value, or one for each of the {} axes of --size; not \"{}\".", flag,
                rank, text_of(flag));
  }

  void set_margins(Axis& axis, std::string_view text) const {
    const auto before = parse_number<std::int32_t>(before_first(text, "+"));
    const auto after = parse_number<std::int32_t>(after_last(text, "+"));
    if (!before || !after || *before < 0 || *after < 0 || std::ranges::count(text, '+') > 1) {
      throw Error(
          "--padding takes valid, same, or zeros on each side as in 1, 1x2 or 0+1; not \"{}\".",
          text_of("padding"));
    }
    axis.before = *before;
    axis.after = *after;
  }

  void multiply(const Sizes& values, const std::function<void(Convolution&, std::int64_t)>& set) {
    check_combinations(all_.size() * values.size());
    std::vector<Convolution> more;
    for (const Convolution& each : all_) {
      for (const std::int64_t value : values) set(more.emplace_back(each), value);
    }
    all_ = std::move(more);
  }

  const Flags& flags_;
  std::vector<Convolution> all_{1};
};

}  // namespace

Sizes parse_sweep(std::string_view flag, std::string_view text) {
  const Error fault(
      "--{} takes a whole number from 1 up, a list such as 1,8,64 or a range such as 32:256:32; "
      "not \"{}\".",
      flag, text);
  Sizes values;
  std::set<std::int64_t> seen;
  for (const std::string_view item : split(text, ",")) {
    Sizes range;
    for (const std::string_view part : split(item, ":"))
      range.push_back(parse_number<std::int32_t>(trim(part)).value_or(0));
    if (range.empty() || range.size() > 3 || std::ranges::min(range) < 1) throw Error(fault);
    const std::int64_t last = range[range.size() > 1 ? 1 : 0];
    if (last < range[0]) throw Error(fault);
    for (std::int64_t value = range[0]; value <= last; value += range.size() == 3 ? range[2] : 1) {
      if (seen.insert(value).second) values.push_back(value);
      check_combinations(values.size());
    }
  }
  if (values.empty()) throw Error(fault);
  return values;
}

std::vector<Layer> layers_of_flags(const Flags& flags, std::vector<Warning>& warnings) {
  Sweep sweep(flags);
  sweep.vary("batch", &Convolution::batch);
  sweep.vary("size", &Axis::size);
  sweep.vary("channels", &Convolution::channels);
  sweep.vary("filters", &Convolution::filters);
  sweep.vary("groups", &Convolution::groups);
  sweep.vary("kernel", &Axis::kernel);
  sweep.vary("stride", &Axis::stride);
  sweep.vary("dilation", &Axis::dilation);
  sweep.vary_pass();
  sweep.pad();

  const Layout layout = sweep.text_of("layout") == "NCHW" ? Layout::kNchw : Layout::kNhwc;
  std::vector<Layer> layers;
  Warning impossible{.id = "impossible-shapes", .count = 0};
  for (const Convolution& convolution : sweep.all()) {
    const std::string fault = convolution.fault();
    if (fault.empty()) layers.push_back({convolution, layout});
    if (!fault.empty() && impossible.count++ == 0) impossible.message = fault;
  }
  if (layers.empty()) throw Error("there is no such convolution: {}.", impossible.message);
  if (impossible.count > 0) {
    impossible.message = fmt::format("left out {} that cannot be; for the first, {}.",
                                     count_of(impossible.count, "combination"), impossible.message);
    warnings.push_back(impossible);
  }
  return layers;
}

}  // namespace opscope::tune
