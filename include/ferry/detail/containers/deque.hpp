// `std::deque`: its allocator, a table of pointers to blocks, the table's length, and the positions of its first
// element and of its end. Only the part of the table between those two positions is in use, and only that travels.
//
// Blocks travel whole. If elements have pointers, the blocks travel as bytes, and the live elements are followed apart:
// those of the first and last blocks from the two positions, and the others through the table.
#pragma once

#include <ferry/detail/containers/nodes.hpp>

#include <cstddef>
#include <type_traits>

namespace ferry::detail {

/// Offsets in a position.
struct deque_position {
  static constexpr std::size_t element = 0;
  static constexpr std::size_t block = word_size;
  static constexpr std::size_t block_end = 2 * word_size;
  static constexpr std::size_t table_entry = 3 * word_size;
  static constexpr std::size_t size = 4 * word_size;
};

template <class E>
inline constexpr std::size_t deque_block_length = sizeof(E) < 512 ? 512 / sizeof(E) : 1;

/// An entry of the table, whose block is seen as `Seen`s.
template <class C, class Seen>
struct deque_entry : inner_part<word_size> {
  using element = typename C::value_type;
  static constexpr site entry{&tag_of<C>, "block", true};
  static constexpr stable_address ferry_stable = stable_address::of_targets;

  template <class Element, class Place>
  static constexpr facts what{.data_dependent = has_own_allocator<C>};

  template <class Element, class Place>
  static void visit(visitor& v, const std::byte* slot) {
    if (!v.wants(slot, word_size)) return;
    const stepping into(v, &entry);
    if (v.outlining) return v.pointer(slot, slot_trait::frozen);
    using inner = std::conditional_t<std::is_const_v<Seen>, place<>, Place>;
    follow_allocated<C, Seen>(v, slot, v.load(slot), {deque_block_length<element> * sizeof(element) / sizeof(Seen)},
                              Element{}, inner{}, slot_trait::none);
  }
};

template <class E>
struct deque_cursor {
  const std::byte* position;
  const std::byte* table_entry;

  FERRY_DETAIL_HOST_DEVICE const std::byte* element() const { return position; }
  FERRY_DETAIL_HOST_DEVICE void advance() {
    position += sizeof(E);
    if (position != pointer_at(table_entry) + deque_block_length<E> * sizeof(E)) return;
    table_entry += word_size;
    position = pointer_at(table_entry);
  }
};

template <class C>
struct container_adapter<C, template_named("std::deque")> : node_adapter<C, node_element> {
  using element = typename C::value_type;
  static constexpr std::size_t table_at = round_up(allocator_size<C>, word_size);
  static constexpr std::size_t start_at = table_at + 2 * word_size;
  static constexpr std::size_t finish_at = start_at + deque_position::size;
  static constexpr facts layout_facts = allocating_facts<C, table_at, 2 * word_size + 2 * deque_position::size>;

  static const char* check_layout() { return iterates_correctly(sample_of<C, address>(70)) ? nullptr : "std::deque"; }

  template <class Element, class Place>
  static constexpr facts what =
      mistake_if(!is_stateless<Element>, mistake::expression_for_nodes) |
      mistake_if(has(Place::modifiers, slot_trait::aligned), mistake::wrong_modifier) | layout_facts |
      block_container_facts<element, Element, Place> | facts{.data_dependent = true};

  template <class Element, class Place>
  static void outline(visitor& v, const std::byte* object) {
    v.blank(object, start_at);
    for (std::size_t at = start_at; at != sizeof(C); at += word_size) report_link(v, object + at);
  }

  template <class Element, class Place>
  static void follow(visitor& v, const std::byte* object, const Element& each, const Place& at) {
    const std::byte* start = object + start_at;
    const std::byte* finish = object + finish_at;
    const address table = v.load(start + deque_position::table_entry);
    const std::size_t blocks = (v.load(finish + deque_position::table_entry) - table) / word_size + 1;
    constexpr bool has_slots = !plain_elements<element, Element>;
    const auto follow_elements = [&](const std::byte* slot, const std::byte* end_slot) {
      const std::size_t size = (v.load(end_slot) - v.load(slot)) / sizeof(element);
      if (!has_slots || size == 0) return report_link(v, slot);
      follow_block<element>(v, slot, v.load(slot), {size}, each, at, slot_trait::frozen | slot_trait::owned);
    };

    v.blank(object, start_at);
    follow_elements(start, blocks == 1 ? finish : start + deque_position::block_end);
    report_link(v, start + deque_position::block);
    report_link(v, start + deque_position::block_end);
    using whole_block = deque_entry<C, std::conditional_t<has_slots, const std::byte, element>>;
    follow_table<whole_block, nested_rule, Place>(v, start, table, blocks, slot_trait::owned);

    report_link(v, finish);
    follow_elements(finish + deque_position::block, blocks == 1 ? finish + deque_position::block : finish);
    report_link(v, finish + deque_position::block_end);
    if (!has_slots || blocks <= 2) return report_link(v, finish + deque_position::table_entry);
    // No pointer leads to the entries between the two, so the one just past them stands in, as for a base class.
    v.pointer(finish + deque_position::table_entry, slot_trait::frozen | slot_trait::single);
    follow_table<deque_entry<C, element>, Element, Place>(
        v, finish, table + word_size, blocks - 2,
        slot_trait::no_slot | only_if(has(v.reached_as, access_mode::read_only), slot_trait::read_only));
  }

  FERRY_DETAIL_HOST_DEVICE static deque_cursor<element> first(const std::byte* object) {
    return {pointer_at(object, start_at), pointer_at(object, start_at + deque_position::table_entry)};
  }
  FERRY_DETAIL_HOST_DEVICE static deque_cursor<element> past_last(const std::byte* object) {
    return {pointer_at(object, finish_at), nullptr};
  }

  FERRY_DETAIL_HOST_DEVICE static std::size_t size(const C& c) {
    const std::size_t full_blocks = (read_at<address>(&c, finish_at + deque_position::table_entry) -
                                     read_at<address>(&c, start_at + deque_position::table_entry)) /
                                    word_size;
    return full_blocks * deque_block_length<element> + index_in_block(c, finish_at) - index_in_block(c, start_at);
  }

  template <class Self>
  FERRY_DETAIL_HOST_DEVICE static auto& element_at(Self& c, std::size_t index) {
    static_assert(require_fit<layout_facts.problem, C>());
    index += index_in_block(c, start_at);
    const std::byte* table = detail::pointer_at(&c, start_at + deque_position::table_entry);
    auto* block = read_at<shown_element<Self>*>(table, index / deque_block_length<element> * word_size);
    return block[index % deque_block_length<element>];
  }

 private:
  template <class Entry, class Element, class Place>
  static void follow_table(visitor& v, const std::byte* position, address first_entry, std::size_t entries,
                           slot_trait traits) {
    // `.out()` is for the blocks. The table has slots, and so is sent in spite of it.
    follow_block<Entry>(v, position + deque_position::table_entry, first_entry, {entries}, inner_rule<Element>{},
                        Place{}, traits | slot_trait::frozen);
  }

  FERRY_DETAIL_HOST_DEVICE static std::size_t index_in_block(const C& c, std::size_t position_at) {
    return (read_at<address>(&c, position_at) - read_at<address>(&c, position_at + deque_position::block)) /
           sizeof(element);
  }
};

}  // namespace ferry::detail
