// ferry's threads. They form teams, each of which helps one caller at a time. Any thread may be a caller, so work that
// runs in the background on a thread from `start_thread` gets a team as a blocking call does.
#pragma once

#include "support/function_ref.hpp"
#include "support/machine.hpp"

namespace ferry::detail {

/// Runs `work(0)` on the caller, and `work(worker)` on up to `helpers` other threads, each with a different `worker`
/// below `allowed.threads`. Returns when all those calls have.
///
/// Only threads that turn up before `work(0)` returns take part, and there may be none. So `work` takes its tasks from
/// a shared queue. It must not throw.
void run_with_helpers(const cpu_allowance& allowed, unsigned helpers, function_ref<void(unsigned)> work) noexcept;

}  // namespace ferry::detail
