// Lets `each(element)` on a described container supply the element rule that its description leaves open.
#pragma once

#include <ferry/detail/describe/binding.hpp>
#include <ferry/detail/describe/rule_types.hpp>
#include <ferry/detail/describe/type_lists.hpp>

#include <type_traits>
#include <utility>

namespace ferry::detail {

// Each overload is for a rule that was given no element rule, and gives it one.

template <class Element>
constexpr each_rule<Element> with_element(nested_rule, const Element& element) {
  return {{}, element};
}

template <class Element>
constexpr counted_rule<counted::array, Element> with_element(one_rule, const Element& element) {
  return {{}, {1}, element};
}

template <counted What, class Element>
  requires(What != counted::bytes)
constexpr counted_rule<What, Element> with_element(const counted_rule<What, nested_rule>& open,
                                                   const Element& element) {
  return {{}, open.size, element};
}

template <class Last, class Element>
constexpr until_rule<Last, Element> with_element(const until_rule<Last, nested_rule>& open, const Element& element) {
  return {{}, open.last, element};
}

template <class Rule, slot_trait Modifier, class Element>
constexpr auto with_element(const modified_rule<Rule, Modifier>& open, const Element& element)
    -> modified_rule<decltype(with_element(open.inner, element)), Modifier> {
  return {{}, with_element(open.inner, element), open.argument};
}

template <class Rule, class Element>
constexpr auto with_element(const from_rule<Rule>& open, const Element& element)
    -> from_rule<decltype(with_element(open.inner, element))> {
  return {{}, with_element(open.inner, element), open.first};
}

template <class Rule, class Element>
constexpr auto with_element(const tagged_rule<Rule>& open, const Element& element)
    -> tagged_rule<decltype(with_element(open.inner, element))> {
  return {{}, open.mask, with_element(open.inner, element)};
}

template <class Rule, class Element>
using rule_with_element = decltype(with_element(std::declval<const Rule&>(), std::declval<const Element&>()));

template <class Held, class... Arguments>
constexpr bool holds_any(type_list<Arguments...>) {
  return any_of(
      {(std::is_same_v<Held, bare<Arguments>> || count_type<Arguments>(template_arguments_of<Held>{}) != 0)...});
}

/// Whether an `M` with that rule, in the description of `T`, leads to the elements of `T`: to objects of a type that is
/// an argument of its template, or else to pointers that lack a rule.
template <class T, class M, class Rule>
constexpr bool leads_to_elements() {
  using held = std::conditional_t<pointer_type<M>, bare<pointee<M>>, innermost<M>>;
  if constexpr (holds_any<held>(template_arguments_of<T>{})) {
    return true;
  } else if constexpr (described<innermost<M>>) {
    return false;
  } else {
    return binding<M, Rule, place<>>::what.problem == mistake::needs_element_rule;
  }
}

template <class T, class M, class Rule, class Element>
concept takes_element = requires { typename rule_with_element<Rule, Element>; } && leads_to_elements<T, M, Rule>();

/// The element rule of `each(element)`, and `nested()` for any other rule.
template <class Rule>
struct element_of_each {
  using type = nested_rule;
};
template <class Element>
struct element_of_each<each_rule<Element>> {
  using type = Element;
};

template <class Rule>
using element_given_by = typename element_of_each<Rule>::type;

}  // namespace ferry::detail
