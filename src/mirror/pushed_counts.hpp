// What the counts that a part pushes do to the arrays outside it. moved_counts.hpp says how that is found.
#pragma once

#include "mirror/coverage.hpp"
#include "mirror/mirror_call.hpp"

#include <span>
#include <vector>

namespace ferry::detail {

/// Whether the plans of a push of `parts` have memory that a rule outside those may read through a pointer.
bool sends_named_block(const mirror_call& call, std::span<const range> parts, std::span<const shared_plan> plans);

/// Returns the elements that the counts in `part` add to arrays outside it, which must be pushed with them, and marks
/// those that they make spare. Throws `errc::shape_changed` if the device would have a count beyond its array.
/// `is_named` is what `sends_named_block` says of the part.
std::vector<range> check_pushed_counts(const mirror_call& call, const coverage& part, const plan& sent, bool is_named);

}  // namespace ferry::detail
