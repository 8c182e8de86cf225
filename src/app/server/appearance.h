#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "timeline/events.h"

namespace opscope::server {

// How each event is drawn.
class Appearance {
 public:
  explicit Appearance(const timeline::Events& events);

  // An index into the page's palette. Ops of one type share theirs, on every host.
  std::uint8_t colour(const timeline::Event& event) const { return look(event).colour; }
  // Its name, or for a kernel the part that tells it from the others.
  std::string_view caption(const timeline::Event& event) const { return look(event).caption; }
  std::string_view caption(const timeline::Strand& strand, LabelId label) const {
    return looks_[strand.profile_index][label].caption;
  }

 private:
  struct Look {
    std::string_view caption;
    std::uint8_t colour = 0;
  };

  const Look& look(const timeline::Event& event) const {
    return looks_[event.strand->profile_index][event.track().label[event.index]];
  }

  std::map<std::string, std::string> short_names_;
  std::vector<std::vector<Look>> looks_;  // By profile and label.
};

}  // namespace opscope::server
