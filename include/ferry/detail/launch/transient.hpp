// What `in` and `inout` yield, and the holder that makes all those of one launch the roots of one image.
#pragma once

#include <ferry/detail/describe/root.hpp>

#include <cstddef>
#include <type_traits>

namespace ferry::detail {

/// `Whole` is the type of the object that was given, which differs from `T` for a C array.
template <class T, class Rule, bool ComesBack, class Whole = T>
struct [[nodiscard]] transient {
  using whole = Whole;
  static constexpr facts what = root<T, Rule>::what;

  root<T, Rule> from;

  void visit(visitor& v) const {
    const scoped reached(v.reached_as, v.reached_as | only_if(!ComesBack, access_mode::in));
    from.visit(v);
  }
};

template <class A>
inline constexpr bool is_transient = false;
template <class T, class Rule, bool ComesBack, class Whole>
inline constexpr bool is_transient<transient<T, Rule, ComesBack, Whole>> = true;

template <class A>
inline constexpr bool is_pulled = false;
template <class T, class Rule, class Whole>
inline constexpr bool is_pulled<transient<T, Rule, true, Whole>> = true;

template <bool ComesBack, class T>
auto transient_object(T& object) {
  if constexpr (pointer_type<T>) {
    static_assert(never<T>, "ferry: a bare pointer needs a rule: inout(*p) or inout(p, array(n))");
    return nullptr;
  } else if constexpr (requires { ferry_image_of(object); }) {
    static_assert(never<T>, "ferry: a mirror is passed to launch as it is, without in() or inout()");
    return nullptr;
  } else if constexpr (std::is_bounded_array_v<T>) {
    using elements = counted_rule<counted::array, nested_rule>;
    return transient<std::remove_extent_t<T>, elements, ComesBack, T>{{&object[0], {{}, {std::extent_v<T>}, {}}}};
  } else {
    return transient<T, one_rule, ComesBack>{{__builtin_addressof(object), {}}};
  }
}

/// The transients among a launch's arguments, in order. The first one's pointer is at offset 0.
template <class... Transients>
struct transient_list {
  static constexpr facts what{};
  void visit(visitor&) const {}
  [[nodiscard]] address slot(std::size_t) const noexcept { return 0; }
};

template <class First, class... Rest>
struct transient_list<First, Rest...> {
  static constexpr facts what = First::what | transient_list<Rest...>::what;

  First first;
  transient_list<Rest...> rest;

  void visit(visitor& v) const {
    first.visit(v);
    rest.visit(v);
  }
  [[nodiscard]] address slot(std::size_t index) const noexcept {
    return index == 0 ? detail::address_of(&first.from.pointer) : rest.slot(index - 1);
  }
};

inline transient_list<> transients_among() { return {}; }

template <class First, class... Rest>
auto transients_among([[maybe_unused]] const First& first, const Rest&... rest) {
  if constexpr (is_transient<First>) {
    return [&]<class... Later>(const transient_list<Later...>& later) {
      return transient_list<First, Later...>{first, later};
    }(transients_among(rest...));
  } else {
    return transients_among(rest...);
  }
}

}  // namespace ferry::detail
