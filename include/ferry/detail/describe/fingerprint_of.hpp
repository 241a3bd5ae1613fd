// Finds the types that a root can reach, and notes their layouts. No object is needed, and no rule is run.
//
// A pointer's target counts only if a rule follows it, because other targets may be incomplete in one file and complete
// in the next.
//
// What `custom()` follows is hidden in the body of its callable. So that body is compiled once more, and never run,
// with a `follow` that names a variable for each type that it is given. Those variables link themselves into a list
// when the program starts.
#pragma once

#include <ferry/detail/bridge/type_fingerprint.hpp>
#include <ferry/detail/describe/struct_bindings.hpp>

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>
#include <utility>

namespace ferry::detail {

template <class M, class Rule>
void note_member(layout_notes& notes);

template <class T, class Rule>
void note_class(layout_notes& notes);

/// One member that a `custom` callable may follow.
struct followed_member {
  followed_member(const followed_member*& list, layout_notes::writer write) noexcept
      : note(write), next(std::exchange(list, this)) {}

  layout_notes::writer note;
  const followed_member* next;
};

template <class Callable>
struct listing_follower {
  static inline const followed_member* list = nullptr;

  template <class M, class Rule>
  struct entry {
    static inline const followed_member listed{list, &note_member<M, Rule>};
  };

  template <class M, class Rule>
  void operator()(M&, const Rule&) const {
    static_cast<void>(&entry<M, Rule>::listed);
  }

  template <class M>
  static void compile(const Callable& callable, const M& member) {
    callable(listing_follower{}, member);
  }
};

/// The rule that `Given` is, or that it yields when it is called with enough indices.
template <class Given, class... Indices>
constexpr auto rule_given_by() {
  if constexpr (rule<Given>) {
    return std::type_identity<Given>{};
  } else if constexpr (std::is_invocable_v<const Given&, Indices...>) {
    return std::type_identity<std::remove_cvref_t<std::invoke_result_t<const Given&, Indices...>>>{};
  } else if constexpr (sizeof...(Indices) < 16) {
    return rule_given_by<Given, std::size_t, Indices...>();
  } else {
    return std::type_identity<nested_rule>{};
  }
}

template <class Given>
using given_rule = typename decltype(rule_given_by<Given>())::type;

template <class Rule>
constexpr auto rule_of_elements() {
  if constexpr (requires { &Rule::element; }) {
    return rule_given_by<decltype(Rule::element)>();
  } else {
    return std::type_identity<std::conditional_t<std::is_same_v<Rule, keep_rule>, keep_rule, nested_rule>>{};
  }
}

/// Notes which type `T` is, alike on every compiler. It may be incomplete.
template <class T>
void note_name(layout_notes& notes, std::type_identity<T>) {
  if constexpr (std::is_arithmetic_v<T>) {
    notes.add(std::is_floating_point_v<T> ? "float"
              : std::is_same_v<T, bool>   ? "bool"
              : std::is_signed_v<T>       ? "int"
                                          : "unsigned");
    notes.add(sizeof(T));
  } else if constexpr (std::is_pointer_v<T>) {
    notes.add("*");
    note_name(notes, std::type_identity<bare<std::remove_pointer_t<T>>>{});
  } else if constexpr (std::is_class_v<T> || std::is_union_v<T> || std::is_enum_v<T>) {
    notes.add_class_name(type_name<T>());
    [&]<class... Arguments>(type_list<Arguments...>) {
      (note_name(notes, std::type_identity<bare<Arguments>>{}), ...);
    }(template_arguments_of<T>{});
  }
}

template <class Type, Type Value>
  requires std::is_integral_v<Type> || std::is_enum_v<Type>
void note_name(layout_notes& notes, std::type_identity<std::integral_constant<Type, Value>>) {
  notes.add(static_cast<std::uint64_t>(Value));
}

/// Notes an `M` that the simple rule `Rule` applies to.
template <class M, class Rule>
void note_value(layout_notes& notes) {
  using element_rule = typename decltype(rule_of_elements<Rule>())::type;
  constexpr bool follows =
      !std::is_same_v<Rule, nested_rule> && !std::is_same_v<Rule, keep_rule> && !std::is_same_v<Rule, link_rule>;
  constexpr std::string_view name = type_name<M>();
  if constexpr (c_array_type<M>) {
    note_member<typename c_array<M>::element, element_rule>(notes);
  } else if constexpr (std::is_pointer_v<M>) {
    if constexpr (follows) note_member<std::remove_pointer_t<M>, element_rule>(notes);
  } else if constexpr (std::is_enum_v<M>) {
    note_name(notes, std::type_identity<std::underlying_type_t<M>>{});
  } else if constexpr (!std::is_class_v<M> && !std::is_union_v<M>) {
    // Its name says all.
  } else if constexpr (!described<M> && (name.starts_with("std::") || name.starts_with("cuda::"))) {
    // The elements of every standard container are among its template's arguments.
    if constexpr (!std::is_empty_v<M> && (plain<M> || !std::is_same_v<Rule, keep_rule>)) {
      [&]<class... Arguments>(type_list<Arguments...>) {
        (note_member<std::remove_extent_t<Arguments>, element_rule>(notes), ...);
      }(template_arguments_of<M>{});
    }
  } else if constexpr (described<M> && !std::is_same_v<element_given_by<Rule>, nested_rule>) {
    notes.reach(&note_class<M, Rule>);
  } else {
    notes.reach(&note_class<M, std::conditional_t<std::is_same_v<Rule, keep_rule>, keep_rule, nested_rule>>);
  }
}

template <class M, class Rule>
void note_rule(layout_notes& notes, std::type_identity<Rule>) {
  if constexpr (requires { &Rule::inner; }) {
    note_member<M, decltype(Rule::inner)>(notes);
  } else if constexpr (!std::is_same_v<Rule, skip_rule>) {
    note_value<M, Rule>(notes);
  }
}

template <class M, class Rule, slot_trait Modifier>
void note_rule(layout_notes& notes, std::type_identity<modified_rule<Rule, Modifier>>) {
  notes.add(bits_of(Modifier));
  note_member<M, Rule>(notes);
}

template <class M, class Element>
void note_rule(layout_notes& notes, std::type_identity<counted_rule<counted::bytes, Element>>) {
  notes.add("bytes");
}

template <class M, class T, class Rule>
void note_rule(layout_notes& notes, std::type_identity<as_rule<T, Rule>>) {
  note_member<T*, Rule>(notes);
}

template <class M, class Then, class Otherwise>
void note_rule(layout_notes& notes, std::type_identity<when_rule<Then, Otherwise>>) {
  note_member<M, given_rule<Then>>(notes);
  note_member<M, given_rule<Otherwise>>(notes);
}

template <class M, class Callable>
void note_rule(layout_notes& notes, std::type_identity<custom_rule<Callable>>) {
  using follower = listing_follower<Callable>;
  [[maybe_unused]] const auto compiled = &follower::template compile<M>;
  for (const followed_member* each = follower::list; each != nullptr; each = each->next) notes.reach(each->note);
  note_value<M, keep_rule>(notes);
}

template <class M, class Rule>
void note_member(layout_notes& notes) {
  using value = bare<slot_type<M>>;
  notes.set_name_once(type_name<value>());
  note_name(notes, std::type_identity<value>{});
  notes.add_class_name(type_name<Rule>());
  if constexpr (complete_object<value>) {
    notes.add(sizeof(value));
    notes.add(alignof(value));
  }
  if constexpr (complete_object<value> || c_array_type<value>) note_rule<value>(notes, std::type_identity<Rule>{});
}

template <class T, class Entry>
void note_entry(layout_notes& notes, std::type_identity<Entry>) {
  if constexpr (is_hidden_entry<Entry>) {
    note_member<typename Entry::pointer, rule_from<decltype(Entry::make_rule)>>(notes);
  } else {
    note_name(notes, std::type_identity<Entry>{});
  }
}

template <class T, class M, class MakeRule, class OffsetOf>
void note_entry(layout_notes& notes, std::type_identity<member_entry<M, MakeRule, OffsetOf>>) {
  // `offsetof` cannot reach into a virtual base. Objects with vtables are tied to one build in any case.
  if constexpr (!has_vtable<T> && !std::is_reference_v<M>)
    notes.add(member_entry<M, MakeRule, OffsetOf>::template offset_in<T>());
  note_member<M, rule_from<MakeRule>>(notes);
}

template <class T, class Base>
void note_entry(layout_notes& notes, std::type_identity<base_entry<Base>>) {
  note_member<Base, nested_rule>(notes);
}

/// Whether the entry may give a member of type `M` another rule than `nested()`.
template <class Entry, class M>
inline constexpr bool may_rule = false;
template <class Listed, class MakeRule, class OffsetOf, class M>
inline constexpr bool may_rule<member_entry<Listed, MakeRule, OffsetOf>, M> =
    std::is_same_v<innermost<Listed>, innermost<M>>;
template <rest_kind Rest, class M>
inline constexpr bool may_rule<rest_entry<Rest>, M> = Rest != rest_kind::keep || kind_of<M> != member_kind::holder;

template <class M, class Rule, class... Entries>
void note_enumerated_member(layout_notes& notes, type_list<Entries...>) {
  note_member<M, std::conditional_t<std::disjunction_v<std::bool_constant<may_rule<Entries, M>>...>, keep_rule, Rule>>(
      notes);
}

template <class T, class Rule, class... Members, class... Entries, class... Derived>
void note_parts(layout_notes& notes, type_list<Members...>, [[maybe_unused]] type_list<Entries...> entries,
                type_list<Derived...>) {
  // Arrays, not folds: clang limits a fold to 256 terms.
  [[maybe_unused]] const bool members[] = {true,
                                           (note_enumerated_member<innermost<Members>, Rule>(notes, entries), true)...};
  [[maybe_unused]] const bool listed[] = {true, (note_entry<T>(notes, std::type_identity<Entries>{}), true)...};
  [[maybe_unused]] const bool derived[] = {true, (notes.reach(&note_class<Derived, Rule>), true)...};
}

/// `Rule` is `nested()`, `each(...)` for a described container, or `keep()` for a class that travels as bits whatever
/// its description says.
template <class T, class Rule>
void note_class(layout_notes& notes) {
  notes.set_name_once(type_name<T>());
  note_name(notes, std::type_identity<T>{});
  notes.add(sizeof(T));
  notes.add(alignof(T));
  constexpr auto members = [] {
    if constexpr (aggregate_class<T>) {
      return members_of<T>{};
    } else {
      return type_list<>{};
    }
  }();
  if constexpr (std::is_same_v<Rule, keep_rule>) {
    note_parts<T, Rule>(notes, members, type_list<>{}, type_list<>{});
  } else if constexpr (described<T>) {
    for (const char* name : ::ferry_description<T>::ferry_names) notes.add(name);
    using entries = entries_of<T, element_given_by<Rule>>;
    note_parts<T, nested_rule>(notes, members, entries{}, typename ::ferry_derived<T>::ferry_types{});
  } else {
    note_parts<T, Rule>(notes, members, type_list<>{}, typename ::ferry_derived<T>::ferry_types{});
  }
}

template <class T>
const type_fingerprint& fingerprint_of() {
  static_assert(!std::is_pointer_v<T>, "ferry: a bare pointer cannot be sent; send what it points to");
  // Never destroyed, so that it may be used from a static object's destructor.
  static const auto& made = *new type_fingerprint(&note_member<T, nested_rule>);
  return made;
}

}  // namespace ferry::detail
