// What becomes of the pointers outside a part when its push moves or drops what they lead to.
//
// Those that the history has follow their blocks. One that a kernel has set since the last pull cannot, as the push of
// a small part never sees it. While such a pointer leads to a block's old place, nothing else is put there, so a pull
// finds the place vacant and refuses.
#pragma once

#include "mirror/mirror_call.hpp"

#include <span>
#include <vector>

namespace ferry::detail {

/// The values in `after` of those recorded pointers whose blocks move, in order. It waits for the stream if there are
/// any.
std::vector<word_update> updates_for(const mirror_call& call, std::span<const edge> pointers, const address_map& after);

/// The offsets of what is vacant in `after`, and what a word in those host bytes still leads to on the device. It waits
/// for the stream, unless the bytes have no pointer that a kernel may set.
std::vector<range> vacant_targets_of(const mirror_call& call, std::span<const range> bytes, const address_map& after);

}  // namespace ferry::detail
