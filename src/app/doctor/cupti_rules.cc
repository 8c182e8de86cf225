#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "app/doctor/cuda_releases.h"
#include "app/doctor/loader.h"
#include "app/doctor/machine_rules.h"
#include "app/doctor/repair.h"
#include "base/text/text.h"

namespace opscope {

const std::string_view kPrivilegesFix =
    "In a container, start it with --cap-add=SYS_ADMIN. Otherwise an administrator can open "
    "profiling to all users, which loosens a defence against side channels. On Linux, run this, "
    "rebuild the initramfs and reboot:\n"
    "  echo 'options nvidia NVreg_RestrictProfilingToAdminUsers=0' | "
    "sudo tee /etc/modprobe.d/nvidia-profiling.conf\n"
    "On Windows or WSL: NVIDIA Control Panel, Developer, Manage GPU Performance Counters.";

namespace {

// From this release, plain tracing needs no privilege; only hardware counters do.
constexpr const char* kCudaThatTracesForAll = "10.2";

struct RivalProfiler {
  const char* variable;
  const char* tool;
};
constexpr RivalProfiler kRivalProfilers[] = {
    {"NSYS_PROFILING_SESSION_ID", "Nsight Systems"},
    {"NV_COMPUTE_PROFILER_PERFWORKS_DIR", "Nsight Compute"},
    {"CUDA_INJECTION64_PATH", "An injected tracer"},
};

class CuptiCheck {
 public:
  CuptiCheck(const Machine& machine, const PythonEnvironment& environment,
             const FrameworkInstall& install, std::string_view fix_command)
      : machine_(machine),
        install_(install),
        fix_command_(fix_command),
        load_(simulate_load(machine, install)),
        who_(install.name + " " + install.version.text()) {
    if (machine.environments.size() > 1) who_ += " in " + machine.show(environment.path);
  }

  void add_to(std::vector<Finding>& findings) const {
    for (const std::optional<Finding>& finding : {loading(), driver(), privileges()}) {
      if (finding) findings.push_back(*finding);
    }
  }

 private:
  std::string describe(const CuptiCopy& copy) const {
    return machine_.show(copy.path) + (copy.cuda.known() ? " (CUDA " + copy.cuda.text() + ")" : "");
  }

  Finding problem(std::string id, std::string subject, std::string title,
                  std::string evidence) const {
    return {.id = std::move(id),
            .severity = Severity::kHigh,
            .subject = std::move(subject),
            .title = std::move(title),
            .fix = fix(),
            .evidence = {{std::move(evidence), "cupti"}}};
  }

  std::string fix() const {
    if (plan_repair(machine_, install_)) {
      return fmt::format("Put it in a folder of your own, as {}:\n  {}", install_.wants,
                         fix_command_);
    }
    if (load_.best != nullptr) {
      return fmt::format("Remove {}, which is searched before any folder that you can add.",
                         machine_.show(load_.loaded->path));
    }
    if (!install_.accepts_renamed) {
      return "Install PyTorch again, with the libraries that it depends on:\n"
             "  pip install --force-reinstall torch==" +
             install_.version.text();
    }
    const std::string command = cupti_install_command(install_.cuda, machine_.windows);
    if (command.empty()) {
      return fmt::format("Install CUDA Toolkit {} with its CUPTI, then run doctor again.",
                         install_.cuda.text());
    }
    return "Install it, then run doctor again:\n  " + command;
  }

  Finding absent() const {
    std::set<std::string> others;
    for (const CuptiCopy& copy : machine_.copies) {
      if (copy.cuda.known()) others.insert(copy.cuda.text());
    }
    Finding finding = problem(
        "cupti-not-found", "absent",
        fmt::format("{} needs {}, and this machine has no CUPTI for CUDA {}", who_, install_.wants,
                    install_.cuda.text()),
        others.empty() ? "No copy was found in a toolkit, in NVIDIA's Python packages or on the "
                         "search path."
                       : fmt::format("The copies here are for CUDA {}, and cannot stand in.",
                                     join({others.begin(), others.end()}, ", ")));
    // TensorFlow's usual package is built for CUDA, even on a laptop with no GPU.
    if (machine_.root.empty() && !machine_.has_driver) {
      finding.severity = Severity::kLow;
      finding.evidence.push_back({"This matters only on a machine with an NVIDIA GPU."});
    }
    return finding;
  }

  std::optional<Finding> loading() const {
    using enum CuptiLoad::Verdict;
    const std::string& wants = install_.wants;
    switch (load_.verdict) {
      case kAbsent:
        return absent();
      case kOffPath:
        return problem(
            "cupti-not-found", "off the search path",
            fmt::format("{} will not find {}", who_, wants),
            fmt::format("It is in {}, which is not on {}.", machine_.show(load_.best->folder()),
                        machine_.windows ? "PATH" : "the loader's search path"));
      case kMisnamed:
        return problem("cupti-misnamed", wants,
                       fmt::format("{} asks for {}, but CUPTI has another name here", who_, wants),
                       fmt::format("{} can stand in for it.", describe(*load_.best)));
      case kWrongMajor:
      case kShadowed:
        return clash();
      default:
        return std::nullopt;
    }
  }

  Finding clash() const {
    const bool from_distribution = load_.loaded->origin == CuptiCopy::Origin::kDistribution;
    std::string evidence =
        fmt::format("The loader picks {}{}.", describe(*load_.loaded),
                    from_distribution ? ", from the distribution's libcupti-dev" : "");
    if (load_.best != nullptr) evidence += fmt::format(" It hides {}.", describe(*load_.best));
    return problem("cupti-version-clash", machine_.show(load_.loaded->path),
                   fmt::format("{} was built for CUDA {}, and would load CUDA {}'s CUPTI", who_,
                               install_.cuda.text(), load_.loaded->cuda.text()),
                   evidence);
  }

  // Of the CUPTI that it will use once it can load one.
  Version cuda_in_use() const {
    const CuptiCopy* copy = load_.fails() ? load_.best : load_.loaded;
    return copy != nullptr && copy->cuda.known() ? copy->cuda : install_.cuda;
  }

  std::optional<Finding> driver() const {
    const Version least = least_driver(cuda_in_use(), machine_.windows);
    if (!machine_.driver.known() || machine_.driver >= least) return std::nullopt;
    return Finding{
        .id = "cupti-not-initialized",
        .severity = Severity::kHigh,
        .subject = "driver " + machine_.driver.text(),
        .title = fmt::format("The NVIDIA driver is too old for the CUPTI of {}", who_),
        .fix = fmt::format("Update the driver to {} or later.", least.text()),
        .evidence = {{fmt::format("The driver is {}, and CUDA {} needs {}.", machine_.driver.text(),
                                  cuda_in_use().text(), least.text())}}};
  }

  std::optional<Finding> privileges() const {
    const bool is_barred = machine_.profiling_is_admin_only && !machine_.is_admin;
    if (!is_barred || cuda_in_use() >= kCudaThatTracesForAll) return std::nullopt;
    return Finding{
        .id = "cupti-privileges",
        .severity = Severity::kHigh,
        .subject = "RmProfilingAdminOnly",
        .title = fmt::format("The driver lets only administrators trace {}", who_),
        .fix = std::string(kPrivilegesFix),
        .evidence = {{fmt::format("/proc/driver/nvidia/params has RmProfilingAdminOnly: 1, which "
                                  "bars CUDA {}'s CUPTI. From CUDA {}, tracing needs no privilege.",
                                  cuda_in_use().text(), kCudaThatTracesForAll)}}};
  }

  const Machine& machine_;
  const FrameworkInstall& install_;
  std::string_view fix_command_;
  CuptiLoad load_;
  std::string who_;
};

std::optional<Finding> find_rival_profiler(const Machine& machine) {
  for (const auto& [name, tool] : kRivalProfilers) {
    const auto found = machine.variables.find(name);
    if (found == machine.variables.end()) continue;
    return Finding{.id = "cupti-in-use",
                   .severity = Severity::kHigh,
                   .subject = name,
                   .title = fmt::format("{} takes CUPTI before the framework can", tool),
                   .fix = fmt::format("Run one profiler at a time:\n  unset {}", name),
                   .evidence = {{fmt::format("{} is set to {}.", name, found->second)}}};
  }
  return std::nullopt;
}

std::optional<Finding> find_profiling_disabled(const Machine& machine) {
  const auto found = machine.variables.find("TF_DISABLE_PROFILING");
  if (found == machine.variables.end() || !equals_any(to_lower(found->second), {"1", "true"})) {
    return std::nullopt;
  }
  return Finding{.id = "profiling-disabled",
                 .severity = Severity::kHigh,
                 .subject = found->first,
                 .title = "TF_DISABLE_PROFILING turns off the profiler of TensorFlow and JAX",
                 .fix = "Remove it from the environment:\n  unset TF_DISABLE_PROFILING"};
}

}  // namespace

std::vector<Finding> check_cupti(const Machine& machine, std::string_view fix_command) {
  std::vector<Finding> findings;
  for (const PythonEnvironment& environment : machine.environments) {
    for (const FrameworkInstall& install : environment.frameworks) {
      if (!install.cuda.known()) continue;
      CuptiCheck(machine, environment, install, fix_command).add_to(findings);
    }
  }
  for (const auto& finding : {find_rival_profiler(machine), find_profiling_disabled(machine)}) {
    if (finding) findings.push_back(*finding);
  }
  return findings;
}

}  // namespace opscope
