#pragma once

#include "device/device_context.hpp"

#include <atomic>
#include <cstdint>

namespace ferry::detail {

/// Keeps work on `cudaStreamPerThread` in order as it passes between threads, each of which has a stream of that name.
class thread_handover {
 public:
  /// If `on` is that stream and another thread was the last to call, orders this thread's after the other's. If it
  /// cannot do so now, the next call tries again.
  void follow(device_context& device, stream on) noexcept {
    if (last_.load(std::memory_order_relaxed) == thread_number()) return;
    try {
      if (on == per_thread_stream() && !device.device().where().is_host()) {
        // No thread can name another's stream, but the legacy stream waits for them all, unless one is being captured.
        if (!device.device().alive() || device.device().capturing(legacy_stream())) return;
        device.order(legacy_stream(), on);
      }
      last_.store(thread_number(), std::memory_order_relaxed);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next use of the stream reports the failure
    }
  }

 private:
  /// Unlike a `std::thread::id`, it is not given out again when the thread has ended.
  static std::uint64_t thread_number() noexcept {
    static std::atomic<std::uint64_t> count{0};
    static thread_local const std::uint64_t own = ++count;
    return own;
  }

  std::atomic<std::uint64_t> last_{thread_number()};
};

}  // namespace ferry::detail
