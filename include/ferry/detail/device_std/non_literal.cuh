// To nvcc, a constexpr template is a host function if it has a variable of a non-literal type, such as a class whose
// constructors are only __host__ __device__. Many algorithms keep an element in a variable. For such elements, these
// overloads reach the same result by swaps.
#pragma once
#pragma GCC system_header

#include <ferry/detail/device_std/host_types.cuh>

namespace ferry::detail::device_std {

template <class T>
concept non_literal = std::is_object_v<T> && !std::is_array_v<T> && !__is_literal_type(T);

template <class Iterator>
concept non_literal_iterator = std::is_lvalue_reference_v<std::iter_reference_t<Iterator>> &&
                               non_literal<std::remove_reference_t<std::iter_reference_t<Iterator>>>;

template <class T>
constexpr void swap_values(T& left, T& right) {
  if constexpr (host_managed<T>) refuse_to_copy();
  alignas(T) unsigned char room[sizeof(T)];
  T* const saved = ::new (static_cast<void*>(room)) T(std::move(left));
  left = std::move(right);
  right = std::move(*saved);
  saved->~T();
}

/// `less` compares iterators, as throughout the library's internals.
template <class Iterator, class Distance, class Less>
constexpr void sift_up(Iterator first, Distance at, Distance top, Less& less) {
  for (; at > top && less(first + (at - 1) / 2, first + at); at = (at - 1) / 2) {
    swap_values(first[(at - 1) / 2], first[at]);
  }
}

/// Goes down to a leaf and then up, as the library does, so that equal elements end in the same order.
template <class Iterator, class Distance, class Less>
constexpr void sift_down(Iterator first, Distance top, Distance size, Less& less) {
  Distance at = top;
  for (Distance child = 2 * at + 1; child < size; at = child, child = 2 * at + 1) {
    if (child + 1 < size && !less(first + child + 1, first + child)) ++child;
    swap_values(first[at], first[child]);
  }
  sift_up(first, at, top, less);
}

}  // namespace ferry::detail::device_std

namespace std::inline ferry_device {

template <class T>
  requires ferry::detail::device_std::non_literal<T>
constexpr enable_if_t<!__is_tuple_like<T>::value && is_move_constructible_v<T> && is_move_assignable_v<T>> swap(
    T& left, T& right) noexcept(is_nothrow_move_constructible_v<T> && is_nothrow_move_assignable_v<T>) {
  ferry::detail::device_std::swap_values(left, right);
}

template <class First, class Second>
  requires ferry::detail::device_std::non_literal<pair<First, Second>>
constexpr enable_if_t<is_swappable_v<First> && is_swappable_v<Second>> swap(
    pair<First, Second>& left, pair<First, Second>& right) noexcept(noexcept(left.swap(right))) {
  if constexpr (ferry::detail::device_std::host_managed<pair<First, Second>>)
    ferry::detail::device_std::refuse_to_copy();
  using std::swap;
  swap(left.first, right.first);
  swap(left.second, right.second);
}

template <class Left, class Right>
  requires ferry::detail::device_std::non_literal_iterator<Left>
constexpr void iter_swap(Left left, Right right) {
  if constexpr (ferry::detail::device_std::host_only<remove_cvref_t<decltype(*left)>>)
    ferry::detail::device_std::refuse_to_copy();
  using std::swap;
  swap(*left, *right);
}

template <class Left, class Right>
  requires ferry::detail::device_std::non_literal_iterator<Left>
constexpr Right swap_ranges(Left first, Left last, Right other) {
  for (; first != last; ++first, (void)++other) std::iter_swap(first, other);
  return other;
}

template <ferry::detail::device_std::non_literal_iterator Iterator, class Less>
constexpr void __insertion_sort(Iterator first, Iterator last, Less less) {
  for (Iterator next = first; next != last; ++next) {
    for (Iterator at = next; at != first && less(at, at - 1); --at) {
      ferry::detail::device_std::swap_values(*at, *(at - 1));
    }
  }
}

template <ferry::detail::device_std::non_literal_iterator Iterator, class Less>
constexpr void __unguarded_linear_insert(Iterator at, Less value_is_less) {
  for (; value_is_less(*at, at - 1); --at) ferry::detail::device_std::swap_values(*at, *(at - 1));
}

template <ferry::detail::device_std::non_literal_iterator Iterator>
constexpr Iterator __rotate(Iterator first, Iterator middle, Iterator last, random_access_iterator_tag) {
  const auto reverse = [](Iterator from, Iterator to) {
    for (; to - from > 1; ++from) std::iter_swap(from, --to);
  };
  if (first == middle) return last;
  if (middle == last) return first;
  reverse(first, middle);
  reverse(middle, last);
  reverse(first, last);
  return first + (last - middle);
}

template <ferry::detail::device_std::non_literal_iterator Iterator, class Less>
constexpr void __make_heap(Iterator first, Iterator last, Less& less) {
  const auto size = last - first;
  for (auto parent = size / 2; parent-- != 0;) ferry::detail::device_std::sift_down(first, parent, size, less);
}

template <ferry::detail::device_std::non_literal_iterator Iterator, class Less>
constexpr void __pop_heap(Iterator first, Iterator last, Iterator result, Less& less) {
  ferry::detail::device_std::swap_values(*first, *result);
  ferry::detail::device_std::sift_down(first, decltype(last - first){}, last - first, less);
}

template <ferry::detail::device_std::non_literal_iterator Iterator, class Less>
constexpr void push_heap(Iterator first, Iterator last, Less less) {
  __gnu_cxx::__ops::_Iter_comp_iter<Less> by_iterator(std::move(less));
  ferry::detail::device_std::sift_up(first, last - first - 1, decltype(last - first){}, by_iterator);
}

template <ferry::detail::device_std::non_literal_iterator Iterator>
constexpr void push_heap(Iterator first, Iterator last) {
  __gnu_cxx::__ops::_Iter_less_iter less;
  ferry::detail::device_std::sift_up(first, last - first - 1, decltype(last - first){}, less);
}

template <class From, ferry::detail::device_std::non_literal_iterator To, class Less>
constexpr To __partial_sort_copy(From first, From last, To heap, To limit, Less less) {
  To end = heap;
  for (; first != last && end != limit; ++first, (void)++end) *end = *first;
  if (end == heap) return end;
  std::__make_heap(heap, end, less);
  for (; first != last; ++first) {
    if (!less(first, heap)) continue;
    *heap = *first;
    ferry::detail::device_std::sift_down(heap, decltype(end - heap){}, end - heap, less);
  }
  for (To back = end; --back != heap;) std::__pop_heap(heap, back, back, less);
  return end;
}

}  // namespace std::inline ferry_device

namespace __gnu_cxx {

/// `ranges::iter_swap` finds this for the iterators of vectors and spans.
template <ferry::detail::device_std::non_literal T, class Left, class Right>
  requires std::is_swappable_v<T>
constexpr void iter_swap(__normal_iterator<T*, Left> left, __normal_iterator<T*, Right> right) {
  std::iter_swap(left.base(), right.base());
}

}  // namespace __gnu_cxx
