#include "timeline/search.h"

#include <algorithm>
#include <limits>

#include "base/parallel/parallel.h"
#include "base/text/text.h"

namespace opscope::timeline {
namespace {

constexpr double kNoMatch = std::numeric_limits<double>::infinity();

// Decides once for each label and op of a profile, never for each event.
struct Verdicts {
  std::vector<bool> labels;
  std::vector<bool> ops;
  bool work_without_op = false;

  bool finds(const Event& event) const {
    if (labels[event.track().label[event.index]]) return true;
    const OpId op = event.op();
    return op == kNone ? work_without_op && is_work(event.label().kind) : ops[op];
  }
};

Verdicts judge(const Strand& strand, std::string_view text, const CaptionOf& caption_of) {
  const Profile& profile = *strand.profile;
  const std::string_view field = before_first(text, ":");
  const bool is_exact = field != text && equals_any(field, {"name", "op", "type", "scope"});
  const std::string wanted = is_exact ? std::string(text.substr(field.size() + 1))
                                      : to_lower(trim(replace_all(text, "…", "")));
  std::vector<bool> has_text;
  for (StringId id = 0; !is_exact && id < profile.strings.size(); ++id) {
    has_text.push_back(contains(to_lower(profile.strings[id]), wanted));
  }
  const auto is = [&](std::string_view which, StringId id) {
    return is_exact ? field == which && profile.strings[id] == wanted : bool{has_text[id]};
  };
  const std::string scope = wanted + "/";
  Verdicts verdicts{.work_without_op = text == "op:" + std::string(kNoOp)};
  for (LabelId id = 0; id < profile.labels.size(); ++id) {
    verdicts.labels.push_back(is("name", profile.labels[id].name) ||
                              (!is_exact && contains(to_lower(caption_of(strand, id)), wanted)));
  }
  for (const Op& op : profile.ops) {
    verdicts.ops.push_back(
        is("op", op.name) || is("type", op.type == 0 ? op.name : op.type) ||
        (is_exact && field == "scope" && profile.strings[op.name].starts_with(scope)));
  }
  return verdicts;
}

}  // namespace

std::vector<bool> events_with(const Events& events, std::string_view text,
                              const CaptionOf& caption_of) {
  std::vector<bool> found(events.size());
  Verdicts verdicts;
  for (const Strand& strand : events.strands()) {
    if (strand.id == 0) verdicts = judge(strand, text, caption_of);
    for (EventIndex index = 0; index < strand.track().size(); ++index)
      found[strand.first + index] = verdicts.finds({&strand, index});
  }
  return found;
}

Matches::Matches(const Timeline& timeline, const std::vector<bool>& is_found)
    : timeline_(timeline), positions_(timeline.levels().size()) {
  parallel_for(positions_.size(), [&](size_t number) {
    const Level& level = timeline.levels()[number];
    for (std::uint32_t at = 0; at < level.size(); ++at) {
      if (is_found[level.id(at)]) positions_[number].push_back(at);
    }
  });
  for (const std::vector<std::uint32_t>& positions : positions_) size_ += std::ssize(positions);
}

bool Matches::any_in(std::uint32_t level, const Slice& slice) const {
  const auto next = std::ranges::lower_bound(positions_[level], slice.first);
  return next != positions_[level].end() && *next < slice.first + slice.count;
}

Matches::Neighbours Matches::split_at(Cursor cursor) const {
  Neighbours around;
  for (size_t number = 0; number < positions_.size(); ++number) {
    const Level& level = timeline_.levels()[number];
    const std::vector<std::uint32_t>& positions = positions_[number];
    const auto cursor_at = [&](std::uint32_t at) { return Cursor{level.start(at), level.id(at)}; };
    const auto ahead = std::ranges::upper_bound(positions, cursor, {}, cursor_at);
    around.passed += ahead - positions.begin();
    if (ahead != positions.begin()) {
      around.last_passed = std::max(around.last_passed, std::optional(cursor_at(*(ahead - 1))));
    }
    if (ahead != positions.end()) {
      const Cursor next = cursor_at(*ahead);
      around.first_ahead = std::min(around.first_ahead.value_or(next), next);
    }
  }
  return around;
}

std::optional<Matches::Hit> Matches::after(Cursor cursor) const {
  Neighbours around = split_at(cursor);
  if (!around.first_ahead) around = split_at({-kNoMatch});
  if (!around.first_ahead) return std::nullopt;
  return Hit{static_cast<EventId>(around.first_ahead->id), around.passed + 1};
}

std::optional<Matches::Hit> Matches::longest() const {
  std::optional<std::pair<Duration, Cursor>> best;
  for (size_t number = 0; number < positions_.size(); ++number) {
    const Level& level = timeline_.levels()[number];
    for (const std::uint32_t at : positions_[number]) {
      const Event event = timeline_.events()[level.id(at)];
      const std::pair each(-event.track().duration[event.index],
                           Cursor{level.start(at), level.id(at)});
      if (!best || each < *best) best = each;
    }
  }
  return best ? after({best->second.start_us, best->second.id - 1}) : std::nullopt;
}

std::optional<Matches::Hit> Matches::before(Cursor cursor) const {
  Neighbours around = split_at({cursor.start_us, cursor.id - 1});
  if (!around.last_passed) around = split_at({kNoMatch});
  if (!around.last_passed) return std::nullopt;
  return Hit{static_cast<EventId>(around.last_passed->id), around.passed};
}

}  // namespace opscope::timeline
