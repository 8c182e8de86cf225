
#include "import/python_program.h"

#include "base/hash_map.h"
#include "base/text/text.h"
#include "import/memory/sightings.h"
#include "import/names/own_track.h"

namespace opscope {
namespace {

struct OwnEvent {
  std::string kind;
  PythonSample sample;
};

OwnEvent parse_own_event(std::string_view name, StringPool& strings) {
  const std::vector<std::string_view> fields = own_event_fields(name);
  const std::string_view kind = fields[2];
  return {std::string(kind),
          {.source = strings.intern(fields[0]),
           .function = strings.intern(fields[1]),
           .callee = strings.intern(fields[4]),
           .cause = kind == "gc"        ? PythonCause::kGc
                    : kind == "blocked" ? PythonCause::kBlocked
                                        : PythonCause::kCode,
           .phase = fields[3] == "evaluation"   ? Phase::kEvaluation
                    : fields[3] == "checkpoint" ? Phase::kCheckpoint
                                                : Phase::kOther}};
}

void add_own_event(const OwnEvent& event, Profile& profile) {
  using enum CompilerRemark::Topic;
  const auto& [kind, sample] = event;
  PythonProgram& program = profile.python;
  const std::string detail(profile.strings[sample.callee]);
  if (sample.phase != Phase::kOther) program.phase_spans.push_back(sample);
  if (equals_any(kind, {"code", "gc", "blocked"})) {
    program.samples.push_back(sample);
  } else if (kind == "cores") {
    program.cores = parse_number<int>(detail);
  } else if (kind == "loop" && equals_any(detail, {"Trainer", "Lightning"})) {
    program.loop = detail == "Trainer" ? TrainingLoop::kTrainer : TrainingLoop::kLightning;
  } else if (equals_any(kind, {"graph-break", "recompile", "new-shape"})) {
    program.remarks.push_back({kind == "graph-break" ? kGraphBreak
                               : kind == "recompile" ? kRecompile
                                                     : kNewShape,
                               sample.time.start, std::string(profile.strings[sample.source]),
                               detail});
  }
}

}  // namespace

void read_python_program(Profile& profile, bool with_memory) {
  const auto track = std::ranges::find(profile.tracks, kOwnTrack, &Track::name);
  if (track == profile.tracks.end()) return;
  const auto id = static_cast<TrackId>(track - profile.tracks.begin());
  HashMap<LabelId, OwnEvent> parsed;
  std::vector<Sighting> sightings;
  for (EventIndex index = 0; index < track->size(); ++index) {
    const std::string_view name = profile.strings[profile.label_of(*track, index).name];
    if (track->duration[index] == Duration() && contains(name, "| tensor |")) {
      const auto sighting =
          with_memory ? parse_sighting(name, track->start[index], profile.strings) : std::nullopt;
      if (sighting) sightings.push_back(*sighting);
      continue;
    }
    const auto [entry, is_new] = parsed.try_emplace(track->label[index]);
    OwnEvent& event = entry.value();
    if (is_new) event = parse_own_event(name, profile.strings);
    event.sample.time = track->interval(index);
    event.sample.track = id;
    add_own_event(event, profile);
  }
  add_sightings(std::move(sightings), id, profile);
}

}  // namespace opscope
