#include "app/doctor/repair.h"

#include <algorithm>
#include <filesystem>
#include <map>

#include "app/doctor/loader.h"
#include "app/doctor/tree.h"
#include "base/error.h"
#include "base/io/child_process.h"
#include "base/io/file.h"
#include "base/io/output.h"
#include "base/text/text.h"

namespace opscope {
namespace {

std::string windows_home(const Machine& machine) {
  for (const PythonEnvironment& environment : machine.environments) {
    const std::vector<std::string_view> parts = split(environment.path, "/");
    if (parts.size() > 2 && to_lower(parts[1]) == "users") {
      return fmt::format("/{}/{}", parts[1], parts[2]);
    }
  }
  std::vector<std::string> homes = Tree(machine.root, true).glob("/Users/*");
  std::erase_if(homes, [](const std::string& home) {
    return starts_with_any(after_last(home, "/"), {"Default", "Public", "All Users", "desktop."});
  });
  return homes.size() == 1 ? homes.front() : "";
}

// By the name that each gets. CUPTI opens its metrics libraries from the folder that it is in.
std::map<std::string, std::string> files_for(const std::vector<Repair>& repairs,
                                             const Machine& machine) {
  const Tree tree(machine.root, machine.windows);
  std::map<std::string, std::string> files;
  for (const Repair& repair : repairs) {
    files.try_emplace(repair.name, tree.outside(repair.source.path));
    for (const std::string& path : tree.glob(std::string(repair.source.folder()), "*nvperf_*")) {
      if (contains_any(path, {".so", ".dll"}) && !path.ends_with(".a")) {
        files.try_emplace(std::string(after_last(path, "/")), tree.outside(path));
      }
    }
  }
  return files;
}

bool holds_the_same(const std::string& left, const std::string& right) {
  std::error_code missing;
  return std::filesystem::is_regular_file(left, missing) &&
         (is_same_file(left, right) || map_file(left).view() == map_file(right).view());
}

void place_file(const std::string& source, const std::string& target, bool as_link) {
  std::error_code error;
  std::filesystem::remove(target, error);
  if (as_link) {
    std::filesystem::create_symlink(source, target, error);
    if (error) throw Error("cannot write {}: {}.", target, to_lower(error.message()));
    return;
  }
  const std::unique_ptr<Output> output = create_output(target);
  output->write(map_file(source).view());
  output->commit();
}

std::string activation_line(const Machine& machine, const std::string& folder) {
  const bool is_inside = folder.starts_with(machine.root + "/");
  const std::string theirs = is_inside ? machine.show(folder.substr(machine.root.size())) : "";
  if (machine.windows) {
    const std::string place = is_inside ? theirs
                                        : fmt::format(R"(\\wsl$\{}{})", variable("WSL_DISTRO_NAME"),
                                                      replace_all(folder, "/", "\\"));
    return fmt::format(R"(set "PATH={};%PATH%")", place);
  }
  if (!is_inside) {
    return fmt::format("docker run -v {} -e LD_LIBRARY_PATH=/opt/cupti ...",
                       shell_quote(folder + ":/opt/cupti:ro"));
  }
  return fmt::format("export LD_LIBRARY_PATH={}${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}",
                     shell_quote(theirs));
}

}  // namespace

std::optional<Repair> plan_repair(const Machine& machine, const FrameworkInstall& install) {
  const CuptiLoad load = simulate_load(machine, install);
  if (!load.fails() || load.best == nullptr) return std::nullopt;
  Machine mended = machine;
  mended.search_path.insert(mended.search_path.begin(), "/repair");
  mended.copies.push_back({"/repair/" + install.wants, load.best->cuda});
  if (simulate_load(mended, install).fails()) return std::nullopt;
  return Repair{install.wants, *load.best};
}

std::vector<Repair> plan_repairs(const Machine& machine) {
  std::vector<Repair> repairs;
  for (const PythonEnvironment& environment : machine.environments) {
    for (const FrameworkInstall& install : environment.frameworks) {
      const std::optional<Repair> repair = plan_repair(machine, install);
      if (repair && std::ranges::count(repairs, repair->name, &Repair::name) == 0) {
        repairs.push_back(*repair);
      }
    }
  }
  return repairs;
}

std::string default_repair_folder(const Machine& machine) {
  if (const std::string home = machine.windows ? windows_home(machine) : ""; !home.empty()) {
    return machine.root + home + "/opscope-cupti";
  }
  const std::string data = variable("XDG_DATA_HOME");
  return (data.starts_with('/') ? data : expand_home("~/.local/share")) +
         (machine.root.empty() ? "/opscope/cupti" : "/opscope/cupti-copies");
}

AppliedRepairs apply_repairs(const std::vector<Repair>& repairs, const Machine& machine,
                             const std::string& folder) {
  namespace fs = std::filesystem;
  std::error_code error;
  std::string place = fs::absolute(expand_home(folder), error).lexically_normal();
  if (place.size() > 1 && place.ends_with('/')) place.pop_back();
  if (contains_any(place, {":", ";"})) {
    throw Error("a search path cannot hold {}.\nGive --fix-dir a name with no : or ;.", place);
  }
  const bool is_ours = place == default_repair_folder(machine);
  std::map<std::string, std::string> missing;
  for (const auto& [name, source] : files_for(repairs, machine)) {
    const std::string target = join({place, name}, "/");
    if (holds_the_same(target, source)) continue;
    if (!is_ours && fs::exists(fs::symlink_status(target, error))) {
      throw Error("{} is there already, and is another file.\nGive --fix-dir a new folder.",
                  target);
    }
    missing[target] = source;
  }
  const bool is_new = fs::create_directories(place, error);
  if (error) {
    throw Error("cannot make {}: {}.\nGive --fix-dir a folder that you can write to.", place,
                to_lower(error.message()));
  }
  std::vector<std::string> made;
  for (const auto& [target, source] : missing) {
    place_file(source, target, machine.root.empty());
    made.push_back(shell_quote(target));
  }
  std::string undoing = made.empty() ? "" : "rm " + join(made, " ");
  if (is_ours || is_new) undoing = "rm -r " + shell_quote(place);
  return {place, activation_line(machine, place), undoing};
}

}  // namespace opscope
