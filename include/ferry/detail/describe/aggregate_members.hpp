// Adds an aggregate's members to an `unlisted_table`. What becomes of each is for a treatment to say, which has:
//
//   opens<M>     whether a member of type `M` is replaced by its own members
//   rule<M>      otherwise the stateless rule for it, or `void` to leave it alone
//   strict       whether members must travel as their types say. If not, those that cannot be located are left alone
//   add_numbers  optional: adds the plain members of an opened struct that need an action too
#pragma once

#include <ferry/detail/bridge/unlisted_table.hpp>
#include <ferry/detail/describe/binding.hpp>
#include <ferry/detail/describe/data_size.hpp>
#include <ferry/detail/describe/member_names.hpp>
#include <ferry/detail/describe/names_by_offset.hpp>
#include <ferry/detail/describe/specimen.hpp>

#include <cstddef>
#include <type_traits>
#include <utility>

namespace ferry::detail {

inline const std::byte* bytes_of(const volatile void* object) noexcept {
  return static_cast<const std::byte*>(const_cast<const void*>(object));
}

/// What a member is in memory: a reference is a pointer.
template <class M>
using slot_type = std::conditional_t<std::is_reference_v<M>, std::add_pointer_t<M>, M>;

/// Applies a rule to a member, as one entry of a description. `reads_through_pointers` is that entry's.
template <class M, class MakeRule>
inline void run_entry(visitor& v, const std::byte* slot, const MakeRule& make_rule, bool reads_through_pointers) {
  if (v.staged) {
    using given = std::remove_cvref_t<decltype(make_rule())>;
    using bound = binding<M, given, place<>>;
    constexpr facts what = bound::what;
    // Named, because nvcc 12.9 drops the braces of a list that is passed directly.
    const entry_preview preview{slot,
                                !is_stateless<given>,
                                what.dynamic,
                                needs_no_rule_if_null<M, bound>,
                                reads_through_pointers,
                                what.leads_to_pointers || what.dynamic};
    if (!v.admits(preview)) return;
  }
  visit_member<M>(v, slot, place<>{}, make_rule);
}

template <class Rule>
struct make_stateless {
  Rule operator()() const { return {}; }
};

template <class M, class Rule>
void run_unlisted(visitor& v, const std::byte* slot) {
  run_entry<M>(v, slot, make_stateless<Rule>{}, false);
}

template <class Treatment, class M>
concept has_treated_numbers =
    requires(unlisted_table& table, const M* object) { Treatment::add_numbers(table, object); };

template <class Treatment, class M>
constexpr bool is_treated();

template <class Treatment, class... Members>
constexpr bool any_is_treated(type_list<Members...>) {
  return any_of({is_treated<Treatment, innermost<Members>>()...});
}

template <class Treatment, class M>
constexpr bool is_treated() {
  if constexpr (plain<M>) {
    return false;
  } else if constexpr (Treatment::template opens<M>) {
    return has_treated_numbers<Treatment, M> || any_is_treated<Treatment>(members_of<M>{});
  } else {
    return !std::is_void_v<typename Treatment::template rule<M>>;
  }
}

template <class Treatment, class M>
constexpr facts treated_facts();

template <class Treatment, class... Members>
constexpr facts all_treated_facts(type_list<Members...>) {
  facts all;
  for (const facts one : {facts{}, treated_facts<Treatment, innermost<Members>>()...}) all = all | one;
  return all;
}

template <class Treatment, class M>
constexpr facts treated_facts() {
  if constexpr (!is_treated<Treatment, M>()) {
    return {};
  } else if constexpr (Treatment::template opens<M>) {
    return all_treated_facts<Treatment>(members_of<M>{});
  } else {
    return binding<slot_type<M>, typename Treatment::template rule<M>, place<>>::what;
  }
}

template <class T>
concept has_locatable_members = has_member_names<T> || has_specimen<T>;

/// Declared and never defined, so that the compiler's message carries the type.
template <class T>
struct write_FERRY_DESCRIBE_with_every_member_of;

template <class Treatment, class T>
void add_members(unlisted_table& table, const std::byte* object);

/// The entry of `members_of<T>` at `Index`, which must be treated.
template <class Treatment, class T, std::size_t Index>
consteval aggregate_member describe_member() {
  using declared = type_at<members_of<T>, Index>;
  using element = innermost<declared>;
  constexpr std::size_t elements = elements_in_member<T, Index>();
  aggregate_member member{&tag_of<T>,
                          member_name<T, Index>,
                          Index < base_count<T> ? 0 : Index - base_count<T> + 1,
                          std::is_array_v<declared> || elements > 1 ? elements : 0,
                          size_of_member<element>(),
                          data_size_of<element>(),
                          constant_member<declared> && std::is_class_v<element>};
  if constexpr (Treatment::template opens<element>) {
    member.type = &tag_of<element>;
    member.add_members = &add_members<Treatment, element>;
  } else {
    member.visit = &run_unlisted<slot_type<element>, typename Treatment::template rule<element>>;
  }
  return member;
}

template <class Treatment, class T, std::size_t Index>
inline constexpr aggregate_member treated_member = describe_member<Treatment, T, Index>();

template <class Treatment, class T, std::size_t Index>
void add_base([[maybe_unused]] unlisted_table& table, [[maybe_unused]] const T* object) {
  using base = type_at<members_of<T>, Index>;
  if constexpr (is_treated<Treatment, base>()) {
    table.add(treated_member<Treatment, T, Index>, static_cast<const base*>(object));
  }
}

template <class Treatment, class T, std::size_t... Index>
void add_bases(unlisted_table& table, const T* object, std::index_sequence<Index...>) {
  (add_base<Treatment, T, Index>(table, object), ...);
}

template <class Treatment, class T, std::size_t Index>
void add_member_at(unlisted_table& table, const std::byte* object, std::size_t offset) {
  aggregate_member member = treated_member<Treatment, T, Index>;
  member.name = name_by_offset<T, Index>(object, offset);
  table.add(member, object + offset);
}

/// The indices, in `members_of<T>`, of the members that are treated, without the bases.
template <class Treatment, class T, std::size_t... Index>
auto list_treated(std::index_sequence<Index...>) -> joined<
    std::conditional_t<(Index >= base_count<T> && is_treated<Treatment, innermost<type_at<members_of<T>, Index>>>()),
                       type_list<std::integral_constant<std::size_t, Index>>, type_list<>>...>;

template <class Treatment, class T, class... Index>
void add_own_members(unlisted_table& table, const std::byte* object, type_list<Index...>) {
  // Arrays, not folds: clang limits a fold to 256 terms.
  if constexpr (has_member_names<T>) {
    const auto members = decompose(*reinterpret_cast<const T*>(object), take_addresses{});
    [[maybe_unused]] const bool done[] = {
        (table.add(treated_member<Treatment, T, Index::value>, members.addresses[Index::value - base_count<T>]),
         true)...};
  } else {
    specimen_buffer buffer(tag_of<T>, alignof(T), members_of<T>::size);
    buffer.fill([](specimen_buffer& into) { make_specimen<T>(into, specimen_values<T>{}); });
    [[maybe_unused]] const bool done[] = {
        (add_member_at<Treatment, T, Index::value>(table, object, buffer.offset_of(Index::value)), true)...};
  }
}

template <class Treatment, class T>
void add_members(unlisted_table& table, const std::byte* object) {
  if constexpr (Treatment::strict && !described<T>) {
    if (is_described_in_program<T>) refuse_unseen_description(tag_of<T>);
  }
  if constexpr (base_count<T> != 0) {
    add_bases<Treatment>(table, reinterpret_cast<const T*>(object), std::make_index_sequence<base_count<T>>{});
  }
  if constexpr (has_treated_numbers<Treatment, T>) Treatment::add_numbers(table, reinterpret_cast<const T*>(object));
  using treated = decltype(list_treated<Treatment, T>(std::make_index_sequence<members_of<T>::size>{}));
  if constexpr (treated::size != 0) {
    if constexpr (has_locatable_members<T>) {
      add_own_members<Treatment, T>(table, object, treated{});
    } else if constexpr (Treatment::strict) {
      static_assert(sizeof(write_FERRY_DESCRIBE_with_every_member_of<T>) != 0);
      static_assert(never<T>,
                    "ferry: the members of this struct cannot be located without running a constructor of yours; "
                    "list each that holds a pointer: FERRY_DESCRIBE(Struct, member, (member, rule)...)");
    }
  }
}

/// For `visit_inferred`.
template <class Treatment, class T>
inline constinit inferred_type inferred_with{tag_of<T>, &add_members<Treatment, T>};

}  // namespace ferry::detail
