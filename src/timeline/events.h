#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "model/profile.h"

namespace opscope::timeline {

// Names one event among all of a run's files.
using EventId = std::uint32_t;

// Times here are microseconds as users see them, in doubles as the page holds them.
struct Span {
  double start = 0;
  double end = 0;

  double length() const { return end - start; }
  bool operator==(const Span&) const = default;
};

inline Span span_of(const Profile& profile, Interval time) {
  return {to_microseconds(profile.drawn_offset() + time.start),
          to_microseconds(profile.drawn_offset() + time.end)};
}

// One track of one file, and the ids of its events.
struct Strand {
  const Profile* profile = nullptr;
  TrackId id = 0;
  EventId first = 0;
  double offset_us = 0;
  std::uint32_t profile_index = 0;  // In `with_derived`.
  bool is_derived = false;

  const Track& track() const { return profile->tracks[id]; }
  double to_us(Duration time) const {
    return offset_us + (static_cast<double>(time.count()) / 1e6);
  }
  Span span(Interval time) const { return {to_us(time.start), to_us(time.end)}; }
};

struct Event {
  const Strand* strand = nullptr;
  EventIndex index = 0;

  const Profile& profile() const { return *strand->profile; }
  const Track& track() const { return strand->track(); }
  const Label& label() const { return profile().label_of(track(), index); }
  Span span() const { return strand->span(track().interval(index)); }
  // Device work goes with the op that launched it.
  OpId op() const {
    return track().on_device() && is_work(label().kind) ? track().origin[index].op : label().op;
  }
};

// Numbers the events of a run's profiles, which must outlive it.
class Events {
 public:
  // `derived` has tracks that no file holds, to be drawn beside theirs.
  explicit Events(std::span<const Profile> profiles, std::span<const Profile> derived = {});

  std::span<const Profile> profiles() const { return profiles_; }
  const std::vector<const Profile*>& with_derived() const { return all_; }
  const std::vector<Strand>& strands() const { return strands_; }
  EventId size() const { return size_; }

  size_t index_of(const Strand& strand) const { return &strand - strands_.data(); }

  // `id` must be below size().
  Event operator[](EventId id) const;
  // The profile must be a file's.
  EventId id_of(const Profile& profile, EventRef event) const {
    return strands_[first_strand_[&profile - profiles_.data()] + event.track].first + event.index;
  }

 private:
  std::span<const Profile> profiles_;
  std::vector<const Profile*> all_;
  std::vector<Strand> strands_;
  std::vector<size_t> first_strand_;
  EventId size_ = 0;
};

}  // namespace opscope::timeline
