// One random history of a `living::World`. The host adds, removes and reallocates, so it frees what it unlinks and is
// given the same addresses again; kernels write, append and shrink; and any member may be moved on its own. After each
// transfer both sides are compared, value by value, with what the contract says.
#pragma once

#include "proof/lazy_backend.hpp"
#include "proof/trial.hpp"

namespace test {

/// What is to fail in each transfer, at each point in turn, until the transfer gets through.
enum class failing { nothing, host_allocations, device_calls };

/// It runs on the host device. `lazy` is that device's double, if there is one, and `device_calls` needs it.
std::string run_world_trial(std::uint64_t seed, const lazy_device* lazy, failing what, step_counts& taken);

}  // namespace test
