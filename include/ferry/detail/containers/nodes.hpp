// What lists, trees and hash tables share. The container reports its first node, and each node is a block whose view
// reports the next. The walk does the rest, so length costs no stack.
//
// A node's view cannot run an expression of the container's owner, so element rules must have none.
#pragma once

#include <ferry/detail/containers/allocators.hpp>
#include <ferry/detail/containers/iteration.hpp>

#include <cstddef>
#include <type_traits>

namespace ferry::detail {

/// The rule of a container's inner parts, which hands `Element` on to its elements. Such a part has
/// `what<Element, Place>` and `visit<Element, Place>(v, part)`.
template <class Element>
struct inner_rule {
  static constexpr bool stateless = true;
};

template <class Part, class Element, class Place>
struct binding<Part, inner_rule<Element>, Place> {
  static constexpr facts what = Part::template what<Element, Place>;
  static void outline(visitor& v, const std::byte* part) { Part::template visit<Element, Place>(v, part); }
  static void follow(visitor& v, const std::byte* part, inner_rule<Element>, const Place&) { outline(v, part); }
};

/// Gives an inner part its size. It is no aggregate, so that nothing looks for its members, and it cannot be
/// copied, so that nothing proves it plain.
template <std::size_t Size, std::size_t Alignment = word_size>
struct alignas(Alignment) inner_part {
  inner_part(const inner_part&) = delete;
  std::byte bytes[Size];
};

/// A node of `Links` bytes, then a value, then `Extra` bytes.
template <class Value, std::size_t Links, std::size_t Extra = 0>
struct node_layout : inner_part<round_up(round_up(Links, alignof(Value)) + sizeof(Value), word_size) + Extra,
                                (alignof(Value) > word_size ? alignof(Value) : word_size)> {
  using ferry_value = Value;
  static constexpr stable_address ferry_stable = stable_address::of_elements;
  static constexpr std::size_t value_at = round_up(Links, alignof(Value));
  static constexpr std::size_t extra_at = round_up(value_at + sizeof(Value), word_size);
};

/// Reports a pointer that owns a node of a `C`, or is null.
template <class C, class Node, class Element>
inline void follow_node(visitor& v, const std::byte* slot) {
  const address target = v.load(slot);
  if (v.outlining || target == 0) return v.pointer(slot, slot_trait::frozen | slot_trait::single);
  follow_allocated<C, Node>(v, slot, target, {1}, inner_rule<Element>{}, place<>{}, slot_trait::single);
}

/// A node's value that is one element. `fit` is for the container's facts, and `what` for the node's.
template <class C, class Element>
struct node_element {
  using element = typename C::value_type;
  static constexpr site entry{&tag_of<C>, "value", true};

  static constexpr facts fit() { return fit_in_block<element, Element, place<>>(); }
  static constexpr facts what() { return element_facts<element, Element, place<>>(); }
  static void visit(visitor& v, const std::byte* value) {
    const stepping into(v, &entry);
    apply_rule<element>(v, value, place<>{}, Element{});
  }
};

/// `Adapter` has `own_facts()` and `visit<Element>(v, object)`, and `Value` is like `node_element`.
template <class C, template <class, class> class Value, class Adapter = container_adapter<C>>
struct node_adapter {
  using held = type_list<typename C::value_type>;
  static constexpr bool has_pointers = true;

  template <class Element, class Place>
  static constexpr facts what = mistake_if(!is_stateless<Element>, mistake::expression_for_nodes) |
                                mistake_if(has(Place::modifiers, slot_trait::out), mistake::out_for_nodes) |
                                mistake_if(has(Place::modifiers, ~slot_trait::in), mistake::wrong_modifier) |
                                Adapter::own_facts() | Value<C, Element>::fit();

  template <class Element, class Place>
  static void outline(visitor& v, const std::byte* object) {
    Adapter::template visit<Element>(v, object);
  }

  template <class Element, class Place>
  static void follow(visitor& v, const std::byte* object, const Element&, const Place&) {
    Adapter::template visit<Element>(v, object);
  }

  template <class Self>
  FERRY_DETAIL_HOST_DEVICE static auto begin(Self& c) {
    return iterator_at<Self>(Adapter::first(detail::object_bytes(c)));
  }
  template <class Self>
  FERRY_DETAIL_HOST_DEVICE static auto end(Self& c) {
    return iterator_at<Self>(Adapter::past_last(detail::object_bytes(c)));
  }

 private:
  template <class Self, class Cursor>
  FERRY_DETAIL_HOST_DEVICE static auto iterator_at(Cursor at) {
    static_assert(require_fit<Adapter::layout_facts.problem, C>());
    return cursor_iterator<Cursor, shown_element<Self>>(at);
  }
};

/// For nodes whose first word points to the next.
template <class Node>
struct chain_cursor {
  const std::byte* position;

  FERRY_DETAIL_HOST_DEVICE const std::byte* element() const { return position + Node::value_at; }
  FERRY_DETAIL_HOST_DEVICE void advance() { position = pointer_at(position); }
};

}  // namespace ferry::detail
