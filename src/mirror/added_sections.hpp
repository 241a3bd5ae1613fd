// The allocations that an image has made since its first. Copies share them, so growth can work on one and then drop
// it.
#pragma once

#include "core/section.hpp"
#include "device/device_context.hpp"
#include "plan/free_space.hpp"
#include "support/function_ref.hpp"

#include <memory>
#include <span>
#include <vector>

namespace ferry::detail {

class added_sections {
 public:
  /// Gives zeroed memory of that size and alignment, or none.
  using allocator = function_ref<device_memory(std::size_t, std::size_t)>;

  [[nodiscard]] std::span<const section> all() const noexcept { return sections_; }
  [[nodiscard]] std::size_t bytes() const noexcept;

  /// Adds sections for the requests, with at least `spare` bytes for later ones if they can be had. Returns false if
  /// there is not enough memory.
  bool add_for(std::span<const place_request> requests, std::size_t spare, allocator allocate);

  /// Frees each section, in the order of the stream, for whose offsets `is_empty` is true.
  void release_if(function_ref<bool(range)> is_empty) noexcept;

 private:
  bool add_one(std::span<const place_request> requests, std::size_t spare, allocator allocate);

  std::vector<section> sections_;
  std::vector<std::shared_ptr<const device_memory>> memory_;
};

}  // namespace ferry::detail
