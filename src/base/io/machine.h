#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace opscope {

// What this machine is called, its host name first. No name server is asked.
std::vector<std::string> machine_names();

// The machine's memory, or the container's limit if that is lower.
std::uint64_t usable_memory_bytes();

// Hands what has been freed back to the system.
void release_free_memory();

// What is freed is used again, and handed back only by release_free_memory. Faults on fresh pages
// otherwise take a fifth of a large report's time.
void keep_freed_memory();

// For a fresh block of memory. Most systems give huge pages only to those who ask, and filling a
// large array takes twice as long without them.
void prefer_huge_pages(void* block, std::size_t bytes);

// Unguessable, as hexadecimal digits.
std::string random_token();

// Ctrl-C and SIGTERM then end the process at once, with status 0. A closed pipe no longer does.
void exit_when_interrupted();

}  // namespace opscope
