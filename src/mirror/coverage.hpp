// What a transfer covers: the whole structure, or the frames that the history has for some parts.
#pragma once

#include "mirror/mirror_call.hpp"
#include "transfer/route.hpp"

#include <vector>

namespace ferry::detail {

/// The whole structure, or parts and the frames that overlap them.
struct coverage {
  std::vector<frame> frames;
  std::vector<range> windows = {};  ///< the part that each frame is there for
  std::vector<range> parts = {};    ///< in order, and merged; none for the whole
  std::vector<block> own_blocks = {};
  shared_plan origin = {};  ///< keeps the frames' scopes alive, if the history does not

  [[nodiscard]] bool is_whole() const noexcept { return parts.empty(); }
};

coverage cover_whole(const mirror_call& call);

/// Throws `errc::not_mirrored`.
coverage cover_parts(const mirror_call& call, std::span<const range> parts, direction way);

}  // namespace ferry::detail
