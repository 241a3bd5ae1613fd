// A room is the device memory of a vector that kernels may append to. It is a scratch array, asked for by the last of
// the vector's three pointers, and the vector's elements lie at its start. So it stays where it is as the vector grows.
#pragma once

#include "core/object_graph.hpp"
#include "plan/address_map.hpp"
#include "walk/path.hpp"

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

/// The run of a room's elements, which must be some, among runs in the host's order.
segment& run_of(const room& vector, std::span<segment> runs) noexcept;

/// Marks those runs as `in_room`. Throws `errc::bad_count` if one holds more than its vector's elements.
void mark_runs_of(std::span<const room> rooms, std::span<segment> runs, const object_graph& walked,
                  const path_context& names);

/// Moves the elements in a first layout to their rooms, and closes the gaps. It throws as `mark_runs_of` does.
layout with_elements_in_rooms(const layout& first, std::span<const room> rooms, const object_graph& walked,
                              const path_context& names);

/// Gives the patches of each room's pointers their values. False if some room is smaller than is asked for.
bool aim_at_rooms(std::span<const room> rooms, const address_map& image, std::span<patch> patches);

}  // namespace ferry::detail
