// The rules, which say what a pointer leads to. docs/describing.md has a recipe for each.
#pragma once

#include <ferry/detail/describe/announce.hpp>
#include <ferry/detail/describe/rule_types.hpp>

#include <type_traits>

namespace ferry {
namespace detail {

// The names are objects, not functions, so that argument-dependent lookup cannot bring in a rival such as POSIX's link.

template <class Rule>
struct simple_name : rule_name {
  constexpr Rule operator()() const { return {}; }
};

template <counted What>
struct counted_name : rule_name {
  template <class Element = nested_rule>
    requires(What != counted::bytes || std::is_same_v<Element, nested_rule>)
  constexpr auto operator()(given_count n, Element element = {}) const {
    return counted_rule<What, Element>{{}, n, element};
  }
};

struct until_name : rule_name {
  template <class Last, class Element = nested_rule>
  constexpr auto operator()(Last last, Element element = {}) const {
    return until_rule<Last, Element>{{}, last, element};
  }
};

struct pitched_name : rule_name {
  constexpr auto operator()(given_count rows, given_count width, given_count pitch) const {
    return pitched_rule{{}, rows, width, pitch};
  }
};

struct tagged_name : rule_name {
  template <class Rule>
  constexpr auto operator()(given_count mask, Rule inner) const {
    return tagged_rule<Rule>{{}, mask.bits, inner};
  }
};

template <class Hook, class Owner>
Owner* owner_of(Hook Owner::*);

struct each_name : rule_name {
  template <class Element>
  constexpr auto operator()(Element element) const {
    return each_rule<Element>{{}, element};
  }
};

template <class Condition>
struct checked_condition {
  static_assert(!std::is_base_of_v<rule_name, Condition> && !rule<Condition>,
                "ferry: a rule's name was used as a condition; write ::name for a variable of your own");
  using type = Condition;
};

/// Like `given_count`, for anything that `if` takes.
struct given_condition {
  // NOLINTBEGIN(google-explicit-constructor)
  template <class Condition>
    requires std::is_scalar_v<Condition>
  constexpr given_condition(Condition condition) : holds(static_cast<bool>(condition)) {}
  template <class Condition, class = typename checked_condition<Condition>::type>
    requires(!std::is_scalar_v<Condition>)
  constexpr given_condition(const Condition& condition) : holds(static_cast<bool>(condition)) {}
  // NOLINTEND(google-explicit-constructor)

  bool holds;
};

struct when_name : rule_name {
  template <class Then, class Otherwise = skip_rule>
  constexpr auto operator()(given_condition condition, Then then, Otherwise otherwise = {}) const {
    return when_rule<Then, Otherwise>{{}, condition.holds, then, otherwise};
  }
};

struct custom_name : rule_name {
  template <class Callable>
  constexpr auto operator()(Callable callable) const {
    return custom_rule<Callable>{{}, callable};
  }
};

}  // namespace detail

/// `one()`: points to one object, which may be shared, in a cycle, or an element of an array that also travels.
inline constexpr detail::simple_name<detail::one_rule> one;

/// `array(n)`, `array(n, element)`: points to `n` elements. `element` is a rule, or a callable from the index to one.
inline constexpr detail::counted_name<detail::counted::array> array;

/// `bytes(n)`: points to `n` bytes, whatever its type.
inline constexpr detail::counted_name<detail::counted::bytes> bytes;

/// `c_string()`: points to characters up to and including the terminator, which come back only if they changed.
inline constexpr detail::simple_name<detail::c_string_rule> c_string;

/// `until(last)`, `until(last, element)`: points to elements up to and including the first for which `last(e)` holds.
inline constexpr detail::until_name until;

/// `pitched(rows, width, pitch)`: points to the first of `rows` rows of `width` elements, which start `pitch` elements
/// apart. `pitch` may be negative. The gaps are never read or written.
inline constexpr detail::pitched_name pitched;

/// `tagged(mask, rule)`: holds flags in the bits of `mask`, and follows `rule` without them.
inline constexpr detail::tagged_name tagged;

/// `link()`: points into, or one past the end of, something that travels by another rule.
inline constexpr detail::simple_name<detail::link_rule> link;

/// `nested()`: is itself described, or a C array of described structs, or a supported standard type.
inline constexpr detail::simple_name<detail::nested_rule> nested;

/// `each(element)`: is a C array or a container, and `element` applies to each of its elements.
inline constexpr detail::each_name each;

/// `trailing(n)`, `trailing(n, element)`: is a flexible array member of `n` elements.
inline constexpr detail::counted_name<detail::counted::trailing> trailing;

/// `when(condition, rule, otherwise = skip())`: follows one of two rules. Either may be a callable that returns one.
inline constexpr detail::when_name when;

/// `skip()`: is never followed, is zero on the device, and keeps its host value.
inline constexpr detail::simple_name<detail::skip_rule> skip;

/// `keep()`: travels as bits.
inline constexpr detail::simple_name<detail::keep_rule> keep;

/// `custom([&](auto follow, auto& member) {...})`: the callable calls `follow(lvalue, rule)` for each live pointer.
inline constexpr detail::custom_name custom;

/// `as<T>(rule)`: is a pointer of another type that really points to `T`.
template <class T, class Rule>
constexpr auto as(Rule inner) {
  return detail::as_rule<T, Rule>{{}, inner};
}

/// `member_of<&T::hook>(rule)`: points to the member `hook` of a `T`, and `rule` applies to that `T`.
template <auto Member, class Rule>
constexpr auto member_of(Rule inner) {
  static_assert(std::is_member_object_pointer_v<decltype(Member)>,
                "ferry: member_of takes a pointer to a data member, as in member_of<&Job::hook>(one())");
  using owner = std::remove_pointer_t<decltype(detail::owner_of(Member))>;
  return detail::member_of_rule<Member, detail::as_rule<owner, Rule>>{{}, {{}, inner}};
}

/// `function<f, g...>()`: holds one of these `__host__ __device__` functions, or null.
template <auto... Functions>
constexpr auto function() {
  detail::announce(static_cast<const detail::function_list<Functions...>*>(nullptr));
  return detail::function_rule<Functions...>{};
}

}  // namespace ferry
