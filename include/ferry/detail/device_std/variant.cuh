// To visit several variants, or a large one, the library reads a table in host memory. This overload compares indices
// instead, and calls the functions that the table would hold.
#pragma once
#pragma GCC system_header

namespace std {

template <class>
struct variant_size;

namespace __detail::__variant {
struct __variant_cookie;
struct __variant_idx_cookie;
template <class, size_t...>
struct _Multi_array;
template <class, class>
struct __gen_vtable_impl;
}  // namespace __detail::__variant

}  // namespace std

namespace ferry::detail::device_std {

template <class Variant>
inline constexpr std::size_t alternatives = std::variant_size<std::remove_reference_t<Variant>>::value;

template <class Result, class Visitor, class... Variants>
struct visitation {
  static constexpr std::size_t sizes[] = {alternatives<Variants>...};
  static constexpr std::size_t valueless = -1;
  /// The library's own operations visit a valueless variant too. `std::visit` has refused one by now.
  static constexpr bool takes_valueless = std::is_same_v<Result, std::__detail::__variant::__variant_cookie> ||
                                          std::is_same_v<Result, std::__detail::__variant::__variant_idx_cookie>;

  /// `Known` are the indices of the first variants. That of the next is in [First, Last), or it is valueless.
  template <std::size_t First, std::size_t Last, std::size_t... Known>
  static constexpr decltype(auto) search(const std::size_t* indices, Visitor&& visitor, Variants&&... variants) {
    if constexpr (sizeof...(Known) == sizeof...(Variants)) {
      using namespace std::__detail::__variant;
      using entry =
          __gen_vtable_impl<_Multi_array<Result (*)(Visitor&&, Variants&&...)>, std::index_sequence<Known...>>;
      return entry::__visit_invoke(std::forward<Visitor>(visitor), std::forward<Variants>(variants)...);
    } else if constexpr (Last - First == 1) {
      if constexpr (takes_valueless) {
        if (*indices == valueless) {
          return start<Known..., valueless>(indices + 1, std::forward<Visitor>(visitor),
                                            std::forward<Variants>(variants)...);
        }
      }
      return start<Known..., First>(indices + 1, std::forward<Visitor>(visitor), std::forward<Variants>(variants)...);
    } else {
      constexpr std::size_t middle = (First + Last) / 2;
      if (*indices < middle) {
        return search<First, middle, Known...>(indices, std::forward<Visitor>(visitor),
                                               std::forward<Variants>(variants)...);
      }
      return search<middle, Last, Known...>(indices, std::forward<Visitor>(visitor),
                                            std::forward<Variants>(variants)...);
    }
  }

  template <std::size_t... Known>
  static constexpr decltype(auto) start(const std::size_t* indices, Visitor&& visitor, Variants&&... variants) {
    constexpr std::size_t size = sizes[sizeof...(Known) % sizeof...(Variants)];
    return search<0, size, Known...>(indices, std::forward<Visitor>(visitor), std::forward<Variants>(variants)...);
  }
};

}  // namespace ferry::detail::device_std

namespace std::inline ferry_device {

// One variant of up to 11 alternatives is visited by a `switch`.
template <class Result, class Visitor, class... Variants>
  requires(sizeof...(Variants) > 1 || ((ferry::detail::device_std::alternatives<Variants> > 11) || ...))
constexpr decltype(auto) __do_visit(Visitor&& visitor, Variants&&... variants) {
  const size_t indices[] = {variants.index()...};
  return ferry::detail::device_std::visitation<Result, Visitor, Variants...>::template start<>(
      indices, std::forward<Visitor>(visitor), std::forward<Variants>(variants)...);
}

}  // namespace std::inline ferry_device
