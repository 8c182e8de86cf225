#include "import/names/hlo.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text/text.h"
#include "base/text/unicode.h"
#include "import/names/hlo_buffers.h"
#include "import/names/hlo_wire.h"
#include "import/names/source_lines.h"
#include "import/wire.h"

namespace opscope {
namespace {

// A StackFrameIndexProto. Its ids count from 1.
class StackFrames {
 public:
  explicit StackFrames(std::string_view index) {
    for (WireReader reader(index); reader.next();) {
      if (reader.key() == bytes_field(1)) files_.push_back(reader.bytes());
      if (reader.key() == bytes_field(3)) locations_.push_back(reader.bytes());
      if (reader.key() == bytes_field(4)) frames_.push_back(reader.bytes());
    }
  }

  // The innermost frame that is in no library.
  std::string user_line(std::uint64_t frame) const {
    constexpr int kDeepestStack = 100;
    for (int depth = 0; frame != 0 && depth < kDeepestStack; ++depth) {
      const std::string_view location = item(locations_, varint_in(item(frames_, frame), 1));
      const std::string_view file = item(files_, varint_in(location, 1));
      if (is_users_file(file)) return fmt::format("{}:{}", file, varint_in(location, 3));
      frame = varint_in(item(frames_, frame), 2);
    }
    return "";
  }

 private:
  static std::string_view item(const std::vector<std::string_view>& list, std::uint64_t id) {
    return id - 1 < list.size() ? list[id - 1] : "";
  }

  std::vector<std::string_view> files_;
  std::vector<std::string_view> locations_;
  std::vector<std::string_view> frames_;
};

std::string source_in(std::string_view metadata, const StackFrames& frames) {
  const std::string_view file = bytes_in(metadata, kMetadataSourceFile);
  if (!is_users_file(file)) return frames.user_line(varint_in(metadata, kMetadataStackFrame));
  return fmt::format("{}:{}", file, varint_in(metadata, kMetadataSourceLine));
}

}  // namespace

void HloModules::add(std::uint64_t program_id, std::string_view name, std::string_view proto) {
  by_id_[program_id] = modules_.size();
  by_name_.emplace(before_first(name, "("), modules_.size());
  modules_.push_back({.name = name, .proto = proto});
}

void HloModules::index(Module& module) {
  module.indexed = true;
  HloCosts costs;
  const StackFrames frames(bytes_in(bytes_in(module.proto, kProtoModule), kModuleStackFrames));
  for (WireReader computations(bytes_in(module.proto, kProtoModule));
       computations.next(bytes_field(kModuleComputations));) {
    for (const auto& [name, cost] : costs.add_computation(computations.bytes())) {
      static_cast<HloCosts::Cost&>(module.origins[name]) = cost;
    }
    for (WireReader instructions(computations.bytes());
         instructions.next(bytes_field(kComputationInstructions));) {
      const std::string_view metadata = bytes_in(instructions.bytes(), kHloMetadata);
      // A fusion lists the ops that went into it with semicolons between.
      const std::string_view name = before_first(bytes_in(metadata, kMetadataOpName), ";");
      const std::string_view type = bytes_in(metadata, kMetadataOpType);
      if (name.empty()) continue;
      HloOrigin& origin = module.origins[bytes_in(instructions.bytes(), kHloName)];
      origin.op = OpName{name, type.empty() ? type_from_scope(name) : type};
      origin.source = source_in(metadata, frames);
    }
  }
}

void HloModules::add_programs(ProfileBuilder& builder) const {
  Profile& profile = builder.profile();
  // Each device runs the same program, so the first stands for all.
  const auto works = std::ranges::find_if(
      profile.tracks, [](const Track& track) { return track.on_device() && track.size() > 0; });
  const StringId allocator =
      builder.intern(works == profile.tracks.end() ? "CPU" : profile.devices[works->device].name);
  for (const Module& module : modules_) {
    std::optional<CompiledProgram> program =
        module.indexed ? program_in(module.proto, module.origins, builder) : std::nullopt;
    if (!program) continue;
    program->name = to_valid_utf8(before_first(module.name, "("));
    for (Allocation& buffer : program->buffers) buffer.allocator = allocator;
    profile.programs.push_back(std::move(*program));
  }
  std::ranges::stable_sort(profile.programs, std::greater(), &CompiledProgram::total_bytes);
}

HloOrigin HloModules::origin_of(std::optional<std::uint64_t> program_id, std::string_view module,
                                std::string_view instruction) {
  const std::lock_guard lock(mutex_);
  Module* found = nullptr;
  if (program_id && by_id_.contains(*program_id)) {
    found = &modules_[by_id_[*program_id]];
  } else if (!program_id && by_name_.contains(module)) {
    found = &modules_[by_name_[module]];
  }
  if (found == nullptr) return {};
  if (!found->indexed) index(*found);
  const auto origin = found->origins.find(instruction);
  return origin == found->origins.end() ? HloOrigin() : origin->second;
}

}  // namespace opscope
