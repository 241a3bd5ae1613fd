// One random structure, put through random edits and transfers, and compared with the oracle after each.
#pragma once

#include <ferry/device.hpp>

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>

namespace test {

/// How often each kind of step was taken to its end, so that a test can tell that it was not idle.
using step_counts = std::map<std::string, std::size_t>;

/// Empty if ferry agreed with the oracle throughout. Otherwise the difference, and the steps that led to it.
std::string run_trial(std::uint64_t seed, ferry::device device, step_counts& taken);

}  // namespace test
