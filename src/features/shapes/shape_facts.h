#pragma once

#include <string>
#include <vector>

#include "features/inventory.h"
#include "features/steps/step_facts.h"

namespace opscope {

// What new shapes cost: each tuning episode, trace and compilation in the selected steps.
struct ShapeFacts {
  struct Occasion {
    Participant participant;
    Place place;
    std::string name;  // Of the op or the function.
    std::optional<std::int64_t> step;
    // What it adds to the steps, leaving out what an earlier occasion or other work covers.
    Duration added{};
    bool ran_before = false;
    bool is_known_repeat = false;  // The compiler said why it ran again.
    bool name_is_unique = true;    // All of PyTorch's convolutions go by one name.

    auto order() const { return std::tie(participant.number, place.file, place.start, name); }
  };

  struct Candidate {
    std::string algorithm;
    std::string kernel;
    std::int64_t kernels = 0;
    Duration time{};
  };

  struct Episode : Occasion {
    std::string device;
    std::string shape;
    std::int64_t kernels = 0;
    bool has_markers = false;
    bool is_in_compilation = false;  // Which then bears its cost.
    Duration steady{};
    std::vector<Candidate> candidates;
    Candidate winner;
  };

  struct Compilation : Occasion {
    bool is_trace = false;
    std::optional<CompilerRemark> cause;  // Where `record` saw it.
  };

  std::vector<Episode> episodes;
  std::vector<Compilation> compilations;
  std::map<std::string, std::string> graph_breaks;  // Each line's reason.

  static ShapeFacts of(const Selection& selection);
  void merge(ShapeFacts&& other);

  WideDuration tuning_in(const StepRow& step) const;
};

template <>
struct FieldsOf<ShapeFacts::Episode> {
  static auto of(ShapeFacts::Episode& episode) {
    return std::tie(static_cast<ShapeFacts::Occasion&>(episode), episode.device, episode.shape,
                    episode.kernels, episode.has_markers, episode.is_in_compilation, episode.steady,
                    episode.candidates, episode.winner);
  }
  static_assert(packing::count_fields<ShapeFacts::Episode>() == 9);
};

template <>
struct FieldsOf<ShapeFacts::Compilation> {
  static auto of(ShapeFacts::Compilation& compilation) {
    return std::tie(static_cast<ShapeFacts::Occasion&>(compilation), compilation.is_trace,
                    compilation.cause);
  }
  static_assert(packing::count_fields<ShapeFacts::Compilation>() == 3);
};

// Tells a cost that is paid once from one that keeps coming back.
struct Recurrence {
  enum class Phase : std::uint8_t {
    kWarmUp,
    kOneOff,  // Once more, well into the run: a short last batch, say.
    kChurn,
  };

  struct Group {
    std::vector<size_t> members;  // Among the occasions.
    WideDuration added{};         // Over all hosts and ranks.
    std::int64_t rounds = 0;      // New shapes: the steps that paid, or without steps the calls.
  };

  Phase later_phase = Phase::kOneOff;
  Group warm_up;
  Group later;
  std::vector<Phase> phases;  // Of each occasion.

  static Recurrence of_tuning(const ShapeFacts& facts, const StepFacts& steps);
  static Recurrence of_compiling(const ShapeFacts& facts, const StepFacts& steps);
};

constexpr std::string_view name_of(Recurrence::Phase phase) {
  constexpr std::array kNames{"warm_up", "one_off", "churn"};
  return kNames[static_cast<size_t>(phase)];
}

}  // namespace opscope
