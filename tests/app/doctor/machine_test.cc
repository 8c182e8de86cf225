// Each machine is a folder of empty files, named as the real ones are.

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "app/doctor/doctor.h"
#include "base/error.h"
#include "base/io/file.h"
#include "support/test_files.h"

namespace opscope {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr const char* kWindowsSite = "Users/ann/anaconda3/envs/tf/Lib/site-packages/";
constexpr const char* kWindowsToolkit = "Program Files/NVIDIA GPU Computing Toolkit/CUDA/";

class TestMachine {
 public:
  explicit TestMachine(std::string site = "opt/venv/lib/python3.9/site-packages/")
      : site_(std::move(site)) {}

  TestMachine& file(const std::string& path, std::string_view content = "") {
    folder_.write(path, content);
    return *this;
  }

  TestMachine& link(const std::string& path, const std::string& target) {
    std::filesystem::remove(folder_.write(path, ""));
    std::filesystem::create_symlink(target, root() + "/" + path);
    return *this;
  }

  TestMachine& package(const std::string& name_and_version, const char* installer = "pip") {
    return file(site_ + name_and_version + ".dist-info/INSTALLER", installer);
  }

  TestMachine& tensorflow(const std::string& version, const std::string& cuda) {
    return package("tensorflow-" + version)
        .file(site_ + "tensorflow/python/platform/build_info.py",
              fmt::format("build_info = collections.OrderedDict([('cuda_version', '{}'), "
                          "('cudnn_version', '8'), ('is_cuda_build', {})])",
                          cuda, cuda.empty() ? "False" : "True"));
  }

  TestMachine& in_site(const std::string& path, std::string_view content = "") {
    return file(site_ + path, content);
  }

  TestMachine& driver(const std::string& version) {
    return file("proc/driver/nvidia/version",
                "NVRM version: NVIDIA UNIX x86_64 Kernel Module  " + version + "  Tue Jan  1");
  }

  std::string root() const { return folder_.path(); }

  Result examine(const std::string& search_path = "", DoctorOptions options = {}) const {
    options.machine = {.root = root(), .search_path = search_path};
    return run_doctor(options);
  }

  // Each as "id: subject", low ones in brackets.
  std::vector<std::string> findings(const std::string& search_path = "") const {
    std::vector<std::string> found;
    for (const Finding& finding : examine(search_path).findings) {
      const std::string text = finding.id + ": " + finding.subject;
      found.push_back(finding.severity == Severity::kLow ? "(" + text + ")" : text);
    }
    return found;
  }

 private:
  TestFolder folder_;
  std::string site_;
};

TEST(Doctor, CuptiIsAbsentWhenOnlyAnotherMajorVersionIsThere) {
  TestMachine machine;
  machine.tensorflow("2.10.0", "11.2")
      .file("usr/local/cuda-12.1/extras/CUPTI/lib64/libcupti.so.12");

  EXPECT_THAT(machine.findings(), ElementsAre("cupti-not-found: absent"));
  const Result fixed = machine.examine("", {.fix = true, .fix_folder = machine.root() + "/fix"});
  EXPECT_THAT(fixed.table("repairs").rows, IsEmpty());
  EXPECT_TRUE(has_problem(fixed));
}

TEST(Doctor, ABuildWithoutCudaNeedsNoCupti) {
  EXPECT_THAT(TestMachine().tensorflow("2.10.0", "").findings(), IsEmpty());
}

TEST(Doctor, TheToolkitsCuptiIsOffThePathUntilItIsPutThere) {
  TestMachine machine;
  machine.tensorflow("2.10.0", "11.2")
      .file("usr/local/cuda-11.2/extras/CUPTI/lib64/libcupti.so.11.2")
      .link("usr/local/cuda", "/usr/local/cuda-11.2");

  EXPECT_THAT(machine.findings(), ElementsAre("cupti-not-found: off the search path"));
  EXPECT_THAT(machine.findings("/usr/local/cuda/extras/CUPTI/lib64"), IsEmpty());
  using namespace std::string_view_literals;
  machine.file("etc/ld.so.cache", "glibc\0/usr/local/cuda/extras/CUPTI/lib64/libcupti.so.11.2\0"sv);
  EXPECT_THAT(machine.findings(), IsEmpty());
}

TEST(Doctor, AnotherMinorVersionIsMisnamedUnlessTheBareNameLeadsToIt) {
  TestMachine machine;
  machine.tensorflow("2.10.0", "11.2").file("opt/cuda/lib64/libcupti.so.11.8");
  EXPECT_THAT(machine.findings("/opt/cuda/lib64"), ElementsAre("cupti-misnamed: libcupti.so.11.2"));

  machine.link("opt/cuda/lib64/libcupti.so", "libcupti.so.11.8");
  EXPECT_THAT(machine.findings("/opt/cuda/lib64"), IsEmpty());
}

TEST(Doctor, ADistributionsCuptiShadowsTheToolkits) {
  for (const std::string version : {"10.1", "11.5"}) {
    TestMachine machine;
    machine.tensorflow("2.10.0", "11.2")
        .file("usr/local/cuda-11.2/extras/CUPTI/lib64/libcupti.so.11.2")
        .file("usr/lib/x86_64-linux-gnu/libcupti.so." + version)
        .link("usr/lib/x86_64-linux-gnu/libcupti.so", "libcupti.so." + version);

    EXPECT_THAT(machine.findings(),
                ElementsAre("cupti-version-clash: /usr/lib/x86_64-linux-gnu/libcupti.so"));
    EXPECT_THAT(machine.findings("/usr/local/cuda-11.2/extras/CUPTI/lib64"), IsEmpty());
  }
}

TEST(Doctor, JaxAndPyTorchFindNvidiasPythonPackage) {
  TestMachine machine;
  machine.package("jax-0.4.30").package("jax_cuda12_plugin-0.4.30").package("torch-2.4.0");
  machine.in_site("torch/version.py", "cuda: Optional[str] = '12.1'");
  EXPECT_THAT(machine.findings(),
              ElementsAre("cupti-not-found: absent", "cupti-not-found: absent"));

  machine.in_site("nvidia/cuda_cupti/lib/libcupti.so.12");
  EXPECT_THAT(machine.findings(), IsEmpty());
}

TEST(Doctor, ADriverIsTooOldBelowItsCudasMinimum) {
  TestMachine machine;
  machine.tensorflow("2.18.0", "12.5.1").in_site("nvidia/cuda_cupti/lib/libcupti.so.12");

  EXPECT_THAT(machine.driver("470.82.01").findings(),
              ElementsAre("cupti-not-initialized: driver 470.82.01"));
  EXPECT_THAT(machine.driver("525.60.13").findings(), IsEmpty());
}

TEST(Doctor, ProfilingForAdministratorsBarsOnlyOldCuptiAndOnlyOtherUsers) {
  TestMachine machine;
  machine.driver("535.104.05").file("proc/driver/nvidia/params", "RmProfilingAdminOnly: 1\n");
  machine.file("usr/lib/libcupti.so.10.1").file("usr/lib/libcupti.so.11.0");

  EXPECT_THAT(machine.tensorflow("2.3.0", "11.0").findings(), IsEmpty());
  EXPECT_THAT(machine.tensorflow("2.3.0", "10.1").findings(),
              ElementsAre("cupti-privileges: RmProfilingAdminOnly"));
  EXPECT_THAT(machine.file("proc/self/status", "CapEff:\t0000000000200000\n").findings(),
              IsEmpty());
}

TEST(Doctor, OnWindowsTheFixCopiesTheDllUnderTheNameThatTensorFlowWants) {
  TestMachine machine(kWindowsSite);
  const std::string toolkit = kWindowsToolkit;
  machine.tensorflow("2.10.0", "64_112")
      .file(toolkit + "v11.6/extras/CUPTI/lib64/cupti64_2022.1.1.dll", "eleven")
      .file(toolkit + "v12.0/extras/CUPTI/lib64/cupti64_2022.4.1.dll", "twelve");
  EXPECT_THAT(machine.findings(), ElementsAre("cupti-misnamed: cupti64_112.dll"));

  const Result fixed = machine.examine("", {.fix = true});

  EXPECT_FALSE(has_problem(fixed));
  const std::string copy = machine.root() + "/Users/ann/opscope-cupti/cupti64_112.dll";
  EXPECT_FALSE(std::filesystem::is_symlink(copy));
  EXPECT_EQ(map_file(copy).view(), "eleven");
  EXPECT_EQ(fixed.table("repairs").at(0, "activate"),
            Cell(R"(set "PATH=C:\Users\ann\opscope-cupti;%PATH%")"));
  EXPECT_THAT(machine.findings(R"(C:\Windows;c:\users\ANN\opscope-cupti)"), IsEmpty());
}

TEST(Doctor, WindowsNamesItsDriverInAnInfFile) {
  TestMachine machine(kWindowsSite);
  const std::string store = "Windows/System32/DriverStore/FileRepository/nv_dispi.inf_amd64_1/";
  machine.tensorflow("2.10.0", "64_112").file("Windows/System32/cupti64_112.dll");
  machine.file(store + "nvcuda64.dll");

  machine.file(store + "nv_dispi.inf", "DriverVer   = 02/24/2020, 26.21.14.4250\r\n");
  EXPECT_THAT(machine.findings(), ElementsAre("cupti-not-initialized: driver 442.50"));
  machine.file(store + "nv_dispi.inf", "DriverVer   = 01/15/2023, 31.0.15.2824\r\n");
  EXPECT_THAT(machine.findings(), IsEmpty());
}

TEST(Doctor, TheFixReplacesNoFileOfTheUsers) {
  TestMachine machine;
  machine.tensorflow("2.10.0", "11.2").file("opt/cuda/lib64/libcupti.so.11.8", "cupti");
  machine.file("mine/libcupti.so.11.2", "mine");

  EXPECT_THROW(machine.examine("", {.fix = true, .fix_folder = machine.root() + "/mine"}), Error);
  EXPECT_EQ(map_file(machine.root() + "/mine/libcupti.so.11.2").view(), "mine");
}

TEST(Doctor, APluginMustNotBeNewerThanAnOldTensorFlow) {
  const auto with_plugin = [](const char* tensorflow, const std::string& plugin) {
    TestMachine machine;
    return machine.tensorflow(tensorflow, "")
        .package("tensorboard_plugin_profile-" + plugin)
        .examine();
  };
  const Result broken = with_plugin("2.10.0", "2.15.1");
  ASSERT_EQ(broken.findings.size(), 1);
  EXPECT_EQ(broken.findings[0].id, "plugin-version-mismatch");
  EXPECT_THAT(broken.findings[0].fix, HasSubstr("tensorboard-plugin-profile==2.8.0"));
  EXPECT_TRUE(has_problem(broken));

  EXPECT_THAT(with_plugin("2.10.0", "2.8.0").findings, IsEmpty());
  EXPECT_THAT(with_plugin("2.12.0", "2.13.1").findings, IsEmpty());
  EXPECT_THAT(with_plugin("2.10.0", "2.20.0").findings, IsEmpty());
}

TEST(Doctor, ProtobufFourBreaksOldPackagesUnlessCondaRebuiltThem) {
  TestMachine machine;
  machine.tensorflow("2.10.0", "").package("protobuf-4.21.12");
  EXPECT_THAT(machine.findings(), ElementsAre("plugin-version-mismatch: protobuf"));
  EXPECT_THAT(machine.package("tensorflow-2.10.0", "conda").findings(), IsEmpty());
}

TEST(Doctor, LinksInAnImageStayInsideItAndMayLoop) {
  TestMachine machine;
  const TestFolder outside;
  outside.write("lib64/libcupti.so.11.2", "");
  machine.tensorflow("2.10.0", "11.2").link("usr/local/cuda", outside.path());
  machine.link("opt/cuda", "cuda");
  EXPECT_THAT(machine.findings(), ElementsAre("cupti-not-found: absent"));
}

}  // namespace
}  // namespace opscope
