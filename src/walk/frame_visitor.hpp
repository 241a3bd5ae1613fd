// The part that all the library's visitors share: running a frame's rules, `outer`, and naming the current member.
#pragma once

#include <ferry/detail/bridge/visitor.hpp>
#include <ferry/options.hpp>

#include "core/object_graph.hpp"

#include <string>
#include <vector>

namespace ferry::detail {

/// A problem at a slot of the frame being visited. Whoever knows the way to that frame makes it a `ferry::error`.
struct slot_error {
  errc code;
  address slot;
  std::string members;  ///< from the frame's element down to the slot, such as ".rows[2]"
  std::string problem;
};

class frame_visitor : public visitor {
 public:
  /// Runs the rules of the frame's elements, for the slots in `window`. The elements are read at `copy` if it is given.
  /// False if the frame is a table that its owner no longer leads to.
  bool run(const frame& which, range window = everything, const std::byte* copy = nullptr);

  const void* outer(const type_tag& type);

  /// The objects that `outer` has given during this run, and the one whose rule is running.
  [[nodiscard]] std::vector<range> consulted() const;
  [[nodiscard]] const frame& current() const noexcept { return *frame_; }

  void refuse(const std::byte* slot, errc code, std::string_view problem) override;

 protected:
  frame_visitor(const context& objects, bool only_outline) : context_(objects), only_outline_(only_outline) {}
  ~frame_visitor() = default;

  /// As `run` with no window and no copy, but quicker. The visitor must never have been given either.
  void run_in_place(const frame& which);

  table_rows follow(const reference& pointer) override;
  virtual void on_reference(const reference& pointer) = 0;

  /// False while the way to a table is being retraced through its owner.
  [[nodiscard]] bool in_frame(const std::byte* slot) const noexcept {
    return !in_table_ || (arrived_ && rows_.contains(address_of(slot)));
  }
  [[nodiscard]] address home(const std::byte* slot) const noexcept { return address_of(slot + home_distance); }
  [[nodiscard]] std::string members() const;
  [[nodiscard]] const site* current_entry() const noexcept {
    const step* s = trail;
    while (s != nullptr && s->entry == nullptr) s = s->up;
    return s != nullptr ? s->entry : nullptr;
  }

  /// The scope of what the current slot leads to.
  const scope* scope_below(arena& memory) { return save(enclosing, memory); }
  /// The origin of the table that the reference leads to.
  const table_origin* origin_of(const reference& pointer, arena& storage) const;

 private:
  table_rows retrace(const reference& pointer);
  void arrive() noexcept;
  const scope* save(enclosure* innermost, arena& storage);

  const context& context_;
  bool only_outline_;
  const frame* frame_ = nullptr;
  const scope* above_ = nullptr;
  range window_;
  range rows_;  // where the frame's elements are read
  std::ptrdiff_t rows_raw_distance_ = 0;
  bool in_table_ = false;
  bool arrived_ = false;
  std::vector<const table_origin*> hops_;  // the next is last
  std::vector<range> outers_;
};

}  // namespace ferry::detail
