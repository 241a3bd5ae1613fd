// Turns edges into patches, which is where every pointer gets its device value.
#pragma once

#include "plan/plan.hpp"

#include <span>
#include <string>
#include <vector>

namespace ferry::detail {

/// A pointer that has no value on the device, or may not have the one it would get.
struct stray_pointer {
  std::size_t frame_index;
  edge which;
  bool into_constant;
  patch* at;
};

/// What the patches of some frames, taken in the order of their addresses, turned out to be.
struct patch_findings {
  std::vector<stray_pointer> strays;
  std::size_t pointers = 0;
  std::size_t longest_frame = 0;
  address reach = 0;  ///< of the frames
  bool frames_overlap = false;
  bool ascending = true;  ///< no slot may have come twice, or out of order
};

/// Writes the frames' patches to `out`. It copies those that `revised`, which may be null, keeps.
patch_findings write_patches(const object_graph& walked, std::span<const frame_key> frames,
                             const patch_settings& settings, const revision* revised, patch* out);

/// The values of the pointers that have a count of zero, in order.
std::vector<address> empty_arrays_in(const object_graph& walked);

error dangling_link_error(std::string path, address target);

/// Throws for the first stray that is not excused. Returns whether there was one, if flaws are not raised.
bool report_strays(std::vector<stray_pointer> strays, const object_graph& walked, const patch_settings& settings);

}  // namespace ferry::detail
