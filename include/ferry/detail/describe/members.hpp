// The bases and members of an aggregate. member_probe.hpp counts them and learns their types roughly. Where a
// structured binding can then name them, it gives the exact types.
#pragma once

#include <ferry/detail/bridge/type_name.hpp>
#include <ferry/detail/bridge/types.hpp>
#include <ferry/detail/describe/decomposition.hpp>
#include <ferry/detail/describe/member_probe.hpp>
#include <ferry/detail/describe/standard_types.hpp>
#include <ferry/detail/describe/type_lists.hpp>

#include <cstddef>
#include <string_view>
#include <type_traits>
#include <utility>

#pragma GCC system_header  // the probes are ill-advised on purpose

namespace ferry::detail {

template <class T>
concept aggregate_class = std::is_class_v<T> && std::is_aggregate_v<T>;

/// An aggregate struct whose members `members_of` lists in full.
template <class T>
concept enumerable = aggregate_class<T> && probed_members<std::remove_cv_t<T>>::complete;

/// Whether a member of type `M` may be an anonymous union or struct. g++ and nvcc do not tell such a one from a named
/// member of an unnamed type.
template <class M>
constexpr bool may_be_anonymous() {
  if constexpr (std::is_class_v<M> || std::is_union_v<M>) {
    constexpr std::string_view name = type_name<M>();
    if constexpr (name.back() == ')') {
      return name.substr(name.rfind("::(") + 1).starts_with(":(anonymous");
    } else if constexpr (template_of<M> == template_id::none && name.back() == '>') {
      return (std::is_union_v<M> || std::is_trivially_copyable_v<M>) &&
             (name.ends_with("<unnamed>") || name.ends_with("<unnamed union>") || name.ends_with("<unnamed struct>") ||
              name.ends_with("<unnamed class>"));
    }
  }
  return false;
}

/// How many of `Types` are bases of `T`. A member may have the type of an earlier base, or of a base of that.
template <class T, class Types, class... Bases>
constexpr std::size_t count_bases() {
  if constexpr (sizeof...(Bases) != Types::size) {
    using next = type_at<Types, sizeof...(Bases)>;
    if constexpr (std::is_base_of_v<next, T> && !(std::is_base_of_v<next, Bases> || ...)) {
      return count_bases<T, Types, Bases..., next>();
    }
  }
  return sizeof...(Bases);
}

template <class T>
inline constexpr std::size_t base_count = count_bases<T, typename probed_members<T>::types>();

template <class T>
using probed_bases = sublist<typename probed_members<T>::types, 0, base_count<T>>;

template <class T>
inline constexpr std::size_t own_member_count = probed_members<T>::types::size - base_count<T>;

template <class... Bases>
constexpr bool have_no_members(type_list<Bases...>) {
  const auto has_none = []<class Base>(std::type_identity<Base>) {
    if constexpr (std::is_empty_v<Base> && aggregate_class<Base>) {
      return own_member_count<Base> == 0 && have_no_members(probed_bases<Base>{});
    } else {
      return std::is_empty_v<Base>;
    }
  };
  return all_of({has_none(std::type_identity<Bases>{})...});
}

template <class... Members>
constexpr bool any_may_be_anonymous(type_list<Members...>) {
  return any_of({may_be_anonymous<Members>()...});
}

/// A structured binding can name the members of `T`. It cannot if a base has some too, or it or one of them is
/// anonymous.
template <class T>
concept decomposable =
    enumerable<T> && !may_be_anonymous<T>() && own_member_count<T> != 0 && own_member_count<T> <= most_decomposed &&
    !probed_members<T>::ends_with_empty_array && !requires { std::tuple_size<T>::value; } &&
    have_no_members(probed_bases<T>{}) && !any_may_be_anonymous(typename probed_members<T>::types{});

/// How a member is passed out of a structured binding. No reference binds to a volatile bit-field.
template <class M>
using passed_member = std::conditional_t<std::is_volatile_v<M> && (std::is_integral_v<M> || std::is_enum_v<M>),
                                         std::remove_cv_t<M>, const M&>;

template <class... Members>
struct decomposed {
  using types = type_list<Members...>;
  const volatile void* addresses[sizeof...(Members)];  ///< null for a number, which may be a bit-field
};

struct take_addresses {
  template <class... Members>
  constexpr decomposed<Members...> operator()(passed_member<Members>... members) const {
    return {{std::is_integral_v<Members> || std::is_enum_v<Members>
                 ? nullptr
                 : (const volatile void*)__builtin_addressof(members)...}};
  }
};

template <class T, class Use>
constexpr auto decompose(T& object, const Use& use) {
  return decomposition<own_member_count<std::remove_cv_t<T>>>::apply(object, use);
}

/// Whether `T` can be initialised when the member at `Which` is given a const value, as an rvalue reference cannot.
template <class T, std::size_t Which, class... Members, std::size_t... Index>
constexpr bool takes_const_value(type_list<Members...>, std::index_sequence<Index...>) {
  return requires {
    T{{any_value<std::conditional_t<
        Index != Which, Members, std::conditional_t<std::is_scalar_v<Members>, const Members&&, const Members>>>()}...};
  };
}

template <class T, class... Members, std::size_t... Index>
    auto with_rvalue_references(type_list<Members...> probed, std::index_sequence<Index...> all) -> type_list <
    std::conditional_t<Index<base_count<T> || takes_const_value<T, Index>(decltype(probed){}, decltype(all){}), Members,
                             Members&&>...>;

template <class T>
constexpr auto list_members() {
  using probed = typename probed_members<T>::types;
  using indices = std::make_index_sequence<probed::size>;
  if constexpr (decomposable<T>) {
    return joined<probed_bases<T>, typename decltype(decompose(std::declval<T&>(), take_addresses{}))::types>{};
  } else if constexpr (std::is_standard_layout_v<T> || std::is_copy_constructible_v<T>) {
    return probed{};
  } else if constexpr (takes_const_value<T, probed::size>(probed{}, indices{})) {
    return decltype(with_rvalue_references<T>(probed{}, indices{})){};
  } else {
    return probed{};
  }
}

/// The bases of an aggregate, and then its members. Unless it is `decomposable`, a C array is given as its element
/// type. Unless it is `enumerable`, the list stops short.
template <class T>
using members_of = decltype(list_members<std::remove_cv_t<T>>());

}  // namespace ferry::detail
