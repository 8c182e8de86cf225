#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace opscope {

using Variables = std::map<std::string, std::string>;

struct ProcessEnd {
  int status = 0;  // Meaningless when a signal ended it.
  int signal = 0;

  bool succeeded() const { return status == 0 && signal == 0; }
};

struct Launch {
  std::vector<std::string> words;  // The first is looked up on PATH.
  Variables variables;             // On top of ours.
  // Files for its standard streams; it shares ours where they are empty.
  std::string input, output, errors;
  bool own_group = false;          // Keeps the terminal's Ctrl-C from it.
  bool ignores_no_signal = false;  // Not even those that we were told to, as under nohup.
};

// Starts with no signal blocked. Killed, if it still runs, with this object.
class ChildProcess {
 public:
  explicit ChildProcess(const Launch& launch);  // Throws std::system_error.
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess();

  int id() const { return id_; }
  // Nothing while it runs.
  std::optional<ProcessEnd> wait_for(std::chrono::milliseconds patience = {});
  void send(int signal) const;

 private:
  int id_ = 0;
  std::optional<ProcessEnd> end_;
};

// Empty when it is not set.
std::string variable(const std::string& name);

// Where PATH leads for a bare name; a path stays as it is. Empty when there is no such program.
std::string find_program(const std::string& name);

int own_id();
// It changes when the parent ends.
int parent_id();
// The folder of the running program.
std::string own_folder();
// A program or library that comes with this one: beside it, as in a build, or else in
// ../libexec/opscope, as installed. Empty when it is in neither.
std::string find_helper(const std::string& name);

}  // namespace opscope
