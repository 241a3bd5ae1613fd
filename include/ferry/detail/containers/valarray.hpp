// `std::valarray`: a length and a pointer.
#pragma once

#include <ferry/detail/containers/span.hpp>

#include <cstddef>
#include <span>
#include <type_traits>

namespace ferry::detail {

template <class C>
struct container_adapter<C, template_named("std::valarray")>
    : span_adapter<typename C::value_type, 1, std::dynamic_extent, slot_trait::owned> {
  static const char* check_layout() {
    const sample_of<C, char> sample(3);
    const bool known =
        sizeof sample == 2 * word_size && word_at(&sample, 0) == 3 && word_at(&sample, 1) == address_of(&sample[0]);
    return known ? nullptr : "std::valarray";
  }

  FERRY_DETAIL_HOST_DEVICE static std::size_t size(const C& c) { return read_at<std::size_t>(&c); }

  template <class Self>
  FERRY_DETAIL_HOST_DEVICE static auto* begin(Self& c) {
    return read_at<std::remove_reference_t<decltype(c[0])>*>(&c, word_size);
  }
  template <class Self>
  FERRY_DETAIL_HOST_DEVICE static auto* end(Self& c) {
    return begin(c) + size(c);
  }
  template <class Self>
  FERRY_DETAIL_HOST_DEVICE static auto& element_at(Self& c, std::size_t index) {
    return begin(c)[index];
  }
};

}  // namespace ferry::detail
