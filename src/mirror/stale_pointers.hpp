// A push of a part knows nothing of the pointers that kernels have set elsewhere since the last pull, so those do not
// follow a block that it moves or drops. While one leads to the block's old place, nothing else may be put there: a
// pull then finds that the place is vacant, and refuses.
#pragma once

#include "mirror/mirror_call.hpp"

#include <span>
#include <vector>

namespace ferry::detail {

/// The offsets of what is vacant in `after`, and what a word in those host bytes still leads to on the device. It waits
/// for the stream, unless the bytes have no pointer that a kernel may set.
std::vector<range> vacant_targets_of(const mirror_call& call, std::span<const range> bytes, const address_map& after);

}  // namespace ferry::detail
