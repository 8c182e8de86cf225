#pragma once

#include "base/packing.h"
#include "features/facts.h"

namespace opscope {

// Packs or unpacks the facts of `types`, which both ends derive from the same question.
void carry_facts(Packer& packer, const Needs& types, Facts& facts);

}  // namespace opscope
