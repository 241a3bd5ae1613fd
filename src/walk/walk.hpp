// Walks a structure breadth first. A wide level is shared among threads, and depth costs no stack.
#pragma once

#include "core/memory_source.hpp"
#include "core/object_graph.hpp"
#include "support/function_ref.hpp"
#include "walk/path.hpp"
#include "walk/walk_policy.hpp"

#include <span>

namespace ferry::detail {

/// Where a walk starts: the holder of a root, or the frames that overlap a part.
struct seeds {
  std::span<const frame> frames;
  std::span<const range> windows = {};                       ///< the only slots to visit in each; empty for all
  const function_ref<std::string(address)>* path = nullptr;  ///< see `path_context`
};

frame root_frame(address holder, const view& seen_as) noexcept;

/// Finds all that the seeds lead to. Throws `ferry::error`, or whatever a rule throws.
object_graph walk(const seeds& start, memory_source& source, const walk_policy& policy);

}  // namespace ferry::detail
