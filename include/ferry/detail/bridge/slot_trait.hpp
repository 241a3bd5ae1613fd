#pragma once

#include <ferry/detail/bridge/flags.hpp>

#include <cstdint>

namespace ferry::detail {

/// What a description says about one pointer, besides its counts.
enum class slot_trait : std::uint16_t {
  none = 0,
  // The modifiers.
  in = 1U << 0U,
  out = 1U << 1U,
  scratch = 1U << 2U,
  capacity = 1U << 3U,
  aligned = 1U << 4U,

  read_only = 1U << 5U,     ///< the pointee is const
  owned = 1U << 6U,         ///< the block belongs to its owner: it is const if that is, and unshared
  text = 1U << 7U,          ///< written back only if it changed
  single = 1U << 8U,        ///< one object, not an array
  frozen = 1U << 9U,        ///< a container's own pointer, which kernels must not change
  with_ends = 1U << 10U,    ///< the next two words point to the block's end
  no_slot = 1U << 11U,      ///< a block that no pointer leads to directly
  unbounded = 1U << 12U,    ///< the readable memory ended before the terminator came
  link = 1U << 13U,         ///< not a way to its target
  polymorphic = 1U << 14U,  ///< the class of what it leads to is read from that object
};
template <>
inline constexpr bool is_flag_set<slot_trait> = true;

/// How memory was reached.
enum class access_mode : std::uint8_t {
  none = 0,
  in = 1,         ///< through `.in()`
  read_only = 2,  ///< as const
  spare = 4,      ///< within a capacity, and past the count
};
template <>
inline constexpr bool is_flag_set<access_mode> = true;

}  // namespace ferry::detail
