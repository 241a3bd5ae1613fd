// An image may keep a block that nothing leads to any more, so planning can give a link into it a device address. The
// device would then have old values there, and a kernel's writes would not come back.
#pragma once

#include "mirror/mirror_call.hpp"

namespace ferry::detail {

/// Throws `errc::dangling_link` if a link of `next` leads to memory that the image has and the structure no longer
/// does. `is_in_rest` may say so only of an address that the structure has outside `next`. If that leaves any link of a
/// part in doubt, it walks the whole host.
void require_live_link_targets(const mirror_call& call, const plan& next, function_ref<bool(address)> is_in_rest);

}  // namespace ferry::detail
