// The bindings of the rules for a pointer that does not hold the start of its block.
//
// Each works out where the block starts, and runs an ordinary rule while the visitor reads the slot as that address.
#pragma once

#include <ferry/detail/describe/binding.hpp>

#include <cstddef>
#include <cstring>
#include <type_traits>

namespace ferry::detail {

/// Applies `inner` to the slot as if it had that form. These rules nest, and the flags stay those of the outermost.
template <class M, class Rule, class Place>
void apply_displaced(visitor& v, pointer_form form, const Rule& inner, const Place& at) {
  if (v.displaced.slot == form.slot) form.flag_mask |= v.displaced.flag_mask;
  const scoped displaced(v.displaced, form);
  if (v.admits_displaced()) apply_rule<M>(v, form.slot, at, inner);
}

/// What the slot would hold if it pointed that many bytes further on. Null stays null, but scratch ignores the slot.
template <class Inner>
address moved_by(const visitor& v, const std::byte* slot, address bytes) {
  const address value = v.load(slot);
  return value != 0 || Inner::what.eager ? value + bytes : 0;
}

/// The rule's value decides how the slot is to be read, so it is evaluated even for an outline.
template <class M, class Rule, class Place>
struct displacing_binding {
  using inner = binding<M, Rule, Place>;

  static constexpr bool takes_integer = true;
  static constexpr facts what =
      mistake_if(!pointer_type<M> && !std::is_same_v<bare<M>, address>, mistake::not_a_pointer) | inner::what |
      facts{.data_dependent = true, .dynamic = true};
  /// Reached only for a null pointer.
  static void outline(visitor& v, const std::byte* slot) { inner::outline(v, slot); }
};

template <class M>
constexpr std::size_t size_of_pointee() {
  if constexpr (pointer_type<M> && complete_object<pointee<M>>) {
    return sizeof(pointee<M>);
  } else {
    return 1;  // the rule does not fit, and says why
  }
}

/// The size of the elements that `.from` counts. 0 if the rule is not `array` or `bytes`.
template <class M, class Rule>
inline constexpr std::size_t counted_size = 0;
template <class M, class Element>
inline constexpr std::size_t counted_size<M, counted_rule<counted::array, Element>> = size_of_pointee<M>();
template <class M, class Element>
inline constexpr std::size_t counted_size<M, counted_rule<counted::bytes, Element>> = 1;
template <class M, class Rule, slot_trait Modifier>
inline constexpr std::size_t counted_size<M, modified_rule<Rule, Modifier>> = counted_size<M, Rule>;
template <class M, class T, class Rule>
inline constexpr std::size_t counted_size<M, as_rule<T, Rule>> = counted_size<T*, Rule>;

template <class M, class Rule, class Place>
struct binding<M, from_rule<Rule>, Place> : displacing_binding<M, Rule, Place> {
  static constexpr facts what =
      mistake_if(counted_size<M, Rule> == 0, mistake::wrong_modifier) | displacing_binding<M, Rule, Place>::what;
  static void follow(visitor& v, const std::byte* slot, const from_rule<Rule>& value, const Place& at) {
    if (!v.wants(slot, sizeof(address))) return;
    const address first = moved_by<binding>(v, slot, value.first.bits * counted_size<M, Rule>);
    apply_displaced<M>(v, {.slot = slot, .target = first}, value.inner, at);
  }
};

/// The visitor is shown the lowest row, and adds the others.
template <class M, class Place>
struct binding<M, pitched_rule, Place> : displacing_binding<M, counted_rule<counted::array, nested_rule>, Place> {
  using row = counted_rule<counted::array, nested_rule>;

  static constexpr facts what = mistake_if(has(Place::modifiers, slot_trait::capacity), mistake::wrong_modifier) |
                                displacing_binding<M, row, Place>::what;
  static void follow(visitor& v, const std::byte* slot, const pitched_rule& value, const Place& at) {
    if (!v.wants(slot, sizeof(address))) return;
    const count pitch = value.pitch;
    const bool goes_down = pitch.negative && !value.rows.negative && value.rows.bits != 0;
    const address lowest =
        moved_by<binding>(v, slot, goes_down ? (value.rows.bits - 1) * pitch.bits * size_of_pointee<M>() : 0);
    apply_displaced<M>(
        v, {.slot = slot, .target = lowest, .rows = value.rows, .pitch = pitch.negative ? 0 - pitch.bits : pitch.bits},
        row{{}, value.width, {}}, at);
  }
};

/// `custom` and `.scratch()`, which are eager, would not read the slot through the visitor.
template <class M, class Rule, class Place>
struct binding<M, tagged_rule<Rule>, Place> : displacing_binding<M, Rule, Place> {
  static constexpr facts what = displacing_binding<M, Rule, Place>::what |
                                mistake_if(binding<M, Rule, Place>::what.eager, mistake::wrong_modifier);
  static void follow(visitor& v, const std::byte* slot, const tagged_rule<Rule>& value, const Place& at) {
    apply_displaced<M>(v, {.slot = slot, .target = v.load(slot) & ~value.mask, .flag_mask = value.mask}, value.inner,
                       at);
  }
};

/// The pointer stays inside its block, so an outline need not know of the owner.
template <class M, class Hook, class Owner, Hook Owner::* Member, class Rule, class Place>
struct binding<M, member_of_rule<Member, as_rule<Owner, Rule>>, Place> {
  using inner = binding<M, as_rule<Owner, Rule>, Place>;
  using target = bare<pointee<M>>;
  static_assert(!pointer_type<M> || std::is_void_v<target> || std::is_same_v<target, bare<Hook>> ||
                    std::is_same_v<target, bare<std::remove_extent_t<Hook>>>,
                "ferry: member_of<&T::member>() must name a member of the type that the pointer points to");

  static constexpr facts what = inner::what | mistake_if(inner::what.eager, mistake::wrong_modifier);
  static void outline(visitor& v, const std::byte* slot) { inner::outline(v, slot); }
  static void follow(visitor& v, const std::byte* slot, const member_of_rule<Member, as_rule<Owner, Rule>>& value,
                     const Place& at) {
    // In the Itanium C++ ABI a pointer to a data member is its offset.
    const auto member = Member;
    address offset = 0;
    std::memcpy(&offset, &member, sizeof offset);
    apply_displaced<typename inner::real>(v, {.slot = slot, .target = moved_by<inner>(v, slot, 0 - offset)},
                                          value.inner.inner, at);
  }
};

}  // namespace ferry::detail
