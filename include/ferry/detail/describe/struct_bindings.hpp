// The binding of `nested()` to a struct, which runs the struct's own description.
#pragma once

#include <ferry/detail/describe/binding.hpp>
#include <ferry/detail/describe/description_check.hpp>
#include <ferry/detail/describe/entries.hpp>
#include <ferry/detail/describe/polymorphic.hpp>
#include <ferry/detail/describe/rest.hpp>

#include <cstddef>
#include <type_traits>
#include <vector>

namespace ferry::detail {

// The object may be misaligned, in a packed struct.
template <class T>
__attribute__((no_sanitize("alignment"))) void visit_described(visitor& v, const std::byte* object) {
  if constexpr (described<T>) {
    if constexpr (entry_count<T> != 0) {
      enclosure self{&tag_of<T>, object, v.enclosing};
      const scoped inside(v.enclosing, &self);
      const T& typed = *reinterpret_cast<const T*>(object);
      ::ferry_description<T>::ferry_entries(typed, entry_runner<T>(v, typed));
    }
  }
}

/// Strikes from `offsets` the pointers that lie in a listed member or base of `self`.
template <class T>
struct strike_listed {
  const T& self;
  std::vector<std::size_t>& offsets;

  template <class... Entries>
  void operator()(const Entries&... entries) const {
    [[maybe_unused]] const bool done[] = {(strike(entries), true)...};
  }

  template <class M, class MakeRule, class OffsetOf>
  void strike(const member_entry<M, MakeRule, OffsetOf>& entry) const {
    strike_range(entry.slot, size_of_member<M>());
  }
  template <class Base>
  void strike(const base_entry<Base>&) const {
    strike_range(static_cast<const Base*>(__builtin_addressof(self)), sizeof(Base));
  }
  template <class Other>
  void strike(const Other&) const {}

  void strike_range(const void* first, std::size_t size) const {
    const std::size_t start = address_of(first) - address_of(__builtin_addressof(self));
    std::erase_if(offsets, [&](std::size_t offset) { return offset - start < size; });
  }
};

template <class T>
template <bool Skip>
void entry_runner<T>::run(const site* at, rest_entry<Skip>) const {
  if constexpr (enumerable<T> && can_make_specimen<T>()) {
    if (!Skip && !visitor_.outlining) return;
    // Never destroyed, so that a mirror may be used from a static object's destructor.
    static const auto& unlisted = *new std::vector<std::size_t>([this] {
      std::vector<std::size_t> offsets = raw_pointer_offsets<T>();
      ::ferry_description<T>::ferry_entries(self_, strike_listed<T>{self_, offsets});
      return offsets;
    }());
    const stepping into(visitor_, at);
    for (const std::size_t offset : unlisted) {
      apply_rule<void*>(visitor_, bytes_of(__builtin_addressof(self_)) + offset, place<>{},
                        std::conditional_t<Skip, skip_rule, keep_rule>{});
    }
  }
}

template <class M, class Place>
constexpr facts nested_facts() {
  if constexpr (pointer_type<M> || std::is_member_function_pointer_v<M>) {
    return fault_if(true, fault::bare_pointer);
  } else if constexpr (std::is_reference_v<M>) {
    return fault_if(true, fault::reference_member);
  } else if constexpr (c_array_type<M>) {
    return fault_if(true, fault::not_flexible);
  } else {
    return described_facts<bare<M>>() | facts{.invalid_if_zero = has_vtable<M>} |
           fault_if(has(Place::modifiers, slot_trait::out) && !plain<M>, fault::out_with_pointers) |
           fault_if(has(Place::modifiers, ~(slot_trait::in | slot_trait::out)), fault::wrong_modifier);
  }
}

/// A const member makes const whatever is part of it, such as the elements of its vectors.
template <class M>
scoped<access_mode> enter_member(visitor& v) {
  return {v.reached_as, v.reached_as | only_if(std::is_const_v<M>, access_mode::read_only)};
}

template <class M, class Place>
struct binding<M, nested_rule, Place> {
  static constexpr facts what = nested_facts<M, Place>();
  static void outline(visitor& v, const std::byte* slot) {
    if constexpr (!plain<M>) {
      const auto inside = enter_member<M>(v);
      if constexpr (has_vtable<M>) {
        if (!visit_vtable_pointers(v, slot, vtable_of<bare<M>>())) return;
      }
      visit_described<bare<M>>(v, slot);
    }
  }
  static void follow(visitor& v, const std::byte* slot, nested_rule, const Place&) { outline(v, slot); }
};

}  // namespace ferry::detail
