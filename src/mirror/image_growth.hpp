// Makes room in an image for what a push has found. Until `zero_reused_memory` and `commit` the image is as it was,
// whatever fails.
//
// A push of the whole, or of a large part, makes a new layout, which also drops what is no longer reached. If little
// has changed, that is a revision of the last one. A small part only adds to the layout's changes, as long as all that
// it disturbs is its own, and not too much has piled up.
#pragma once

#include "mirror/coverage.hpp"
#include "mirror/device_only_memory.hpp"
#include "mirror/private_memory.hpp"
#include "mirror/rest_of_image.hpp"
#include "plan/growth.hpp"

#include <optional>
#include <vector>

namespace ferry::detail {

class image_growth {
 public:
  /// Chooses the places and allocates. Throws `errc::out_of_memory`, and `errc::shape_changed` if the root cannot stay.
  image_growth(const mirror_call& call, const coverage& what, const object_graph& walked,
               added_sections::allocator allocate);
  image_growth(const image_growth&) = delete;
  image_growth& operator=(const image_growth&) = delete;

  /// The call, with the image as it will be.
  [[nodiscard]] const mirror_call& grown() const noexcept { return grown_ ? *grown_ : call_; }
  [[nodiscard]] sorted_blocks take_blocks() noexcept { return std::move(*blocks_); }
  /// The host's bytes in which the part may meet the rest of the structure.
  [[nodiscard]] std::span<const range> shared() const noexcept { return own_ ? shared_ : rest_.reach(); }

  /// Fills in what `next` does not send of the new places. It writes nothing that the host still reaches as it did.
  /// Throws `errc::dangling_link`.
  void prepare(const plan& next);
  /// Zeroes the `out` blocks that take the place of something else. Call it when nothing can refuse the push any more.
  void zero_reused_memory();
  /// Whether `next` has blocks at device addresses that they did not have.
  [[nodiscard]] bool gives_new_addresses(const plan& next) const;
  /// `change` is the push's, and is completed and recorded.
  void commit(history_change change) noexcept;

 private:
  [[nodiscard]] bool may_be_small() const noexcept;
  bool match_small_part();
  void match_all();
  void match(std::vector<block> extra, interval_set must_move);
  void sort_and_match(std::span<const block> extra, const interval_set& must_move);
  [[nodiscard]] bool is_root_unplaced() const;
  /// The run that is now at the start of the room that the vector is to have, if any.
  [[nodiscard]] const segment* run_in(const room& vector) const;

  [[nodiscard]] bool needs_place(const matched_runs::unplaced& run) const noexcept {
    return !matched_.runs[run.index].in_room;
  }
  [[nodiscard]] range area_of(const room& vector) const;
  [[nodiscard]] bool is_used_by_rest(range bytes) const;
  void keep_scratch();
  bool put_in_rooms();
  void find_places(added_sections::allocator allocate);
  void make_changes();
  void make_layout();
  void require_root_in_place() const;

  const mirror_call& call_;
  image_state& state_;
  const coverage& what_;
  const object_graph& walked_;  // only while it is being constructed
  device_only_memory device_only_;
  bool must_realign_;                  // a link is misaligned, so even a block that has not changed may have to move
  std::optional<private_memory> own_;  // for a small part
  std::vector<range> shared_;
  rest_of_image rest_;  // for a large one
  std::vector<room> rooms_;
  std::shared_ptr<revision> revision_;  // if there is one, the blocks and the runs are only those that it redoes
  std::optional<std::vector<range>> unsettled_;  // see `revisable_plan`; nothing if they are not known
  std::optional<sorted_blocks> blocks_;
  matched_runs matched_;
  std::vector<scratch_area> scratch_;
  std::vector<std::size_t> unplaced_scratch_;
  std::size_t bytes_placed_ = 0;
  bool has_scratch_moved_ = false;
  std::vector<range> moved_;  // the host's bytes of the runs that have new places
  std::vector<device_copy> reused_;
  added_sections sections_;
  std::optional<layout> layout_;
  std::optional<layout_changes> changes_;
  std::optional<address_map> image_;
  std::optional<mirror_call> grown_;
  std::vector<word_update> word_updates_;
  interval_set reserved_;
};

}  // namespace ferry::detail
