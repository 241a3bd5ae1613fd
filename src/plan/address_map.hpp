#pragma once

#include "plan/layout.hpp"

#include <optional>

namespace ferry::detail {

/// The device value of a pointer that is not null and points into nothing that travels, as one with a count of zero
/// may. It keeps such pointers apart from each other and from the image, and a kernel that follows one faults. Applied
/// twice, it gives the host value.
constexpr address flip_empty_pointer(address value) noexcept {
  return value ^ address { 1 } << 62U;
}

/// A layout at an address on a device.
struct address_map {
  const layout& held;
  address base;
  /// A root that lives in a symbol has a stand-in at these offsets, which transfers go through.
  range stand_in = {};
  address symbol = 0;
  bool symbol_is_constant = false;

  [[nodiscard]] bool in_symbol(std::uint64_t offset) const noexcept {
    return symbol != 0 && offset - stand_in.begin <= stand_in.size();
  }

  [[nodiscard]] address at(std::uint64_t offset) const noexcept {
    return in_symbol(offset) ? symbol + (offset - stand_in.begin) : base + offset;
  }

  /// The host addresses of the run that holds `host` or ends there. Empty if there is none.
  [[nodiscard]] range run_around(address host) const noexcept {
    const segment* run = held.find(host);
    return run != nullptr ? run->on_host() : range{};
  }

  /// The offsets of bytes that one run holds.
  [[nodiscard]] range offsets_of(range host) const noexcept {
    FERRY_ASSERT(run_around(host.begin).contains(host));
    const std::uint64_t first = held.offset_of(host.begin);
    return {first, first + host.size()};
  }

  /// Those of the offsets, which overlap a run, that may be read.
  [[nodiscard]] range written_part_of(range offsets) const noexcept { return offsets & held.span_of_runs(); }

  /// 0 unless the address is in a run or at its end.
  [[nodiscard]] address to_device(address host) const noexcept {
    const segment* run = host != 0 ? held.find(host) : nullptr;
    return run != nullptr ? at(run->offset + (host - run->host)) : 0;
  }

  /// Null gives null. An address that is in no run, nor at the end of one, gives nothing.
  [[nodiscard]] std::optional<address> to_host(address on_device) const noexcept {
    if (on_device == 0) return 0;
    if (symbol != 0 && on_device - symbol <= stand_in.size())
      return held.host_at(stand_in.begin + (on_device - symbol));
    return on_device - base <= held.size() ? held.host_at(on_device - base) : std::nullopt;
  }

  /// Whether a device address is in scratch memory, or at its end.
  [[nodiscard]] bool in_scratch(address on_device) const noexcept { return held.is_scratch(on_device - base); }

  /// The device value of a pointer's slot.
  [[nodiscard]] address value_of(const edge& pointer) const noexcept {
    if (pointer.kind != edge_kind::scratch) return to_device(pointer.target);
    return pointer.size != 0 ? base + held.scratch_for(pointer.slot).begin : 0;
  }
};

}  // namespace ferry::detail
