#pragma once

#include <vector>

#include "derive/selection/selection.h"

namespace opscope {

// Leads from any event to the user's own line, where the profile has stacks or source locations.
class SourceLines {
 public:
  static SourceLines of(const Selection& selection);

  // Zero when unknown. Device work takes its launch's line, and a gradient its forward op's.
  StringId line_of(EventRef event) const;

 private:
  const Profile* profile_ = nullptr;
  std::vector<std::vector<StringId>> by_event_;  // Empty when no event has a line.
};

}  // namespace opscope
