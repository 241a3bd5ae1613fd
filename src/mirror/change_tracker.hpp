// The second copy that `options::track_changes` keeps on the device.
//
// A byte is tracked if the copy holds what the image held when the host and the device last agreed on it. A pull then
// stores it only if the two differ. Any other byte comes back whole, and is tracked from then on.
#pragma once

#include "mirror/added_sections.hpp"
#include "plan/address_map.hpp"
#include "plan/plan.hpp"
#include "support/interval_map.hpp"
#include "transfer/copy_on_device.hpp"
#include "transfer/differences.hpp"

#include <memory>
#include <span>
#include <utility>
#include <vector>

namespace ferry::detail {

/// The offsets of the wanted segments. They take in padding of up to that size, and never a byte of anything else.
template <class Test>
std::vector<range> joined_offsets(std::span<const segment> segments, const Test& is_wanted,
                                  std::size_t longest_padding = 512) {
  std::vector<range> joined;
  bool follows_wanted = false;
  for (const segment& s : segments) {
    const bool may_cross_padding = std::exchange(follows_wanted, is_wanted(s)) && has(s.flows, flow::after_padding);
    if (!follows_wanted) continue;
    if (joined.empty() || s.offset - joined.back().end > (may_cross_padding ? longest_padding : 0))
      joined.push_back(s.in_image());
    joined.back().end = s.in_image().end;
  }
  return joined;
}

class change_tracker {
 public:
  /// `allocate` must outlive it.
  explicit change_tracker(added_sections::allocator allocate) noexcept : allocate_(allocate) {}

  /// Makes room in the copy for those offsets, or for all that the plan may bring back. Throws `errc::out_of_memory`.
  void reserve(const address_map& image, std::span<const range> offsets);
  void reserve(const address_map& image, const plan& planned);

  /// Starts tracking those of the bytes that have room, from now in the order of the stream.
  void note_agreed(const device_image& image, std::span<const range> offsets);
  /// Call it after the upload.
  void note_sent(const device_image& image, std::span<const shared_plan> sent);
  /// For the places that a push fills on the device and does not send: with zeros or `out` contents, which the host
  /// does not have, or with what lay elsewhere and is as tracked as it was there.
  void note_filled(const address_map& image, std::span<const device_copy> copies) noexcept;
  void note_moved(const device_image& link, const address_map& image, std::span<const device_copy> copies);

  /// Finds what a pull is to store of those offsets, which have room.
  [[nodiscard]] differences find_changes(const device_image& image, std::span<const range> offsets) const;
  /// Those of the offsets that are tracked and that no kernel has changed, byte for byte.
  [[nodiscard]] interval_set find_unchanged(const device_image& image, std::span<const range> offsets) const;
  /// Stores what kernels changed of the wanted segments. It brings the copy up to date with those and with
  /// `downloaded`, offsets that the caller stores. `next` is the plan of the host as it is then.
  void receive(const device_image& image, std::span<const segment> segments, selection wanted,
               std::span<const range> downloaded, const plan& next);

  /// These make bytes come back whole the next time.
  void forget(range offsets) noexcept;
  void forget_all() noexcept { tracked_.clear(); }

 private:
  struct place {
    std::shared_ptr<const device_memory> memory;
    address distance;  ///< from an offset to its copy

    friend bool operator==(const place&, const place&) = default;
  };

  [[nodiscard]] std::vector<comparison> comparisons_for(std::span<const range> offsets) const;
  void add_places(std::span<const range> offsets);
  void forget_unused(const plan& next) noexcept;

  added_sections::allocator allocate_;
  interval_map<place> places_;
  interval_set tracked_;
};

}  // namespace ferry::detail
