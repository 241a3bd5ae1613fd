// The quick way through a frame, for the many whose elements all have the same slots.
//
// It holds each call that a description makes against the pattern, and keeps only the target and the size. It refuses
// nothing: at anything unusual it gives up, and the frame goes to the checking visitor.
#pragma once

#include "core/pattern.hpp"
#include "walk/walk_visitor.hpp"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

namespace ferry::detail {

class pattern_visitor final : public walk_visitor {
 public:
  /// Without `memory` it serves only for replays, which change no pattern.
  pattern_visitor(const memory_source& from, const walk_policy& given, arena* memory = nullptr)
      : walk_visitor(from, given, memory) {}

  /// Makes a pattern for frames like this one, unless there is one. The checking visitor must have found the frame
  /// sound.
  void learn_from(const frame& sound);

  /// Whether it has tried to make one.
  [[nodiscard]] bool has_met(const frame& which) noexcept { return pattern_for(which) != nullptr; }

  /// Gives the frame its pattern and words. False if it is for the checking visitor.
  ///
  /// Children that are found without the description go to `use(child)` at once, and the others to `children()`. So
  /// some may be reported twice, and some of a frame that it then gives up on. All are sound.
  template <class Use>
  [[gnu::always_inline]] bool record(frame& which, const Use& use) {
    if (learning_ == nullptr || !learning_->is_for(*which.seen_as, which.reached_as)) learning_ = pattern_for(which);
    const pattern* const form = learning_;
    if (form == nullptr || form->abandoned) return false;
    const std::size_t count = which.elements * form->words;
    auto* const words = storage->take<std::uint64_t>(count);
    prefetch_line(words + 128);
    const element_bytes elements = read_elements(which);
    forget_children();
    if (!(form->is_direct && read_directly(which, elements.raw, words, use)) && !match(which, elements, *form, words))
      return false;
    words_recorded_ += count;
    which.follows = form;
    which.words = words;
    return true;
  }

  /// Whether the description of a frame with a pattern still gives the same words.
  bool replay(const frame& which);

  /// Whether some slot has been polymorphic. Visiting such a slot reads its target, to learn the class.
  [[nodiscard]] bool follows_classes() const noexcept { return follows_classes_; }
  /// Starts fetching those targets, for a frame that is read in place and will be recorded soon.
  void fetch_classes_of(const frame& later) const noexcept;

  [[nodiscard]] graph_trait traits_seen() const noexcept;
  [[nodiscard]] std::size_t words_recorded() const noexcept { return words_recorded_; }
  [[nodiscard]] std::vector<std::shared_ptr<pattern>> take_patterns() noexcept { return std::move(patterns_); }

 private:
  enum class call : std::uint8_t { follow = 1, pointer, blank, constant, code };

  table_rows follow(const reference& pointer) override;
  void on_reference(const reference& pointer) override;
  void pointer(const std::byte* slot, slot_trait traits) override;
  void link(const std::byte* slot, slot_trait traits, std::size_t alignment) override;
  void on_unfollowed(const std::byte* slot, slot_trait traits, std::size_t alignment);
  void blank(const std::byte* slot, std::size_t size) override;
  void constant(const std::byte* slot, std::size_t size) override;
  void code(const std::byte* slot, const code_table& table) override;
  void inline_block(const std::byte* first, std::size_t size, slot_trait traits) override;
  std::span<const std::byte> searchable(const std::byte* slot, address target) override;
  address vtable_at(const std::byte* slot, address target) override;
  void refuse(const std::byte* slot, errc code, std::string_view problem) override;
  bool admits_displaced() override;
  void wait_for_more(range /*searched*/) override { give_up(); }

  /// Null if the slot has not led to that class yet.
  static const direct_target* class_of(const slot_form& slot, address target) noexcept {
    const direct_target* found = nullptr;
    for (const direct_target& one : slot.targets) found = one.vtable == load_word(bytes_at(target)) ? &one : found;
    return found;
  }

  /// False if it meets an outcome that the description has yet to show, or a bad pointer.
  template <class Use>
  [[gnu::always_inline]] bool read_directly(const frame& which, const std::byte* first, std::uint64_t* words,
                                            const Use& use) {
    const pattern& form = *learning_;
    if (which.elements == 1) return read_element(form, first, which.first, which.above, words, use);
    for (std::size_t at = 0; at != which.elements * form.seen_as->size; at += form.seen_as->size, words += form.words) {
      if (!read_element(form, first + at, which.first + at, which.above, words, use)) return false;
    }
    return true;
  }

  /// `bytes` are those of the element at `element`.
  template <class Use>
  [[gnu::always_inline]] bool read_element(const pattern& form, const std::byte* bytes, address element,
                                           const scope* above, std::uint64_t* words, const Use& use) {
    const slot_holder* scoped_for = nullptr;
    const scope* below = nullptr;
    for (const slot_form& slot : form.slots) {
      const address target = slot.target_in(bytes);
      *words++ = target;
      const direct_target* to = slot.targets.data();
      if (target == 0 || to == nullptr) {
        const slot_form::outcome& known = slot.outcomes[target != 0 ? 1 : 0];
        if (!known.is_only_a_value && (known.code == nullptr || known.known_code != target)) return false;
        if (slot.has_size_word) *words++ = 0;
        continue;
      }
      fetch_if_in_chain(target, to->size);
      if (slot.is_polymorphic &&
          (usable_from(target, sizeof target) != sizeof target || (to = class_of(slot, target)) == nullptr))
        return false;
      if ((target & to->misalignment) != 0 || usable_from(target, to->size) != to->size) return false;
      if (slot.has_size_word) *words++ = to->size;
      const slot_form::outcome& known = slot.outcomes[1];
      if (known.is_leaf) continue;
      if (!to->shares_scope && std::exchange(scoped_for, slot.holders.data()) != slot.holders.data())
        below = scope_within(slot.holders, element, above, *storage);
      use(child{target,
                1,
                to->seen_as,
                {to->shares_scope ? above : below},
                0,
                known.mode_below,
                false,
                known.block_is_frame});
    }
    return true;
  }

  table_rows follow_other(const reference& pointer);
  void learn_direct_target(const reference& pointer);
  pattern* pattern_for(const frame& which) noexcept;
  bool match(const frame& which, element_bytes elements, const pattern& form, std::uint64_t* words);
  [[nodiscard]] slot_report report_of(call made, std::uint64_t detail, const view* elements = nullptr) const noexcept;
  [[nodiscard]] slot_form::outcome* expected(const std::byte* slot, address target, slot_report seen) const noexcept;
  void accept(address target, std::size_t size) noexcept;
  bool admits_class(const view& type, const slot_form::outcome& known);
  void accept_reference(const reference& pointer, slot_form::outcome& known);
  void accept_news(const std::byte* slot, address target, slot_report seen, std::uint64_t edge_bits, bool may_get_size,
                   const code_table* table = nullptr);
  slot_form::outcome* learn(const std::byte* slot, address target, const slot_form::outcome& news, bool may_get_size);
  void give_up() noexcept;
  void abandon() noexcept;

  std::vector<std::shared_ptr<pattern>> patterns_;  // the latest used is first
  pattern* learning_ = nullptr;                     // null in a replay
  std::size_t words_recorded_ = 0;
  graph_trait traits_seen_ = graph_trait::none;
  bool listing_slots_ = false;
  bool gave_up_ = false;

  bool follows_classes_ = false;
  slot_form* next_slot_ = nullptr;
  address element_ = 0;
  std::uint64_t* words_ = nullptr;
  std::vector<std::uint64_t> replayed_;
};

}  // namespace ferry::detail
