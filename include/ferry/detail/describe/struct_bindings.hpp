// The bindings of `nested()` and `each()` to a struct, which run its description or the one that is inferred for it.
#pragma once

#include <ferry/detail/describe/binding.hpp>
#include <ferry/detail/describe/description_check.hpp>
#include <ferry/detail/describe/entry_runner.hpp>
#include <ferry/detail/describe/mutable_members.hpp>
#include <ferry/detail/describe/polymorphic.hpp>

#include <cstddef>
#include <type_traits>

namespace ferry::detail {

template <class M, class Element, class Place>
constexpr facts struct_facts() {
  if constexpr (pointer_type<M> || std::is_member_function_pointer_v<M>) {
    return mistake_if(true, mistake::bare_pointer);
  } else if constexpr (std::is_reference_v<M>) {
    return mistake_if(true, mistake::reference_member);
  } else if constexpr (c_array_type<M>) {
    return mistake_if(true, mistake::not_flexible);
  } else {
    return described_facts<bare<M>, Element>() | facts{.invalid_if_zero = has_vtable<M>} |
           mistake_if(has(Place::modifiers, slot_trait::out) && !plain<M>, mistake::out_with_pointers) |
           mistake_if(has(Place::modifiers, ~(slot_trait::in | slot_trait::out)), mistake::wrong_modifier);
  }
}

template <class M>
inline constexpr access_mode access_to = only_if(constant_member<M>, access_mode::read_only);

/// Inlined, so that a loop over elements sets up its frame once.
template <class M, class Element>
[[gnu::always_inline]] inline void visit_struct([[maybe_unused]] visitor& v, [[maybe_unused]] const std::byte* object,
                                                [[maybe_unused]] const Element& element) {
  if constexpr (std::is_const_v<M> && !plain<M>) {
    const scoped inside(v.reached_as, v.reached_as | access_to<M>);
    visit_struct<bare<M>>(v, object, element);
  } else if constexpr (has_vtable<M>) {
    code_table& vtable = vtable_of<bare<M>>();
    if (visit_vtable_pointers(v, object, vtable)) visit_described<bare<M>>(v, object, {object, &vtable}, element);
  } else if constexpr (!plain<M>) {
    visit_described<bare<M>>(v, object, without_vtable, element);
  }
}

template <class M, class Place>
struct binding<M, nested_rule, Place> {
  static constexpr facts what = struct_facts<M, nested_rule, Place>();
  static void outline(visitor& v, const std::byte* slot) { visit_struct<M>(v, slot, nested_rule{}); }
  static void follow(visitor& v, const std::byte* slot, nested_rule, const Place&) { outline(v, slot); }
};

template <class M, class Element, class Place>
  requires(std::is_class_v<M> && described<bare<M>>)
struct binding<M, each_rule<Element>, Place> {
  /// The entries cannot be run without the element rule's value, so one that has a value makes the member dynamic.
  static constexpr facts what = struct_facts<M, Element, Place>() | facts{.dynamic = !is_stateless<Element>};
  static void outline([[maybe_unused]] visitor& v, [[maybe_unused]] const std::byte* slot) {
    if constexpr (is_stateless<Element>) visit_struct<M>(v, slot, Element{});
  }
  static void follow(visitor& v, const std::byte* slot, const each_rule<Element>& value, const Place&) {
    visit_struct<M>(v, slot, value.element);
  }
};

}  // namespace ferry::detail
