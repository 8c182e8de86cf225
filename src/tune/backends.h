#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/io/child_process.h"
#include "tune/convolution.h"

// Where each back end's program and library are, and how to get what is missing.
namespace opscope::tune {

enum class BackendKind : std::uint8_t { kCudnn, kOnednn };

constexpr std::array<std::string_view, 2> kBackendNames{"cudnn", "onednn"};
inline std::string_view name_of(BackendKind kind) { return kBackendNames[ordinal(kind)]; }
// As its makers write it.
std::string_view title_of(BackendKind kind);

// Empty when it was not built.
std::string find_backend_program(BackendKind kind);

// The files that may be its library, best first. `chosen` is the user's file or folder, if any,
// and then nothing else is tried. Throws if that holds none.
std::vector<std::string> find_libraries(BackendKind kind, const std::string& chosen);

// What a back end's program needs in its environment to load that file.
Variables variables_for(const std::string& library);

std::string how_to_get_program(BackendKind kind);
// `problems` is what was wrong with the files that were found.
std::string how_to_get_library(BackendKind kind, std::string_view problems);

}  // namespace opscope::tune
