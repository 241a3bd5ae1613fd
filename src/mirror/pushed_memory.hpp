#pragma once

#include "device/backend.hpp"
#include "plan/address_map.hpp"
#include "walk/host_memory.hpp"

#include <atomic>

namespace ferry::detail {

/// The host's memory as a push walks it. A structure may ask for more scratch memory than the host has itself.
class pushed_memory final : public host_memory {
 public:
  /// What `image` holds has been found mapped before, so a small walk need not ask the system again.
  pushed_memory(const mapping_probe& mappings, backend& device, const address_map* image = nullptr) noexcept
      : host_memory(mappings), device_(device), image_(image) {}

  [[nodiscard]] bool gives_room() const noexcept final { return true; }
  [[nodiscard]] range usable_around(range block) const override {
    // A mapping answers for many blocks at once, and a run for few.
    constexpr std::size_t most_lookups = 64;
    if (image_ != nullptr && lookups_.load(std::memory_order_relaxed) < most_lookups) {
      lookups_.fetch_add(1, std::memory_order_relaxed);
      if (const range run = image_->run_around(block.begin); run.contains(block)) return run;
    }
    return host_memory::usable_around(block);
  }

  [[nodiscard]] std::size_t most_scratch_bytes() const override { return device_.memory_size(); }

 private:
  backend& device_;
  const address_map* image_;
  mutable std::atomic<std::size_t> lookups_{0};
};

}  // namespace ferry::detail
