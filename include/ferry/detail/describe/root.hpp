// A root is a pointer and a rule, like any member, but in a holder that ferry owns.
#pragma once

#include <ferry/detail/bridge/image.hpp>
#include <ferry/detail/describe/member_bindings.hpp>
#include <ferry/detail/describe/pointer_bindings.hpp>
#include <ferry/detail/describe/struct_bindings.hpp>

#include <cstddef>
#include <type_traits>

namespace ferry::detail {

template <class T>
using named_root = std::conditional_t<complete_object<T>, bare<T>, std::byte>;

template <class T, class Rule>
struct root {
  static constexpr facts what = binding<T*, Rule, place<>>::what;
  static constexpr site entry{&tag_of<named_root<T>>, ""};

  T* pointer;
  Rule value;

  void visit(visitor& v) const {
    static_assert(require_fit<what.problem, T>());
    const stepping into(v, &entry);
    apply_rule<T*>(v, reinterpret_cast<const std::byte*>(&pointer), place<>{}, value);
  }
};

template <class Holder>
void visit_holder(visitor& v, const std::byte* holder, std::size_t) {
  reinterpret_cast<const Holder*>(holder)->visit(v);
}

template <class Holder>
inline constexpr view holder_view{.name = "",
                                  .size = sizeof(Holder),
                                  .extent = sizeof(Holder),
                                  .data_size = sizeof(Holder),
                                  .alignment = alignof(Holder),
                                  .visit = &visit_holder<Holder>,
                                  .structured = true,
                                  .data_dependent = Holder::what.data_dependent,
                                  .dynamic = false,
                                  .trusted = false};

template <class T, class Rule>
roots root_at(T* pointer, const Rule& value) {
  return {root<T, Rule>{pointer, value}, holder_view<root<T, Rule>>};
}

/// A C array is a root of as many elements, so that it is laid out like any other array.
template <class T>
roots root_object(T& object) {
  if constexpr (std::is_bounded_array_v<T>) {
    return root_at(&object[0], counted_rule<counted::array, nested_rule>{{}, {std::extent_v<T>}, {}});
  } else {
    return root_at(__builtin_addressof(object), one_rule{});
  }
}

inline options resolved(options settings, default_stream fallback) {
  settings.stream = fallback.resolve(settings.stream);
  return settings;
}

}  // namespace ferry::detail
