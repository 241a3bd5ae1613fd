// Needs no CUDA header, so that a structure that holds a mutex can be shared with plain C++.
#pragma once

#include <ferry/describe.hpp>

#ifdef __CUDACC__
#define FERRY_DETAIL_ON_BOTH_SIDES __host__ __device__
#else
#define FERRY_DETAIL_ON_BOTH_SIDES
#endif

namespace ferry {

/// A spin lock among all the threads of one device: a GPU of compute capability 7.0 or later, or the CPU.
///
/// It is unlocked when its bytes are zero and owns nothing, so it may be a `__device__` variable or an unlisted member
/// of a mirrored structure. Threads must share it by address: a copy is another lock. It is not recursive or fair.
class mutex {
 public:
  /// Acquires: the holder sees all that earlier holders wrote.
  FERRY_DETAIL_ON_BOTH_SIDES void lock() noexcept {
    for (unsigned delay = shortest_delay; !try_lock(); delay = delay < longest_delay ? 2 * delay : delay) pause(delay);
  }

  /// Locks and returns true, unless it is held.
  [[nodiscard]] FERRY_DETAIL_ON_BOTH_SIDES bool try_lock() noexcept {
    // These are cuda::atomic_ref's instructions. Its header would add seconds to every file that includes this one.
#ifdef __CUDA_ARCH__
    unsigned was_held;
    asm volatile("atom.acquire.gpu.exch.b32 %0, [%1], 1;" : "=r"(was_held) : "l"(&held_) : "memory");
    return was_held == 0;
#else
    return __atomic_exchange_n(&held_, 1U, __ATOMIC_ACQUIRE) == 0;
#endif
  }

  /// Releases: the next holder sees all that this one wrote.
  FERRY_DETAIL_ON_BOTH_SIDES void unlock() noexcept {
#ifdef __CUDA_ARCH__
    asm volatile("st.release.gpu.u32 [%0], 0;" : : "l"(&held_) : "memory");
#else
    __atomic_store_n(&held_, 0U, __ATOMIC_RELEASE);
#endif
  }

 private:
  // Waiting threads back off, or their attempts would crowd out the holder's own use of memory.
  static constexpr unsigned shortest_delay = 64;
  static constexpr unsigned longest_delay = 1U << 17U;

  FERRY_DETAIL_ON_BOTH_SIDES void pause([[maybe_unused]] unsigned nanoseconds) const noexcept {
#ifdef __CUDA_ARCH__
    asm volatile("nanosleep.u32 %0;" : : "r"(nanoseconds));
#else
    while (__atomic_load_n(&held_, __ATOMIC_RELAXED) != 0) {
    }
#endif
  }

  unsigned held_ = 0;
};

}  // namespace ferry

FERRY_DESCRIBE(ferry::mutex);
