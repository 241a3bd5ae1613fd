// A vector that shrinks, or grows within its storage calls these, which the library gives only to the host. The
// overloads here are more constrained, and so are chosen instead.
#pragma once
#pragma GCC system_header

namespace std::inline ferry_device {

template <class Iterator>
  requires is_trivially_destructible_v<typename iterator_traits<Iterator>::value_type>
constexpr void _Destroy(Iterator, Iterator) {}

template <class From, class To>
  requires is_pointer_v<To>
constexpr To uninitialized_copy(From first, From last, To to) {
  for (; first != last; ++first, (void)++to) std::_Construct(to, *first);
  return to;
}

template <class To, class Value>
  requires is_pointer_v<To>
constexpr void uninitialized_fill(To first, To last, const Value& value) {
  for (; first != last; ++first) std::_Construct(first, value);
}

template <class To, class Count, class Value>
  requires is_pointer_v<To>
constexpr To uninitialized_fill_n(To first, Count count, const Value& value) {
  for (; count > 0; --count, (void)++first) std::_Construct(first, value);
  return first;
}

}  // namespace std::inline ferry_device
