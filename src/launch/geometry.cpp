// The limits on a launch's grid, block and shared memory.
#include <ferry/detail/bridge/cuda_error.hpp>
#include <ferry/detail/bridge/launch_checks.hpp>

#include "support/text.hpp"

#include <climits>
#include <cstdint>
#include <string>

namespace ferry::detail {
namespace {

// These are the same on every GPU that CUDA 12 supports.
constexpr std::uint64_t most_threads_per_block = 1024;
constexpr dimensions largest_grid{{INT_MAX}, {65535}, {65535}};
constexpr dimensions largest_block{{1024}, {1024}, {64}};

[[noreturn]] void refuse(const char* field, const char* axis, count value, count most) {
  const char* cure = "use less, and let each thread loop over several elements";
  if (value.negative) cure = "look for an overflow or a subtraction in what computes it";
  if (value.bits == 0) cure = "round a division up, and skip the launch when there is no work";
  throw error(errc::bad_launch, {},
              std::string("the launch's ") + field + axis + " is " + count_text(value) + ", but must be from 1 to " +
                  count_text(most) + "; " + cure);
}

void require_within(const char* field, const dimensions& given, const dimensions& most) {
  const auto check = [&](const char* axis, count value, count limit) {
    if (value.negative || value.bits == 0 || value.bits > limit.bits) refuse(field, axis, value, limit);
  };
  check(".x", given.x, most.x);
  check(".y", given.y, most.y);
  check(".z", given.z, most.z);
}

std::uint64_t threads_in(const dimensions& block) noexcept { return block.x.bits * block.y.bits * block.z.bits; }

}  // namespace

void require_possible(const geometry& wanted) {
  require_within("grid", wanted.grid, largest_grid);
  require_within("block", wanted.block, largest_block);
  if (threads_in(wanted.block) > most_threads_per_block) {
    throw error(errc::bad_launch, {},
                "the launch's block has " + std::to_string(threads_in(wanted.block)) +
                    " threads, but a block has at most 1024; use a smaller block and a larger grid");
  }
  if (wanted.shared_bytes.negative || wanted.shared_bytes.bits > INT_MAX) {
    throw error(errc::bad_launch, {},
                "the launch's shared_bytes is " + count_text(wanted.shared_bytes) +
                    ", which no GPU has; give the bytes that one block needs");
  }
}

void throw_launch_error(int status, const geometry& wanted, kernel_limits allowed) {
  const bool known = allowed.threads_per_block != 0;
  if (known && threads_in(wanted.block) > static_cast<std::uint64_t>(allowed.threads_per_block)) {
    throw error(errc::bad_launch, {},
                "the launch's block has " + std::to_string(threads_in(wanted.block)) +
                    " threads, but this kernel's registers or __launch_bounds__ allow " +
                    std::to_string(allowed.threads_per_block) + "; use a smaller block",
                status);
  }
  if (known && wanted.shared_bytes.bits > static_cast<std::uint64_t>(allowed.shared_bytes)) {
    throw error(errc::bad_launch, {},
                "the launch's shared_bytes is " + count_text(wanted.shared_bytes) + ", but this kernel may have " +
                    std::to_string(allowed.shared_bytes) +
                    "; use less, or raise cudaFuncAttributeMaxDynamicSharedMemorySize with cudaFuncSetAttribute",
                status);
  }
  throw_cuda_error(status, known ? "launching a kernel" : "loading a kernel, which must be a __global__ function");
}

}  // namespace ferry::detail
