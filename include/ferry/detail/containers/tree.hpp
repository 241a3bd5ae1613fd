// `std::map`, `std::set` and their `multi` forms: the allocator, the comparison, and a header of a colour, the root,
// the first node, the last node and the size. A node is a colour, its parent, two children and the value.
#pragma once

#include <ferry/detail/containers/keyed_nodes.hpp>
#include <ferry/detail/containers/keys.hpp>

#include <cstddef>
#include <cstring>

namespace ferry::detail {

/// Offsets in a node, and in the header.
struct tree_links {
  static constexpr std::size_t parent = word_size;
  static constexpr std::size_t left = 2 * word_size;
  static constexpr std::size_t right = 3 * word_size;
  static constexpr std::size_t size = 4 * word_size;
};

template <class C>
struct tree_node : node_layout<typename C::value_type, tree_links::size> {
  static constexpr site sites[] = {
      {&tag_of<C>, "parent", true}, {&tag_of<C>, "left", true}, {&tag_of<C>, "right", true}};

  template <class Element, class Place>
  static constexpr facts what = keyed_value<C, Element>::what() | facts{.data_dependent = has_own_allocator<C>};

  template <class Element, class Place>
  static void visit(visitor& v, const std::byte* node) {
    if (v.wants(node, tree_links::size)) {
      {
        const stepping into(v, &sites[0]);
        v.constant(node, sizeof(int));
        report_link(v, node + tree_links::parent);
      }
      for (std::size_t side = 0; side != 2; ++side) {
        const stepping into(v, &sites[1 + side]);
        follow_node<C, tree_node, Element>(v, node + tree_links::left + side * word_size);
      }
    }
    keyed_value<C, Element>::visit(v, node + tree_node::value_at);
  }
};

/// It knows the last node, and so never climbs to the header.
template <class Node>
struct tree_cursor {
  const std::byte* position;
  const std::byte* last;

  FERRY_DETAIL_HOST_DEVICE const std::byte* element() const { return position + Node::value_at; }
  FERRY_DETAIL_HOST_DEVICE void advance() {
    if (position == last) {
      position = nullptr;
    } else if (const std::byte* below = pointer_at(position, tree_links::right)) {
      for (; below != nullptr; below = pointer_at(below, tree_links::left)) position = below;
    } else {
      const std::byte* child = nullptr;
      do {
        child = position;
        position = pointer_at(child, tree_links::parent);
      } while (pointer_at(position, tree_links::right) == child);
    }
  }
};

/// Has the library iterate over three nodes that are linked by hand.
template <class Sample>
const char* check_tree_layout() {
  constexpr address red = 0;
  constexpr address black = 1;
  address nodes[3][5] = {};
  const address first = address_of(nodes[0]);
  const address root = address_of(nodes[1]);
  const address last = address_of(nodes[2]);
  const sample_from_words<Sample> sample{0, red, root, first, last, 3};
  const address links[3][5] = {{red, root}, {black, address_of(&sample) + word_size, first, last}, {red, root}};
  std::memcpy(nodes, links, sizeof nodes);
  return sizeof(Sample) == 6 * word_size && iterates_correctly(sample.object) ? nullptr : "std::map and std::set";
}

template <class C>
struct tree_adapter : node_adapter<C, keyed_value> {
  using key = typename C::key_type;
  using compare = typename C::key_compare;
  using node = tree_node<C>;
  using held = type_list<typename C::value_type, compare>;

  /// The comparison may lie in the allocator's tail padding.
  struct front : C::allocator_type {
    compare comparison;
  };

  static constexpr std::size_t header_at = round_up(sizeof(front), word_size);
  static constexpr facts layout_facts = allocating_facts<C, header_at, tree_links::size + word_size>;

  static const char* check_layout() {
    if constexpr (has_mapped_values<C>) {
      return check_tree_layout<sample_of<C, int, int>>();
    } else {
      return check_tree_layout<sample_of<C, int>>();
    }
  }

  static constexpr facts own_facts() { return layout_facts | function_object_facts<compare>(); }

  template <class Element>
  static void visit(visitor& v, const std::byte* object) {
    const std::byte* comparison = detail::object_bytes(comparison_in(object));
    report_host_only(v, object, allocator_size<C> == 0 ? 0 : static_cast<std::size_t>(comparison - object));
    visit_function_object<compare>(v, comparison);
    const std::byte* header = object + header_at;
    v.constant(header, sizeof(int));
    follow_node<C, node, Element>(v, header + tree_links::parent);
    report_link(v, header + tree_links::left);
    report_link(v, header + tree_links::right);
    v.constant(header + tree_links::size, word_size);
  }

  FERRY_DETAIL_HOST_DEVICE static std::size_t size(const C& c) {
    return read_at<std::size_t>(&c, header_at + tree_links::size);
  }

  FERRY_DETAIL_HOST_DEVICE static tree_cursor<node> first(const std::byte* object) {
    const std::byte* header = object + header_at;
    if (pointer_at(header, tree_links::parent) == nullptr) return {};
    return {pointer_at(header, tree_links::left), pointer_at(header, tree_links::right)};
  }
  FERRY_DETAIL_HOST_DEVICE static tree_cursor<node> past_last(const std::byte*) { return {}; }

  /// The first value with an equivalent key, or null.
  template <class Given>
  FERRY_DETAIL_HOST_DEVICE static const void* find(const C& c, const Given& given) {
    static_assert(require_fit<layout_facts.problem, C>());
    static_assert(template_of<compare> != template_named("std::owner_less"),
                  "ferry: owner_less compares the addresses of reference counts, which stay on the host; search "
                  "items() for the key's get()");
    const compare& less = comparison_in(detail::object_bytes(c));
    const auto& sought = sought_key<key, compare>(given);
    const std::byte* found = nullptr;
    for (const std::byte* at = detail::pointer_at(&c, header_at + tree_links::parent); at != nullptr;) {
      const bool is_before = compare_keys<key>(less, key_in<C>(at + node::value_at), sought);
      if (!is_before) found = at + node::value_at;
      at = pointer_at(at, is_before ? tree_links::right : tree_links::left);
    }
    if (found != nullptr && !compare_keys<key>(less, sought, key_in<C>(found))) return found;
    if constexpr (address_may_decide<key>) {
      for (tree_cursor<node> at = first(detail::object_bytes(c)); at.position != nullptr; at.advance()) {
        const key& other = key_in<C>(at.element());
        if (!compare_keys<key>(less, other, sought) && !compare_keys<key>(less, sought, other)) return at.element();
      }
    }
    return nullptr;
  }

 private:
  FERRY_DETAIL_HOST_DEVICE static const compare& comparison_in(const std::byte* object) {
    return reinterpret_cast<const front*>(object)->comparison;
  }
};

template <class C>
struct container_adapter<C, template_named("std::map")> : tree_adapter<C> {};
template <class C>
struct container_adapter<C, template_named("std::multimap")> : tree_adapter<C> {};
template <class C>
struct container_adapter<C, template_named("std::set")> : tree_adapter<C> {};
template <class C>
struct container_adapter<C, template_named("std::multiset")> : tree_adapter<C> {};

}  // namespace ferry::detail
