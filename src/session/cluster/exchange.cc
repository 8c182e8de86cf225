#include "session/cluster/exchange.h"

#include <fmt/format.h>

#include <filesystem>
#include <numeric>
#include <thread>

#include "base/error.h"
#include "base/io/file.h"
#include "base/io/output.h"
#include "session/cluster/driver_source.h"

namespace opscope {
namespace {

constexpr std::chrono::milliseconds kLookForRepliesEvery{10};

}  // namespace

Exchange::Exchange(std::string scheduler)
    : scheduler_(std::move(scheduler)), folder_(variable("OPSCOPE_CLUSTER_EXCHANGE")) {
  if (folder_.empty()) folder_ = own_folder_.emplace().path();
}

void Exchange::add(std::string_view task, const std::vector<std::string>& places) {
  std::string list;
  for (const std::string& place : places) list += place + '\0';
  write(fmt::format("{}.task", count_), task);
  write(fmt::format("{}.files", count_), list);
  ++count_;
}

void Exchange::run(const std::function<void(Reply)>& take) {
  write("count", std::to_string(count_));
  const std::unique_ptr<ChildProcess> driver = own_folder_ ? start_driver() : nullptr;
  std::vector<size_t> awaited(count_);
  std::iota(awaited.begin(), awaited.end(), 0);
  const auto take_reply = [&](size_t task) {
    if (auto summary = take_file(fmt::format("{}.summary", task))) {
      take({.task = task, .summary = std::move(*summary)});
    } else if (auto failure = take_file(fmt::format("{}.failure", task))) {
      take({.task = task, .failure = std::move(*failure)});
    } else {
      return false;
    }
    return true;
  };
  while (!awaited.empty()) {
    // Asked first, so that all that it wrote before its end is still taken.
    const bool has_ended = driver ? driver->wait_for().has_value() : parent_id() != parent_;
    if (std::erase_if(awaited, take_reply) > 0) continue;
    if (const auto failure = take_file("failure")) throw Error(*failure);
    if (has_ended) {
      throw Error("the Dask client for {} ended before the work was done.", scheduler_);
    }
    std::this_thread::sleep_for(kLookForRepliesEvery);
  }
  // It is left time to say goodbye, or the scheduler would log a lost client.
  if (driver) driver->wait_for(std::chrono::seconds(5));
}

std::string Exchange::path(std::string_view name) const {
  return fmt::format("{}/{}", folder_, name);
}

void Exchange::write(std::string_view name, std::string_view content) const {
  const std::unique_ptr<Output> output = create_output(path(name));
  output->write(content);
  output->commit();
}

std::optional<std::string> Exchange::take_file(std::string_view name) const {
  const std::string file = path(name);
  std::error_code missing;
  if (!std::filesystem::exists(file, missing)) return std::nullopt;
  std::string content = open_file(file)->read_all(SIZE_MAX);
  std::filesystem::remove(file, missing);
  return content;
}

std::unique_ptr<ChildProcess> Exchange::start_driver() const {
  const std::string chosen = variable("OPSCOPE_PYTHON");
  const std::string python = find_program(chosen.empty() ? "python3" : chosen);
  if (python.empty()) {
    throw Error(
        "--cluster needs Python with Dask, and {} is not there.\n"
        "Set OPSCOPE_PYTHON to the interpreter that has it.",
        chosen.empty() ? "python3" : chosen);
  }
  write("driver.py", cluster_driver_source());
  return std::make_unique<ChildProcess>(
      Launch{.words = {python, path("driver.py"), scheduler_, folder_, own_folder() + "/opscope",
                       std::to_string(own_id())},
             .input = "/dev/null"});
}

}  // namespace opscope
