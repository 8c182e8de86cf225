#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <map>
#include <set>

#include "session/chosen_run.h"
#include "session/cluster/task.h"
#include "support/test_files.h"

namespace opscope {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

struct Parcel {
  std::string text;
  std::optional<double> present;
  std::optional<double> absent;
  std::array<Duration, 2> times{};
  std::map<std::pair<int, std::string>, std::set<WideDuration>> nested;
  std::vector<Parcel> inner;
  bool operator==(const Parcel&) const = default;
};

Parcel any_parcel() {
  return {.text = {"a\0b", 3},
          .present = 0.1,
          .times = {Duration(-1), Duration::max()},
          .nested = {{{1, "x"}, {WideDuration(Int128{1} << 100)}}, {{2, ""}, {}}},
          .inner = {{.text = "inner"}}};
}

std::string packed_parcel() {
  Packer packer;
  const Parcel parcel = any_parcel();
  packer.carry(parcel);
  return std::move(packer).take();
}

TEST(Packing, EveryFieldArrives) {
  const std::string bytes = packed_parcel();
  Packer unpacker(bytes);
  Parcel arrived{.absent = 1.0};
  unpacker.carry(arrived);

  EXPECT_EQ(arrived, any_parcel());
  EXPECT_TRUE(unpacker.is_at_end());
}

TEST(Packing, ACutAnywhereIsAnError) {
  const std::string bytes = packed_parcel();
  for (size_t size = 0; size < bytes.size(); ++size) {
    Packer unpacker(std::string_view(bytes).substr(0, size));
    Parcel arrived;
    EXPECT_THROW(unpacker.carry(arrived), Error) << size;
  }
}

class ClusterTask : public testing::Test {
 protected:
  std::string task_for(const Analysis& analysis, const Options& options = {}) const {
    return make_task(analysis.name, make_request(analysis, options), choose_run(path()).run, {0});
  }
  const std::string& path() const { return path_; }

 private:
  TestFolder folder_;
  std::string path_ = folder_.write(
      "trace.json",
      R"([{"ph":"X","cat":"cpu_op","name":"aten::mm","pid":1,"tid":1,"ts":0,"dur":5}])");
};

TEST_F(ClusterTask, EveryAnalysisCanSendItsFacts) {
  const Options extras{{"at", "1us"}, {"match", "mm"}, {"speedup", "2"}, {"table", "history"}};
  for (const Analysis& analysis : analyses()) {
    std::vector<Options> variants{{}, extras};
    for (const OptionSpec& spec : analysis.options) {
      for (const std::string& choice : spec.choices) variants.push_back({{spec.name, choice}});
    }
    for (const Options& options : variants) {
      const Needs needs = analysis.needs(make_request(analysis, options).options);
      const Summary summary = read_summary(summarise(task_for(analysis, options), {path()}), needs);
      for (const FactType& type : needs) EXPECT_TRUE(summary.facts.has(type)) << analysis.name;
    }
  }
}

TEST_F(ClusterTask, AFileThatTheWorkerLacksIsPartOfTheSummary) {
  const Summary summary = read_summary(summarise(task_for(analyses()[0]), {path() + ".gone"}), {});

  ASSERT_EQ(summary.outcome.files.size(), 1);
  EXPECT_THAT(summary.outcome.files[0].error, HasSubstr("same path"));
}

TEST_F(ClusterTask, AnotherBuildsTaskIsRefused) {
  std::string task = task_for(analyses()[0]);
  task[task.find('(') + 1] = 'x';

  EXPECT_THAT([&] { summarise(task, {path()}); }, ThrowsMessage<Error>(HasSubstr("same build")));
}

}  // namespace
}  // namespace opscope
