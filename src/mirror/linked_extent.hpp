// What the linked copy of a `copied_host` takes in.
#pragma once

#include "core/edge.hpp"

#include <vector>

namespace ferry::detail {

/// A slot whose value alone does not tell which copy it is to lead to.
struct special_slot {
  address slot = 0;
  displacement by = {};
  address target_on_host = 0;  ///< while it leads here, it leads to no copy
};

/// Each list is in order, and no two ranges of one touch.
struct linked_extent {
  std::vector<range> spans;     ///< each has one copy
  std::vector<range> contents;  ///< their bytes that are copied; the rest lie between a pitched array's rows
  std::vector<range> objects;   ///< the contents that may hold pointers
  std::vector<special_slot> special_slots;
};

}  // namespace ferry::detail
