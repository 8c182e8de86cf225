#include "base/io/child_process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <system_error>
#include <thread>

#include "base/text/text.h"

namespace opscope {
namespace {

std::vector<std::string> environment_with(const Variables& variables) {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (!variables.contains(std::string(before_first(*entry, "=")))) entries.emplace_back(*entry);
  }
  for (const auto& [name, value] : variables) entries.push_back(join({name, value}, "="));
  return entries;
}

std::vector<char*> null_terminated(std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace

ChildProcess::ChildProcess(const Launch& launch) {
  // An ignored SIGCHLD, which a parent can hand down, would discard the exit status.
  struct sigaction on_child{};
  if (::sigaction(SIGCHLD, nullptr, &on_child) == 0 && on_child.sa_handler == SIG_IGN) {
    static_cast<void>(std::signal(SIGCHLD, SIG_DFL));
  }
  posix_spawn_file_actions_t files;
  ::posix_spawn_file_actions_init(&files);
  const auto redirect = [&](int stream, const std::string& path, int flags) {
    if (!path.empty())
      ::posix_spawn_file_actions_addopen(&files, stream, path.c_str(), flags, 0666);
  };
  redirect(STDIN_FILENO, launch.input, O_RDONLY);
  redirect(STDOUT_FILENO, launch.output, O_WRONLY | O_CREAT | O_TRUNC);
  redirect(STDERR_FILENO, launch.errors, O_WRONLY | O_CREAT | O_TRUNC);

  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  sigset_t none;
  ::sigemptyset(&none);
  ::posix_spawnattr_setsigmask(&attributes, &none);
  sigset_t all;
  ::sigfillset(&all);
  ::posix_spawnattr_setsigdefault(&attributes, &all);
  ::posix_spawnattr_setflags(
      &attributes, static_cast<short>(POSIX_SPAWN_SETSIGMASK |
                                      (launch.ignores_no_signal ? POSIX_SPAWN_SETSIGDEF : 0) |
                                      (launch.own_group ? POSIX_SPAWN_SETPGROUP : 0)));

  std::vector<std::string> words = launch.words;
  std::vector<std::string> environment = environment_with(launch.variables);
  const int error =
      ::posix_spawnp(&id_, words.front().c_str(), &files, &attributes,
                     null_terminated(words).data(), null_terminated(environment).data());
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&files);
  if (error != 0) throw std::system_error(error, std::generic_category());
}

ChildProcess::~ChildProcess() {
  if (end_) return;
  send(SIGKILL);
  ::waitpid(id_, nullptr, 0);
}

std::optional<ProcessEnd> ChildProcess::wait_for(std::chrono::milliseconds patience) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (!end_) {
    int status = 0;
    if (::waitpid(id_, &status, WNOHANG) == id_) {
      end_ = WIFSIGNALED(status) ? ProcessEnd{.signal = WTERMSIG(status)}
                                 : ProcessEnd{.status = WEXITSTATUS(status)};
    } else if (std::chrono::steady_clock::now() >= deadline) {
      break;
    } else {
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
    }
  }
  return end_;
}

void ChildProcess::send(int signal) const {
  if (!end_) ::kill(id_, signal);
}

std::string variable(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  return value == nullptr ? "" : value;
}

std::string find_program(const std::string& name) {
  const auto is_program = [](const std::string& path) {
    std::error_code missing;
    return ::access(path.c_str(), X_OK) == 0 && std::filesystem::is_regular_file(path, missing);
  };
  if (contains(name, "/")) return is_program(name) ? name : "";
  const std::string folders = variable("PATH");
  for (const std::string_view folder : split(folders, ":")) {
    std::string path = std::filesystem::path(folder.empty() ? "." : folder) / name;
    if (is_program(path)) return path;
  }
  return "";
}

int own_id() { return ::getpid(); }

int parent_id() { return ::getppid(); }

std::string own_folder() {
  std::error_code unknown;
  return std::filesystem::read_symlink("/proc/self/exe", unknown).parent_path();
}

std::string find_helper(const std::string& name) {
  const std::filesystem::path folder = own_folder();
  for (const std::filesystem::path& place : {folder, folder.parent_path() / "libexec/opscope"}) {
    std::error_code missing;
    if (std::filesystem::is_regular_file(place / name, missing)) return place / name;
  }
  return "";
}

}  // namespace opscope
