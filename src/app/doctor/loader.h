#pragma once

#include <cstdint>

#include "app/doctor/machine.h"

namespace opscope {

// What happens when a framework asks for CUPTI.
struct CuptiLoad {
  enum class Verdict : std::uint8_t {
    kNotNeeded,
    kWorks,
    kAbsent,
    kOffPath,
    kMisnamed,
    kWrongMajor,  // What loads is for another CUDA.
    kShadowed,    // A distribution's loads, in place of a better one.
  };

  Verdict verdict = Verdict::kNotNeeded;
  const CuptiCopy* loaded = nullptr;
  const CuptiCopy* best = nullptr;  // Of those that would work; never of another major version.

  bool fails() const { return verdict != Verdict::kNotNeeded && verdict != Verdict::kWorks; }
};

// Follows the system loader's order of search.
CuptiLoad simulate_load(const Machine& machine, const FrameworkInstall& install);

}  // namespace opscope
