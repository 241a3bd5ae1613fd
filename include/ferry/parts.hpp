// Parts of a structure that are more than one object, for `push` and `pull`.
#pragma once

#include <ferry/detail/bridge/image.hpp>
#include <ferry/detail/describe/root.hpp>

#include <cstddef>
#include <span>
#include <type_traits>
#include <vector>

namespace ferry {

/// What `select` and `parts` give. It holds addresses, so it serves until the host moves one of those objects.
class part_list {
 public:
  /// The bytes of a host lvalue. A base with a vtable stands for its complete object.
  template <class Part>
  static detail::byte_range range_of(const Part& part) {
    const auto whole = detail::complete_object_of(part);
    return {detail::address_of(whole.data()), whole.size()};
  }

  template <class Part>
  void add(const Part& part) {
    ranges_.push_back(range_of(part));
  }
  void add(const part_list& more);

  template <class Range, class Indices>
  void add_selected(const Range& elements, Indices&& indices) {
    const detail::address first = detail::address_of(std::data(elements));
    const auto size = static_cast<std::size_t>(std::size(elements));
    constexpr std::size_t stride = sizeof(*std::data(elements));
    for (const auto& given : indices) {
      static_assert(std::is_integral_v<std::remove_cvref_t<decltype(given)>> &&
                        !std::is_same_v<std::remove_cvref_t<decltype(given)>, bool>,
                    "ferry: select() takes a range of integers, which are indices");
      const detail::count index = detail::to_count(given);
      if (index.negative || index.bits >= size) {
        mistake_ = {detail::address_of(__builtin_addressof(elements)), {first, size * stride}, size, index};
        return;
      }
      ranges_.push_back({first + index.bits * stride, stride});
    }
  }

  /// The mirror reports a bad index, since only it can name the member.
  [[nodiscard]] detail::transfer_scope scope() const noexcept;

 private:
  std::vector<detail::byte_range> ranges_;
  detail::bad_index mistake_{};  // its `container` is 0 if there is none
};

/// As a part: those elements of a contiguous range in the structure, and what they lead to. The indices may be in any
/// order, and may repeat. One that is out of range makes the transfer throw `errc::bad_count`, with nothing moved.
template <class Range, class Indices>
[[nodiscard]] part_list select(const Range& elements, Indices&& indices) {
  part_list selected;
  if constexpr (requires { *std::data(elements), std::size(elements); }) {
    selected.add_selected(elements, indices);
  } else {
    static_assert(detail::never<Range>,
                  "ferry: select() takes a contiguous range, such as a vector or a std::span(pointer, count)");
  }
  return selected;
}
template <class Range, class Index>
[[nodiscard]] part_list select(const Range& elements, std::initializer_list<Index> indices) {
  return ferry::select(elements, std::span(indices));
}

/// As a part: all of these, in one transfer. Each is a host lvalue in the structure, a `select` or another `parts`.
template <class... Parts>
[[nodiscard]] part_list parts(const Parts&... listed) {
  part_list all;
  (all.add(listed), ...);
  return all;
}

}  // namespace ferry
