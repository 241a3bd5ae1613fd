// Runs a description against a visitor: its entries, and then what it does with all that they do not list.
#pragma once

#include <ferry/detail/bridge/unlisted_table.hpp>
#include <ferry/detail/describe/aggregate_members.hpp>
#include <ferry/detail/describe/description_check.hpp>
#include <ferry/detail/describe/entries.hpp>
#include <ferry/detail/describe/padding.hpp>
#include <ferry/error.hpp>

#include <array>
#include <cstddef>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

namespace ferry::detail {

template <class T>
std::span<const listed_member> listed_members();

template <class T, class Entry>
constexpr listed_member list_member([[maybe_unused]] const char* name) {
  if constexpr (is_member_entry<Entry>) {
    using member = bare<typename Entry::member>;
    using target = bare<std::remove_pointer_t<member>>;
    if constexpr (std::is_object_v<target>) {
      constexpr std::size_t offset = Entry::template offset_in<T>();
      return {offset != no_offset ? name : "", offset, pointer_type<member>, &listed_members<target>};
    }
  }
  return {"", 0, false, nullptr};
}

template <class T, class... Entries>
std::span<const listed_member> listed_members_of(type_list<Entries...>) {
  static constexpr auto all = [] {
    std::size_t index = 0;
    return std::array<listed_member, sizeof...(Entries)>{list_member<T, Entries>(entry_name<T>(index++))...};
  }();
  return all;
}

template <class T>
std::span<const listed_member> listed_members() {
  if constexpr (described<T> && complete_object<T>) {
    // Any other type may have a virtual base, for which nvcc's `offsetof` is an error.
    if constexpr (std::is_standard_layout_v<T> || std::is_trivially_copyable_v<T>)
      return listed_members_of<T>(entries_of<T>{});
  }
  return {};
}

template <class T>
constexpr bool has_pointer_rules() {
  if constexpr (described<T>) {
    for (const bool reads : pointer_rules_of<T>) {
      if (reads) return true;
    }
  }
  return false;
}

template <class T>
inline constexpr auto sites_of = [] {
  std::array<site, entry_count<T> + 1> sites{};
  for (std::size_t index = 0; index != sites.size(); ++index) {
    sites[index] = {&tag_of<T>, entry_name<T>(index)};
    if constexpr (has_pointer_rules<T>()) {
      if (pointer_rules_of<T>[index]) sites[index].rule = ::ferry_description<T>::ferry_rules[index];
      sites[index].members = &listed_members<T>;
    }
  }
  return sites;
}();

/// A C-style cast is the one that reaches a private base.
template <class Base, class T>
const Base& base_of(const T& object) {
  return *(const Base*)__builtin_addressof(object);  // NOLINT
}

/// Tells a table which bytes the entries of `T` list.
template <class T>
struct mark_entries {
  template <class... Entries>
  void operator()(const Entries&... entries) const {
    [[maybe_unused]] const bool done[] = {(mark(entries), true)...};
  }

  template <class M, class MakeRule, class OffsetOf>
  void mark(const member_entry<M, MakeRule, OffsetOf>& entry) const {
    table.mark_listed(entry.slot, data_size_of<M>());
  }
  template <class Base>
  void mark(base_entry<Base>) const {
    if constexpr (std::is_base_of_v<Base, T>) {
      const Base& base = detail::base_of<Base>(self);
      table.mark_listed(__builtin_addressof(base), non_virtual_size<Base>());
      // Its virtual bases lie outside those bytes.
      if constexpr (has_vtable<Base>) use_entries(base, mark_entries<Base>{table, base}, nested_rule{});
    }
  }
  template <class Other>
  void mark(const Other&) const {}

  unlisted_table& table;
  const T& self;
};

template <class T, class Element>
void visit_described(visitor& v, const std::byte* object, const complete_object_ref& whole, const Element& element);

template <class T, class Element>
class entry_runner {
 public:
  entry_runner(visitor& v, const T& self, const complete_object_ref& whole) : visitor_(v), self_(self), whole_(whole) {}

  template <class... Entries>
  void operator()(const Entries&... entries) const {
    const site* entry = sites_of<T>.data();
    // An array, not a fold: clang limits a fold to 256 terms.
    [[maybe_unused]] const bool done[] = {(run(entry++, entries), true)...};
    if constexpr (always_runs_table()) run_table(entries...);
  }

  /// Whether all that is left after the entries is to report a class's unlisted bytes, which only an outline wants.
  static constexpr bool reports_apart() { return check.trusted && !always_runs_table(); }

  /// It makes the entries anew, so that the common path need not keep them.
  [[gnu::noinline]] static void report_unlisted(visitor& v, const T& self, complete_object_ref whole,
                                                const Element& element) {
    use_entries(self, [&](const auto&... entries) { entry_runner(v, self, whole).run_table(entries...); }, element);
  }

 private:
  using entry_types = entries_of<T, Element>;
  static constexpr description_check check = check_of<T, Element>::value;
  static constexpr rest_kind rest_given = rest_in(entry_types{});

  static constexpr bool always_runs_table() { return treats_members() || rest_given == rest_kind::nothing; }

  static constexpr bool treats_members() {
    if constexpr (enumerable<T> && rest_given != rest_kind::nothing) {
      return any_is_treated<typename member_coverage<T, entry_types>::treatment>(members_of<T>{});
    } else {
      return false;
    }
  }

  template <class M, class MakeRule, class OffsetOf>
  void run(const site* at, const member_entry<M, MakeRule, OffsetOf>& entry) const {
    const stepping into(visitor_, at);
    if constexpr (!has_vtable<T> && !may_hide_vtable<T>) {
      if (address_of(entry.slot) - address_of(object()) > sizeof(T))
        return visitor_.refuse(object(), errc::unsupported, "it is static or behind a reference; remove its entry");
    }
    run_entry<slot_type<M>>(visitor_, entry.slot, entry.make_rule, has_pointer_rule(at));
  }

  template <class Base>
  void run([[maybe_unused]] const site* at, base_entry<Base>) const {
    if constexpr (std::is_base_of_v<Base, T> && !plain<Base>) {
      const std::byte* base = detail::bytes_of(__builtin_addressof(detail::base_of<Base>(self_)));
      const stepping into(visitor_, at);
      if constexpr (container<Base>) {
        run_unlisted<Base, nested_rule>(visitor_, base);
      } else {
        visit_described<Base>(visitor_, base, {whole_.first, whole_.vtable, true}, nested_rule{});
      }
    }
  }

  template <bool IsReference, class GetPointer, class MakeRule>
  void run(const site* at, const hidden_entry<IsReference, GetPointer, MakeRule>& entry) const {
    using pointer = typename hidden_entry<IsReference, GetPointer, MakeRule>::pointer;
    if (!visitor_.wants(object(), sizeof(T))) return;
    const stepping into(visitor_, at);
    constexpr facts what = binding<pointer, rule_from<MakeRule>, place<>>::what;
    if (!admits_hidden(has_pointer_rule(at), what.leads_to_pointers || what.dynamic)) return;
    const bool found = for_each_hidden_word(
        entry, [&](const std::byte* slot) { visit_member<pointer>(visitor_, slot, place<>{}, entry.make_rule); });
    if (!found) {
      visitor_.refuse(object(), errc::bad_pointer,
                      "no word of the object holds the pointer that FERRY_HIDDEN names; name the one that it stores");
    }
  }

  template <rest_kind Rest>
  void run(const site*, rest_entry<Rest>) const {}
  void run(const site*, end_of_entries) const {}

  [[nodiscard]] bool admits_hidden(bool reads_through, bool leads_to_pointers) const {
    const entry_preview preview{object(), true, true, false, reads_through, leads_to_pointers};
    return !visitor_.staged || visitor_.admits(preview);
  }

  /// False if the entry names a pointer that is not null, and no word holds it.
  template <class Entry, class Use>
  bool for_each_hidden_word([[maybe_unused]] const Entry& entry, [[maybe_unused]] const Use& use) const {
    if constexpr (is_hidden_entry<Entry>) {
      const address value = detail::address_of(entry.get_pointer());
      return value == 0 ||
             for_each_word_equal({object(), sizeof(T)}, alignof(T) < sizeof value ? 1 : sizeof value, value, use);
    } else {
      return true;
    }
  }

  template <class... Entries>
  void run_table(const Entries&... entries) const {
    if constexpr (count_hidden(entry_types{}) != 0 &&
                  (rest_given == rest_kind::skip || rest_given == rest_kind::nothing)) {
      // What is blanked depends on where the hidden pointers are.
      const stepping into(visitor_, &sites_of<T>.back());
      if (!visitor_.wants(object(), sizeof(T)) || !admits_hidden(check.what.reads_through_pointers, false)) return;
      std::vector<const std::byte*> hidden;
      const auto note = [&](const std::byte* slot) { hidden.push_back(slot); };
      [[maybe_unused]] const bool found[] = {for_each_hidden_word(entries, note)...};
      table(entries...).visit(visitor_, object(), hidden);
    } else {
      table(entries...).visit(visitor_, object());
    }
  }

  /// The tables are never destroyed, so that a mirror may be used from a static object's destructor.
  template <class... Entries>
  const unlisted_table& table(const Entries&... entries) const {
    if constexpr (has_vtable<T> && !std::is_final_v<T>) {
      if (whole_.is_derived) {
        static const unlisted_table& as_base = make_table(non_virtual_size<T>(), entries...);
        return as_base;
      }
    }
    static const unlisted_table& complete = make_table(type_facts_of<T, each_rule<Element>>().data_size, entries...);
    return complete;
  }

  template <class... Entries>
  const unlisted_table& make_table(std::size_t size, const Entries&... entries) const {
    unlisted_table made(tag_of<T>, object(), size);
    mark_entries<T>{made, self_}(entries...);
    made.mark_vtable_pointers(whole_);
    if constexpr (rest_given == rest_kind::nothing) made.blank_the_rest();
    if constexpr (check.trusted) made.expect_report();
    if constexpr (treats_members()) add_members<typename member_coverage<T, entry_types>::treatment, T>(made, object());
    if constexpr (check.trusted) {
      if constexpr (has_known_padding<T> && check.extent == no_offset) mark_padding<T>(made);
      made.report_the_rest(rest_given == rest_kind::keep || entry_types::size == 1, alignof(T));
    }
    return *new unlisted_table(std::move(made));
  }

  static bool has_pointer_rule(const site* at) { return *at->rule != '\0'; }

  [[nodiscard]] const std::byte* object() const { return detail::bytes_of(__builtin_addressof(self_)); }

  visitor& visitor_;
  const T& self_;
  const complete_object_ref& whole_;
};

// The object may be misaligned, in a packed struct.
template <class T, class Element>
__attribute__((no_sanitize("alignment"))) inline void visit_described([[maybe_unused]] visitor& v,
                                                                      [[maybe_unused]] const std::byte* object,
                                                                      [[maybe_unused]] const complete_object_ref& whole,
                                                                      [[maybe_unused]] const Element& element) {
  if constexpr (described<T>) {
    enclosure self{&tag_of<T>, object, v.enclosing};
    const scoped inside(v.enclosing, &self);
    const T& typed = *reinterpret_cast<const T*>(object);
    using runner = entry_runner<T, Element>;
    use_entries(typed, runner(v, typed, whole), element);
    if constexpr (runner::reports_apart()) {
      if (v.outlining) runner::report_unlisted(v, typed, whole, element);
    }
  } else if constexpr (kind_of<T> == member_kind::aggregate) {
    visit_inferred(v, object, inferred_with<inferred_treatment, T>);
  }
}

}  // namespace ferry::detail
