#include "tune/request.h"

#include <algorithm>

#include "base/text/text.h"

namespace opscope::tune {
namespace {

constexpr std::string_view kRequestHeading = "opscope tune 1\n";

using RequestFields = std::vector<std::string_view>;

bool read_settings(const RequestFields& fields, Settings& settings) {
  Sizes numbers;
  for (size_t i = 1; i < fields.size(); ++i)
    numbers.push_back(parse_number<std::int32_t>(fields[i]).value_or(-1));
  if (numbers.size() != 6 || std::ranges::min(numbers) < 0) return false;
  settings = {numbers[0], numbers[1], numbers[2], numbers[3] != 0, numbers[4], numbers[5]};
  return true;
}

bool read_request_line(const RequestFields& fields, BackendRequest& request) {
  if (fields.size() < 2) return false;
  if (fields[0] == "settings") return read_settings(fields, request.settings);
  if (fields[0] == "library") {
    request.libraries.emplace_back(fields[1]);
    return true;
  }
  if (fields[0] == "convolution") {
    const std::optional<Convolution> convolution = Convolution::from_key(fields[1]);
    if (convolution) request.convolutions.push_back(*convolution);
    return convolution.has_value();
  }
  const auto layout = named<Layout>(kLayoutNames, fields[1]);
  if (fields[0] != "casualty" || fields.size() != 4 || !layout) return false;
  request.casualties.push_back({*layout, std::string(fields[2]), std::string(fields[3])});
  return true;
}

}  // namespace

std::string BackendRequest::to_text() const {
  std::vector<std::string> fields{"settings"};
  for (const std::int64_t number : Sizes{settings.warm_up, settings.repeats, settings.workspace_mib,
                                         settings.tf32 ? 1 : 0, settings.gpu, settings.threads}) {
    fields.push_back(std::to_string(number));
  }
  std::string text = std::string(kRequestHeading) + line_of(std::move(fields));
  for (const std::string& library : libraries) text += line_of({"library", library});
  for (const Convolution& each : convolutions) text += line_of({"convolution", each.key()});
  for (const auto& [layout, algorithm, problem] : casualties)
    text += line_of({"casualty", std::string(name_of(layout)), algorithm, problem});
  return text;
}

std::optional<BackendRequest> BackendRequest::from_text(std::string_view text) {
  if (!text.starts_with(kRequestHeading)) return std::nullopt;
  BackendRequest request;
  for (const std::string_view line : split(text.substr(kRequestHeading.size()), "\n")) {
    if (!line.empty() && !read_request_line(split(line, "\t"), request)) return std::nullopt;
  }
  return request;
}

}  // namespace opscope::tune
