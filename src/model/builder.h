#pragma once

#include <mutex>
#include <string>
#include <string_view>

#include "base/hash_map.h"
#include "model/profile.h"

namespace opscope {

// A Label before its strings are interned.
struct LabelSpec {
  std::string name;
  std::string category;
  Kind kind = Kind::kOther;
  std::string op_name;  // Empty when it has no op.
  std::string op_type;
  std::string fallback_op;
  std::string instruction;
  std::optional<std::int64_t> step_number;
  StepKind step_kind = StepKind::kUnknown;
  std::optional<std::int64_t> step_tokens;
  bool runs_serially = false;
  std::string group;
  std::string message_type;
  WorkDetails work;
  std::string shapes;
  std::string source;
  OpCost cost;
};

// Fills a Profile. Events may come in any order, at any offset within kTimeLimit.
// `intern` and `label` may be called from several threads, each filling tracks of its own.
class ProfileBuilder {
 public:
  Profile& profile() { return profile_; }

  StringId intern(std::string_view text);
  LabelId label(const LabelSpec& spec);

  // Both find an existing one, or add it.
  std::uint32_t device(std::string_view name, std::string_view task = {});
  std::uint32_t process(std::string_view name);

  TrackId add_track(std::uint32_t process, std::uint32_t device, std::string name,
                    Track::Role role);
  Track& track(TrackId id) { return profile_.tracks[id]; }

  // Sorts each track, and moves the origin to the first event.
  Profile finish() &&;

 private:
  struct LabelHash {
    std::size_t operator()(const Label& label) const;
  };

  StringId intern_unlocked(std::string_view text);
  OpId op_unlocked(std::string_view name, std::string_view type);
  LabelId label_unlocked(const LabelSpec& spec);

  Profile profile_;
  std::mutex interning_;
  tsl::robin_map<Label, LabelId, LabelHash> label_ids_;
  HashMap<std::uint64_t, OpId> op_ids_;
  HashMap<std::string, std::uint32_t> device_ids_;
  HashMap<std::string, std::uint32_t> process_ids_;
};

}  // namespace opscope
