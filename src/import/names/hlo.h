#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <string_view>
#include <vector>

#include "base/hash_map.h"
#include "import/names/hlo_costs.h"
#include "import/names/op_names.h"
#include "model/builder.h"

namespace opscope {

struct HloOrigin : HloCosts::Cost {
  std::optional<OpName> op;
  std::string source;
};

// Says which framework op and line an XLA instruction came from, by the HloProtos that an XSpace
// carries. They can be far larger than the events, so each is read only when first asked about.
class HloModules {
 public:
  // `name` is as in the XSpace: "jit_train(12)". Both views must outlive this object.
  void add(std::uint64_t program_id, std::string_view name, std::string_view proto);

  // Safe to call from several threads.
  HloOrigin origin_of(std::optional<std::uint64_t> program_id, std::string_view module,
                      std::string_view instruction);

  // Adds the programs that were asked about, and so ran, to the profile.
  void add_programs(ProfileBuilder& builder) const;

 private:
  struct Module {
    std::string_view name;
    std::string_view proto;
    bool indexed = false;
    HashMap<std::string_view, HloOrigin> origins;
  };

  static void index(Module& module);

  std::mutex mutex_;
  std::vector<Module> modules_;
  HashMap<std::uint64_t, std::size_t> by_id_;
  HashMap<std::string_view, std::size_t> by_name_;
};

}  // namespace opscope
