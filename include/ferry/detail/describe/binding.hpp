// A binding joins a rule to the type of the member that it is given for. Each specialisation has:
//
//   what                          the compile-time facts, among them whether the rule fits
//   outline(v, slot)              reports the member's slots without the rule's value
//   follow(v, slot, rule, place)  reports them and what they lead to
//   pointer_offset                optional: where a smart pointer has its pointer, so that a null one needs no rule
//   takes_integer                 optional: the member may be an address in an integer, of which 0 needs no rule
//
// Members are handled by address and never bound to a reference, because g++ binds a member of a packed struct to a
// temporary. This file holds what all bindings share; *_bindings.hpp hold the specialisations.
#pragma once

#include <ferry/detail/bridge/visitor.hpp>
#include <ferry/detail/describe/data_size.hpp>
#include <ferry/detail/describe/member_kinds.hpp>
#include <ferry/detail/describe/mistakes.hpp>
#include <ferry/detail/describe/rule_types.hpp>

#include <bit>
#include <cstddef>
#include <type_traits>
#include <utility>

namespace ferry::detail {

/// What a rule inherits from those round it: modifiers, and the indices of the enclosing arrays.
template <slot_trait Modifiers = slot_trait::none, std::size_t Depth = 0>
struct place {
  static constexpr slot_trait modifiers = Modifiers;
  static constexpr std::size_t depth = Depth;

  /// For the elements of an array that lies in the object itself.
  using within = place<Modifiers, Depth + 1>;
  /// For the elements of a block. The block has used up every modifier but `.out()`, which is for the leaves.
  using beyond = place<Modifiers & slot_trait::out, Depth + 1>;

  count capacity;
  count alignment;
  std::size_t indices[Depth + 1] = {};

  template <class Other>
  [[nodiscard]] constexpr Other as(std::size_t next_index = 0) const {
    Other other{capacity, alignment};
    for (std::size_t level = 0; level != Depth; ++level) other.indices[level] = indices[level];
    other.indices[Depth] = next_index;
    return other;
  }
};

template <class M, class Rule, class Place>
struct binding {
  static constexpr facts what = mistake_if(true, mistake::not_a_rule);
};

/// `custom` may follow other members than its own, and a flexible array lies past its struct: both test the window
/// for themselves.
template <class Binding>
concept ignores_window = (Binding::what.dynamic && Binding::what.eager) || requires { Binding::outside_object; };

template <class M, class Binding>
concept needs_no_rule_if_null = (pointer_type<M> || requires { Binding::takes_integer; }) && (!Binding::what.eager);

/// Applies the rule that `make_rule()` yields to the `M` at `slot`, calling it only if its value is needed.
template <class M, class Place, class MakeRule>
inline void visit_member(visitor& v, const std::byte* slot, const Place& at, const MakeRule& make_rule) {
  using bound = binding<M, std::remove_cvref_t<decltype(make_rule())>, Place>;
  if constexpr (bound::what.problem == mistake::none) {
    if constexpr (!ignores_window<bound>) {
      if (!v.wants(slot, size_of_member<M>())) return;
    }
    if constexpr (!bound::what.dynamic) {
      if (v.outlining) return bound::outline(v, slot);
    }
    if constexpr (needs_no_rule_if_null<M, bound>) {
      if (v.load(slot) == 0) return bound::outline(v, slot);
    } else if constexpr (requires { bound::pointer_offset; }) {
      if (v.load(slot + bound::pointer_offset) == 0) return bound::outline(v, slot);
    }
    bound::follow(v, slot, make_rule(), at);
  }
}

template <class M, class Place, class Rule>
inline void apply_rule(visitor& v, const std::byte* slot, const Place& at, const Rule& value) {
  visit_member<M>(v, slot, at, [&]() -> const Rule& { return value; });
}

/// An element rule is a rule, or a callable that yields one from the last `Used` indices, as many as it will take.
template <class Element, class Place, std::size_t Used = Place::depth>
constexpr decltype(auto) element_rule(const Element& element, const Place& at) {
  if constexpr (rule<Element> || std::is_base_of_v<rule_name, Element>) {
    return element;
  } else {
    return [&]<std::size_t... Level>(std::index_sequence<Level...>) {
      if constexpr (std::is_invocable_v<const Element&, decltype(Level)...>) {
        return element(at.indices[Place::depth - Used + Level]...);
      } else if constexpr (Used > 0) {
        return element_rule<Element, Place, Used - 1>(element, at);
      } else {
        return rule_name{};
      }
    }(std::make_index_sequence<Used>{});
  }
}

template <class E, class Element, class Place>
using element_binding =
    binding<E, std::remove_cvref_t<decltype(element_rule(std::declval<const Element&>(), std::declval<Place>()))>,
            Place>;

template <class E, class Element, class Place>
constexpr facts element_facts() {
  facts result = element_binding<E, Element, Place>::what | facts{.data_dependent = !is_stateless<Element>};
  if (result.problem == mistake::bare_pointer) result.problem = mistake::needs_element_rule;
  return result;
}

/// Applies an element rule to those of `rows` that the visitor wants. `Inner` is `Place::within` or `Place::beyond`.
template <class E, class Inner, class Element, class Place>
inline void visit_elements(visitor& v, table_rows rows, const Element& element, const Place& at) {
  const address first = address_of(rows.first);
  std::size_t row = v.window_begin > first ? (v.window_begin - first) / sizeof(E) : 0;
  for (; row < rows.count && first + row * sizeof(E) < v.window_end; ++row) {
    const stepping into(v, nullptr, rows.first_index + row);
    const auto inner = at.template as<Inner>(rows.first_index + row);
    visit_member<E>(v, rows.first + row * sizeof(E), inner,
                    [&]() -> decltype(auto) { return element_rule(element, inner); });
  }
}

/// What a `T` covers, and whether its description is only trusted.
struct type_facts {
  std::size_t extent;
  std::size_t data_size;
  bool trusted;
};

template <class T, class Rule>
constexpr type_facts type_facts_of();

/// See mutable_members.hpp.
template <class T>
constexpr std::size_t find_mutable_size();

template <class T>
inline constexpr std::size_t mutable_size = find_mutable_size<innermost<T>>();

/// Whether a member of type `M` makes const whatever is part of it, such as the elements of its vectors.
template <class M>
concept constant_member = std::is_const_v<M> && (mutable_size<M> == 0);

template <class E, class Element>
concept plain_elements = plain<E> && std::is_same_v<Element, nested_rule>;

template <class E, class Element, class Place>
void visit_block(visitor& v, const std::byte* first, std::size_t elements) {
  for (const std::byte* slot = first; elements != 0; --elements, slot += sizeof(E)) {
    apply_rule<E>(v, slot, Place{}, Element{});
  }
}

template <class E, class Element, class Place>
constexpr view make_view() {
  constexpr facts what = element_facts<E, Element, Place>();
  constexpr type_facts type = type_facts_of<E, Element>();
  view result{type_name<E>(),
              sizeof(E),
              type.extent,
              type.data_size,
              alignof(E),
              nullptr,
              !plain_elements<E, Element>,
              what.data_dependent,
              what.dynamic,
              type.trusted,
              what.reads_through_pointers,
              what.has_unlisted,
              mutable_size<E> != 0};
  if constexpr (requires { E::ferry_stable; }) result.stable = E::ferry_stable;
  if constexpr (!plain_elements<E, Element> && is_stateless<Element>) result.visit = &visit_block<E, Element, Place>;
  return result;
}

template <class E, class Element, class Place>
inline constexpr view view_instance = make_view<E, Element, Place>();

/// The planner tells views apart by address, so places that make no difference share one.
template <class E, class Element = nested_rule, class Place = place<>>
constexpr const view* view_of() {
  if constexpr (is_stateless<Element>) {
    return &view_instance<bare<E>, Element, place<plain<E> ? slot_trait::none : Place::modifiers>>;
  } else {
    return &view_instance<bare<E>, Element, Place>;
  }
}

/// The facts of a pointer to a block of `E`. Those of the elements belong to the block's view, all but their fit.
template <class E, class Element, class Place>
constexpr facts block_facts() {
  constexpr slot_trait given = Place::modifiers;
  constexpr slot_trait directions = given & (slot_trait::in | slot_trait::out | slot_trait::scratch);
  constexpr bool scratch = has(given, slot_trait::scratch);
  if constexpr (!complete_object<E>) {
    return mistake_if(true, mistake::unknown_pointee);
  } else {
    facts result = mistake_if(std::popcount(bits_of(directions)) > 1, mistake::wrong_modifier) |
                   mistake_if(has(given, slot_trait::out) && std::is_const_v<E> && plain<E>, mistake::wrong_modifier) |
                   mistake_if(scratch && !plain_elements<E, Element>, mistake::scratch_with_pointers) |
                   facts{.data_dependent = has(given, slot_trait::capacity | slot_trait::aligned),
                         .eager = scratch,
                         .leads_to_pointers = !plain_elements<E, Element>};
    // A struct answers for itself when its view is made. Asking here would never end for a recursive type.
    if constexpr (std::is_same_v<Element, nested_rule> &&
                  (described<bare<E>> || has_vtable<E> ||
                   (std::is_class_v<E> && kind_of<E> == member_kind::aggregate))) {
      return result | mistake_if(has(given, slot_trait::out) && !plain<E>, mistake::out_with_pointers);
    } else {
      return result | facts{.problem = element_facts<bare<E>, Element, typename Place::beyond>().problem};
    }
  }
}

/// Reports the block of `size` elements at `target`, and runs their rule if the visitor asks for that now.
template <class E, class Element, class Place>
inline void follow_block(visitor& v, const std::byte* slot, address target, count size, const Element& element,
                         const Place& at, slot_trait traits) {
  using inner = typename Place::beyond;
  static_assert(
      !has(Place::modifiers, slot_trait::capacity) || !element_facts<bare<E>, Element, inner>().invalid_if_zero,
      "ferry: .capacity() does not fit elements that hold a vtable, since spare ones are zero; "
      "construct them all on the host, and give array() their full number");
  traits |= Place::modifiers | only_if(std::is_const_v<E>, slot_trait::read_only);
  [[maybe_unused]] const table_rows rows = v.follow(
      {slot, target, view_of<E, Element, inner>(), size, at.capacity, at.alignment, signature_of(element), traits});
  if constexpr (!is_stateless<Element>) {
    if (rows.count != 0) visit_elements<bare<E>, inner>(v, rows, element, at);
  }
}

}  // namespace ferry::detail
