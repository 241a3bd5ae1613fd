// Works out what the linked copy of a `copied_host` must take in, so that no rule reads past the end of a copy.
//
// It starts from objects and from what comes back. A block that overlaps those is copied whole. A pointer whose block
// is not copied keeps leading to the host, even if a copy begins or ends at that very address.
#pragma once

#include "mirror/coverage.hpp"
#include "mirror/linked_extent.hpp"
#include "mirror/mirror_call.hpp"
#include "support/function_ref.hpp"

#include <span>
#include <vector>

namespace ferry::detail {

class linked_extent_builder {
 public:
  linked_extent_builder(const mirror_call& call, std::span<const segment> readable);

  /// Takes in the pointers of the plan whose rules are to run.
  void add_planned_pointers(const object_graph& walked, bool is_whole);
  /// Takes in those that the history has in some objects, outside the `planned` bytes. The arrays of objects that
  /// they own are not copied for their sake, since a part is often one element of such an array.
  void add_recorded_pointers(range objects, std::span<const range> planned = {});
  /// Takes in the value of a pointer that a kernel has changed.
  void add_new_target(address target);

  [[nodiscard]] linked_extent finish() &&;

 private:
  /// What to do if only some of a pointer's block is copied.
  enum class when_cut {
    copy_block,
    copy_if_reached,  ///< only if its target is copied, so that a link to one element brings no long array
    leave_room,       ///< the block joins the rows of a pitched array, and holds other memory too
    read_on_host,     ///< keep the pointer from leading to the copy
  };
  struct pointer {
    address slot = 0;  ///< 0 unless the block is that pointer's own
    address target = 0;
    range block = {};  ///< empty if this only gives a displacement, and at first for a link
    when_cut cure = when_cut::read_on_host;
    bool leads_to_objects = false;
    bool has_ends = false;
    displacement by = {};
  };
  using pointer_sink = function_ref<void(const pointer&)>;
  class edge_reader;

  [[nodiscard]] bool is_near_cut(range bytes) const noexcept;
  void give_links_blocks();
  void widen_spans();
  bool follow_reached_links();
  void add_special_slots(const pointer& one);

  const mirror_call& call_;
  linked_extent made_;
  std::vector<range> near_cuts_;  // the image's runs that are copied in part, or that touch a copy
  std::vector<pointer> pointers_;
};

/// The objects from which a part's rules may reach it again: those round it and above it and, if a rule names some of
/// the part, those that named pointers lead to from there.
std::vector<range> objects_round_part(const mirror_call& call, const coverage& part, const plan& planned);

}  // namespace ferry::detail
