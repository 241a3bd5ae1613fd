// The bindings of `nested()` and `each()` to any container, through its adapter. `nested()` is `each(nested())`.
#pragma once

#include <ferry/detail/containers/layout.hpp>
#include <ferry/detail/describe/binding.hpp>
#include <ferry/detail/describe/container_adapter.hpp>
#include <ferry/detail/describe/member_bindings.hpp>
#include <ferry/detail/describe/pointer_bindings.hpp>
#include <ferry/detail/describe/struct_bindings.hpp>

#include <cstddef>
#include <type_traits>

namespace ferry::detail {

template <class M, class Element, class Place>
struct container_binding {
  using adapter = adapter_of<M>;

  static constexpr facts what = adapter::template what<Element, Place>;
  static void outline(visitor& v, const std::byte* object) {
    if constexpr (what.problem == mistake::none) {
      require_known_layout<adapter::check_layout>();
      const scoped inside(v.reached_as, v.reached_as | access_to<M>);
      adapter::template outline<Element, Place>(v, object);
    }
  }
  static void follow_elements(visitor& v, const std::byte* object, const Element& each, const Place& at) {
    require_known_layout<adapter::check_layout>();
    const scoped inside(v.reached_as, v.reached_as | access_to<M>);
    adapter::follow(v, object, each, at);
  }
};

template <class M, class Place>
  requires container<M> && (!plain<M>)
struct binding<M, nested_rule, Place> : container_binding<M, nested_rule, Place> {
  static void follow(visitor& v, const std::byte* object, nested_rule, const Place& at) {
    binding::follow_elements(v, object, {}, at);
  }
};

template <container M, class Element, class Place>
struct binding<M, each_rule<Element>, Place> : container_binding<M, Element, Place> {
  static void follow(visitor& v, const std::byte* object, const each_rule<Element>& value, const Place& at) {
    binding::follow_elements(v, object, value.element, at);
  }
};

template <class E, class Element, class Place>
constexpr facts fit_in_block();

template <class Place, class... Held>
constexpr facts all_fit_in_block(type_list<Held...>) {
  return (facts{} | ... | fit_in_block<Held, nested_rule, Place>());
}

/// `block_facts`, which also stops at a struct inside a pair or a variant. That struct may be the container's owner.
template <class E, class Element, class Place>
constexpr facts fit_in_block() {
  if constexpr (std::is_reference_v<E>) {
    return mistake_if(true, mistake::reference_member);
  } else if constexpr (inline_container<E> && std::is_same_v<Element, nested_rule>) {
    return block_facts<std::byte, nested_rule, Place>() | all_fit_in_block<Place>(typename adapter_of<E>::held{});
  } else {
    return block_facts<E, Element, Place>();
  }
}

/// The facts of a container whose elements lie in a block.
template <class E, class Element, class Place>
inline constexpr facts block_container_facts =
    mistake_if(has(Place::modifiers, slot_trait::scratch | slot_trait::capacity), mistake::wrong_modifier) |
    fit_in_block<E, Element, Place>() | facts{.data_dependent = !is_stateless<Element>};

/// A container's pointer into memory that another of its pointers leads to. It does not make that memory come back.
inline void report_link(visitor& v, const std::byte* slot) {
  v.pointer(slot, slot_trait::link | slot_trait::frozen | slot_trait::read_only);
}

/// Bytes of any number that kernels must not change.
inline void report_constants(visitor& v, const std::byte* first, std::size_t size) {
  for (std::size_t done = 0; done < size; done += word_size)
    v.constant(first + done, size - done < word_size ? size - done : word_size);
}

}  // namespace ferry::detail
