#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "base/hash_map.h"
#include "derive/selection/selection.h"
#include "result/table.h"

namespace opscope {

// Short enough for an address, and the same whichever other files a run has.
std::string row_id(const Row& key);

// One profile's events, by the row of a table that counts them.
class RowEvents {
 public:
  explicit RowEvents(std::function<bool(EventRef)> is_wanted) : is_wanted_(std::move(is_wanted)) {}

  // Events with one `group` have one key, so `key_of` is called once for each group.
  template <class KeyOf>
  void add(EventRef event, std::uint64_t group, const KeyOf& key_of) {
    if (!is_wanted_(event)) return;
    std::vector<EventRef>*& events = by_group_[group];
    if (events == nullptr) events = &by_row_[row_id(key_of())];
    if (events->empty() || events->back() != event) events->push_back(event);
  }

  const std::map<std::string, std::vector<EventRef>>& by_row() const { return by_row_; }

 private:
  std::function<bool(EventRef)> is_wanted_;
  std::map<std::string, std::vector<EventRef>> by_row_;
  HashMap<std::uint64_t, std::vector<EventRef>*> by_group_;
};

// Leads from the rows of some tables to their events.
struct RowLink {
  std::string name;
  std::vector<std::string> tables;
  std::vector<std::string> key;  // The columns that tell their rows apart.
  std::function<void(const Selection&, RowEvents&)> gather;
  // The value of --by for which it holds. A table's first link serves where none is given.
  std::string by;
  bool ends_with_op = false;  // Its key's last column names an op, or says why there is none.
};

// For tables with an op's name in `column`: its runs on the host, and its device work.
RowLink link_to_op(std::vector<std::string> tables, const std::string& column,
                   bool by_rank = false);

// Visits the selected ops on the host, and the selected work on the devices.
template <class Visit>
void for_each_counted(const Selection& selection, const Visit& visit) {
  const Profile& profile = selection.profile();
  for (TrackId id = 0; id < profile.tracks.size(); ++id) {
    const Track& track = profile.tracks[id];
    for (EventIndex event = 0; selection.has_device(track.device) && event < track.size();
         ++event) {
      if (track.has_self_time(profile.label_of(track, event)) && selection.in_steps(track, event))
        visit(track, EventRef{id, event});
    }
  }
}

// Visits the op of a piece of device work, and those around that one on the host.
void for_each_op_above(const Profile& profile, const Origin& origin,
                       const std::function<void(OpId)>& visit);

}  // namespace opscope
