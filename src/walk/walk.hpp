// Walks a host structure breadth first. A wide level is shared among threads, and depth costs no stack.
#pragma once

#include "core/object_graph.hpp"
#include "support/function_ref.hpp"
#include "walk/path.hpp"
#include "walk/walk_visitor.hpp"

#include <span>

namespace ferry::detail {

/// Where a walk starts: the holder of a root, or the frames that overlap a part.
struct seeds {
  std::span<const frame> frames;
  range window = everything;
  bool from_root = false;
  const function_ref<std::string(address)>* path = nullptr;
};

/// Called before the frames with those indices are read.
using level_hook = function_ref<void(const object_graph&, range)>;

frame root_frame(address holder, const view& seen_as) noexcept;

object_graph walk_in_place(const seeds& start, const walk_settings& settings, const level_hook* before_level = nullptr);

}  // namespace ferry::detail
