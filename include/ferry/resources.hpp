#pragma once

#include <cstddef>

namespace ferry {

/// Caps on what ferry takes from the process. Zero means the default.
struct limits {
  /// Threads for one call. The default is 16, or fewer if affinity, the cgroup or `OMP_NUM_THREADS` allow fewer.
  unsigned threads = 0;
  /// Pinned staging memory for each device. The default is 64 MiB, and the least is 16 KiB.
  std::size_t staging_bytes = 0;
};

/// Applies to later calls on all threads. Staging above a lowered cap stays until `release_caches()`.
void set_limits(const limits& caps) noexcept;

/// The caps in force, with defaults filled in.
limits get_limits() noexcept;

/// Gives back idle staging, the planner's spare memory and the device pool's unused memory, and frees the images whose
/// release a stream capture deferred. It waits for every GPU that ferry has used, so call it outside any capture.
void release_caches();

}  // namespace ferry
