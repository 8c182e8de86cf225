#include "app/doctor/doctor.h"

#include <algorithm>

#include "app/doctor/job_log.h"
#include "app/doctor/log_folder.h"
#include "app/doctor/machine_rules.h"
#include "app/doctor/machine_tables.h"
#include "app/doctor/repair.h"
#include "base/error.h"
#include "base/io/decode.h"
#include "base/io/file.h"
#include "base/text/text.h"
#include "base/text/units.h"

namespace opscope {
namespace {

void add_findings(Result& result, const std::vector<Finding>& findings) {
  result.findings.insert(result.findings.end(), findings.begin(), findings.end());
}

std::string fix_command_for(const SurveyOptions& options) {
  std::string command = "opscope doctor --fix";
  if (!options.root.empty()) command += " --root " + shell_quote(options.root);
  if (!options.python.empty()) command += " --python " + shell_quote(options.python);
  if (options.search_path) command += " --search-path " + shell_quote(*options.search_path);
  return command;
}

bool has_framework(const Machine& machine) {
  return std::ranges::any_of(machine.environments, [](const PythonEnvironment& environment) {
    return !environment.frameworks.empty();
  });
}

void warn_of_blind_spots(const Machine& machine, Result& result) {
  if (!has_framework(machine)) {
    result.warnings.push_back({"no-framework",
                               "found no TensorFlow, JAX or PyTorch. Give --python the interpreter "
                               "that runs your program."});
  } else if (machine.search_path_is_assumed) {
    result.warnings.push_back(
        {"search-path-assumed",
         machine.windows ? "Windows's PATH is not known here, and is taken to be as CUDA's "
                           "installer leaves it. --search-path gives the real one."
                         : "an image's LD_LIBRARY_PATH is not among its files, and is taken to be "
                           "empty. --search-path gives the real one."});
  }
}

// Returns the machine as it will be once the user has activated the repairs.
Machine repaired(Machine machine, const DoctorOptions& options, Result& result) {
  const std::vector<Repair> repairs = plan_repairs(machine);
  if (repairs.empty()) {
    result.warnings.push_back({"nothing-to-fix", "--fix found nothing that it could link."});
    return machine;
  }
  const AppliedRepairs applied = apply_repairs(
      repairs, machine,
      options.fix_folder.empty() ? default_repair_folder(machine) : options.fix_folder);
  present_repairs(machine, repairs, applied, result);
  machine.search_path.insert(machine.search_path.begin(), applied.folder);
  for (const Repair& repair : repairs) {
    machine.copies.push_back({applied.folder + "/" + repair.name, repair.source.cuda});
  }
  return machine;
}

std::string all_clear(const Machine& machine, const Result& result) {
  if (!result.table("repairs").rows.empty()) return "Nothing else is wrong.";
  if (!has_framework(machine)) return "";
  if (!machine.root.empty()) return "No problem found.";
  if (!machine.has_driver)
    return "No problem found. With no NVIDIA driver, profiles show the host.";
  const auto uses_cuda = [](const FrameworkInstall& install) { return install.cuda.known(); };
  return std::ranges::any_of(machine.environments.front().frameworks, uses_cuda)
             ? "No problem found."
             : "No problem found, but no framework here was built for CUDA: none will use the GPU.";
}

LogDiagnosis read_log(const std::string& path) {
  try {
    const std::unique_ptr<Stream> log = decode(open_file(expand_home(path)));
    if (contains(log->peek(64), {"\0", 1})) throw Error("it is not text.");
    return explain_log(*log);
  } catch (const Error& error) {
    throw Error("cannot read {}: {}\n--log takes what a job printed.", path, error.what());
  }
}

}  // namespace

Result run_doctor(const DoctorOptions& options) {
  Result result{.tables = doctor_tables()};
  std::vector<std::string> all_is_well;
  if (!options.log.empty()) {
    const LogDiagnosis diagnosis = read_log(options.log);
    add_findings(result, diagnosis.findings);
    all_is_well.push_back(fmt::format("No known profiling error in the {} of {}.",
                                      count_of(diagnosis.lines, "line"), options.log));
  }
  Version plugin;
  if (options.machine) {
    Machine machine = survey_machine(*options.machine);
    warn_of_blind_spots(machine, result);
    present_machine(machine, result);
    if (options.fix) machine = repaired(std::move(machine), options, result);
    add_findings(result, check_cupti(machine, fix_command_for(*options.machine)));
    for (const PythonEnvironment& environment : machine.environments) {
      add_findings(result, check_viewer(machine, environment));
      if (const PythonPackage* found = profile_plugin_in(environment)) plugin = found->version;
    }
    all_is_well.push_back(all_clear(machine, result));
  }
  if (!options.log_folder.empty()) {
    if (auto finding = check_log_folder(options.log_folder, plugin)) {
      result.findings.push_back(std::move(*finding));
    }
    all_is_well.push_back(options.log_folder + " has a profile where TensorBoard looks.");
  }
  rank_findings(result.findings);
  std::erase(all_is_well, "");
  result.layout.emplace_back(FindingList{join(all_is_well, "\n")});
  return result;
}

bool has_problem(const Result& result) {
  return std::ranges::any_of(
      result.findings, [](const Finding& finding) { return finding.severity != Severity::kLow; });
}

}  // namespace opscope
