#pragma once

#include "plan/address_map.hpp"
#include "walk/host_memory.hpp"

namespace ferry::detail {

/// What the sources of one call on a mirror share.
struct image_bounds {
  const address_map& image;
  const mapping_probe& mappings;
  bool probes_held_memory;  ///< `check_pointers` is on
};

/// The host's memory, of which a walk may follow only what the image holds.
class held_memory : public host_memory {
 public:
  explicit held_memory(const image_bounds& bounds) noexcept : held_memory(bounds, reading::in_place) {}

  [[nodiscard]] bool gives_room() const noexcept final { return true; }
  [[nodiscard]] range usable_around(range block) const override;
  [[nodiscard]] refusal explain(const reference& pointer, range block, std::size_t usable) const override;
  [[nodiscard]] std::span<const std::byte> searchable(address first) const override;
  [[nodiscard]] std::optional<refusal> search_further(range searched) const override;

 protected:
  held_memory(const image_bounds& bounds, reading way) noexcept : host_memory(bounds.mappings, way), bounds_(bounds) {}

  [[nodiscard]] const address_map& image() const noexcept { return bounds_.image; }
  /// The rest of the run that holds `first`.
  [[nodiscard]] range held_from(address first) const;

 private:
  image_bounds bounds_;
};

}  // namespace ferry::detail
