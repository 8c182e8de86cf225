#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/track.h"

// What `record` learns of a Python program beyond its framework's events.
namespace opscope {

enum class Phase : std::uint8_t {
  kOther,
  kForward,
  kBackward,
  kOptimizer,
  kCommunication,
  kInput,
  kEvaluation,
  kCheckpoint,
};

constexpr std::string_view name_of(Phase phase) {
  constexpr std::array kNames{"other",         "forward", "backward",   "optimizer",
                              "communication", "input",   "evaluation", "checkpoint"};
  return kNames[static_cast<std::size_t>(phase)];
}

enum class PythonCause : std::uint8_t { kCode, kGc, kBlocked };

constexpr std::string_view name_of(PythonCause cause) {
  constexpr std::array kNames{"code", "gc", "blocked"};
  return kNames[static_cast<std::size_t>(cause)];
}

// A stretch in which the thread that makes the steps was at one line of the program.
struct PythonSample {
  Interval time;
  TrackId track = kNone;
  StringId source = 0;
  StringId function = 0;
  StringId callee = 0;  // The library function that the line called, and the one inside that.
  PythonCause cause = PythonCause::kCode;
  Phase phase = Phase::kOther;  // Or else kEvaluation or kCheckpoint.
};

struct CompilerRemark {
  enum class Topic : std::uint8_t { kGraphBreak, kRecompile, kNewShape };

  Topic topic = Topic::kGraphBreak;
  Duration time{};
  std::string source;
  std::string reason;
};

// The library that runs the program's steps, whose own settings a fix should name.
enum class TrainingLoop : std::uint8_t { kOwn, kTrainer, kLightning };

struct PythonProgram {
  std::vector<PythonSample> samples;      // In start order. Only collections overlap the others.
  std::vector<PythonSample> phase_spans;  // Evaluations and checkpoints, in start order.
  std::vector<CompilerRemark> remarks;    // In time order.
  TrainingLoop loop = TrainingLoop::kOwn;
  std::optional<int> cores;
};

}  // namespace opscope
