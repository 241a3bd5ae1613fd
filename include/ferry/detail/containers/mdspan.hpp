// `cuda::std::mdspan`: a pointer, and a mapping that says how many elements it spans.
//
// The order of its members differs between releases, so it is asked for their addresses. That is safe on a copy, as is
// asking the mapping, which holds only numbers.
#pragma once

#include <ferry/detail/containers/container_bindings.hpp>

#include <cstddef>
#include <type_traits>

namespace ferry::detail {

template <class C>
struct container_adapter<C, template_named("cuda::std::mdspan")> {
  using element = typename C::element_type;
  using mapping = typename C::mapping_type;
  using held = type_list<element>;
  static constexpr bool has_pointers = true;

  static const char* check_layout() { return nullptr; }

  template <class Element, class Place>
  static constexpr facts what =
      mistake_if(!std::is_same_v<bare<typename C::data_handle_type>, element*>, mistake::class_pointer) |
      block_container_facts<element, Element, Place> | facts{.data_dependent = true};

  template <class Element, class Place>
  static void outline(visitor& v, const std::byte* object) {
    v.pointer(detail::object_bytes(typed(object).data_handle()), slot_trait::frozen);
    report_mapping(v, object);
  }

  template <class Element, class Place>
  static void follow(visitor& v, const std::byte* object, const Element& each, const Place& at) {
    const std::byte* slot = detail::object_bytes(typed(object).data_handle());
    follow_block<element>(v, slot, v.load(slot), to_count(typed(object).mapping().required_span_size()), each, at,
                          slot_trait::frozen);
    report_mapping(v, object);
  }

 private:
  static const C& typed(const std::byte* object) { return *reinterpret_cast<const C*>(object); }

  static void report_mapping(visitor& v, const std::byte* object) {
    if constexpr (!std::is_empty_v<mapping>)
      report_constants(v, detail::object_bytes(typed(object).mapping()), sizeof(mapping));
  }
};

}  // namespace ferry::detail
