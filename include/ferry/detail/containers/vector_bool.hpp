// `std::vector<bool>`: its allocator, two positions of a pointer and a bit's index each, and the end of its storage.
#pragma once

#include <ferry/detail/containers/allocators.hpp>

#include <cstddef>
#include <type_traits>

namespace ferry::detail {

template <class C>
  requires std::is_same_v<typename C::value_type, bool>
struct container_adapter<C, template_named("std::vector")> {
  using held = type_list<bool>;
  static constexpr bool has_pointers = true;
  static constexpr std::size_t start_at = round_up(allocator_size<C>, word_size);
  static constexpr std::size_t finish_at = start_at + 2 * word_size;
  static constexpr std::size_t storage_end_at = start_at + 4 * word_size;

  static const char* check_layout() {
    const sample_of<C, bool> sample(70);
    const address first = word_at(&sample, 0);
    const bool known = word_at(&sample, 2) == first + word_size && read_at<unsigned>(&sample, 3 * word_size) == 6 &&
                       word_at(&sample, 4) == first + sample.capacity() / 8;
    return known ? nullptr : "std::vector<bool>";
  }

  // `pointer` is an iterator here, so the allocator's own is not checked by `allocating_facts`.
  struct as_words {
    using allocator_type = typename C::allocator_type;
    using pointer = typename std::allocator_traits<allocator_type>::pointer;
    alignas(C) std::byte bytes[sizeof(C)];
  };

  template <class Element, class Place>
  static constexpr facts what = allocating_facts<as_words, start_at, 5 * word_size> |
                                mistake_if(!std::is_same_v<Element, nested_rule>, mistake::not_a_sequence) |
                                block_container_facts<address, nested_rule, Place>;

  template <class Element, class Place>
  static void outline(visitor& v, const std::byte* object) {
    report_host_only(v, object, start_at);
    v.pointer(object + start_at, slot_trait::frozen);
    report_positions(v, object);
  }

  template <class Place>
  static void follow(visitor& v, const std::byte* object, nested_rule, const Place& at) {
    report_host_only(v, object, start_at);
    const address first = v.load(object + start_at);
    follow_allocated<C, address>(v, object + start_at, first, {(v.load(object + storage_end_at) - first) / word_size},
                                 nested_rule{}, at, slot_trait::none);
    report_positions(v, object);
  }

 private:
  static void report_positions(visitor& v, const std::byte* object) {
    v.constant(object + start_at + word_size, sizeof(unsigned));
    report_link(v, object + finish_at);
    v.constant(object + finish_at + word_size, sizeof(unsigned));
    report_link(v, object + storage_end_at);
  }
};

}  // namespace ferry::detail
