#pragma once

#include <optional>
#include <string>

#include "app/doctor/survey.h"
#include "result/result.h"

namespace opscope {

struct DoctorOptions {
  std::optional<SurveyOptions> machine;  // Nothing leaves the machine unexamined.
  std::string log;                       // "-" is standard input.
  std::string log_folder;
  bool fix = false;
  std::string fix_folder;
};

Result run_doctor(const DoctorOptions& options);

// A low finding is a remark: profiling works, or there is no GPU to profile.
bool has_problem(const Result& result);

}  // namespace opscope
