// Refuses host pointers in values that go to a GPU as they are: kernel arguments, and what is written to a symbol.
#pragma once

#include <ferry/detail/bridge/pointer_checks.hpp>
#include <ferry/detail/describe/container_adapter.hpp>
#include <ferry/detail/describe/has_vtable.hpp>
#include <ferry/detail/describe/member_bindings.hpp>
#include <ferry/detail/describe/pointer_bindings.hpp>
#include <ferry/detail/describe/struct_bindings.hpp>

#include <cstddef>
#include <string_view>
#include <type_traits>

namespace ferry::detail {

template <class T>
concept object_pointer = pointer_type<T> && !std::is_function_v<pointee<T>>;

/// Shows the pointers in an aggregate that has no description.
struct reveal_rule {
  static constexpr bool stateless = true;
};

/// Shows the pointers in an element of a pair, a tuple or a variant, by whatever rule its type needs.
struct reveal_element_rule {
  static constexpr bool stateless = true;
};

/// Shows the own pointers of a container that takes no element rule.
struct reveal_container_rule {
  static constexpr bool stateless = true;
};

template <class T>
constexpr bool shows_vtable();

template <class T>
constexpr auto revealing_rule();

/// `each` of the rule that reveals the elements, if there is one.
template <class... Elements>
constexpr auto revealing_each(type_list<Elements...>) {
  if constexpr (sizeof...(Elements) == 1) {
    using inner = decltype((revealing_rule<bare<Elements>>(), ...));
    if constexpr (!std::is_void_v<inner>) return each_rule<inner>{};
  } else if constexpr (!all_of({plain<Elements>...}) && !any_of({shows_vtable<bare<Elements>>()...}) &&
                       !any_of({std::is_reference_v<Elements>...})) {
    return each_rule<reveal_element_rule>{};
  }
}

/// The rule that shows the pointers of a `T`, or nothing if it has none that ferry can know of. Unlike a mirror's root,
/// such a value needs no description.
template <class T>
constexpr auto revealing_rule() {
  if constexpr (object_pointer<T>) {
    return keep_rule{};
  } else if constexpr (std::is_bounded_array_v<T>) {
    return revealing_each(type_list<std::remove_extent_t<T>>{});
  } else if constexpr (described<T>) {
    if constexpr (!plain<T>) return nested_rule{};
  } else if constexpr (inline_container<T>) {
    return revealing_each(typename adapter_of<T>::held{});
  } else if constexpr (container<T>) {
    constexpr mistake problem = binding<T, each_rule<keep_rule>, place<>>::what.problem;
    if constexpr (problem == mistake::none) return each_rule<keep_rule>{};
    if constexpr (problem == mistake::not_a_sequence || problem == mistake::bare_pointer)
      return reveal_container_rule{};
  } else if constexpr (aggregate_class<T>) {
    if constexpr (kind_of<T> == member_kind::aggregate && !shows_vtable<T>()) return reveal_rule{};
  }
}

/// A pointer to an incomplete class, such as a `cudaStream_t`, which means something only to the code that made it.
template <class M>
concept handle_type = std::is_pointer_v<M> && !std::is_void_v<pointee<M>> && !complete_object<pointee<M>>;

/// See aggregate_members.hpp.
struct revealing_treatment {
  template <class M>
  static constexpr bool opens = kind_of<M> == member_kind::aggregate;
  template <class M>
  using rule = std::conditional_t<handle_type<slot_type<M>>, void, decltype(revealing_rule<slot_type<M>>())>;
  static constexpr bool strict = false;
};

template <class M, class Place>
struct binding<M, reveal_rule, Place> {
  static constexpr facts what = all_treated_facts<revealing_treatment>(members_of<M>{});
  static void outline(visitor& v, const std::byte* object) {
    visit_inferred(v, object, inferred_with<revealing_treatment, bare<M>>);
  }
  static void follow(visitor& v, const std::byte* object, reveal_rule, const Place&) { outline(v, object); }
};

template <class M, class Place>
struct binding<M, reveal_element_rule, Place> {
  using shown_by = revealing_treatment::rule<bare<M>>;

  static constexpr facts what =
      binding<M, std::conditional_t<std::is_void_v<shown_by>, keep_rule, shown_by>, Place>::what;
  static void outline([[maybe_unused]] visitor& v, [[maybe_unused]] const std::byte* slot) {
    if constexpr (!std::is_void_v<shown_by>) apply_rule<M>(v, slot, Place{}, shown_by{});
  }
  static void follow(visitor& v, const std::byte* slot, reveal_element_rule, const Place&) { outline(v, slot); }
};

template <class M, class Place>
struct binding<M, reveal_container_rule, Place> {
  static constexpr facts what{};
  static void outline(visitor& v, const std::byte* object) {
    adapter_of<M>::template outline<keep_rule, Place>(v, object);
  }
  static void follow(visitor& v, const std::byte* object, reveal_container_rule, const Place&) { outline(v, object); }
};

template <class... Members>
constexpr bool any_shows_vtable(type_list<Members...>) {
  return any_of({shows_vtable<bare<Members>>()...});
}

/// Whether a vtable pointer lies in a `T`, as far as the compiler can see with no description.
template <class T>
constexpr bool shows_vtable() {
  if constexpr (c_array_type<T>) {
    return shows_vtable<bare<typename c_array<T>::element>>();
  } else if constexpr (inline_container<T>) {
    return any_shows_vtable(typename adapter_of<T>::held{});
  } else if constexpr (aggregate_class<T> && !std::is_standard_layout_v<T>) {
    return any_shows_vtable(members_of<T>{});
  } else {
    return has_vtable<T>;
  }
}

template <class T>
void require_reachable_in([[maybe_unused]] const T* first, [[maybe_unused]] std::size_t count,
                          [[maybe_unused]] const destination& to) {
  using shown_by = decltype(revealing_rule<T>());
  static_assert(!std::is_void_v<shown_by> || !shows_vtable<T>(),
                "ferry: an object with virtual functions or bases would carry the host's vtable pointer to the GPU; "
                "describe its class, and pass a mirror or in(object)");
  if constexpr (object_pointer<T>) {
    if (!to.is_array) return require_reachable(detail::address_of(*first), to);
  }
  if constexpr (!std::is_void_v<shown_by>) require_reachable(*view_of<T, shown_by>(), first, count, to);
}

}  // namespace ferry::detail
