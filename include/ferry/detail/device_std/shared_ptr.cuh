// Algorithms compare a `shared_ptr`, and the library gives its comparisons only to the host.
#pragma once
#pragma GCC system_header

#include <ferry/detail/device_std/host_types.cuh>

namespace ferry::detail::device_std {

/// It is the first word.
template <class T>
constexpr auto* target_of(const std::shared_ptr<T>& pointer) noexcept {
  std::remove_extent_t<T>* target = nullptr;
  __builtin_memcpy(&target, __builtin_addressof(pointer), sizeof(target));
  return target;
}

}  // namespace ferry::detail::device_std

namespace std::inline ferry_device {

template <class Left, class Right>
  requires true
constexpr bool operator==(const shared_ptr<Left>& left, const shared_ptr<Right>& right) noexcept {
  return ferry::detail::device_std::target_of(left) == ferry::detail::device_std::target_of(right);
}

template <class T>
  requires true
constexpr bool operator==(const shared_ptr<T>& pointer, nullptr_t) noexcept {
  return ferry::detail::device_std::target_of(pointer) == nullptr;
}

template <class Left, class Right>
  requires true
constexpr strong_ordering operator<=>(const shared_ptr<Left>& left, const shared_ptr<Right>& right) noexcept {
  return compare_three_way()(ferry::detail::device_std::target_of(left), ferry::detail::device_std::target_of(right));
}

}  // namespace std::inline ferry_device
