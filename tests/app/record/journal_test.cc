#include "app/record/journal.h"

#include <gmock/gmock.h>

namespace opscope {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

TEST(Journal, IsNotCompleteWhileAnotherRankRecordsItsWindow) {
  const std::string first = "1\tsaved\ta\tdone.\n1\tcompleted\n2\tsaved\tb\twarm.\n2\tstarted\n";
  EXPECT_FALSE(Journal::parse(first).completed());
  EXPECT_TRUE(Journal::parse(first + "2\tstopped\n2\tcompleted\n").completed());
}

TEST(Journal, LeavesOutALineThatIsStillBeingWritten) {
  EXPECT_FALSE(Journal::parse("1\tcompleted").completed());
}

TEST(Journal, ALaunchersFileIsNeedlessOnlyBesideOneWithSteps) {
  const std::string launcher = "1\tsaved-without-steps\ta\tno steps.\n";
  EXPECT_THAT(Journal::parse(launcher).needless_files(), IsEmpty());

  const Journal both = Journal::parse(launcher + "2\tsaved\tb\tsteps.\n");
  EXPECT_THAT(both.needless_files(), ElementsAre("a"));
  EXPECT_THAT(both.explain(""), ElementsAre("steps."));
}

TEST(Journal, SaysWhyNothingWasRecorded) {
  const Journal torch = Journal::parse("1\tloaded\n1\timported\ttorch\n");
  EXPECT_THAT(torch.explain(""), ElementsAre(HasSubstr("--skip 0")));
  EXPECT_THAT(torch.explain("train"), ElementsAre(HasSubstr("\"train\" in its name")));
}

}  // namespace
}  // namespace opscope
