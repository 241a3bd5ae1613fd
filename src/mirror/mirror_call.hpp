#pragma once

#include <ferry/options.hpp>

#include "mirror/held_memory.hpp"
#include "mirror/image_state.hpp"
#include "transfer/engine.hpp"
#include "walk/walk.hpp"

namespace ferry::detail {

/// What the steps of one push or pull share.
class mirror_call {
 public:
  /// `holder` is the frame of the root's holder.
  mirror_call(image_state& state, const options& settings, const device_image& link, const frame& holder)
      : state_(state), image_(state.placed), options_(settings), link_(link), holder_(holder) {}
  /// The same call, on the image as it will be once it has grown.
  mirror_call(const mirror_call& same, const address_map& grown)
      : state_(same.state_), image_(grown), options_(same.options_), link_(same.link_), holder_(same.holder_) {
    link_.added = grown.added;
  }
  mirror_call(const mirror_call&) = delete;
  mirror_call& operator=(const mirror_call&) = delete;

  [[nodiscard]] image_state& state() const noexcept { return state_; }
  [[nodiscard]] const address_map& image() const noexcept { return image_; }
  [[nodiscard]] const transfer_history& history() const noexcept { return *state_.history; }
  [[nodiscard]] const device_image& device_side() const noexcept { return link_; }
  [[nodiscard]] const context& objects() const noexcept { return options_.context; }
  [[nodiscard]] const frame& root_holder() const noexcept { return holder_; }

  [[nodiscard]] image_bounds bounds() const noexcept { return {image(), mappings_, options_.check_pointers}; }
  /// The host as it is, within the image's bounds.
  [[nodiscard]] held_memory& host() const noexcept { return held_; }

  /// For walks that start inside the image.
  [[nodiscard]] walk_policy policy(on_flaw flaws, walk_depth depth,
                                   const edge_check* compare_with = nullptr) const noexcept {
    return {objects(), flaws, depth, compare_with, history().linked_const_blocks()};
  }
  /// For such walks too, whose seeds the history names.
  [[nodiscard]] path_context names(const memory_source* source = nullptr) const noexcept {
    return {objects(), source, &seed_path_};
  }

 private:
  struct seed_namer {
    const mirror_call& call;
    std::string operator()(address inside) const { return call.history().path_of_element(inside, call.objects()); }
  };

  image_state& state_;
  const address_map& image_;
  const options& options_;
  device_image link_;
  frame holder_;
  mapping_probe mappings_;
  mutable held_memory held_{bounds()};
  seed_namer namer_{*this};
  function_ref<std::string(address)> seed_path_{namer_};
};

}  // namespace ferry::detail
