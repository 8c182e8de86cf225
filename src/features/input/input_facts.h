#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "features/facts.h"
#include "features/row_links.h"
#include "import/names/input_stages.h"

namespace opscope {

// Which part of the input pipeline the program waits for.
struct InputFacts {
  struct Stage {
    std::int64_t count = 0;
    WideDuration self{};
    // The waiting, with the devices idle too, during which the consumer depended on this stage.
    WideDuration blocking{};
    bool is_queue = false;
    bool runs_serially = false;

    Stage& operator+=(const Stage& other);
  };

  // A tf.data stage's name is its path from the root: "Iterator::Root::BatchV2::Map".
  // A wait with no stages behind it, such as a DataLoader's, stands as a stage of its own,
  // and so does each of a session's feeds: "feed_dict: images".
  std::map<std::string, Stage> stages;
  Place longest_wait;

  static InputFacts of(const Selection& selection);
  void merge(InputFacts&& other);

  // The stage that blocks most; empty when none does.
  std::string bottleneck() const;
  bool has_inputs(const std::string& stage) const;
  bool has_feeds() const;
};

// By the stage's name.
void gather_stages(const Selection& selection, RowEvents& rows);

}  // namespace opscope
