// A room is the device memory of a vector that kernels may append to. It is a scratch array, asked for by the last of
// the vector's three pointers, and the vector's elements lie at its start. So it stays where it is as the vector grows.
#pragma once

#include "core/object_graph.hpp"
#include "plan/address_map.hpp"

#include <span>
#include <vector>

namespace ferry::detail {

struct room {
  static constexpr std::size_t pointers = 3;

  address slot;      ///< of the first pointer
  range elements;    ///< on the host
  std::size_t size;  ///< that is asked for
  bool comes_back;

  [[nodiscard]] range slots() const noexcept { return {slot, slot + pointers * sizeof(address)}; }
  [[nodiscard]] address scratch_slot() const noexcept { return slots().end - sizeof(address); }
};

/// Those of a graph, and of some other edges, in the order of their slots.
std::vector<room> rooms_in(const object_graph& walked, std::span<const edge> others = {});

/// Blocks that keep each room's elements from joining a run that they touch.
std::vector<block> blocks_that_isolate(std::span<const room> rooms);

/// Moves the elements in a first layout to their rooms, and closes the gaps.
layout with_elements_in_rooms(const layout& first, std::span<const room> rooms);

/// Gives the patches of each room's pointers their values. False if some room is smaller than is asked for.
bool aim_at_rooms(std::span<const room> rooms, const address_map& image, std::span<patch> patches);

}  // namespace ferry::detail
