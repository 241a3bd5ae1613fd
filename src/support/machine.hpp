// What this process may use of the machine, and the user's caps on that.
#pragma once

#include <sched.h>

#include <cstddef>

namespace ferry::detail {

inline constexpr unsigned most_threads = 16;

struct cpu_allowance {
  unsigned threads;  ///< from 1 to `most_threads`, the caller included
  cpu_set_t cores;   ///< empty if not known
};

/// What one call from this thread may use.
cpu_allowance callers_allowance() noexcept;

/// All that are online, whether this process may use them or not.
unsigned machine_cores() noexcept;

/// The cap on pinned staging for each device.
std::size_t staging_budget() noexcept;

/// Memory and swap together.
std::size_t host_memory_size() noexcept;

}  // namespace ferry::detail
