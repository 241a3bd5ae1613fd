// What the entries of a description become, and how each is run against a visitor.
//
// FERRY_DESCRIBE makes a function that passes all its entries to a callable. Calling it runs the description; asking
// for its return type with `list_entries` gives their types, from which verdict.hpp checks it.
#pragma once

#include <ferry/detail/describe/binding.hpp>
#include <ferry/detail/describe/member_bindings.hpp>
#include <ferry/error.hpp>

#include <array>
#include <cstddef>
#include <type_traits>

namespace ferry::detail {

/// `OffsetOf` is a generic lambda, so that `offsetof` is compiled only for the few types that need it.
template <class M, class MakeRule, class OffsetOf>
struct member_entry {
  const std::byte* slot;
  MakeRule make_rule;
};

template <class M, class MakeRule, class OffsetOf>
member_entry<M, MakeRule, OffsetOf> make_member_entry(const volatile void* slot, MakeRule make_rule, OffsetOf) {
  return {static_cast<const std::byte*>(const_cast<const void*>(slot)), make_rule};
}

template <class Base>
struct base_entry {};

/// The rule of a base that is a standard container.
struct make_nested {
  nested_rule operator()() const { return {}; }
};

template <class GetPointer, class MakeRule>
struct hidden_entry {
  using pointer = std::remove_const_t<std::remove_pointer_t<std::decay_t<std::invoke_result_t<GetPointer>>>>*;
  GetPointer get_pointer;
  MakeRule make_rule;
};

template <class GetPointer, class MakeRule>
hidden_entry<GetPointer, MakeRule> make_hidden_entry(GetPointer get_pointer, MakeRule make_rule) {
  return {get_pointer, make_rule};
}

template <bool Skip>
struct rest_entry {};

/// Follows the last entry's comma.
struct end_of_entries {};

struct list_entries {
  template <class... Entries>
  type_list<Entries...> operator()(const Entries&...) const {
    return {};
  }
};

template <class T>
using entries_of = decltype(::ferry_description<T>::ferry_entries(std::declval<const T&>(), list_entries{}));

template <class MakeRule>
using rule_from = std::remove_cvref_t<std::invoke_result_t<const MakeRule&>>;

template <class T>
inline constexpr auto sites_of = [] {
  std::array<site, entry_count<T> + 1> sites{};
  for (std::size_t index = 0; index != sites.size(); ++index) {
    sites[index] = {&tag_of<T>, ::ferry_description<T>::ferry_names[index]};
  }
  return sites;
}();

template <class T>
void visit_described(visitor& v, const std::byte* object);

/// Runs the entries of one `T`.
template <class T>
class entry_runner {
 public:
  entry_runner(visitor& v, const T& self) : visitor_(v), self_(self) {}

  template <class... Entries>
  void operator()(const Entries&... entries) const {
    const site* entry = sites_of<T>.data();
    // An array, not a fold: clang limits a fold to 256 terms.
    [[maybe_unused]] const bool done[] = {(run(entry++, entries), true)...};
  }

 private:
  template <class M, class MakeRule, class OffsetOf>
  void run(const site* at, const member_entry<M, MakeRule, OffsetOf>& entry) const {
    const stepping into(visitor_, at);
    if (visitor_.staged) {
      constexpr facts what = binding<M, rule_from<MakeRule>, place<>>::what;
      constexpr bool has_expression = !is_stateless<rule_from<MakeRule>>;
      // Named, because nvcc 12.9 drops the braces of a list that is passed directly.
      const entry_preview preview{entry.slot, has_expression, what.dynamic, pointer_type<M> && !what.eager,
                                  reads_through_pointers(at)};
      if (!visitor_.admits(preview)) return;
    }
    visit_member<M>(visitor_, entry.slot, place<>{}, entry.make_rule);
  }

  template <class Base>
  void run([[maybe_unused]] const site* at, base_entry<Base>) const {
    if constexpr (std::is_base_of_v<Base, T> && (described<Base> || !plain<Base>)) {
      // A C-style cast is the one that reaches a private base.
      const std::byte* base = bytes_of((const Base*)__builtin_addressof(self_));  // NOLINT
      if constexpr (container<Base>) {
        run(at, member_entry<Base, make_nested, void>{base, {}});
      } else {
        const stepping into(visitor_, at);
        visit_described<Base>(visitor_, base);
      }
    }
  }

  template <class GetPointer, class MakeRule>
  void run(const site* at, const hidden_entry<GetPointer, MakeRule>& entry) const {
    const std::span<const std::byte> object(bytes_of(__builtin_addressof(self_)), sizeof(T));
    if (!visitor_.wants(object.data(), object.size())) return;
    const stepping into(visitor_, at);
    if (visitor_.staged && !visitor_.admits({object.data(), true, true, false, reads_through_pointers(at)})) return;
    const address value = address_of(entry.get_pointer());
    if (value == 0) return;
    const bool found = for_each_word_equal(object, alignof(T) < sizeof value ? 1 : sizeof value, value, [&](auto slot) {
      visit_member<typename hidden_entry<GetPointer, MakeRule>::pointer>(visitor_, slot, place<>{}, entry.make_rule);
    });
    if (!found) {
      visitor_.refuse(object.data(), errc::bad_pointer,
                      "no word of the object holds the pointer that FERRY_HIDDEN names; name the one that it stores");
    }
  }

  template <bool Skip>
  void run(const site* at, rest_entry<Skip>) const;

  void run(const site*, end_of_entries) const {}

  static bool reads_through_pointers(const site* at) {
    return ::ferry_description<T>::ferry_reads_through_pointers[at - sites_of<T>.data()];
  }

  static const std::byte* bytes_of(const void* object) { return static_cast<const std::byte*>(object); }

  visitor& visitor_;
  const T& self_;
};

}  // namespace ferry::detail
