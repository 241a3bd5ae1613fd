// The untemplated half of ferry::launch. src/launch/ implements it.
#pragma once

#include <ferry/detail/bridge/image.hpp>

#include <cstddef>
#include <span>

namespace ferry::detail {

struct dimensions {
  count x = {1};
  count y = {1};
  count z = {1};
};

struct geometry {
  const dimensions& grid;
  const dimensions& block;
  count shared_bytes;
};

/// Throws `errc::bad_launch` unless some kernel could be launched so. Every value then fits an `int`.
void require_possible(const geometry& wanted);

/// What one kernel allows. Both are 0 if the runtime could not tell.
struct kernel_limits {
  int threads_per_block;
  int shared_bytes;
};

/// Explains a launch that the runtime refused.
[[noreturn]] void throw_launch_error(int status, const geometry& wanted, kernel_limits allowed);

/// Keeps the words of an argument that could be host pointers, for the error if a kernel faults.
void note_unchecked_argument(const void* bytes, std::size_t size, std::size_t argument);

/// Throws unless the mirror has an image on the current GPU.
void require_on_current_gpu(const image_handle& mirrored, std::size_t argument);

/// Orders `on` after the streams of the mirrors, which are indexed by argument and may be null. It makes null those
/// that need no ordering afterwards.
void order_before_kernel(std::span<const image_handle*> mirrors, stream on);
void order_after_kernel(std::span<const image_handle* const> mirrors, stream on);

}  // namespace ferry::detail
