#pragma once

#include <array>
#include <map>
#include <vector>

#include "derive/dependencies/idle_blame.h"
#include "features/inventory.h"

namespace opscope {

struct IdleFacts {
  struct Totals {
    std::array<WideDuration, kIdleCauses> idle{};
    WideDuration span{};

    Totals& operator+=(const Totals& other);
  };

  // By participant, host and device name.
  std::map<std::tuple<Participant, std::string, std::string>, Totals> devices;

  static IdleFacts of(const Selection& selection);
  void merge(IdleFacts&& other) { merge_values(devices, std::move(other.devices)); }
};

// What the host was doing, in words.
std::string_view meaning_of(IdleCause cause);

TableSchema idle_schema();
Table idle_table(const IdleFacts& facts);

}  // namespace opscope
