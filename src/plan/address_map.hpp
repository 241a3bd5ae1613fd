#pragma once

#include "core/section.hpp"
#include "plan/layout.hpp"
#include "plan/layout_changes.hpp"

#include <optional>
#include <span>

namespace ferry::detail {

/// The device value of a pointer that is not null and points into nothing that travels, as one with a count of zero
/// may. It keeps such pointers apart from each other and from the image, and a kernel that follows one faults. Applied
/// twice, it gives the host value.
constexpr address flip_empty_pointer(address value) noexcept { return value ^ (address{1} << 62U); }

/// A layout at its addresses on a device. It owns nothing.
struct address_map {
  const layout& held;
  address base;
  /// The part of the first section that has been written.
  range first_section = {held.span_of_runs().begin, held.size()};
  std::span<const section> added = {};
  /// Null if there are none. Plans are made only from a map that has none.
  const layout_changes* changes = nullptr;
  /// A root that lives in a symbol has a copy in the image at these offsets, which transfers go through.
  range symbol_copy = {};
  address symbol = 0;
  bool symbol_is_constant = false;

  /// The same sections, with other things in them.
  [[nodiscard]] address_map with(const layout& other, const layout_changes* on_top = nullptr) const noexcept {
    return {other, base, first_section, added, on_top, symbol_copy, symbol, symbol_is_constant};
  }

  [[nodiscard]] bool in_symbol(std::uint64_t offset) const noexcept {
    return symbol != 0 && offset - symbol_copy.begin <= symbol_copy.size();
  }

  [[nodiscard]] address at(std::uint64_t offset) const noexcept {
    return in_symbol(offset) ? symbol + (offset - symbol_copy.begin) : address_at(base, added, offset);
  }

  /// The run that holds `host` or ends there. Null if there is none.
  [[nodiscard]] const segment* run_at(address host) const noexcept {
    return changes != nullptr ? changes->find(host) : held.find(host);
  }

  /// The host addresses of that run. Empty if there is none.
  [[nodiscard]] range run_around(address host) const noexcept {
    const segment* run = run_at(host);
    return run != nullptr ? run->on_host() : range{};
  }

  [[nodiscard]] bool holds(range host) const noexcept { return run_around(host.begin).contains(host); }

  /// The offsets of bytes that one run holds.
  [[nodiscard]] range offsets_of(range host) const noexcept {
    FERRY_ASSERT(holds(host));
    return run_at(host.begin)->clipped_to(host).in_image();
  }

  /// Those of the offsets, which overlap a run, that may be read.
  [[nodiscard]] range written_part_of(range offsets) const noexcept {
    return offsets & (offsets.begin <= most_bytes ? first_section : section_at(added, offsets.begin).offsets);
  }

  /// 0 unless the address is in a run or at its end.
  [[nodiscard]] address to_device(address host) const noexcept {
    const segment* run = host != 0 ? run_at(host) : nullptr;
    return run != nullptr ? at(run->offset + (host - run->host)) : 0;
  }

  /// Null gives null. An address that is in no run, nor at the end of one, gives nothing.
  [[nodiscard]] std::optional<address> to_host(address on_device) const noexcept {
    if (on_device == 0) return 0;
    const std::uint64_t offset = offset_of(on_device);
    const segment* const run = occupant_at(offset);
    return run != nullptr && run->host != 0 ? std::optional(run->host + (offset - run->offset)) : std::nullopt;
  }

  /// Whether a device address is in scratch memory, or at its end.
  [[nodiscard]] bool in_scratch(address on_device) const noexcept {
    const segment* const area = occupant_at(offset_of(on_device));
    return area != nullptr && area->host == 0;
  }

  /// Whether a device address that is in no run may be that of a block which a push has dropped or moved.
  [[nodiscard]] bool may_be_vacated(address on_device) const noexcept {
    const std::uint64_t offset = offset_of(on_device);
    return (changes != nullptr || !held.is_first()) && (offset > in_no_section || first_section.contains(offset)) &&
           occupant_at(offset) == nullptr;
  }

  /// The offsets of that slot's scratch memory. Empty if it has none.
  [[nodiscard]] range scratch_for(address slot) const noexcept {
    return changes != nullptr ? changes->scratch_for(slot) : held.scratch_for(slot);
  }

  /// The device value of a pointer's slot, or 0 if it points into nothing that travels.
  [[nodiscard]] address value_of(const edge& pointer) const noexcept {
    if (pointer.kind != edge_kind::scratch) return to_device(pointer.target);
    const range area = scratch_for(pointer.slot);
    return pointer.size != 0 && !area.empty() ? at(area.begin) : 0;
  }

  /// The same as a mirror sends it, which keeps such a pointer distinct.
  [[nodiscard]] address sent_value_of(const edge& pointer) const noexcept {
    const address value = value_of(pointer);
    return value == 0 && pointer.target != 0 ? flip_empty_pointer(pointer.target) : value;
  }

  /// The run or the scratch area that holds the offset or ends there. Null if there is none.
  [[nodiscard]] const segment* occupant_at(std::uint64_t offset) const noexcept {
    if (offset == in_no_section) return nullptr;  // as for most numbers that are tried as addresses
    return changes != nullptr ? changes->occupant_at(offset) : held.occupant_at(offset);
  }

  /// An address that is in no section gives an offset that is in none.
  [[nodiscard]] std::uint64_t offset_of(address on_device) const noexcept {
    if (symbol != 0 && on_device - symbol <= symbol_copy.size()) return symbol_copy.begin + (on_device - symbol);
    return offset_at(base, added, on_device);
  }
};

}  // namespace ferry::detail
