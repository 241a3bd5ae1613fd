// Pointers to polymorphic classes. This rests on the Itanium C++ ABI: the two words before a vtable pointer's target
// are the distance to the complete object, and that object's type_info.
#pragma once

#include <ferry/detail/bridge/vtables.hpp>
#include <ferry/detail/describe/announce.hpp>
#include <ferry/detail/describe/binding.hpp>
#include <ferry/detail/describe/entries.hpp>
#include <ferry/detail/describe/entry_names.hpp>

#include <cstddef>
#include <cstring>
#include <span>
#include <string_view>
#include <type_traits>
#include <typeinfo>

/// Specialised by FERRY_DERIVED.
template <class Base>
struct ferry_derived {
  using ferry_types = ::ferry::detail::type_list<>;
};

namespace ferry::detail {

/// Whether `test(name)` holds for any member that the description of `T` lists, itself or through FERRY_BASE. The name
/// of a hidden pointer is empty.
template <class T, class Test>
constexpr bool any_listed(const Test& test);

template <class Entry, class Test>
constexpr bool entry_lists(std::type_identity<Entry>, std::string_view name, const Test& test) {
  return !std::is_same_v<Entry, end_of_entries> && test(name);
}

template <rest_kind Rest, class Test>
constexpr bool entry_lists(std::type_identity<rest_entry<Rest>>, std::string_view, const Test&) {
  return false;
}

template <class Base, class Test>
constexpr bool entry_lists(std::type_identity<base_entry<Base>>, std::string_view, const Test& test) {
  return any_listed<Base>(test);
}

template <class T, class Test, class... Entries>
constexpr bool any_entry_lists(type_list<Entries...>, const Test& test) {
  const char* const* name = ::ferry_description<T>::ferry_names;
  for (const bool found : {entry_lists(std::type_identity<Entries>{}, *name++, test)...}) {
    if (found) return true;
  }
  return false;
}

template <class T, class Test>
constexpr bool any_listed([[maybe_unused]] const Test& test) {
  if constexpr (described<T>) {
    return any_entry_lists<T>(entries_of<T>{}, test);
  } else {
    return false;
  }
}

/// A derived class's description is trusted, but it must name the members that its base's names.
template <class Base, class Derived>
constexpr bool forgets_base() {
  return described<Derived> && any_listed<Base>([](std::string_view needed) {
           return !any_listed<Derived>(
               [needed](std::string_view name) { return member_in(name) == member_in(needed); });
         });
}

/// Calls `use(std::type_identity<D>)` with the class, among `T` and those listed below it, that has that type_info.
template <class T, class Use>
bool with_dynamic_type(const std::type_info& type, const Use& use) {
  if constexpr (!std::is_abstract_v<T>) {
    if (type == type_info_of<T>()) return use(std::type_identity<T>{}), true;
  }
  return []<class... Derived>(type_list<Derived...>, [[maybe_unused]] const std::type_info& wanted,
                              [[maybe_unused]] const Use& then) {
    static_assert((std::is_base_of_v<T, Derived> && ...),
                  "ferry: FERRY_DERIVED lists a class that is not derived from its first argument");
    static_assert(!(forgets_base<T, Derived>() || ...),
                  "ferry: a class in FERRY_DERIVED leaves out an entry of its base's; add FERRY_BASE(Base)");
    return ((!std::is_same_v<Derived, T> && with_dynamic_type<Derived>(wanted, then)) || ...);
  }(typename ::ferry_derived<T>::ferry_types{}, type, use);
}

/// The bytes of the complete object that `object` is, or is a base of.
template <class T>
std::span<const std::byte> complete_object_of(const T& object) {
  const auto* first = reinterpret_cast<const std::byte*>(detail::address_of(__builtin_addressof(object)));
  std::size_t size = data_size_of<T>();
  if constexpr (has_vtable<T>) {
    address vtable_pointer = 0;
    std::memcpy(&vtable_pointer, first, sizeof vtable_pointer);
    if (vtable_pointer == 0) return {first, size};  // for the walk to refuse, with a path
    const dynamic_type found = dynamic_type_from(vtable_pointer);
    const auto measure = [&]<class Derived>(std::type_identity<Derived>) { size = data_size_of<Derived>(); };
    if (!with_dynamic_type<bare<T>>(found.type, measure)) refuse_unknown_part(found.type, type_name<bare<T>>());
    first += found.to_complete_object;
  }
  return {first, size};
}

/// The block is the complete object. A pointer to a base that does not start it is a link into it.
template <class Base, class Place>
void follow_polymorphic(visitor& v, const std::byte* slot, const Place& at, slot_trait traits) {
  const address target = v.load(slot);
  const address vtable_pointer = v.vtable_at(slot, target);
  traits |= slot_trait::single | slot_trait::polymorphic;
  if (vtable_pointer == 0) return v.pointer(slot, traits);
  const dynamic_type found = dynamic_type_from(vtable_pointer);
  const bool is_inside = found.to_complete_object != 0;
  if (is_inside) v.pointer(slot, traits);
  const bool known = with_dynamic_type<bare<Base>>(found.type, [&]<class Derived>(std::type_identity<Derived>) {
    follow_block<std::conditional_t<std::is_const_v<Base>, const Derived, Derived>>(
        v, slot, target + static_cast<address>(found.to_complete_object), {1}, nested_rule{}, at,
        is_inside ? slot_trait::single | slot_trait::no_slot : traits);
  });
  if (known) return;
  refuse_unknown_type(v, slot, found.type, type_name<bare<Base>>());
  if (!is_inside) v.pointer(slot, traits);
}

}  // namespace ferry::detail
