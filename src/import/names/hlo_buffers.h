#pragma once

#include <optional>
#include <string_view>

#include "base/hash_map.h"
#include "import/names/hlo.h"
#include "model/builder.h"

namespace opscope {

// From the buffer assignment in an HloProto. Nothing if it has none. `origins` is by instruction.
std::optional<CompiledProgram> program_in(std::string_view proto,
                                          const HashMap<std::string_view, HloOrigin>& origins,
                                          ProfileBuilder& builder);

}  // namespace opscope
