// Replaces `operator new` in the program that links it.
#pragma once

#include <cstddef>

namespace test {

/// After `successes` more allocations, on any thread, one throws `std::bad_alloc`. With `for_good`, so do all
/// that follow.
void fail_allocation(std::size_t successes, bool for_good = false) noexcept;
/// Stops failing. Returns whether any allocation did.
bool recover_allocations() noexcept;

}  // namespace test
