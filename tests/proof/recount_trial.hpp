// One random run of a structure whose rules read through pointers, and whose counts and pointers move alone.
//
// Read-only pointers hold all of three pools in the image. Writable arrays overlap in them, so each change of a count
// or a pointer changes what comes back. A pull must bring all that the host then
// reaches as writable from the part.
#pragma once

#include "proof/trial.hpp"

namespace test {

/// Runs on the host device. Returns what went wrong and the steps before it, or nothing.
std::string run_recount_trial(std::uint64_t seed, step_counts& taken);

}  // namespace test
