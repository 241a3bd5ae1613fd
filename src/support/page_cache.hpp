// The planner's memory. Touching fresh pages would cost more than planning does, so large blocks are put on huge pages
// and are kept for the next plan, up to a cap.
#pragma once

#include <cstddef>

namespace ferry::detail {

/// Zeroed memory that bypasses the cache, to be freed with `munmap`; null if there is none. Both arguments are
/// multiples of the page size.
std::byte* map_huge_pages(std::size_t size, std::size_t alignment) noexcept;

/// Uninitialised, and aligned for any of the planner's records. Throws `std::bad_alloc`.
void* take_memory(std::size_t size);

/// `size` is that given to `take_memory`.
void return_memory(void* block, std::size_t size) noexcept;

void empty_page_cache() noexcept;

}  // namespace ferry::detail
