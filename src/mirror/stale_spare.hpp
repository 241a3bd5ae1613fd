// Spare elements start as zero, so one that is not zero was written by a kernel. That does not hold for the stale ones,
// which were in use earlier and have old values. The device keeps a second copy of those, as they were when they became
// spare or last moved, and a kernel has written those that differ from it.
#pragma once

#include "mirror/coverage.hpp"
#include "mirror/mirror_call.hpp"

#include <span>
#include <vector>

namespace ferry::detail {

/// Makes room in the second copy for those host bytes. Throws `errc::out_of_memory`.
void reserve_stale_copy(const mirror_call& call, std::span<const range> bytes);

/// Makes those host bytes stale, and copies the ones that were not. It leaves out what the history only sends, which
/// may have been spare all along and hold a kernel's writes. Throws `errc::out_of_memory`.
void mark_stale_spare(const mirror_call& call, std::span<const range> bytes);

/// The same for the bytes of those arrays that the history has as sent or coming back.
void mark_stale_spare(const mirror_call& call, std::span<const spare_array> arrays);

/// The spare bytes that a part moves by name. That is a use, so they become stale with that transfer if it amends the
/// history.
std::vector<range> named_spare_bytes(const mirror_call& call, const coverage& part);

/// Copies the stale bytes that a transfer of `moved` has sent, or has brought back or searched. Returns whether there
/// were any, and does not wait for the stream.
bool update_stale_copy(const mirror_call& call, const plan& moved, direction way);

/// Those of the stale host bytes, each range of which lies in one run, that no kernel has changed.
interval_set unchanged_stale_spare(const mirror_call& call, std::span<const range> bytes);

}  // namespace ferry::detail
