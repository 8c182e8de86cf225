#pragma once

#include <array>
#include <map>
#include <string>

#include "features/facts.h"

namespace opscope {

// Time by phase, layer and kind: the devices' work where there is any, else the host's ops.
struct ModelFacts {
  // Its own time, without that of the layers inside it, and without collectives.
  struct Layer {
    std::string type;  // Empty for a label.
    std::string parent;
    std::int64_t calls = 0;
    WideDuration forward{};
    WideDuration backward{};
    WideDuration other{};

    WideDuration own() const { return forward + backward + other; }
    void merge(const Layer& more);
  };

  bool on_device = false;
  std::map<Phase, WideDuration> phases;
  std::map<KernelKind, WideDuration> kinds;
  std::map<std::string, Layer> layers;  // By path. The empty one is for work in no layer.

  static ModelFacts of(const Selection& selection);
  void merge(ModelFacts&& other);

  WideDuration total() const;
};

}  // namespace opscope
