// Names private members from outside their class, for FERRY_EXPOSE.
//
// Access is not checked in the arguments of an explicit instantiation ([temp.spec.general]). So one is given a pointer
// to the member, and defines a friend function that returns it.
#pragma once

#include <ferry/detail/bridge/types.hpp>
#include <ferry/detail/describe/entries.hpp>
#include <ferry/detail/describe/fixed_text.hpp>
#include <ferry/detail/describe/for_each.hpp>

#pragma GCC system_header  // the friend is no template on purpose
#ifdef __NVCC__
#pragma nv_diagnostic push
#pragma nv_diag_suppress 1301
#endif
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wnon-template-friend"
#endif

namespace ferry::detail {

template <class T, fixed_text Name>
struct member_key {
  friend constexpr auto pointer_to_member(member_key);
};

template <class Key, auto Member>
struct expose_member {
  friend constexpr auto pointer_to_member(Key) { return Member; }
};

template <class T, fixed_text Name>
constexpr auto exposed() {
  static_assert(
      requires { pointer_to_member(member_key<T, Name>{}); },
      "ferry: FERRY_PRIVATE and FERRY_SELF need FERRY_EXPOSE(Class, member...) before the description");
  return pointer_to_member(member_key<T, Name>{});
}

struct unknown_offset {
  void operator()(const void*) const;
};

template <class T, class M, class Owner, class MakeRule>
member_entry<M, MakeRule, unknown_offset> make_exposed_entry(const T& self, M Owner::* member, MakeRule make_rule) {
  return make_member_entry<M>(self, __builtin_addressof(self.*member), make_rule, unknown_offset{});
}

}  // namespace ferry::detail

#define FERRY_DETAIL_EXPOSE_ONE(Type, member)                                                                 \
  template struct ferry::detail::expose_member<::ferry::detail::member_key<FERRY_DETAIL_TYPE(Type), #member>, \
                                               &FERRY_DETAIL_TYPE(Type)::member>;

#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic pop
#endif
#ifdef __NVCC__
#pragma nv_diagnostic pop
#endif
