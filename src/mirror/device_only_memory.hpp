// Finds where the contents of a structure's `out` blocks and scratch arrays are now, after the host has changed it.
//
// Both belong to their path from the root, with two exceptions. An `out` block that the host has not moved keeps its
// contents whoever owns it. And a node, as in a list or a map, or a deque's element, keeps its scratch while it
// stays at its address, since its path changes with every insertion.
#pragma once

#include "mirror/growth_records.hpp"
#include "mirror/transfer_history.hpp"
#include "plan/address_map.hpp"
#include "support/interval_map.hpp"
#include "transfer/copy_on_device.hpp"

#include <vector>

namespace ferry::detail {

constexpr bool may_have_device_only_memory(graph_trait traits) noexcept {
  return has(traits, graph_trait::has_scratch | graph_trait::has_unsent_blocks);
}

struct device_only_memory {
  struct out_bytes {
    range on_host;
    address from;  ///< on the device
  };
  struct scratch_array {
    scratch_request wanted;
    address old_slot = 0;  ///< 0 if it is new, or lay below a detached pointer
    range old_area = {};
    std::size_t old_size = 0;
  };

  device_only_memory(const object_graph& walked, const transfer_history& history, const address_map& image,
                     const detached_pointers& detached);

  /// Adds what gives each its contents at its place in `next`, and makes the rest of a scratch array zero.
  void add_copies(const address_map& image, const address_map& next, std::vector<device_copy>& copies) const;

  std::vector<out_bytes> out;
  std::vector<scratch_array> scratch;  ///< in the order of their slots
  /// The `out` blocks whose contents lie elsewhere. What is at their place may be another's, so they cannot stay.
  interval_set displaced;
  /// New `out` bytes at addresses where something else was sent. They must start as zero even if they stay in place.
  interval_set reused;

 private:
  void follow_path(range bytes, address from, std::size_t old_size);
};

}  // namespace ferry::detail
