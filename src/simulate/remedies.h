#pragma once

#include <array>
#include <span>
#include <string_view>

#include "simulate/replay.h"

namespace opscope {

// A cause of lost time that a user can remove.
enum class Remedy : std::uint8_t {
  kInput,
  kCompile,
  kEager,
  kCommunication,
  kCopies,
  kSync,
  kLaunch,
  kStalls,
  kQueued,
  kDeviceCopies,
};
inline constexpr std::array kRemedies{Remedy::kInput,         Remedy::kCompile, Remedy::kEager,
                                      Remedy::kCommunication, Remedy::kCopies,  Remedy::kSync,
                                      Remedy::kLaunch,        Remedy::kStalls,  Remedy::kQueued,
                                      Remedy::kDeviceCopies};

// As `whatif --without` takes it.
constexpr std::string_view name_of(Remedy remedy) {
  constexpr std::array kNames{"input", "compile", "eager",  "communication", "copies",
                              "sync",  "launch",  "stalls", "queued",        "device-copies"};
  return kNames[static_cast<size_t>(remedy)];
}

// Whether the remedy does away with that piece of device work.
bool removes_work(Remedy remedy, const Label& work);

// The change that removes them all. It refers to the selection, and must not outlive it.
Change change_without(const Selection& selection, std::span<const Remedy> remedies);

// The instants that are lost to it and to no other: one set for each working device, or a single
// one where there is none.
std::vector<IntervalSet> time_lost_to(const Selection& selection, Remedy remedy);

}  // namespace opscope
