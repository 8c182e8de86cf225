#pragma once

#include <vector>

#include "app/doctor/machine.h"
#include "app/doctor/repair.h"
#include "result/result.h"

namespace opscope {

// frameworks, cupti, packages and repairs, with no rows.
std::vector<Table> doctor_tables();

// Fill those tables, and lay them out for people.
void present_machine(const Machine& machine, Result& result);
void present_repairs(const Machine& machine, const std::vector<Repair>& repairs,
                     const AppliedRepairs& applied, Result& result);

}  // namespace opscope
