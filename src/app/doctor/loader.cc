#include "app/doctor/loader.h"

#include <algorithm>
#include <cstdlib>

#include "base/text/text.h"

namespace opscope {
namespace {

bool has_name(const Machine& machine, const CuptiCopy& copy, std::string_view name) {
  return machine.windows ? to_lower(copy.name()) == to_lower(name) : copy.name() == name;
}

const CuptiCopy* load_by_name(const Machine& machine, const FrameworkInstall& install,
                              std::string_view name) {
  const CuptiCopy* found = nullptr;
  const auto search = [&](const std::vector<std::string>& places) {
    for (const std::string& place : places) {
      for (const CuptiCopy& copy : machine.copies) {
        const bool is_there = copy.folder() == place || copy.path == place;
        if (found == nullptr && is_there && has_name(machine, copy, name)) found = &copy;
      }
    }
  };
  search(install.early_folders);
  if (machine.windows) search(machine.system_folders);
  search(machine.search_path);
  search(install.late_folders);
  search(machine.cached);
  search(machine.system_folders);
  return found;
}

// Less is better. A newer CUPTI knows more GPUs, so it beats an older one.
auto distance(const Machine& machine, const FrameworkInstall& install, const CuptiCopy& copy) {
  const bool comparable = copy.cuda.has_minor() && install.cuda.has_minor();
  const int ahead = comparable ? copy.cuda.minor() - install.cuda.minor() : 0;
  return std::tuple(ahead < 0, std::abs(ahead), !has_name(machine, copy, install.wants),
                    copy.origin == CuptiCopy::Origin::kDistribution, -copy.cuda.minor());
}

const CuptiCopy* best_copy(const Machine& machine, const FrameworkInstall& install) {
  const CuptiCopy* best = nullptr;
  for (const CuptiCopy& copy : machine.copies) {
    if (copy.cuda.major() != install.cuda.major()) continue;
    if (!install.accepts_renamed && !has_name(machine, copy, install.wants)) continue;
    if (best == nullptr || distance(machine, install, copy) < distance(machine, install, *best)) {
      best = &copy;
    }
  }
  return best;
}

CuptiLoad::Verdict judge(const Machine& machine, const FrameworkInstall& install,
                         const CuptiCopy* loaded, const CuptiCopy* best) {
  using enum CuptiLoad::Verdict;
  if (loaded == nullptr) {
    if (best == nullptr) return kAbsent;
    return has_name(machine, *best, install.wants) ? kOffPath : kMisnamed;
  }
  if (loaded->cuda.known() && loaded->cuda.major() != install.cuda.major()) return kWrongMajor;
  const bool is_too_old = loaded->cuda.has_minor() && loaded->cuda < install.cuda;
  const bool is_stand_in = !has_name(machine, *loaded, install.wants);
  const bool hides_better = best != nullptr && best->origin != loaded->origin &&
                            best->cuda != loaded->cuda && (is_too_old || is_stand_in);
  return loaded->origin == CuptiCopy::Origin::kDistribution && hides_better ? kShadowed : kWorks;
}

}  // namespace

CuptiLoad simulate_load(const Machine& machine, const FrameworkInstall& install) {
  if (install.wants.empty()) return {};
  const CuptiCopy* loaded = load_by_name(machine, install, install.wants);
  if (loaded == nullptr) loaded = load_by_name(machine, install, install.fallback);
  const CuptiCopy* best = best_copy(machine, install);
  return {judge(machine, install, loaded, best), loaded, best};
}

}  // namespace opscope
