// `std::basic_string`: its allocator, a pointer, a length, and two words that hold a short string's text or a long
// one's capacity. A short string points into itself, and so forms a run with its owner. All of the capacity travels,
// since a kernel sees it and may edit within it.
#pragma once

#include <ferry/detail/containers/allocators.hpp>

#include <cstddef>
#include <cstring>
#include <string>

namespace ferry::detail {

template <class Char>
const char* check_string_layout() {
  using sample = sample_from_words<std::basic_string<Char>>;
  const Char text[99] = {};
  const sample large{address_of(text), 90, 98};
  sample small{0, 3};
  const address buffer = address_of(small.bytes) + 2 * word_size;
  std::memcpy(small.bytes, &buffer, word_size);
  const bool known = sizeof large.object == 4 * word_size && large.object.data() == text && large.object.size() == 90 &&
                     large.object.capacity() == 98 && small.object.capacity() == 2 * word_size / sizeof(Char) - 1;
  return known ? nullptr : "std::string";
}

template <class C>
struct container_adapter<C, template_named("std::basic_string")> {
  using element = typename C::value_type;
  using held = type_list<element>;
  static constexpr bool has_pointers = true;
  static constexpr std::size_t text_at = round_up(allocator_size<C>, word_size);
  static constexpr std::size_t length_at = text_at + word_size;
  static constexpr std::size_t buffer_at = text_at + 2 * word_size;

  static constexpr auto check_layout = &check_string_layout<char>;

  // A library whose strings are not four words long is for the layout check to refuse, with the reason.
  template <class Element, class Place>
  static constexpr facts what =
      allocating_facts<C, text_at, sizeof(std::string)> | block_container_facts<element, Element, Place>;

  template <class Element, class Place>
  static void outline(visitor& v, const std::byte* object) {
    report_host_only(v, object, text_at);
    v.pointer(object + text_at, slot_trait::frozen);
    v.constant(object + length_at, word_size);
    // Zeros, as in the spare room of `.capacity()`, must not come back over the text or capacity of the host's string.
    if (v.load(object + text_at) == 0) report_constants(v, object + buffer_at, 2 * word_size);
  }

  template <class Element, class Place>
  static void follow(visitor& v, const std::byte* object, const Element& each, const Place& at) {
    const address text = v.load(object + text_at);
    // The terminator is sent in spite of `.out()`, or the text of a longer string would come back over it.
    constexpr bool is_out = has(Place::modifiers, slot_trait::out);
    const std::size_t text_size = v.load(object + length_at) * sizeof(element);
    if (text == address_of(object + v.home_distance) + buffer_at) {
      outline<Element, Place>(v, object);
      if (has(v.reached_as, access_mode::in)) {
        v.inline_block(object + buffer_at, 2 * word_size, Place::modifiers);
      } else if (is_out && text_size != 0 && text_size < 2 * word_size) {
        v.inline_block(object + buffer_at, text_size, Place::modifiers);
      }
      return;
    }
    report_host_only(v, object, text_at);
    follow_allocated<C, element>(v, object + text_at, text, {v.load(object + buffer_at) + 1}, each, at,
                                 slot_trait::none);
    if constexpr (is_out) {
      if (text != 0) {
        follow_block<const element>(v, object + text_at, text + text_size, {1}, each, place<>{},
                                    slot_trait::no_slot | slot_trait::frozen);
      }
    }
    report_constants(v, object + length_at, 2 * word_size);
  }
};

}  // namespace ferry::detail
