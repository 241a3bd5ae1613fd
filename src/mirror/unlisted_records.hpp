// The values that the device has for the bytes which descriptions do not cover. unlisted_words.hpp says why they are
// kept.
//
// All elements of one view have such bytes in the same places, so those are kept once, as a form. Each frame then needs
// only a record of where its elements and their saved values are.
#pragma once

#include "plan/plan.hpp"
#include "support/buffer.hpp"

#include <compare>
#include <map>
#include <set>
#include <span>
#include <vector>

namespace ferry::detail {

/// Where an element's unlisted bytes are.
struct unlisted_form {
  struct piece {
    std::size_t offset;  ///< in the element, as is `object`
    std::size_t size;
    std::size_t position;  ///< among the element's saved bytes, as is `flag`
    std::size_t object;
    std::size_t flag;
    const unlisted_bytes* of;

    friend auto operator<=>(const piece&, const piece&) = default;
  };

  std::size_t stride = 0;
  std::size_t extent = 0;  ///< to the end of the last piece
  std::size_t saved_size = 0;
  std::vector<piece> pieces;

  friend auto operator<=>(const unlisted_form&, const unlisted_form&) = default;
};

/// Some of the unlisted bytes of one object.
struct unlisted_piece {
  range bytes;
  std::byte* saved;
  address object;
  const unlisted_bytes& of;
  std::byte& had_suspect;  ///< the object's; zero until it has had one
};

/// Consecutive elements of one form.
struct unlisted_record {
  address first;
  const unlisted_form* form;
  std::byte* saved;
  std::size_t elements;

  [[nodiscard]] range bytes() const noexcept { return {first, first + (elements - 1) * form->stride + form->extent}; }

  /// Calls `use(unlisted_piece)` for each.
  template <class Use>
  [[gnu::always_inline]] void for_each_piece(const Use& use) const {
    std::byte* values = saved;
    for (address element = first, end = first + elements * form->stride; element != end;
         element += form->stride, values += form->saved_size) {
      for (const unlisted_form::piece& p : form->pieces)
        use(unlisted_piece{{element + p.offset, element + p.offset + p.size},
                           values + p.position,
                           element + p.object,
                           *p.of,
                           values[p.flag]});
    }
  }

  /// The same for what lies in `wanted`.
  template <class Use>
  [[gnu::always_inline]] void for_each_piece_in(range wanted, const Use& use) const {
    if (wanted.contains(bytes())) return for_each_piece(use);
    std::size_t index = wanted.begin > first + form->stride ? (wanted.begin - first) / form->stride : 0;
    for (address element = first + index * form->stride; index < elements && element < wanted.end;
         ++index, element += form->stride) {
      std::byte* const values = saved + index * form->saved_size;
      for (const unlisted_form::piece& p : form->pieces) {
        const range part = range{element + p.offset, element + p.offset + p.size} & wanted;
        if (part.empty()) continue;
        use(unlisted_piece{part, values + p.position + (part.begin - element - p.offset), element + p.object, *p.of,
                           values[p.flag]});
      }
    }
  }
};

class unlisted_records {
 public:
  unlisted_records() = default;
  /// Those of a whole plan. `fill(record)` is called for each, on any thread; its saved bytes are zero until then.
  unlisted_records(const plan& whole, const context& objects, function_ref<void(const unlisted_record&)> fill);

  /// Adds records for the elements of a part that have none. Their saved bytes are zero.
  void add(const plan& part, const context& objects);

  [[nodiscard]] bool empty() const noexcept { return of_whole_.empty() && added_.empty(); }
  /// Those of the whole plan, in the order of their addresses.
  [[nodiscard]] std::span<const unlisted_record> of_whole() const noexcept { return of_whole_; }

  [[nodiscard]] std::size_t saved_size() const noexcept { return saved_size_; }
  /// The classes whose descriptions the compiler could not check.
  [[nodiscard]] const std::set<const type_tag*>& trusted() const noexcept { return trusted_; }

  /// Calls `use(record)` for those that may overlap `wanted`. Ranges that ascend closely and share a `hint`, which
  /// starts as 0, need no search.
  template <class Use>
  [[gnu::always_inline]] void for_each_in(range wanted, std::size_t& hint, const Use& use) const {
    const auto is_before = [&](const unlisted_record& r) {
      return (may_overlap_ ? r.first + longest_ : r.bytes().end) <= wanted.begin;
    };
    const std::size_t size = of_whole_.size();
    if (hint != size && is_before(of_whole_[hint])) ++hint;
    if ((hint != 0 && !is_before(of_whole_[hint - 1])) || (hint != size && is_before(of_whole_[hint])))
      hint = static_cast<std::size_t>(std::ranges::partition_point(of_whole_, is_before) - of_whole_.begin());
    for (std::size_t index = hint; index != size && of_whole_[index].first < wanted.end; ++index) use(of_whole_[index]);
    if (added_.empty()) return;
    for (auto next = added_.lower_bound(wanted.begin - std::min(wanted.begin, longest_added_));
         next != added_.end() && next->first < wanted.end; ++next) {
      use(next->second);
    }
  }

 private:
  class form_finder;

  std::set<unlisted_form> forms_;
  std::set<const type_tag*> trusted_;
  buffer<unlisted_record> of_whole_;
  std::multimap<address, unlisted_record> added_;
  std::vector<arena> storage_;  // for the saved bytes of the whole plan
  arena added_storage_;
  std::size_t saved_size_ = 0;
  std::size_t longest_ = 0;
  std::size_t longest_added_ = 0;
  bool may_overlap_ = false;
};

}  // namespace ferry::detail
