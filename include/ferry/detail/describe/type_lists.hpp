// Operations on lists of types. An aggregate may have hundreds of members, so none of them recurses or folds over
// single elements: nvcc limits recursion to 200 levels, and clang a fold to 256 terms.
#pragma once

#include <ferry/detail/bridge/types.hpp>

#include <cstddef>
#include <initializer_list>
#include <type_traits>
#include <utility>

namespace ferry::detail {

constexpr bool all_of(std::initializer_list<bool> conditions) {
  for (const bool holds : conditions) {
    if (!holds) return false;
  }
  return true;
}

constexpr bool any_of(std::initializer_list<bool> conditions) {
  for (const bool holds : conditions) {
    if (holds) return true;
  }
  return false;
}

constexpr int count_true(std::initializer_list<bool> conditions) {
  int count = 0;
  for (const bool holds : conditions) count += holds ? 1 : 0;
  return count;
}

/// The index of the first that holds, or their number.
constexpr std::size_t first_true(std::initializer_list<bool> conditions) {
  std::size_t index = 0;
  while (index != conditions.size() && !conditions.begin()[index]) ++index;
  return index;
}

template <class T, class... Types>
constexpr int count_type(type_list<Types...>) {
  return count_true({std::is_same_v<T, Types>...});
}

template <class T, class... Types>
constexpr std::size_t index_of(type_list<Types...>) {
  return first_true({std::is_same_v<T, Types>...});
}

template <class... Lists>
struct join_lists {
  using type = type_list<>;
};
template <class... A>
struct join_lists<type_list<A...>> {
  using type = type_list<A...>;
};
template <class... A, class... B, class... Rest>
struct join_lists<type_list<A...>, type_list<B...>, Rest...> : join_lists<type_list<A..., B...>, Rest...> {};
template <class... A, class... B, class... C, class... D, class... E, class... F, class... G, class... H, class... Rest>
struct join_lists<type_list<A...>, type_list<B...>, type_list<C...>, type_list<D...>, type_list<E...>, type_list<F...>,
                  type_list<G...>, type_list<H...>, Rest...>
    : join_lists<type_list<A..., B..., C..., D..., E..., F..., G..., H...>, Rest...> {};

template <class... Lists>
using joined = typename join_lists<Lists...>::type;

template <std::size_t Index, class T>
struct indexed_type {
  using type = T;
};

template <class List, class Indices = std::make_index_sequence<List::size>>
struct indexed_types;
template <class... Ts, std::size_t... Index>
struct indexed_types<type_list<Ts...>, std::index_sequence<Index...>> : indexed_type<Index, Ts>... {};

template <std::size_t Index, class T>
indexed_type<Index, T> pick_type(const indexed_type<Index, T>*);

template <class List, std::size_t Index>
using type_at = typename decltype(pick_type<Index>(static_cast<indexed_types<List>*>(nullptr)))::type;

template <class List, std::size_t First, std::size_t... Index>
type_list<type_at<List, First + Index>...> pick_types(std::index_sequence<Index...>);

/// The types from `First` up to, but without, `Last`.
template <class List, std::size_t First, std::size_t Last = List::size>
using sublist = decltype(pick_types<List, First>(std::make_index_sequence<Last - First>{}));

template <class T, std::size_t... Index>
type_list<typename indexed_type<0 * Index, T>::type...> repeat_type(std::index_sequence<Index...>);

template <class T, std::size_t Times>
using repeated = decltype(repeat_type<T>(std::make_index_sequence<Times>{}));

/// The arguments of a class template, with each value as an `integral_constant`.
template <class... Types, template <class...> class Template>
type_list<Types...> template_arguments(std::type_identity<Template<Types...>>);
template <class Type, auto First, auto... Rest, template <class, auto...> class Template>
type_list<Type, std::integral_constant<decltype(First), First>, std::integral_constant<decltype(Rest), Rest>...>
    template_arguments(std::type_identity<Template<Type, First, Rest...>>);
template <auto... Values, template <auto...> class Template>
type_list<std::integral_constant<decltype(Values), Values>...> template_arguments(
    std::type_identity<Template<Values...>>);
template <class T>
type_list<> template_arguments(std::type_identity<T>);

template <class T>
using template_arguments_of = decltype(template_arguments(std::type_identity<T>{}));

}  // namespace ferry::detail
