// Needs no CUDA header, so that a structure that holds a mutex can be shared with plain C++.
#pragma once

#include <ferry/describe.hpp>
#include <ferry/detail/bridge/host_device.hpp>

#include <sched.h>

#ifdef __CUDACC__
#include <ferry/detail/device_std/stop.cuh>
#endif

namespace ferry {

/// A spin lock among all the threads of one device: a GPU of compute capability 7.0 or later, or the CPU.
///
/// It is unlocked when its bytes are zero and owns nothing, so it may be a `__device__` variable or an unlisted member
/// of a mirrored structure. Threads must share it by address: a kernel that locks its own copy is stopped. It is not
/// recursive.
class mutex {
 public:
  /// Acquires: the holder sees all that earlier holders wrote.
  FERRY_DETAIL_HOST_DEVICE void lock() noexcept {
#ifdef __CUDA_ARCH__
    require_shared();
    // A sleeping thread stalls a holder in its own warp, so blind back-off is slow. With tickets a warp's threads are
    // neighbours in the queue, and only those far from the front sleep.
    const unsigned ticket = atomicAdd(&next_ticket_, 1U);
    for (unsigned ahead = ticket - now_serving(); ahead != 0; ahead = ticket - now_serving()) {
      if (ahead > polling_threads) {
        asm volatile("nanosleep.u32 %0;" : : "r"((ahead - polling_threads) * nanoseconds_per_turn));
      }
    }
#else
    // A CPU thread may lose its core while it waits, and would then hold up the whole queue.
    while (!try_lock()) sched_yield();
#endif
  }

  /// Locks and returns true, unless it is held or waited for.
  [[nodiscard]] FERRY_DETAIL_HOST_DEVICE bool try_lock() noexcept {
    require_shared();
    unsigned ticket = now_serving();
#ifdef __CUDA_ARCH__
    return atomicCAS(&next_ticket_, ticket, ticket + 1) == ticket;
#else
    return __atomic_compare_exchange_n(&next_ticket_, &ticket, ticket + 1, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
#endif
  }

  /// Releases: the next holder sees all that this one wrote.
  FERRY_DETAIL_HOST_DEVICE void unlock() noexcept {
#ifdef __CUDA_ARCH__
    asm volatile("red.release.gpu.add.u32 [%0], 1;" : : "l"(&now_serving_) : "memory");
#else
    __atomic_fetch_add(&now_serving_, 1U, __ATOMIC_RELEASE);
#endif
  }

 private:
  static constexpr unsigned polling_threads = 32;
  static constexpr unsigned nanoseconds_per_turn = 256;

  FERRY_DETAIL_HOST_DEVICE void require_shared() const noexcept {
#ifdef __CUDA_ARCH__
    if (__isLocal(this)) {
      detail::device_std::stop("locked its own copy of a ferry::mutex",
                               ", which excludes no other thread; pass what holds it by pointer, not by value");
    }
#endif
  }

  // The assembly here and in unlock is cuda::atomic_ref's, whose header would slow every file that includes this one.
  [[nodiscard]] FERRY_DETAIL_HOST_DEVICE unsigned now_serving() const noexcept {
#ifdef __CUDA_ARCH__
    unsigned ticket;
    asm volatile("ld.acquire.gpu.u32 %0, [%1];" : "=r"(ticket) : "l"(&now_serving_) : "memory");
    return ticket;
#else
    return __atomic_load_n(&now_serving_, __ATOMIC_ACQUIRE);
#endif
  }

  unsigned next_ticket_ = 0;
  unsigned now_serving_ = 0;
};

}  // namespace ferry

FERRY_DESCRIBE(ferry::mutex);
