// Tells host memory from device memory for all the threads of one walk. The driver answers one question at a time, so
// each is asked only once.
#pragma once

#include "device/backend.hpp"
#include "support/bytes.hpp"

#include <array>
#include <atomic>
#include <cstdint>

namespace ferry::detail {

class host_regions {
 public:
  explicit host_regions(backend& device) : device_(device) {}

  [[nodiscard]] bool is_known_host(address target) const noexcept {
    return known_[region_of(target) % known_.size()].load(std::memory_order_relaxed) == region_of(target);
  }

  bool is_host(address target) { return is_known_host(target) || ask_about(target); }

 private:
  /// CUDA maps device memory in units of 2 MiB, so one question about an address answers for all in its unit.
  static std::uint64_t region_of(address target) noexcept { return target / (2 * mib) + 1; }

  [[gnu::noinline]] bool ask_about(address target) {
    if (device_.classify(target).kind == memory_kind::device) return false;
    known_[region_of(target) % known_.size()].store(static_cast<std::uint32_t>(region_of(target)),
                                                    std::memory_order_relaxed);
    return true;
  }

  backend& device_;
  std::array<std::atomic<std::uint32_t>, 4096> known_{};
};

}  // namespace ferry::detail
