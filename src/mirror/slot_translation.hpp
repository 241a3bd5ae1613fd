// Works out the host values of the slots that a kernel left.
//
// Most slots are where the plan's patches say. Those cannot tell where the pointers are in an element that was spare,
// that nothing reached, or whose tags a kernel may have changed. There the description itself is run, on the copy.
#pragma once

#include "mirror/future_host.hpp"
#include "mirror/mirror_call.hpp"
#include "support/function_ref.hpp"

#include <span>
#include <vector>

namespace ferry::detail {

/// Elements whose slots must be found by their description.
struct open_elements {
  frame elements;  ///< spare, if the host has nothing in them yet
  range wanted;    ///< the bytes whose slots are to be translated
};

/// The problem that `pull` reports when a kernel reaches memory that the host may have freed.
std::string reaches_dropped_memory();

/// The one for a kernel's change to a container that it must leave alone.
std::string container_changed();

class slot_translation {
 public:
  /// `was_dropped(byte)` says whether the host may have freed it.
  slot_translation(const mirror_call& call, const plan& sent, future_host& future,
                   function_ref<bool(address)> was_dropped)
      : call_(call), sent_(sent), future_(future), was_dropped_(was_dropped) {}

  /// Compares the snapshot with the patches. Call it before the slots are restored. Returns whether any has changed.
  /// Throws `slot_error`, as `translate` does.
  bool find_changed_patches();
  /// Call it once they are restored.
  void translate_changed_patches();

  /// Returns whether it changed any slot.
  bool translate(std::span<const open_elements> all);

  /// If the plan has spare elements: the host values of the pointers that kernels have changed, in order.
  [[nodiscard]] std::span<const address> targets() const noexcept { return targets_; }

 private:
  class element_translator;

  /// A patch in an element whose data decide which slots it has.
  struct changed_patch {
    address slot;
    patch sent;
    std::vector<std::byte> bytes;  ///< as the device has them
  };

  void check_patch(const patch& sent, const std::byte* bytes, edit_list& into,
                   std::vector<changed_patch>& conditional) const;
  void translate_pointer(address slot, address on_device, bool is_link, edit_list& into, displacement by = {}) const;
  void translate_function(address slot, address on_device, const code_table& table, edit_list& into) const;
  bool apply(std::vector<edit_list> lists);

  const mirror_call& call_;
  const plan& sent_;
  future_host& future_;
  function_ref<bool(address)> was_dropped_;
  std::vector<edit_list> pending_;
  std::vector<changed_patch> conditional_;  // in the order of their slots
  std::vector<address> targets_;
};

}  // namespace ferry::detail
