// Writes a plan's image into host memory, where it is a working clone of the structure.
#pragma once

#include "plan/plan.hpp"

#include <cstddef>
#include <span>

namespace ferry::detail {

/// Copies the bytes of `segments` that belong at those offsets of `image`. Several threads call it at once.
using segment_copier = function_ref<void(std::span<const segment> segments, range offsets, std::byte* image)>;

/// `image` is zero, holds all the plan's segments, and lies at the address that the plan was made for. Every block is
/// written, whatever its direction. Pointers to scratch memory, and spare elements that have slots, are zero.
void write_image(const plan& planned, std::span<std::byte> image);
/// The same for a structure that cannot be read in place.
void write_image(const plan& planned, std::span<std::byte> image, segment_copier copy);

}  // namespace ferry::detail
