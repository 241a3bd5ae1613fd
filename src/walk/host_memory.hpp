#pragma once

#include "core/memory_source.hpp"
#include "support/mappings.hpp"

#include <atomic>

namespace ferry::detail {

/// The host's memory, of which a walk may follow whatever is mapped and readable. Device memory never is.
class host_memory : public memory_source {
 public:
  explicit host_memory(const mapping_probe& mappings) noexcept : host_memory(mappings, reading::in_place) {}

  [[nodiscard]] range usable_around(range block) const override;
  [[nodiscard]] refusal explain(const reference& pointer, range block, std::size_t usable) const override;
  [[nodiscard]] std::span<const std::byte> searchable(address first) const override;
  [[nodiscard]] std::optional<refusal> search_further(range searched) const override;
  [[nodiscard]] vtable_lookup vtable_of(address object) const override;

 protected:
  host_memory(const mapping_probe& mappings, reading way) noexcept : memory_source(way), mappings_(mappings) {}

  /// Checks the first word of the object at `object`.
  [[nodiscard]] vtable_lookup check_vtable(address object, address vtable) const;

 private:
  const mapping_probe& mappings_;
  /// Most searches end in their first page, which is cheaper to ask about than all that follows.
  mutable std::atomic<bool> searches_far_{false};
  mutable std::atomic<address> sound_vtable_page_{0};
};

}  // namespace ferry::detail
