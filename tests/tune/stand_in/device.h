#pragma once

#include <cstddef>
#include <string>

// A GPU made of host memory and a clock that moves only when a kernel says so. The driver and
// cuDNN that stand on it follow NVIDIA's headers, and write each misuse to the file $STAND_IN_LOG.
namespace stand_in {

// Returns `holds`.
bool expect(bool holds, const std::string& rule);

// Null, and a misuse, unless the range lies in one allocation.
char* host_bytes(const void* device_address, size_t size);

bool has_context();
void spend_us(double microseconds);
// Every later call fails, as after a kernel's illegal access.
void break_context();

std::string setting(const char* name, const std::string& fallback);

}  // namespace stand_in
