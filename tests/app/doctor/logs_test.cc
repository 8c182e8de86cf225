#include <gmock/gmock.h>

#include "app/doctor/job_log.h"
#include "app/doctor/log_folder.h"
#include "support/test_files.h"

namespace opscope {
namespace {

std::vector<Finding> findings_in_log(const std::string& log) {
  return explain_log(*open_bytes(Bytes(log))).findings;
}

// Low ones in brackets.
std::string ids_in_log(const std::string& log) {
  std::string ids;
  for (const Finding& finding : findings_in_log(log)) {
    ids += ids.empty() ? "" : " ";
    ids += finding.severity == Severity::kLow ? "(" + finding.id + ")" : finding.id;
  }
  return ids;
}

const std::string kFirstTry =
    "Could not load dynamic library 'libcupti.so.11.2'; dlerror: "
    "libcupti.so.11.2: cannot open shared object file\n";
const std::string kSecondTry = "Could not load dynamic library 'libcupti.so'; dlerror: x\n";
const std::string kEchoes =
    "cuptiFinalize: ignored due to a previous error.\n"
    "GpuTracer has collected 0 callback api events and 0 activity events.\n";

TEST(JobLog, TheFirstErrorCountsAndNotItsEchoes) {
  EXPECT_EQ(ids_in_log("cuptiSubscribe: error 39: CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED\n"
                       "Failed to load libcupti (is it installed and accessible?)\n"
                       "failed with error CUPTI_ERROR_NOT_INITIALIZED\n" +
                       kEchoes),
            "cupti-in-use");
  EXPECT_EQ(ids_in_log(kEchoes), "no-gpu-events");
}

TEST(JobLog, CuptiIsMissingOnlyIfTheBareNameFailsToo) {
  EXPECT_EQ(ids_in_log(kFirstTry + kSecondTry + kEchoes), "cupti-not-found");
  EXPECT_EQ(findings_in_log(kFirstTry + kSecondTry).at(0).subject, "libcupti.so.11.2");
  EXPECT_EQ(ids_in_log(kFirstTry), "(cupti-version-clash)");
  EXPECT_EQ(ids_in_log(kFirstTry + "Successfully opened dynamic library libcupti.so\n"), "");
  EXPECT_EQ(ids_in_log(kFirstTry + "cuptiSubscribe: error 35: \n"), "cupti-privileges");
  EXPECT_EQ(ids_in_log("Could not load dynamic library 'libcupti.so.10.0'"), "cupti-not-found");
}

TEST(JobLog, AHealthyLogAndAStockHintAreSilent) {
  EXPECT_EQ(ids_in_log("Could not load dynamic library 'libnvinfer.so.7'\n"
                       "If you see CUPTI_ERROR_INSUFFICIENT_PRIVILEGES, read on\n"
                       "GpuTracer has collected 10 callback api events and 20 activity events.\n"),
            "");
}

TEST(JobLog, UnrelatedFaultsEachCountInTheirOrder) {
  const std::vector<Finding> findings = findings_in_log(
      "layout failed: INVALID_ARGUMENT: Size of values 0 does not match size of permutation 4 @ "
      "fanin shape inmodel/drop/SelectV2-2-TransposeNHWCToNCHW-LayoutOptimizer\r\n" +
      std::string(200'000, '=') + "\rOOM when allocating tensor with shape[9]");
  ASSERT_EQ(findings.size(), 2);
  EXPECT_EQ(findings[0].subject, "model/drop/SelectV2");
  EXPECT_EQ(findings[1].id, "out-of-memory");
  EXPECT_EQ(findings[1].subject, "line 2");
}

TEST(LogFolder, AProfileMustBeWhereTensorBoardLooks) {
  const TestFolder folder;
  const auto id_for = [&](const std::string& below, const char* plugin = "") {
    return check_log_folder(folder.path() + below, plugin).value_or(Finding{}).id;
  };
  folder.write("validation/events.out.tfevents.1", "x");
  EXPECT_EQ(id_for(""), "profile-missing");
  folder.write("host.xplane.pb", "x");
  EXPECT_EQ(id_for(""), "profile-misplaced");

  folder.write("train/plugins/profile/run/host.xplane.pb", "x");
  EXPECT_EQ(id_for(""), "");
  EXPECT_EQ(id_for("/train/plugins"), "profile-misplaced");
  EXPECT_EQ(id_for("/validation"), "profile-misplaced");
  EXPECT_EQ(id_for("", "2.8.0"), "profile-misplaced");
  folder.write("train/events.out.tfevents.1", "x");
  EXPECT_EQ(id_for("", "2.8.0"), "");
}

}  // namespace
}  // namespace opscope
