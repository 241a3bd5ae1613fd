// What a transfer covers: the whole structure, or the frames that the history has for some parts.
#pragma once

#include "mirror/mirror_call.hpp"
#include "transfer/route.hpp"

#include <optional>
#include <vector>

namespace ferry::detail {

/// The whole structure, or parts and the frames that overlap them.
struct coverage {
  std::vector<frame> frames;        ///< some have the edges that the history has for them
  std::vector<range> windows = {};  ///< the part that each frame is there for
  std::vector<range> parts = {};    ///< in order, and merged; none for the whole
  std::vector<block> own_blocks = {};
  shared_plan origin = {};  ///< keeps the frames' scopes alive, if the history does not

  [[nodiscard]] bool is_whole() const noexcept { return parts.empty(); }
};

/// In order and merged, as the functions below take them.
std::vector<range> sorted_parts(std::span<const range> parts);

coverage cover_whole(const mirror_call& call);

/// Nothing if any of the parts needs more than a look at the history. It changes nothing, so any thread may call it.
std::optional<coverage> cover_recorded_parts(const mirror_call& call, std::span<const range> parts, direction way);

/// Whether each of the parts is a recorded pointer that is as it was. Those change no count in their own objects.
bool are_unchanged_pointers(const transfer_history& history, const coverage& parts);

/// The elements that hold only some of a part, and so may hold a count on one side of its end and a pointer on the
/// other. With `traits` by which rules read other objects, the pointer may lie in one of those.
std::vector<frame> elements_cut_by(const coverage& part, graph_trait traits = graph_trait::none);

/// Throws `errc::not_mirrored`.
coverage cover_parts(const mirror_call& call, std::span<const range> parts, direction way);

}  // namespace ferry::detail
