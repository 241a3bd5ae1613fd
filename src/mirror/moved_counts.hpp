// A partial transfer may move a count or a tag without the pointer that depends on it. Rules are opaque, so nothing
// says which pointers those are. Instead the rules are run on the structure as transfers have left it: the device's
// values, with those that partial transfers moved on top, and the pointers that were sent.
#pragma once

#include "mirror/coverage.hpp"
#include "mirror/history_check.hpp"
#include "mirror/mirror_call.hpp"

#include <vector>

namespace ferry::detail {

/// Throws `errc::shape_changed` for any of the check's doubts that no partial transfer accounts for. `found` is the
/// plan of the walk that was checked.
void resolve_doubts(const mirror_call& call, const history_check& check, const plan& found);

/// Whether the edge leads to elements that have no slots, and whose count a kernel may change.
bool is_plain_array(const edge& e) noexcept;

/// Those of the recorded pointers to plain arrays whose counts a partial transfer may have moved, or that have a tail
/// for a kernel to raise them into, with the sizes that the device may use. `on_host` is a walk of the whole host.
pointer_set recounted_arrays(const mirror_call& call, const object_graph& on_host, const pointer_set& recorded,
                             function_ref<bool(const edge&)> has_tail);

/// Throws for an edge whose count has only now outgrown the array that the history has at its slot.
void refuse_overrun(const mirror_call& call, const edge& e, const char* side);

/// Marks the elements that the counts in `part` make spare in their own objects, which `after` shows as the pull would
/// leave them. Throws `errc::shape_changed` if one of those would have a count beyond its array. Returns the other
/// values of the objects whose counts change, since a count such as `width * height` depends on those too.
moved_values check_pulled_counts(const mirror_call& call, const coverage& part, const memory_source& after);

/// The values, as `from` has them, of those of the plan's bytes that rules outside the part may read, and that move
/// with `flows` or are among `also_moved`, as spare elements may be.
moved_values values_for_other_rules(const mirror_call& call, const coverage& part, const plan& moved, flow flows,
                                    const memory_source& from, std::span<const range> also_moved = {});

}  // namespace ferry::detail
