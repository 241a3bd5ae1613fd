// What the device's structure has outside some parts. All of it must keep its meaning, though the host may have changed
// or freed it, and though a part may have been given addresses that it had.
#pragma once

#include "mirror/growth_records.hpp"
#include "mirror/mirror_call.hpp"

#include <span>
#include <vector>

namespace ferry::detail {

class rest_of_image {
 public:
  /// That of a whole push, which is nothing.
  rest_of_image() = default;
  /// Follows the recorded pointers from the root, in time that is in proportion to the rest. It walks the whole host
  /// too if a partial transfer may have moved a count, or a kernel may have raised one into room that the image has
  /// kept.
  rest_of_image(const mirror_call& call, std::span<const range> parts);

  /// Detaches the pointers to what the host has freed and the parts now have. Returns the parts' blocks at those
  /// addresses. It walks the whole host only if a part has a new pointer into the rest.
  interval_set make_way_for(const object_graph& walked);
  /// Detaches the pointers for whose bytes `is_stale` is true.
  void detach(function_ref<bool(range)> is_stale);

  /// The recorded ones, and the scratch arrays.
  [[nodiscard]] std::span<const edge> pointers() const noexcept { return pointers_; }
  /// The host's bytes that they mean, in order.
  [[nodiscard]] std::span<const range> reach() const noexcept { return reach_; }
  [[nodiscard]] std::vector<range> take_reach() noexcept { return std::move(reach_); }
  /// What a layout must have room for.
  [[nodiscard]] std::vector<block> blocks() const;

  /// The detached pointers that the rest has.
  detached_pointers detached;

 private:
  void follow();
  bool is_attached(const edge& pointer);
  [[nodiscard]] edge as_transferred(edge recorded) const;
  [[nodiscard]] range meaning_of(const edge& recorded) const;
  [[nodiscard]] interval_set given_up_by_host();

  const mirror_call* call_ = nullptr;
  std::span<const range> parts_;
  detached_pointers known_;  // also those that nothing leads to any more
  std::vector<edge> pointers_;
  std::vector<range> owned_;  // the bytes of their blocks, merged
  std::vector<range> reach_;
  pointer_set recounted_{{}};
};

}  // namespace ferry::detail
