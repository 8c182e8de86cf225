#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

// The messages of tensorflow.ProfilerService, which TensorFlow and JAX both serve.
namespace opscope {

struct ProfileRequest {
  std::chrono::milliseconds duration{};
  std::chrono::nanoseconds start_since_epoch{};  // Zero for at once.
  int host_tracer_level = 2;
  bool python_tracer = false;
  // A server that cannot send its profile writes <repository_root>/<session_id>/<host_name>.*.
  std::string repository_root;
  std::string session_id;
  std::string host_name;
};

std::string encode_profile_request(const ProfileRequest& request);
std::string encode_terminate_request(std::string_view session_id);
std::string encode_monitor_request();

// The views point into the message.
struct ProfileReply {
  bool empty_trace = false;
  std::string_view xspace;
  std::string_view legacy_trace;  // From TensorFlow 2.1 and before.
};

// Both throw Error for bytes that are no such message.
ProfileReply decode_profile_reply(std::string_view message);
bool has_events(std::string_view xspace);

}  // namespace opscope
