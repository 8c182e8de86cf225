#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// What the names that frameworks and people give to profiles suggest.
namespace opscope {

std::string_view name_in(std::string_view path);
std::string_view folder_of(std::string_view path);

// Whether it is plugins/profile/NAME, into which a profiler writes one capture.
bool is_capture_folder(std::string_view folder);

// Empty unless the file is named as frameworks do, after its host.
std::string host_in_name(std::string_view path);

// The N of "rankN" or "workerN" in one file's or folder's name.
std::optional<std::int64_t> rank_in_name(std::string_view name);

// Nanoseconds since 1970. Copying a folder loses its files' times, but not those in their names.
std::optional<std::int64_t> date_in_name(std::string_view path);

}  // namespace opscope
