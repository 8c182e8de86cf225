#include "app/doctor/machine_tables.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "app/doctor/loader.h"
#include "base/text/text.h"
#include "result/table_list.h"

namespace opscope {
namespace {

std::string_view status_of(const FrameworkInstall& install, const CuptiLoad& load) {
  constexpr std::array kNames{"built in",      "ok",      "absent", "off path", "misnamed",
                              "wrong version", "shadowed"};
  return install.cuda.known() ? kNames.at(static_cast<std::size_t>(load.verdict)) : "no CUDA";
}

std::string_view origin_name(CuptiCopy::Origin origin) {
  constexpr std::array kNames{"toolkit", "Python package", "distribution", "other"};
  return kNames.at(static_cast<std::size_t>(origin));
}

std::string heading_of(const Machine& machine) {
  std::vector<std::string> parts{machine.windows ? "Windows" : "Linux"};
  if (!machine.root.empty()) parts.front() += " at " + machine.root;
  if (machine.driver.known()) parts.push_back("NVIDIA driver " + machine.driver.text());
  if (machine.root.empty() && !machine.has_driver) parts.emplace_back("no NVIDIA driver");
  if (machine.environments.size() == 1) parts.push_back(machine.show(machine.environments[0].path));
  return join(parts, " · ");
}

void lay_out_machine(const Machine& machine, Result& result) {
  using enum ViewColumn::Show;
  result.layout.emplace_back(Paragraph{heading_of(machine), Paragraph::Style::kStrong});
  result.layout.emplace_back(TableView{.table = "frameworks",
                                       .columns = {{"environment", "Environment", kIfVaries},
                                                   {"framework", "Framework"},
                                                   {"version", "Version"},
                                                   {"cuda", "CUDA"},
                                                   {"wants", "Asks for"},
                                                   {"status", "CUPTI"}}});
  result.layout.emplace_back(TableView{.table = "cupti",
                                       .columns = {{"path", "Copies of CUPTI"},
                                                   {"cuda", "CUDA"},
                                                   {"origin", "From", kIfRoom},
                                                   {"loaded_by", "Loaded by"}}});
  result.layout.emplace_back(TableView{.table = "packages",
                                       .columns = {{"environment", "Environment", kIfVaries},
                                                   {"package", "Package"},
                                                   {"version", "Version"}}});
}

}  // namespace

std::vector<Table> doctor_tables() {
  const auto text = [](const char* name, const char* meaning) {
    return Column{name, Unit::kText, meaning};
  };
  const Column environment = text("environment", "The interpreter, or its folder");
  return {{{"frameworks",
            "Each framework, and what becomes of its request for CUPTI",
            {environment, text("framework", "TensorFlow, JAX or PyTorch"),
             text("version", "Its version"), text("cuda", "The CUDA that it was built for"),
             text("wants", "The name that it gives the loader"),
             text("loads", "The file that the loader would pick"),
             text("status", "ok, or what is wrong")}}},
          {{"cupti",
            "Every copy of CUPTI that was found",
            {text("path", "Where it is"), text("cuda", "The CUDA that it belongs to"),
             text("origin", "What installed it"), text("loaded_by", "Frameworks that get it")}}},
          {{"packages",
            "The packages that TensorBoard's Profile page depends on",
            {environment, text("package", "Its name"), text("version", "Its version")}}},
          {{"repairs",
            "What --fix made",
            {text("path", "The link or copy"), text("source", "The file that it stands for"),
             text("activate", "The line that puts it on the search path"),
             text("undo", "The line that removes it")}}}};
}

void present_machine(const Machine& machine, Result& result) {
  std::map<const CuptiCopy*, std::vector<std::string>> users;
  for (const PythonEnvironment& environment : machine.environments) {
    const std::string place = machine.show(environment.path);
    for (const FrameworkInstall& install : environment.frameworks) {
      const CuptiLoad load = simulate_load(machine, install);
      users[load.loaded].push_back(install.name);
      table_named(result.tables, "frameworks")
          .rows.push_back(
              {place, install.name, install.version.text(), text_or_null(install.cuda.text()),
               text_or_null(install.wants),
               text_or_null(load.loaded != nullptr ? machine.show(load.loaded->path) : ""),
               status_of(install, load)});
    }
    for (const auto& [name, package] : environment.packages) {
      if (equals_any(name, {"tensorboard", "tensorboard-plugin-profile", "xprof", "protobuf"})) {
        table_named(result.tables, "packages")
            .rows.push_back({place, name, package.version.text()});
      }
    }
  }
  for (const CuptiCopy& copy : machine.copies) {
    table_named(result.tables, "cupti")
        .rows.push_back({machine.show(copy.path), text_or_null(copy.cuda.text()),
                         origin_name(copy.origin), text_or_null(join(users[&copy], ", "))});
  }
  lay_out_machine(machine, result);
}

void present_repairs(const Machine& machine, const std::vector<Repair>& repairs,
                     const AppliedRepairs& applied, Result& result) {
  std::string text;
  for (const Repair& repair : repairs) {
    const std::string path = applied.folder + "/" + repair.name;
    const std::string source = machine.show(repair.source.path);
    table_named(result.tables, "repairs")
        .rows.push_back({path, source, applied.activation, text_or_null(applied.undoing)});
    text += fmt::format("{} is now a {} {}.\n", path, machine.root.empty() ? "link to" : "copy of",
                        source);
  }
  text += fmt::format("To use it, start the program after this{}:\n  {}",
                      machine.windows ? ", in cmd" : "", applied.activation);
  if (!applied.undoing.empty()) text += "\nTo undo it:\n  " + applied.undoing;
  result.layout.emplace_back(Paragraph{text});
}

}  // namespace opscope
