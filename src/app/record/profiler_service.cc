#include "app/record/profiler_service.h"

#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include "base/error.h"

namespace opscope {
namespace {

using protozero::pbf_reader;
using protozero::pbf_wire_type;
using protozero::pbf_writer;

// Field numbers, from tsl/profiler/protobuf.
namespace request_field {
enum : std::uint8_t {
  kDurationMs = 1,
  kTools = 3,
  kOptions = 4,
  kRepositoryRoot = 5,
  kSessionId = 6,
  kHostName = 7,
  kEmitXSpace = 9,
};
}  // namespace request_field
namespace option_field {
enum : std::uint8_t {
  kIncludeDatasetOps = 1,
  kHostTracerLevel = 2,
  kDeviceTracerLevel = 3,
  kPythonTracerLevel = 4,
  kVersion = 5,
  kEnableHloProto = 7,
  kStartTimestampNs = 8,
  kDurationMs = 9,
};
}  // namespace option_field
namespace reply_field {
enum : std::uint8_t { kEncodedTrace = 3, kToolData = 6, kEmptyTrace = 7, kXSpace = 8 };
enum : std::uint8_t { kToolName = 1, kToolContent = 2 };
enum : std::uint8_t { kPlanes = 1, kLines = 3, kEvents = 4 };
}  // namespace reply_field

// Calls `visit` with each such field until it returns true.
template <class Visit>
bool any_field(std::string_view message, protozero::pbf_tag_type number, Visit visit) {
  try {
    pbf_reader reader(message.data(), message.size());
    while (reader.next(number, pbf_wire_type::length_delimited)) {
      const protozero::data_view content = reader.get_view();
      if (visit(std::string_view(content.data(), content.size()))) return true;
    }
    return false;
  } catch (const protozero::exception&) {
    throw Error("its reply is not a profile");
  }
}

std::string_view first_field(std::string_view message, protozero::pbf_tag_type number) {
  std::string_view found;
  any_field(message, number, [&](std::string_view content) {
    found = content;
    return true;
  });
  return found;
}

std::string encode_options(const ProfileRequest& request) {
  using namespace option_field;
  std::string message;
  pbf_writer writer(message);
  writer.add_bool(kIncludeDatasetOps, true);
  writer.add_int32(kHostTracerLevel, request.host_tracer_level);
  writer.add_int32(kDeviceTracerLevel, 1);
  writer.add_int32(kPythonTracerLevel, request.python_tracer ? 1 : 0);
  // With version 0 a server would replace all of these by its defaults.
  writer.add_int32(kVersion, 1);
  writer.add_bool(kEnableHloProto, true);
  writer.add_int64(kStartTimestampNs, request.start_since_epoch.count());
  writer.add_int64(kDurationMs, request.duration.count());
  return message;
}

}  // namespace

// Asks in every version's way at once; a server skips the fields that it does not know.
std::string encode_profile_request(const ProfileRequest& request) {
  using namespace request_field;
  std::string message;
  pbf_writer writer(message);
  writer.add_int64(kDurationMs, request.duration.count());
  writer.add_string(kTools, "xplane.pb");
  writer.add_message(kOptions, encode_options(request));
  writer.add_string(kRepositoryRoot, request.repository_root);
  writer.add_string(kSessionId, request.session_id);
  writer.add_string(kHostName, request.host_name);
  writer.add_bool(kEmitXSpace, true);
  return message;
}

std::string encode_terminate_request(std::string_view session_id) {
  std::string message;
  pbf_writer(message).add_string(1, session_id.data(), session_id.size());
  return message;
}

std::string encode_monitor_request() {
  std::string message;
  pbf_writer writer(message);
  writer.add_int64(1, 1);  // For one millisecond,
  writer.add_int32(2, 1);  // at the lowest level.
  return message;
}

ProfileReply decode_profile_reply(std::string_view message) {
  using namespace reply_field;
  ProfileReply reply{.xspace = first_field(message, kXSpace),
                     .legacy_trace = first_field(message, kEncodedTrace)};
  any_field(message, kToolData, [&](std::string_view tool) {
    if (reply.xspace.empty() && first_field(tool, kToolName).ends_with("xplane.pb")) {
      reply.xspace = first_field(tool, kToolContent);
    }
    return false;
  });
  // The walk above has been through the whole message, so this one cannot fail.
  pbf_reader reader(message.data(), message.size());
  reply.empty_trace = reader.next(kEmptyTrace, pbf_wire_type::varint) && reader.get_uint64() != 0;
  return reply;
}

bool has_events(std::string_view xspace) {
  using namespace reply_field;
  return any_field(xspace, kPlanes, [](std::string_view plane) {
    return any_field(plane, kLines, [](std::string_view line) {
      return any_field(line, kEvents, [](std::string_view) { return true; });
    });
  });
}

}  // namespace opscope
