// How a frame's edges are kept.
//
// Planning is bound by the memory that it writes, and the edges of one type's objects differ in little but their
// targets and sizes. So what they share is kept once, as a pattern, and each edge is one or two words. A frame that
// fits no pattern keeps a plain list.
#pragma once

#include "core/edge.hpp"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <iterator>
#include <memory>
#include <span>
#include <utility>
#include <vector>

namespace ferry::detail {

/// All that a description says about a slot, but for its target and its count.
struct slot_report {
  const view* elements;  ///< null if the slot is not followed
  std::uint64_t manner;  ///< which call the visitor got, with what traits and in what mode; never 0

  friend bool operator==(slot_report, slot_report) = default;
};

/// A type that a slot of a direct pattern has led to.
struct direct_target {
  address vtable;  ///< 0 unless the slot is polymorphic
  const view* seen_as;
  std::size_t size;
  address misalignment;  ///< the bits of an address that must be clear
  bool shares_scope;     ///< with the slot's own frame
};

/// A described object that holds a slot by value, and where it is in the element.
struct slot_holder {
  const type_tag* type;
  std::size_t offset;

  friend bool operator==(slot_holder, slot_holder) = default;
};

/// One slot of an element.
struct slot_form {
  /// What came of a slot report the first time, and so comes of it every time.
  struct outcome {
    slot_report seen{};
    const code_table* code = nullptr;  ///< for a function or a vtable
    address known_code = 0;            ///< the latest of those that was accepted
    std::uint64_t edge_bits = 0;       ///< without the size if that is a word, as are the block's
    std::uint64_t block_bits = 0;      ///< 0 if there is no block, or if the frame that it leads to stands in for that
    std::uint64_t patch_bits = 0;      ///< 0 if the patches take more than a look at the target
    std::uint64_t search_bits = 0;     ///< in their place for a link or code, whose device value no block gives
    std::uint64_t followed = 0;        ///< all ones if the target is, and so must be translated
    access_mode mode_below = access_mode::none;
    bool is_only_a_value = false;  ///< it has been seen, and is neither followed nor code
    bool block_is_frame = false;
    bool was_noted = false;  ///< as a use, which takes a count that is not zero
    bool is_leaf = false;    ///< it was noted, and leads to no elements with slots
    /// The greatest count that is sure to be sound, for a leaf whose size is a multiple of its elements'. Otherwise 0.
    std::uint64_t most_plain_elements = 0;
  };

  std::size_t offset;
  const site* entry;
  std::size_t word;  ///< the index of its target among the element's words
  bool has_size_word;
  bool has_ends = false;              ///< it is a vector
  bool is_polymorphic = false;        ///< what it leads to has a class of its own, and so a size of its own
  bool is_searched = false;           ///< a terminator has ended what it leads to
  std::uint8_t value_size = 0;        ///< of what the slot holds, which is none if it is blank
  std::array<outcome, 2> outcomes{};  ///< for a null target, and for any other

  // These two are only for a direct pattern. They lie in the graph's storage.
  std::span<const direct_target> targets = {};
  std::span<const slot_holder> holders = {};  ///< innermost first

  /// The slot that the description reports next, and how far on its element and that element's words are.
  slot_form* next = nullptr;
  std::size_t bytes_to_next = 0;
  std::size_t words_to_next = 0;

  /// Only for a view that is not `data_dependent`.
  [[nodiscard]] address target_in(const std::byte* element) const noexcept {
    if (value_size == sizeof(address)) [[likely]]
      return load_word(element + offset);
    address value = 0;
    for (std::size_t at = 0; at != value_size; ++at) value |= static_cast<address>(element[offset + at]) << (8 * at);
    return value;
  }

  [[nodiscard]] const outcome& outcome_in(const std::uint64_t* words) const noexcept {
    return outcomes[words[word] != 0 ? 1 : 0];
  }

  /// Whether it is a pointer in the elements where it is not zero. In the others it may be blank.
  [[nodiscard]] bool may_point() const noexcept {
    edge made{};
    made.set(outcomes[1].edge_bits);
    return made.is_pointer();
  }

  [[nodiscard]] edge edge_in(address element, const std::uint64_t* words) const noexcept {
    edge made;
    made.slot = element + offset;
    made.target = words[word];
    made.set(outcome_in(words).edge_bits | (has_size_word ? words[word + 1] : 0));
    made.entry = entry;
    if (const code_table* table = outcome_in(words).code) made.code = table;
    return made;
  }
};

/// The slots of every element of one view that is reached in one mode.
/// Later graphs may share it, once the walk that learnt it has ended.
struct pattern : std::enable_shared_from_this<pattern> {
  pattern(const view& type, access_mode mode) noexcept : seen_as(&type), reached_as(mode) {}

  const view* seen_as;
  access_mode reached_as;
  std::vector<slot_form> slots;  ///< in the order of their offsets
  slot_form* first_reported = nullptr;
  std::size_t words = 0;  ///< for each element, as are the patches
  std::size_t patches = 0;
  std::size_t slots_end = 0;  ///< the offset of the last slot's last byte
  bool has_blocks = false;    ///< that no frame stands in for
  bool has_classes = false;   ///< some slot is polymorphic
  bool has_links = false;
  bool abandoned = false;  ///< some element did not fit, so no more are tried
  /// Each pointer leads to one object, so the slots' values alone decide the edges. Once a slot's outcome is
  /// known, the description need not run.
  bool is_direct = !seen_as->data_dependent;

  /// How many elements, from the first on, still have these words, by a look at their slots alone, which are all that
  /// decide the edges of a view that is not `data_dependent`. A vtable pointer comes first, so nothing is read of an
  /// object of another class.
  [[nodiscard]] std::size_t count_unchanged(const std::byte* element, std::size_t elements,
                                            const std::uint64_t* recorded) const noexcept {
    const std::size_t stride = seen_as->size;
    for (std::size_t index = 0; index != elements; ++index, element += stride, recorded += words) {
      if (elements - index > 16) prefetch_line<cache_level::second>(element + 2 * kib);
      for (const slot_form& slot : slots) {
        const address target = slot.target_in(element);
        if (target != recorded[slot.word] ||
            (slot.has_ends && load_word(element + slot.offset + sizeof target) - target != recorded[slot.word + 1])) {
          return index;
        }
      }
    }
    return elements;
  }

  /// Whether no slot leads to elements that have slots of their own.
  [[nodiscard]] bool leads_only_to_leaves() const noexcept {
    return std::ranges::none_of(slots, [](const slot_form& slot) {
      return slot.outcomes[1].seen.elements != nullptr && slot.outcomes[1].seen.elements->structured;
    });
  }

  /// Each element has one array, so its words are a target and a size.
  [[nodiscard]] bool is_of_rows() const noexcept {
    return slots.size() == 1 && slots.front().has_size_word && slots.front().outcomes[1].followed != 0;
  }

  [[nodiscard]] bool is_for(const view& type, access_mode mode_bits) const noexcept {
    return seen_as == &type && reached_as == mode_bits;
  }
};

/// The header of a list of edges, which follow it.
struct listed_edges {
  std::size_t count;
  std::size_t patch_count;

  [[nodiscard]] std::span<const edge> all() const noexcept { return {reinterpret_cast<const edge*>(this + 1), count}; }
};

/// Some of a frame's edges, in the order of their slots, however they are kept. They are handed out by value.
class edge_list {
 public:
  class iterator {
   public:
    using value_type = edge;
    using difference_type = std::ptrdiff_t;

    iterator() = default;
    iterator(const edge_list* list, std::size_t index) noexcept : list_(list), index_(index) {
      if (list->pattern_ == nullptr || index == 0 || index == list->indices_.end) return;
      element_ = index / list->pattern_->slots.size();
      slot_ = index % list->pattern_->slots.size();
    }

    edge operator*() const noexcept {
      const pattern* const form = list_->pattern_;
      if (form == nullptr) return list_->listed_->all()[index_];
      return form->slots[slot_].edge_in(list_->first_ + element_ * form->seen_as->size,
                                        list_->words_ + element_ * form->words);
    }
    iterator& operator++() noexcept {
      if (list_->pattern_ != nullptr && ++slot_ == list_->pattern_->slots.size()) slot_ = 0, ++element_;
      return ++index_, *this;
    }
    iterator operator++(int) noexcept { return std::exchange(*this, ++iterator(*this)); }
    friend bool operator==(const iterator& a, const iterator& b) noexcept { return a.index_ == b.index_; }

   private:
    const edge_list* list_ = nullptr;
    std::size_t index_ = 0;
    std::size_t element_ = 0;  // these two spare a division for each edge
    std::size_t slot_ = 0;
  };

  explicit edge_list(const listed_edges* list) noexcept
      : listed_(list), indices_{0, list != nullptr ? list->count : 0} {}
  edge_list(const pattern& form, address first, const std::uint64_t* words, std::size_t elements) noexcept
      : pattern_(&form), first_(first), words_(words), indices_{0, elements * form.slots.size()} {}

  [[nodiscard]] std::size_t size() const noexcept { return indices_.size(); }
  [[nodiscard]] bool empty() const noexcept { return indices_.empty(); }
  [[nodiscard]] iterator begin() const noexcept { return {this, indices_.begin}; }
  [[nodiscard]] iterator end() const noexcept { return {this, indices_.end}; }
  [[nodiscard]] edge front() const noexcept { return (*this)[0]; }

  edge operator[](std::size_t index) const noexcept { return *iterator(this, indices_.begin + index); }

  /// Those whose slots lie in that range.
  [[nodiscard]] edge_list within(range slots) const noexcept {
    edge_list part = *this;
    part.indices_ = range{index_from(slots.begin), index_from(slots.end)} & indices_;
    part.indices_.end = std::max(part.indices_.begin, part.indices_.end);
    return part;
  }

 private:
  /// How many of the frame's slots lie before that point, if the frame went on for ever.
  [[nodiscard]] std::size_t index_from(address point) const noexcept {
    if (pattern_ == nullptr) {
      const std::span<const edge> all = listed_ != nullptr ? listed_->all() : std::span<const edge>();
      return static_cast<std::size_t>(std::ranges::lower_bound(all, point, {}, &edge::slot) - all.begin());
    }
    const std::size_t distance = std::min(point - std::min(point, first_), most_bytes);
    const std::size_t size = pattern_->seen_as->size;
    const auto slot = std::ranges::lower_bound(pattern_->slots, distance % size, {}, &slot_form::offset);
    return distance / size * pattern_->slots.size() + static_cast<std::size_t>(slot - pattern_->slots.begin());
  }

  const listed_edges* listed_ = nullptr;
  const pattern* pattern_ = nullptr;
  address first_ = 0;
  const std::uint64_t* words_ = nullptr;
  range indices_;
};

}  // namespace ferry::detail
