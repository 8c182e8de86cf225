#pragma once

#include <chrono>
#include <fstream>
#include <optional>
#include <string>
#include <variant>

#include "base/io/child_process.h"
#include "tune/request.h"

namespace opscope::tune {

// A back end's program, at work on one request. It is killed with this object.
class BackendProcess {
 public:
  struct Absence {
    Obstacle cause = Obstacle::kUnusable;
    std::string problem;
  };

  struct Failure {
    std::string problem;
    bool ended = false;               // Otherwise it goes on to the next convolution.
    std::optional<Casualty> culprit;  // What was running when it ended.
  };

  // `patience` is how long one step may take.
  BackendProcess(const std::string& program, const BackendRequest& request,
                 std::chrono::seconds patience);

  // First this, once.
  std::variant<Identity, Absence> await_start();
  // Then this, for each convolution.
  std::variant<Measurement, Failure> await_measurement();

 private:
  // Nothing once it has ended or hung.
  std::optional<std::string> await_line();
  std::string describe_end();

  std::string name_;
  std::chrono::seconds patience_;
  std::optional<ChildProcess> process_;
  std::ifstream reply_;
  std::ifstream messages_;
};

}  // namespace opscope::tune
