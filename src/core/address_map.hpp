#pragma once

#include "plan/layout.hpp"

#include <optional>

namespace ferry::detail {

/// A layout at an address on a device.
struct address_map {
  const layout& plan;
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

  /// 0 unless the address is in a run or at its end.
  [[nodiscard]] address to_device(address host) const noexcept {
    const segment* run = host != 0 ? plan.find(host) : nullptr;
    return run != nullptr ? at(run->offset + (host - run->host)) : 0;
  }

  /// Null gives null. An address that is in no run, nor at the end of one, gives nothing.
  [[nodiscard]] std::optional<address> to_host(address on_device) const noexcept {
    if (on_device == 0) return 0;
    if (symbol != 0 && on_device - symbol <= stand_in.size())
      return plan.host_at(stand_in.begin + (on_device - symbol));
    return on_device - base <= plan.size() ? plan.host_at(on_device - base) : std::nullopt;
  }

  /// The device value of a pointer's slot.
  [[nodiscard]] address value_of(const edge& pointer) const noexcept {
    if (pointer.kind != edge_kind::scratch) return to_device(pointer.target);
    return pointer.size != 0 ? base + plan.scratch_for(pointer.slot).begin : 0;
  }
};

}  // namespace ferry::detail
