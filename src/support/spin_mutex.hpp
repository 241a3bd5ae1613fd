#pragma once

#include <atomic>
#include <thread>

namespace ferry::detail {

/// For sections of a few instructions that all workers enter. Waking a sleeper of std::mutex takes a thousand times as
/// long as the section does.
class spin_mutex {
 public:
  void lock() noexcept {
    for (unsigned tries = 0; held_.exchange(true, std::memory_order_acquire);) {
      while (held_.load(std::memory_order_relaxed)) {
        if (++tries > 4096) std::this_thread::yield();
      }
    }
  }
  void unlock() noexcept { held_.store(false, std::memory_order_release); }

 private:
  std::atomic<bool> held_{false};
};

}  // namespace ferry::detail
