// A state of the host structure that is not in the host's memory, for rules to run on.
//
// Objects are put together when they are read, and hold the host's addresses. That serves most rules, which read only
// `self` and `outer`. For those that read through pointers there is a second, linked copy, whose pointers lead to
// copies too.
#pragma once

#include "core/copy_bytes.hpp"
#include "mirror/held_memory.hpp"
#include "mirror/linked_extent.hpp"
#include "support/buffer.hpp"

#include <span>
#include <vector>

namespace ferry::detail {

/// Memory for copies of objects. Each lies as far past a multiple of `alignment` as its original, since a rule may load
/// it with the widest vector instruction.
class aligned_copies {
 public:
  static constexpr std::size_t alignment = 64;

  /// The first position from `position` on for the copy of what starts at `original`.
  static std::size_t place(address original, std::size_t position) noexcept {
    return position + (original - position) % alignment;
  }

  aligned_copies() = default;
  explicit aligned_copies(std::size_t size) : bytes_(size + alignment), size_(size) {}

  [[nodiscard]] std::byte* data() const noexcept { return bytes_at(align_up(address_of(bytes_.data()), alignment)); }
  [[nodiscard]] std::size_t size() const noexcept { return size_; }

 private:
  buffer<std::byte> bytes_;
  std::size_t size_ = 0;
};

class copied_host : public held_memory {
 public:
  [[nodiscard]] element_bytes read(range bytes, copy_buffer& room) const final;
  [[nodiscard]] const std::byte* read_context(range object, copy_buffer& room) const final {
    return read(object, room).seen;
  }

  /// Makes the linked copy of that extent. Until then, and outside it, pointers lead to the host's memory.
  void link(linked_extent extent);

  /// Brings the linked copy of those objects up to date, if it has them.
  void relink(range objects);

  /// What rules are to see of a copy of those bytes.
  [[nodiscard]] const std::byte* show_to_rules(range bytes, const std::byte* copy, copy_buffer& room) const;

 protected:
  explicit copied_host(const image_bounds& bounds) noexcept : held_memory(bounds, reading::copies) {}
  ~copied_host() = default;

  /// Null unless the bytes lie together somewhere already.
  [[nodiscard]] virtual const std::byte* find(range /*bytes*/) const { return nullptr; }
  virtual void assemble(range bytes, std::byte* into) const = 0;

  /// Null unless the linked copy has all those bytes. They may be none, at its end.
  [[nodiscard]] const std::byte* find_linked(range bytes) const noexcept;

 private:
  bool aim_word(std::byte* word, const special_slot& how) const noexcept;
  void aim_at_copies(range bytes, std::byte* copy) const noexcept;

  std::vector<range> linked_;
  std::vector<const std::byte*> copies_;  // of each of those, in `linked_bytes_` or where `find` has it
  std::vector<special_slot> special_slots_;
  aligned_copies linked_bytes_;
};

}  // namespace ferry::detail
