// Paths such as `Mesh.cells[3].w`. Nothing is stored for them: one is worked out from the frames when an error needs
// it.
#pragma once

#include <ferry/detail/bridge/context.hpp>

#include "core/object_graph.hpp"
#include "support/function_ref.hpp"
#include "walk/frame_visitor.hpp"

#include <string>
#include <unordered_map>

namespace ferry::detail {

/// How far a frame is from its seed.
struct frame_depth {
  std::size_t steps = 0;
  std::size_t first_folded = 0;  ///< the frame on the way there whose step is the first that a long path leaves out
};
using frame_depths = std::unordered_map<std::size_t, frame_depth>;

/// What a walk's paths need besides its frames.
struct path_context {
  const context& objects;
  /// What the graph's frames are read through. Without it they are read in place.
  const memory_source* source = nullptr;
  /// The path of the element at an address in a seed. If it is not given, the path starts with the seed's type.
  const function_ref<std::string(address)>* seed_path = nullptr;
  /// For one graph and one thread. With it, many paths into a deep structure do not each cost its depth.
  frame_depths* depths = nullptr;
};

/// The path of the element that holds `inside`, in that frame. It reads the objects on the way there.
std::string path_to_element(const object_graph& walked, std::size_t frame_index, address inside,
                            const path_context& names);

/// The end of that path, from the frame's element down to the slot, such as ".rows[2]".
std::string members_at(const frame& holder, address slot, const path_context& names);

/// The path of the member at `slot`.
std::string path_to_slot(const object_graph& walked, std::size_t frame_index, address slot, const path_context& names);

/// A problem that names no members is named after its slot.
error to_error(const slot_error& problem, const object_graph& walked, std::size_t frame_index,
               const path_context& names);

}  // namespace ferry::detail
