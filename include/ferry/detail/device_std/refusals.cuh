// What only the host can do, and nvcc would let a kernel reach with a warning or with none. Each such function gets a
// more constrained overload that refuses. Where elements' own members may launch kernels, it still calls them, so that
// this pass instantiates those kernels as the host's does.
#pragma once
#pragma GCC system_header

#include <ferry/detail/device_std/host_types.cuh>

namespace std::inline ferry_device {

// Proxy iterators, such as Thrust's, may launch kernels, which this pass must instantiate as the host's does.
#define FERRY_DETAIL_REFUSED(...) \
  requires is_reference_v<iter_reference_t<It>> constexpr __VA_ARGS__ { ferry_error_this_algorithm_is_host_only(); }

// clang-format off
template <class It> FERRY_DETAIL_REFUSED(void stable_sort(It, It))
template <class It, class Less> FERRY_DETAIL_REFUSED(void stable_sort(It, It, Less))
template <class It, class Test> FERRY_DETAIL_REFUSED(It stable_partition(It, It, Test))
template <class It> FERRY_DETAIL_REFUSED(void inplace_merge(It, It, It))
template <class It, class Less> FERRY_DETAIL_REFUSED(void inplace_merge(It, It, It, Less))
template <class It, class Random> FERRY_DETAIL_REFUSED(void shuffle(It, It, Random&&))
template <class It, class To, class Size, class Random> FERRY_DETAIL_REFUSED(To sample(It, It, To, Size, Random&&))
// clang-format on
#undef FERRY_DETAIL_REFUSED

}  // namespace std::inline ferry_device

// nvcc itself refuses std::begin of such a container, since its iterator is not a literal type.
namespace std::inline ferry_device {

template <ferry::detail::device_std::host_container Container>
constexpr auto size(const Container& container) noexcept(noexcept(container.size())) -> decltype(container.size()) {
  ferry_error_the_members_of_this_container_are_host_only();
}

template <ferry::detail::device_std::host_container Container>
constexpr auto ssize(const Container& container) noexcept(noexcept(container.size()))
    -> common_type_t<ptrdiff_t, make_signed_t<decltype(container.size())>> {
  ferry_error_the_members_of_this_container_are_host_only();
}

template <ferry::detail::device_std::host_container Container>
constexpr auto empty(const Container& container) noexcept(noexcept(container.empty())) -> decltype(container.empty()) {
  ferry_error_the_members_of_this_container_are_host_only();
}

// The comparisons of vectors, pairs and optionals, and many algorithms, call those of their elements.
#define FERRY_DETAIL_EQUALITY(container, ...)                                                                        \
  requires true constexpr bool operator==(const container<__VA_ARGS__>& left, const container<__VA_ARGS__>& right) { \
    return ferry::detail::device_std::element_of(left) == ferry::detail::device_std::element_of(right);              \
  }
#define FERRY_DETAIL_ORDER(container, element, ...)                                                           \
  requires true constexpr __detail::__synth3way_t<element> operator<=>(const container<__VA_ARGS__>& left,    \
                                                                       const container<__VA_ARGS__>& right) { \
    return __detail::__synth3way(ferry::detail::device_std::element_of(left),                                 \
                                 ferry::detail::device_std::element_of(right));                               \
  }
#define FERRY_DETAIL_ENTRY pair<const K, T>

// clang-format off
#ifndef _GLIBCXX_DEBUG
template <class T, class A> FERRY_DETAIL_EQUALITY(deque, T, A)
template <class T, class A> FERRY_DETAIL_EQUALITY(list, T, A)
template <class T, class A> FERRY_DETAIL_EQUALITY(forward_list, T, A)
template <class K, class C, class A> FERRY_DETAIL_EQUALITY(set, K, C, A)
template <class K, class C, class A> FERRY_DETAIL_EQUALITY(multiset, K, C, A)
template <class K, class T, class C, class A> FERRY_DETAIL_EQUALITY(map, K, T, C, A)
template <class K, class T, class C, class A> FERRY_DETAIL_EQUALITY(multimap, K, T, C, A)
template <class K, class H, class E, class A> FERRY_DETAIL_EQUALITY(unordered_set, K, H, E, A)
template <class K, class H, class E, class A> FERRY_DETAIL_EQUALITY(unordered_multiset, K, H, E, A)
template <class K, class T, class H, class E, class A> FERRY_DETAIL_EQUALITY(unordered_map, K, T, H, E, A)
template <class K, class T, class H, class E, class A> FERRY_DETAIL_EQUALITY(unordered_multimap, K, T, H, E, A)
template <class T, class A> FERRY_DETAIL_ORDER(deque, T, T, A)
template <class T, class A> FERRY_DETAIL_ORDER(list, T, T, A)
template <class T, class A> FERRY_DETAIL_ORDER(forward_list, T, T, A)
template <class K, class C, class A> FERRY_DETAIL_ORDER(set, K, K, C, A)
template <class K, class C, class A> FERRY_DETAIL_ORDER(multiset, K, K, C, A)
template <class K, class T, class C, class A> FERRY_DETAIL_ORDER(map, FERRY_DETAIL_ENTRY, K, T, C, A)
template <class K, class T, class C, class A> FERRY_DETAIL_ORDER(multimap, FERRY_DETAIL_ENTRY, K, T, C, A)
#endif
// clang-format on
#undef FERRY_DETAIL_EQUALITY
#undef FERRY_DETAIL_ORDER
#undef FERRY_DETAIL_ENTRY

/// Every algorithm and wrapper that moves an element calls this.
template <class T>
  requires ferry::detail::device_std::host_only<remove_cvref_t<T>>
[[nodiscard]] constexpr remove_reference_t<T>&& move(T&& object) noexcept {
  ferry::detail::device_std::refuse_to_copy();
  return static_cast<remove_reference_t<T>&&>(object);
}

/// `copy`, `move`, their backward forms and a vector's own assignments begin with this.
template <class Iterator>
  requires ferry::detail::device_std::host_managed<typename iterator_traits<Iterator>::value_type>
constexpr Iterator __miter_base(Iterator iterator) {
  ferry::detail::device_std::refuse_to_copy();
  return iterator;
}

template <class Iterator, class Value>
  requires ferry::detail::device_std::host_managed<typename iterator_traits<Iterator>::value_type>
constexpr void __fill_a(Iterator first, Iterator last, const Value& value) {
  ferry::detail::device_std::refuse_to_copy();
  std::__fill_a1(first, last, value);
}

}  // namespace std::inline ferry_device
