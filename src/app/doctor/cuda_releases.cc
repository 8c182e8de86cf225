#include "app/doctor/cuda_releases.h"

#include <fmt/format.h>
#include <re2/re2.h>

namespace opscope {
namespace {

constexpr VersionRow kCudaByTensorFlow[] = {
    {"1.0", "8.0"},  {"1.5", "9.0"},   {"1.13", "10.0"}, {"2.1", "10.1"},  {"2.4", "11.0"},
    {"2.5", "11.2"}, {"2.12", "11.8"}, {"2.15", "12.2"}, {"2.16", "12.3"}, {"2.18", "12.5"},
};
constexpr VersionRow kLinuxDriverByCuda[] = {
    {"9.0", "384.81"},     {"10.0", "410.48"},    {"10.1", "418.39"}, {"10.2", "440.33"},
    {"11.0", "450.80.02"}, {"12.0", "525.60.13"}, {"13.0", "580"},
};
constexpr VersionRow kWindowsDriverByCuda[] = {
    {"11.0", "452.39"},
    {"12.0", "528.33"},
    {"13.0", "580"},
};

// From CUDA 11, CUPTI numbers its own releases by year.
constexpr VersionRow kCudaByCuptiRelease[] = {
    {"2020.1", "11.0"}, {"2020.2", "11.1"}, {"2020.3", "11.2"}, {"2021.1", "11.3"},
    {"2021.2", "11.4"}, {"2021.3", "11.5"}, {"2022.1", "11.6"}, {"2022.2", "11.7"},
    {"2022.3", "11.8"}, {"2022.4", "12.0"}, {"2023.1", "12.1"}, {"2023.2", "12.2"},
    {"2023.3", "12.3"}, {"2024.1", "12.4"}, {"2024.2", "12.5"}, {"2024.3", "12.6"},
    {"2025.1", "12.8"}, {"2025.2", "12.9"}, {"2025.3", "13.0"}, {"2025.4", "13.1"},
    {"2026.1", "13.2"}, {"2026.2", "13.3"}, {"2026.3", "13.4"},
};

}  // namespace

Version cuda_of_tensorflow(const Version& tensorflow) {
  return row_in_force(kCudaByTensorFlow, tensorflow);
}

std::string cupti_name(const Version& cuda, bool windows) {
  if (!cuda.known()) return "";
  if (windows) return fmt::format("cupti64_{}{}.dll", cuda.major(), cuda.minor());
  if (cuda >= "12") return fmt::format("libcupti.so.{}", cuda.major());
  return fmt::format("libcupti.so.{}.{}", cuda.major(), cuda.minor());
}

Version cuda_of_cupti_name(std::string_view name) {
  static const RE2 kJoined(R"((?i)cupti64_(\d{1,2})(\d)\.dll)");
  static const RE2 kDotted(R"((?i)(?:cupti64_|libcupti(?:-\w+)?\.so\.)(\d[\d.]*).*)");
  std::string major;
  std::string minor;
  if (RE2::FullMatch(name, kJoined, &major, &minor)) return {major + "." + minor};
  std::string numbers;
  if (!RE2::FullMatch(name, kDotted, &numbers)) return {};
  Version series = Version(numbers).series();
  if (series < "2000") return series;
  for (const auto& [release, cuda] : kCudaByCuptiRelease) {
    if (series == release) return cuda;
  }
  return {};
}

Version least_driver(const Version& cuda, bool windows) {
  return windows ? row_in_force(kWindowsDriverByCuda, cuda)
                 : row_in_force(kLinuxDriverByCuda, cuda);
}

std::string cupti_install_command(const Version& cuda, bool windows) {
  if (cuda >= "13") return fmt::format("pip install \"nvidia-cuda-cupti=={}.*\"", cuda.major());
  if (cuda >= "11") return fmt::format("pip install nvidia-cuda-cupti-cu{}", cuda.major());
  if (windows) return "";
  return fmt::format("conda install \"cupti={}\"", cuda.series().text());
}

}  // namespace opscope
