// One random run of a structure whose pointers never change, and whose counts move alone.
//
// Read-only pointers hold all of two pools in the image. Writable arrays overlap in them, so each change of a count
// changes what comes back.
#pragma once

#include "proof/trial.hpp"

namespace test {

/// Runs on the host device. Returns what went wrong and the steps before it, or nothing.
std::string run_recount_trial(std::uint64_t seed, step_counts& taken);

}  // namespace test
