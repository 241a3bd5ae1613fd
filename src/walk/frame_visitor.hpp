// The part that all the library's visitors share: running a frame's rules, `outer`, and naming the current member.
#pragma once

#include <ferry/detail/bridge/context.hpp>
#include <ferry/detail/bridge/visitor.hpp>

#include "core/memory_source.hpp"
#include "core/object_graph.hpp"

#include <span>
#include <string>
#include <vector>

namespace ferry::detail {

/// What a visitor has seen of one type, as a candidate for `outer`.
struct outer_use {
  const type_tag* type;
  const void* first_object;
  bool has_several = false;  ///< another object of the type has been above something too
  bool was_asked_for = false;
};

/// The scope of what a slot with those holders leads to, in an element below `above`.
const scope* scope_within(std::span<const slot_holder> holders, address element, const scope* above, arena& storage);

class frame_visitor : public visitor {
 public:
  enum class rules { all, only_for_outline };

  /// Runs the rules of the frame's elements, for the slots in `window`. False if the frame is a table that its owner no
  /// longer leads to.
  bool run(const frame& which, range window = everything);
  /// The same, with the elements read at `copy`.
  bool run(const frame& which, range window, element_bytes copy);

  const void* outer(const type_tag& type);

  void choose_rules(rules to_run) noexcept { rules_ = to_run; }
  [[nodiscard]] const frame& current() const noexcept { return *frame_; }
  [[nodiscard]] std::span<const outer_use> outer_uses() const noexcept { return outer_uses_; }

  void refuse(const std::byte* slot, errc code, std::string_view problem) override;

 protected:
  /// Without a source it reads memory in place.
  frame_visitor(const context& objects, const memory_source* source, rules to_run);
  ~frame_visitor() = default;

  /// Ends the life of earlier copies.
  [[nodiscard]] element_bytes read_elements(const frame& which) {
    if (copies_ == nullptr) return element_bytes::in_place(which.first);
    room_.reuse();
    return read(which.bytes(), *which.seen_as);
  }

  /// As `run` with no window, but quicker.
  void run_whole(const frame& which, element_bytes elements);

  [[nodiscard]] bool only_outlines() const noexcept { return rules_ == rules::only_for_outline; }

  [[nodiscard]] bool reads_in_place() const noexcept { return copies_ == nullptr; }
  [[nodiscard]] bool arrives_in_rounds() const noexcept { return in_rounds_; }
  /// Whether to run an entry that is met on the way to a table. One that decides its own slots is met wherever it is.
  [[nodiscard]] bool admits_on_the_way(const entry_preview& entry) const noexcept {
    return !entry.reads_through_pointers || !entry.dynamic || frame_->origin->after_a_turn;
  }
  bool admits(const entry_preview& entry) override { return in_frame(entry.slot) || admits_on_the_way(entry); }
  bool adopts(const std::byte* object, const code_table& table) override;
  bool is_in_place(address first, std::size_t size) override {
    return in_rounds_ && copies_->is_in_place({first, first + size});
  }
  /// The frame must be visited again, once the source has gone beyond `searched`.
  virtual void wait_for_more(range /*searched*/) {}
  /// A rule is about to be given that object by `outer`.
  virtual void on_outer(range /*object*/) {}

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
    while (s != nullptr && (s->entry == nullptr || s->entry->is_inner)) s = s->up;
    return s != nullptr ? s->entry : nullptr;
  }

  /// The scope of what the current slot leads to.
  const scope* scope_below(arena& memory) { return save(enclosing, memory); }
  /// Says that objects of the type are above others, in scopes that were not made by `scope_below`.
  void note_many_outers(const type_tag& type) { note_outer(type, nullptr).has_several = true; }
  /// The origin of the table that the reference leads to.
  const table_origin* origin_of(const reference& pointer, bool after_a_turn, arena& storage) const;

 private:
  [[nodiscard]] element_bytes read(range bytes, const view& seen_as);
  void show(address first, element_bytes copy) noexcept;
  void show_only(address slot) noexcept;
  table_rows retrace(const reference& pointer);
  void arrive() noexcept;
  const scope* save(enclosure* innermost, arena& storage);
  [[nodiscard]] address home_of(const enclosure& object) const noexcept;
  outer_use& note_outer(const type_tag& type, const void* object);

  const context& context_;
  const memory_source* copies_;  // null if memory is read in place
  bool in_rounds_;
  rules rules_;
  const frame* frame_ = nullptr;
  const scope* above_ = nullptr;
  range window_;
  element_bytes elements_{};
  range rows_;  // of `elements_.seen`
  bool in_table_ = false;
  bool arrived_ = false;
  std::ptrdiff_t owner_distance_ = 0;      // from the copy of a table's owner to its home
  std::vector<const table_origin*> hops_;  // the next is last
  std::vector<outer_use> outer_uses_;
  copy_buffer room_;
  std::vector<std::pair<range, const void*>> outer_copies_;  // made during this run
};

}  // namespace ferry::detail
