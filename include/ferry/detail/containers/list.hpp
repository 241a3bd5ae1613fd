// `std::list`: its allocator, and a header that is part of a ring of nodes: next, previous, and the size.
//
// The header is no node, and nothing in a node says that the header comes next. So the list itself follows its last
// node, with a view of its own, and tells the other nodes where that one is.
#pragma once

#include <ferry/detail/containers/nodes.hpp>

#include <cstddef>

namespace ferry::detail {

/// The `outer` object of this type is the last node's true address, which is compared and never read.
inline constexpr type_tag last_node_tag{"the last node of a list", 0};

enum class list_position { before_last, last };

template <class C, list_position Position>
struct list_node : node_layout<typename C::value_type, 2 * word_size> {
  static constexpr site sites[] = {{&tag_of<C>, "next", true}, {&tag_of<C>, "previous", true}};

  template <class Element, class Place>
  static constexpr facts what = node_element<C, Element>::what() | facts{.data_dependent = true};

  template <class Element, class Place>
  static void visit(visitor& v, const std::byte* node) {
    if (v.wants(node, 2 * word_size)) {
      if (const stepping into(v, &sites[0]); leads_to_new_node(v, node)) {
        follow_node<C, list_node<C, list_position::before_last>, Element>(v, node);
      } else {
        report_link(v, node);
      }
      const stepping into(v, &sites[1]);
      report_link(v, node + word_size);
    }
    node_element<C, Element>::visit(v, node + list_node::value_at);
  }

 private:
  static bool leads_to_new_node(visitor& v, const std::byte* node) {
    return Position != list_position::last && !v.outlining && v.load(node) != address_of(find_outer(last_node_tag));
  }
};

template <class C>
struct container_adapter<C, template_named("std::list")> : node_adapter<C, node_element> {
  static constexpr std::size_t header_at = round_up(allocator_size<C>, word_size);
  static constexpr std::size_t size_at = header_at + 2 * word_size;
  static constexpr facts layout_facts = allocating_facts<C, header_at, 3 * word_size>;

  static const char* check_layout() { return iterates_correctly(sample_of<C, char>(3)) ? nullptr : "std::list"; }

  static constexpr facts own_facts() { return layout_facts | facts{.data_dependent = true}; }

  template <class Element>
  static void visit(visitor& v, const std::byte* object) {
    const std::byte* next = object + header_at;
    const std::byte* previous = next + word_size;
    const address size = v.load(object + size_at);
    report_host_only(v, object, header_at);
    if (size > 1) {
      enclosure last{&last_node_tag, reinterpret_cast<const std::byte*>(v.load(previous)), v.enclosing};
      const scoped inside(v.enclosing, &last);
      follow_node<C, list_node<C, list_position::before_last>, Element>(v, next);
    } else {
      report_link(v, next);
    }
    if (size > 0) {
      follow_node<C, list_node<C, list_position::last>, Element>(v, previous);
    } else {
      report_link(v, previous);
    }
    v.constant(object + size_at, word_size);
  }

  FERRY_DETAIL_HOST_DEVICE static std::size_t size(const C& c) { return read_at<std::size_t>(&c, size_at); }

  using cursor = chain_cursor<list_node<C, list_position::last>>;
  FERRY_DETAIL_HOST_DEVICE static cursor first(const std::byte* object) { return {pointer_at(object, header_at)}; }
  FERRY_DETAIL_HOST_DEVICE static cursor past_last(const std::byte* object) { return {object + header_at}; }
};

}  // namespace ferry::detail
