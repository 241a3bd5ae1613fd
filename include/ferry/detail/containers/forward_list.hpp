// `std::forward_list`: its allocator, and a pointer to the first node. Each node points to the next.
#pragma once

#include <ferry/detail/containers/nodes.hpp>

#include <cstddef>

namespace ferry::detail {

template <class C>
struct forward_list_node : node_layout<typename C::value_type, word_size> {
  static constexpr site next{&tag_of<C>, "next", true};

  template <class Element, class Place>
  static constexpr facts what = node_element<C, Element>::what() | facts{.data_dependent = has_own_allocator<C>};

  template <class Element, class Place>
  static void visit(visitor& v, const std::byte* node) {
    if (const stepping into(v, &next); v.wants(node, word_size)) follow_node<C, forward_list_node, Element>(v, node);
    node_element<C, Element>::visit(v, node + forward_list_node::value_at);
  }
};

template <class C>
struct container_adapter<C, template_named("std::forward_list")> : node_adapter<C, node_element> {
  static constexpr std::size_t first_at = round_up(allocator_size<C>, word_size);
  static constexpr facts layout_facts = allocating_facts<C, first_at, word_size>;

  static const char* check_layout() {
    return iterates_correctly(sample_of<C, char>(3)) ? nullptr : "std::forward_list";
  }

  static constexpr facts own_facts() { return layout_facts; }

  template <class Element>
  static void visit(visitor& v, const std::byte* object) {
    report_host_only(v, object, first_at);
    follow_node<C, forward_list_node<C>, Element>(v, object + first_at);
  }

  using cursor = chain_cursor<forward_list_node<C>>;
  FERRY_DETAIL_HOST_DEVICE static cursor first(const std::byte* object) { return {pointer_at(object, first_at)}; }
  FERRY_DETAIL_HOST_DEVICE static cursor past_last(const std::byte*) { return {nullptr}; }

  FERRY_DETAIL_HOST_DEVICE static std::size_t size(const C& c) {
    std::size_t nodes = 0;
    for (cursor at = first(detail::object_bytes(c)); at.position != nullptr; at.advance()) ++nodes;
    return nodes;
  }
};

}  // namespace ferry::detail
