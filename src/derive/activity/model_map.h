#pragma once

#include <string>
#include <vector>

#include "base/interval_set.h"
#include "derive/selection/selection.h"

namespace opscope {

// Leads from any op or piece of device work to its phase of the step and its layer of the model.
class ModelMap {
 public:
  // One instance of a layer, or a label that the program puts around some ops.
  struct Layer {
    std::string path;
    std::string type;              // Empty for a label.
    std::uint32_t parent = kNone;  // It comes earlier in the list.
    std::int64_t calls = 0;        // Zero where only its ops' names tell of it.
  };

  struct Spot {
    Phase phase = Phase::kOther;
    std::uint32_t layer = kNone;
  };

  static ModelMap of(const Selection& selection);

  const std::vector<Layer>& layers() const { return layers_; }
  // Whether layers are ranges around ops, and not parts of their names.
  bool has_ranges() const { return by_op_.empty() && !layers_.empty(); }
  Spot spot_of(EventRef event) const;

 private:
  friend class ModelMapper;

  const Profile* profile_ = nullptr;
  std::vector<Layer> layers_;
  std::vector<Spot> by_op_;
  std::vector<std::vector<Spot>> by_event_;
  IntervalSet evaluation_;
  IntervalSet checkpoint_;
  IntervalSet compiling_;  // PyTorch runs ops on stand-ins while it compiles.
  bool trains_ = false;
};

}  // namespace opscope
