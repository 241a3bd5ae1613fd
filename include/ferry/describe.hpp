// The macros that describe a type's pointers. Those that are not entries, but for FERRY_FRIEND, stand at global scope
// and end with a semicolon.
#pragma once

#include <ferry/detail/containers/adapters.hpp>
#include <ferry/detail/describe/describe_macros.hpp>
#include <ferry/get.hpp>
#include <ferry/rules.hpp>

/// Describes `Type`, which goes in parentheses if it has commas. An entry is `(member, rule)`, `member` for
/// `(member, nested())`, or one of the macros below. In a rule, `self` is the host object and `outer<T>()` is the
/// nearest `T` above it. In an aggregate only raw pointers and references need entries. With no entries it vouches that
/// a class or union holds no pointer.
#define FERRY_DESCRIBE(Type, ...)                                            \
  FERRY_DETAIL_REQUIRE_GLOBAL_SCOPE(Type);                                   \
  FERRY_DETAIL_ANNOUNCE(Type);                                               \
  template <>                                                                \
  FERRY_DETAIL_DESCRIPTION(Type, FERRY_DETAIL_TYPE_TEXT(Type), __VA_ARGS__); \
  FERRY_DETAIL_REQUIRE_SEMICOLON

/// Describes a class template: `FERRY_DESCRIBE_TEMPLATE((class T, int N), (Vec<T, N>), entry...)`.
#define FERRY_DESCRIBE_TEMPLATE(Parameters, Type, ...)                       \
  FERRY_DETAIL_REQUIRE_GLOBAL_SCOPE(Type);                                   \
  template <FERRY_DETAIL_UNWRAP Parameters>                                  \
  FERRY_DETAIL_DESCRIPTION(Type, FERRY_DETAIL_TYPE_TEXT(Type), __VA_ARGS__); \
  FERRY_DETAIL_REQUIRE_SEMICOLON

/// An entry: use the description of that base class.
#define FERRY_BASE(...) ((FERRY_PARENT), FERRY_DETAIL_BASE_TYPE(__VA_ARGS__))
#define FERRY_DETAIL_BASE_TYPE(first, ...) FERRY_DETAIL_TYPE(first) __VA_OPT__(, ) __VA_ARGS__

/// An entry: a private pointer of a class that cannot be edited, known by its value, such as `self.data()`.
#define FERRY_HIDDEN(pointer, ...) ((FERRY_BY_VALUE), pointer, __VA_ARGS__)

/// An entry: in an aggregate, every pointer and container that is not listed is `skip()`, in nested structs too.
#define FERRY_SKIP_REST ((FERRY_REST), ::ferry::detail::rest_kind::skip)

/// An entry: in an aggregate, every raw pointer that is not listed is `keep()`. In another class it vouches that what
/// is not listed holds no host pointer.
#define FERRY_KEEP_REST ((FERRY_REST), ::ferry::detail::rest_kind::keep)

/// An entry: only the listed members travel. All other bytes are zero on the device, and never written on the host.
#define FERRY_NOTHING_ELSE ((FERRY_REST), ::ferry::detail::rest_kind::nothing)

/// Lets the description of a class that cannot be edited name these private members, with the two macros below.
#define FERRY_EXPOSE(Type, ...)                                     \
  FERRY_DETAIL_REQUIRE_GLOBAL_SCOPE(Type);                          \
  FERRY_DETAIL_FOR_EACH(FERRY_DETAIL_EXPOSE_ONE, Type, __VA_ARGS__) \
  FERRY_DETAIL_REQUIRE_SEMICOLON

/// An entry: `(member, rule)` for an exposed member.
#define FERRY_PRIVATE(member, ...) ((FERRY_EXPOSED), member, __VA_ARGS__)

/// In a rule: `self.member` for an exposed member.
#define FERRY_SELF(member) (self.*::ferry::detail::exposed<ferry_type, #member>())

/// Inside a class, lets its description name private members.
#define FERRY_FRIEND                 \
  template <class>                   \
  friend struct ::ferry_description; \
  template <class>                   \
  friend struct ::ferry::detail::announcement

/// Lists the dynamic types that a `Base*` may point to. Each needs a description of its own, and may in turn be
/// the `Base` of another list. For a GPU, the .cu file that makes the virtual calls must see this too.
#define FERRY_DERIVED(Base, ...)                                     \
  FERRY_DETAIL_REQUIRE_GLOBAL_SCOPE(Base);                           \
  template <>                                                        \
  struct ferry_derived<FERRY_DETAIL_TYPE(Base)> {                    \
    using ferry_types = ::ferry::detail::type_list<__VA_ARGS__>;     \
    static_assert(::ferry::detail::announce_classes<__VA_ARGS__>()); \
  };                                                                 \
  FERRY_DETAIL_REQUIRE_SEMICOLON
