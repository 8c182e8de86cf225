#include "app/server/appearance.h"

#include "base/hash_map.h"
#include "import/names/kernel_names.h"

namespace opscope::server {
namespace {

// The order is that of the palette in web/src/palette.ts.
enum Colour : std::uint8_t { kPlain, kInput, kCommunication, kCopy, kCompile, kWait, kFirstFree };
constexpr std::uint64_t kFreeColours = 6;

std::uint8_t colour_of(const Profile& profile, const Label& label, std::string_view caption) {
  switch (label.kind) {
    case Kind::kInputWait:
      return kInput;
    case Kind::kCollective:
    case Kind::kExchange:
      return kCommunication;
    case Kind::kCopy:
      return kCopy;
    case Kind::kCompile:
      return kCompile;
    case Kind::kWait:
      return kWait;
    case Kind::kStepMarker:
    case Kind::kCall:
    case Kind::kProgram:
      return kPlain;
    default:
      break;
  }
  const bool has_type = label.op != kNone && profile.ops[label.op].type != 0;
  const std::string_view key = has_type ? profile.strings[profile.ops[label.op].type] : caption;
  return kFirstFree + (mix_bits(Hash{}(key)) % kFreeColours);
}

bool is_kernel(const Label& label) { return is_work(label.kind) && label.kind != Kind::kCopy; }

}  // namespace

Appearance::Appearance(const timeline::Events& events) {
  std::set<std::string> kernels;
  for (const Profile& profile : events.profiles()) {
    for (const Label& label : profile.labels) {
      if (is_kernel(label)) kernels.emplace(profile.strings[label.name]);
    }
  }
  short_names_ = shorten_kernel_names(kernels);
  for (const Profile* each : events.with_derived()) {
    const Profile& profile = *each;
    std::vector<Look>& looks = looks_.emplace_back();
    for (const Label& label : profile.labels) {
      std::string_view caption = profile.strings[label.name];
      if (is_kernel(label)) caption = short_names_.at(std::string(caption));
      const std::uint8_t colour = colour_of(profile, label, caption);
      // TensorFlow 1 calls an event by its op's type, and the op's name says more.
      if (label.op != kNone && label.name == profile.ops[label.op].type) {
        caption = profile.strings[profile.ops[label.op].name];
      }
      looks.push_back({caption, colour});
    }
  }
}

}  // namespace opscope::server
