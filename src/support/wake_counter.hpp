#pragma once

#include "support/bytes.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <climits>
#include <cstdint>
#include <thread>

namespace ferry::detail {

/// A counter that threads can wait on. A waiter spins at first, because waking a sleeper takes longer than most
/// parallel steps do. Unlike `std::atomic::notify_all`, an increment makes no system call unless one of this counter's
/// own waiters is asleep.
class alignas(2 * cache_line) wake_counter {
 public:
  [[nodiscard]] std::uint32_t value() const noexcept { return value_; }

  void increment() noexcept {
    ++value_;
    if (sleepers_ != 0) syscall(SYS_futex, &value_, FUTEX_WAKE_PRIVATE, INT_MAX);
  }

  /// Returns the value, once it differs from `seen`.
  std::uint32_t wait_past(std::uint32_t seen) noexcept {
    using namespace std::chrono_literals;
    const auto start = std::chrono::steady_clock::now();
    while (value_ == seen) {
      const auto waited = std::chrono::steady_clock::now() - start;
      if (waited > 3ms) {
        ++sleepers_;
        syscall(SYS_futex, &value_, FUTEX_WAIT_PRIVATE, seen, nullptr);
        --sleepers_;
      } else if (waited > 20us) {
        std::this_thread::yield();  // to the program's own threads, if they want this core
      }
    }
    return value_;
  }

 private:
  std::atomic<std::uint32_t> value_{0};
  std::atomic<std::uint32_t> sleepers_{0};
};

}  // namespace ferry::detail
