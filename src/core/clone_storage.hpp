// Memory for the vectors in a clone that a pull makes longer. Their allocators did not travel and own none of their
// storage, and no destructor will free it, so the clone does both jobs.
#pragma once

#include "support/bytes.hpp"

#include <cstddef>

namespace ferry::detail {

/// Returns memory that the clone which holds `slot` will free, or null if no clone holds it.
std::byte* allocate_in_clone(address slot, std::size_t size, std::size_t alignment);

/// Frees `storage` now if `allocate_in_clone` gave it. Returns false if no clone holds `slot`.
bool deallocate_in_clone(address slot, const std::byte* storage) noexcept;

}  // namespace ferry::detail
