// What the device's structure has outside a part that is being pushed. All of it must keep its meaning, though the host
// may have changed or freed it, and though the part may have been given addresses that it had.
#pragma once

#include "mirror/coverage.hpp"
#include "mirror/growth_records.hpp"

#include <vector>

namespace ferry::detail {

struct rest_of_image {
  /// That of a whole push, which is nothing.
  rest_of_image() = default;
  /// It costs time in proportion to the rest and the part. It walks the whole host only if the part has a new pointer
  /// into memory that the rest has too.
  rest_of_image(const mirror_call& call, const coverage& part, const object_graph& walked);

  std::vector<edge> pointers;  ///< recorded ones, and scratch arrays
  std::vector<block> blocks;   ///< that they need room for
  std::vector<range> reach;    ///< the same bytes, merged
  /// The part's blocks whose addresses the rest still means as something else.
  interval_set conflicts;
  detached_pointers detached;
};

}  // namespace ferry::detail
