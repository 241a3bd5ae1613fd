// Turns edges into patches, which is where every pointer gets its device value.
#pragma once

#include "plan/plan.hpp"

#include <span>
#include <vector>

namespace ferry::detail {

/// A pointer that has no value on the device, or may not have the one it would get.
struct stray_pointer {
  std::size_t frame_index;
  edge which;
  bool into_constant;
};

/// What the patches of some frames, taken in the order of their addresses, turned out to be.
struct patch_findings {
  std::vector<stray_pointer> strays;
  std::size_t pointers = 0;
  std::size_t longest_frame = 0;
  address reach = 0;  ///< of the frames
  bool frames_overlap = false;
  bool ascending = true;
};

/// Writes the frames' patches to `out`.
patch_findings write_patches(const object_graph& walked, std::span<const frame_key> frames,
                             const patch_settings& settings, patch* out);

/// Throws for the first stray that is not excused. Returns whether a tolerant plan had any such.
bool report_strays(std::vector<stray_pointer> strays, const object_graph& walked, const patch_settings& settings);

}  // namespace ferry::detail
