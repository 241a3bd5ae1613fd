// To copy a range of one trivial element, libstdc++ 13 and 14 call a host function. These specialisations are more
// constrained than the library's, and have no such case.
#pragma once
#pragma GCC system_header

#if _GLIBCXX_RELEASE < 15
namespace std {

template <bool Moves>
  requires true
struct __copy_move<Moves, true, random_access_iterator_tag> {
  template <class From, class To>
  static constexpr To* __copy_m(From* first, From* last, To* to) {
    __builtin_memmove(to, first, sizeof(From) * (last - first));
    return to + (last - first);
  }
};

template <bool Moves>
  requires true
struct __copy_move_backward<Moves, true, random_access_iterator_tag> {
  template <class From, class To>
  static constexpr To* __copy_move_b(From* first, From* last, To* to_end) {
    To* const to = to_end - (last - first);
    __builtin_memmove(to, first, sizeof(From) * (last - first));
    return to;
  }
};

}  // namespace std
#endif
