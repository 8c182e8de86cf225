#include <fmt/format.h>

#include <algorithm>

#include "app/doctor/machine_rules.h"

namespace opscope {
namespace {

constexpr const char* kPlugin = "tensorboard-plugin-profile";
// Earlier plugins convert a profile with the installed TensorFlow's code.
constexpr const char* kPluginWithOwnConverter = "2.19";
// From here the plugin asks TensorFlow for "tool_names", which TensorFlow answers from here too.
constexpr const char* kToolNames = "2.11";

constexpr VersionRow kPluginByTensorFlow[] = {
    {"2.2", "2.2.0"},   {"2.3", "2.3.0"},   {"2.4", "2.4.0"},   {"2.5", "2.5.0"},
    {"2.8", "2.8.0"},   {"2.11", "2.11.2"}, {"2.12", "2.13.1"}, {"2.14", "2.14.0"},
    {"2.15", "2.15.1"}, {"2.17", "2.17.0"}, {"2.18", "2.18.0"},
};

// Releases from `first` up to `until` need a protobuf from `least` up to `below`.
struct ProtobufRange {
  const char* package;
  const char* first;
  const char* until;
  const char* least;
  const char* below;
};
constexpr ProtobufRange kProtobufRanges[] = {
    {"tensorflow", "1", "2.12", "3", "4"},
    {"tensorflow", "2.12", "2.18", "3.20.3", "5"},
    {"tensorflow", "2.18", "2.20", "3.20.3", "6"},
    {"tensorflow", "2.20", "2.22", "5.28", ""},
    {"tensorflow", "2.22", "3", "6.31.1", ""},
    {"tensorboard", "1", "2.12", "3", "4"},
    {kPlugin, "2", "2.13", "3", "4"},
    {kPlugin, "2.13", "2.19", "3.19.6", "5"},
};

const PythonPackage* package_in(const PythonEnvironment& environment, std::string_view name) {
  for (const char* suffix : {"", "-gpu", "-cpu", "-intel"}) {
    const auto found = environment.packages.find(std::string(name) + suffix);
    if (found != environment.packages.end()) return &found->second;
  }
  return nullptr;
}

Finding mismatch(Severity severity, std::string subject, std::string title, std::string evidence,
                 const std::string& requirement) {
  return {.id = "plugin-version-mismatch",
          .severity = severity,
          .subject = std::move(subject),
          .title = std::move(title),
          .fix = fmt::format("Install a version that fits:\n  pip install \"{}\"", requirement),
          .evidence = {{std::move(evidence), "packages"}}};
}

std::optional<Finding> check_plugin(const PythonEnvironment& environment) {
  const PythonPackage* plugin = package_in(environment, kPlugin);
  const PythonPackage* tensorflow = package_in(environment, "tensorflow");
  if (plugin == nullptr || plugin->version >= kPluginWithOwnConverter) return std::nullopt;
  if (tensorflow == nullptr) {
    if (package_in(environment, "tf-nightly") != nullptr) return std::nullopt;
    return mismatch(Severity::kMedium, kPlugin,
                    fmt::format("Profile plugin {} needs TensorFlow", plugin->version.text()),
                    "It converts profiles with TensorFlow's code; later releases have their own.",
                    fmt::format("{}>=2.20", kPlugin));
  }
  const Version fitting = row_in_force(kPluginByTensorFlow, tensorflow->version);
  if (!fitting.known() || plugin->version.series() <= fitting.series()) return std::nullopt;
  if (plugin->version.series() <= tensorflow->version.series()) return std::nullopt;
  const bool breaks = plugin->version >= kToolNames && tensorflow->version < kToolNames;
  return mismatch(
      breaks ? Severity::kHigh : Severity::kLow, kPlugin,
      fmt::format("Profile plugin {} is too new for TensorFlow {}", plugin->version.text(),
                  tensorflow->version.text()),
      breaks ? "TensorBoard will say \"No profile data was found.\" The profiles themselves are "
               "intact, and opscope opens them."
             : "It converts profiles with TensorFlow's code, so its newer pages may stay empty.",
      fmt::format("{}=={}", kPlugin, fitting.text()));
}

std::optional<Finding> check_tensorboard(const PythonEnvironment& environment) {
  const PythonPackage* plugin = package_in(environment, kPlugin);
  const PythonPackage* tensorflow = package_in(environment, "tensorflow");
  const PythonPackage* board = package_in(environment, "tensorboard");
  if (plugin == nullptr || tensorflow == nullptr || board == nullptr ||
      plugin->version >= kPluginWithOwnConverter ||
      board->version.series() == tensorflow->version.series()) {
    return std::nullopt;
  }
  return mismatch(Severity::kLow, "tensorboard",
                  fmt::format("TensorBoard {} was not released with TensorFlow {}",
                              board->version.text(), tensorflow->version.text()),
                  "Suspect this if the Profile page fails and nothing else is wrong.",
                  fmt::format("tensorboard=={}.*", tensorflow->version.series().text()));
}

std::optional<Finding> check_protobuf(const Machine& machine,
                                      const PythonEnvironment& environment) {
  const PythonPackage* protobuf = package_in(environment, "protobuf");
  if (protobuf == nullptr) return std::nullopt;
  const auto chosen = machine.variables.find("PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION");
  const bool is_lenient = chosen != machine.variables.end() && chosen->second == "python";
  Version least;
  Version below;
  std::optional<Finding> worst;
  for (const ProtobufRange& range : kProtobufRanges) {
    const PythonPackage* package = package_in(environment, range.package);
    if (package == nullptr || package->from_conda || package->version < range.first ||
        package->version >= range.until) {
      continue;
    }
    const Version cap(range.below);
    least = std::max(least, Version(range.least));
    if (cap.known() && (!below.known() || cap < below)) below = cap;
    const bool too_old = protobuf->version < range.least;
    const bool too_new = cap.known() && protobuf->version >= cap && !is_lenient;
    // Protobuf 4 refuses older generated code outright; the later caps are precautions.
    const bool breaks = too_old || cap == "4";
    if ((!too_old && !too_new) || (worst && worst->severity == Severity::kHigh)) continue;
    worst = mismatch(
        breaks ? Severity::kHigh : Severity::kLow, "protobuf",
        fmt::format("protobuf {} is too {} for {} {}", protobuf->version.text(),
                    too_old ? "old" : "new", range.package, package->version.text()),
        breaks ? "That package will fail to load." : "That package was not made for it.", "");
  }
  if (!worst) return worst;
  worst->fix = below.known() && below <= least
                   ? fmt::format(
                         "No protobuf suits them all. Update the viewer:\n"
                         "  pip install -U tensorboard {}",
                         kPlugin)
                   : fmt::format("Install a version that fits:\n  pip install \"protobuf>={}{}\"",
                                 least.text(), below.known() ? ",<" + below.text() : "");
  return worst;
}

}  // namespace

const PythonPackage* profile_plugin_in(const PythonEnvironment& environment) {
  return package_in(environment, kPlugin);
}

std::vector<Finding> check_viewer(const Machine& machine, const PythonEnvironment& environment) {
  std::vector<Finding> findings;
  for (auto finding : {check_plugin(environment), check_protobuf(machine, environment),
                       check_tensorboard(environment)}) {
    if (!finding) continue;
    if (machine.environments.size() > 1) finding->title += " in " + machine.show(environment.path);
    findings.push_back(std::move(*finding));
  }
  return findings;
}

}  // namespace opscope
