// The bindings of the rules that fit any member, wrap other rules, or apply to arrays inside the object.
#pragma once

#include <ferry/detail/describe/binding.hpp>
#include <ferry/error.hpp>

#include <cstddef>
#include <cstring>
#include <type_traits>

namespace ferry::detail {

template <class M, class Place>
struct binding<M, skip_rule, Place> {
  static_assert(refuse_fixed_span<M>());
  static constexpr facts what{};
  static void outline([[maybe_unused]] visitor& v, [[maybe_unused]] const std::byte* slot) {
    if constexpr (data_size_of<M>() != 0) v.blank(slot, data_size_of<M>());
  }
  static void follow(visitor& v, const std::byte* slot, skip_rule, const Place&) { outline(v, slot); }
};

template <class M, class Place>
struct binding<M, keep_rule, Place> {
  static_assert(refuse_fixed_span<M>());
  static constexpr facts what{};
  static void outline(visitor& v, const std::byte* slot) {
    if constexpr (pointer_type<M> && !std::is_function_v<pointee<M>>) {
      if (v.outlining) v.kept(slot);
    }
  }
  static void follow(visitor&, const std::byte*, keep_rule, const Place&) {}
};

template <class M, class Rule, slot_trait Modifier, class Place>
struct binding<M, modified_rule<Rule, Modifier>, Place>
    : binding<M, Rule, place<Place::modifiers | Modifier, Place::depth>> {
  static void follow(visitor& v, const std::byte* slot, const modified_rule<Rule, Modifier>& value, const Place& at) {
    auto inner = at.template as<place<Place::modifiers | Modifier, Place::depth>>();
    if constexpr (Modifier == slot_trait::capacity) inner.capacity = value.argument;
    if constexpr (Modifier == slot_trait::aligned) inner.alignment = value.argument;
    const scoped reached(v.reached_as, v.reached_as | only_if(Modifier == slot_trait::in, access_mode::in));
    if constexpr (plain_elements<M, Rule>) {
      // Such a member, a `std::array` for example, leads to no block, so the direction is for its own bytes.
      if constexpr (data_size_of<M>() != 0) v.inline_block(slot, data_size_of<M>(), Place::modifiers | Modifier);
    } else {
      apply_rule<M>(v, slot, inner, value.inner);
    }
  }
};

/// A branch of `when` is a rule, or a callable that yields one.
template <class Branch>
constexpr decltype(auto) chosen(const Branch& branch) {
  if constexpr (!rule<Branch> && !std::is_base_of_v<rule_name, Branch> && std::is_invocable_v<const Branch&>) {
    return branch();
  } else {
    return branch;
  }
}

template <class M, class Then, class Otherwise, class Place>
struct binding<M, when_rule<Then, Otherwise>, Place> {
  template <class Branch>
  using branch = binding<M, std::remove_cvref_t<decltype(chosen(std::declval<const Branch&>()))>, Place>;

  static constexpr facts what =
      branch<Then>::what | branch<Otherwise>::what | facts{.data_dependent = true, .dynamic = true};
  /// Reached only for a null pointer.
  static void outline(visitor& v, const std::byte* slot) {
    if (v.wants(slot, sizeof(address))) v.pointer(slot, slot_trait::none);
  }
  static void follow(visitor& v, const std::byte* slot, const when_rule<Then, Otherwise>& value, const Place& at) {
    if (value.condition) {
      visit_member<M>(v, slot, at, [&]() -> decltype(auto) { return chosen(value.then); });
    } else {
      visit_member<M>(v, slot, at, [&]() -> decltype(auto) { return chosen(value.otherwise); });
    }
  }
};

/// Calls `use(slot)` for each word of `object`, at multiples of `stride`, that equals `value`. Says if there was one.
template <class Use>
bool for_each_word_equal(std::span<const std::byte> object, std::size_t stride, address value, const Use& use) {
  bool found = false;
  for (std::size_t offset = 0; offset + sizeof value <= object.size(); offset += stride) {
    if (std::memcmp(object.data() + offset, &value, sizeof value) != 0) continue;
    use(object.data() + offset);
    found = true;
  }
  return found;
}

/// The `follow` that a `custom` callable is given.
template <class Place>
class follower {
 public:
  follower(visitor& v, std::span<const std::byte> object, const Place& at) : visitor_(v), object_(object), at_(at) {}

  template <class M, class Rule>
  void operator()(M& lvalue, const Rule& value) const {
    static_assert(require_fit<binding<M, Rule, Place>::what.problem, M>());
    const auto* slot = reinterpret_cast<const std::byte*>(detail::address_of(__builtin_addressof(lvalue)));
    // Every member of `self` looks const, which must not keep a container's elements from coming back.
    const auto use = [&](const std::byte* found) { apply_rule<std::remove_const_t<M>>(visitor_, found, at_, value); };
    if (address_of(slot) - address_of(object_.data()) <= object_.size() - size_of_member<M>()) return use(slot);
    if constexpr (pointer_type<M>) {
      // g++ hands over a copy of a member of a packed struct, so look for the original.
      const auto held = reinterpret_cast<address>(lvalue);
      if (held == 0 || for_each_word_equal(object_, 1, held, use)) return;
    }
    visitor_.refuse(object_.data(), errc::bad_pointer,
                    "follow() was given something outside the object; pass the member itself, not a copy");
  }

 private:
  visitor& visitor_;
  std::span<const std::byte> object_;
  Place at_;
};

template <class M, class Callable, class Place>
struct binding<M, custom_rule<Callable>, Place> {
  static constexpr facts what{.data_dependent = true, .dynamic = true, .eager = true};

  // The member may be misaligned, in a packed struct.
  __attribute__((no_sanitize("alignment"))) static void follow(visitor& v, const std::byte* slot,
                                                               const custom_rule<Callable>& value, const Place& at) {
    // The callable may follow any member of the object that holds this one, or an element of a table only itself.
    std::span<const std::byte> object(slot, size_of_member<M>());
    if (const enclosure* self = v.enclosing; self && address_of(slot) - address_of(self->object) < self->type->size) {
      object = {self->object, self->type->size};
    }
    if (!v.wants(object.data(), object.size())) return;
    value.callable(follower<Place>(v, object, at), *reinterpret_cast<const bare<M>*>(slot));
  }
};

/// A rule for `N` elements that lie in the object itself.
template <class E, std::size_t N, class Element, class Place>
struct inline_elements {
  using inner = typename Place::within;

  static constexpr facts what = element_facts<E, Element, inner>();
  static void outline(visitor& v, const std::byte* slot) {
    if constexpr (!plain_elements<E, Element>) {
      for (std::size_t index = 0; index != N; ++index, slot += sizeof(E)) {
        const stepping into(v, nullptr, index);
        if (v.wants(slot, sizeof(E))) element_binding<E, Element, inner>::outline(v, slot);
      }
    }
  }
  static void follow_elements(visitor& v, const std::byte* slot, const Element& element, const Place& at) {
    if constexpr (!plain_elements<E, Element>) visit_elements<E, inner>(v, {slot, 0, N}, element, at);
  }
};

template <class M, class Element, class Place>
struct binding<M, each_rule<Element>, Place> {
  static constexpr facts what = mistake_if(true, mistake::not_a_sequence);
};

template <class M, class Element, class Place>
  requires std::is_bounded_array_v<M>
struct binding<M, each_rule<Element>, Place>
    : inline_elements<std::remove_extent_t<M>, std::extent_v<M>, Element, Place> {
  static void follow(visitor& v, const std::byte* slot, const each_rule<Element>& value, const Place& at) {
    binding::follow_elements(v, slot, value.element, at);
  }
};

template <class M, class Place>
  requires std::is_bounded_array_v<M>
struct binding<M, nested_rule, Place> : inline_elements<std::remove_extent_t<M>, std::extent_v<M>, nested_rule, Place> {
  static void follow(visitor& v, const std::byte* slot, nested_rule, const Place& at) {
    binding::follow_elements(v, slot, nested_rule{}, at);
  }
};

template <class M>
concept flexible_array = c_array_type<M> && size_of_member<M>() <= sizeof(typename c_array<M>::element);

template <class M, class Element, class Place>
struct binding<M, counted_rule<counted::trailing, Element>, Place> {
  static constexpr facts what = mistake_if(true, mistake::not_flexible);
};

template <flexible_array M, class Element, class Place>
struct binding<M, counted_rule<counted::trailing, Element>, Place> {
  using element = typename c_array<M>::element;

  static constexpr bool outside_object = true;
  static constexpr facts what = mistake_if(has(Place::modifiers, slot_trait::scratch), mistake::wrong_modifier) |
                                block_facts<element, Element, Place>() | facts{.data_dependent = true};
  static void outline(visitor&, const std::byte*) {}
  /// The elements go with the whole header. Its first byte stands in for the slot that they do not have.
  static void follow(visitor& v, const std::byte* slot, const counted_rule<counted::trailing, Element>& value,
                     const Place& at) {
    const std::byte* header = v.enclosing->object;
    if (!v.wants(header, 1)) return;
    follow_block<element>(v, header, address_of(slot + v.home_distance), value.size, value.element, at,
                          slot_trait::no_slot | slot_trait::owned);
  }
};

}  // namespace ferry::detail
