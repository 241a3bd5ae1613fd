// What FERRY_DESCRIBE expands to.
//
// A description is a specialisation of ::ferry_description that inherits the rules' names from a base that is not
// dependent, so they are found before any global name. Its entries sit in a template, which is instantiated only at
// the first use of the type; that is why descriptions may come in any order. The entry list is expanded six times:
// to count it, for the members' names, for the rules' text, for their spelling, for the entries themselves, and for
// messages that name the member.
#pragma once

#include <ferry/detail/describe/entry_names.hpp>
#include <ferry/detail/describe/exposed_members.hpp>
#include <ferry/detail/describe/for_each.hpp>
#include <ferry/detail/describe/member_bindings.hpp>
#include <ferry/detail/describe/pointer_bindings.hpp>
#include <ferry/detail/describe/rule_spelling.hpp>
#include <ferry/detail/describe/struct_bindings.hpp>
#include <ferry/rules.hpp>

#include <cstddef>
#include <type_traits>

#pragma GCC system_header  // offsetof on any struct, and the address of a packed member, would both warn

// clang reports those where the user names the member, which is in no system header.
#if defined(__clang__) && !defined(__NVCC__)
#define FERRY_DETAIL_ALLOW_PACKED                                                                     \
  _Pragma("clang diagnostic push") _Pragma("clang diagnostic ignored \"-Waddress-of-packed-member\"") \
      _Pragma("clang diagnostic ignored \"-Winvalid-offsetof\"")
#define FERRY_DETAIL_END_ALLOW_PACKED _Pragma("clang diagnostic pop")
#else
#define FERRY_DETAIL_ALLOW_PACKED
#define FERRY_DETAIL_END_ALLOW_PACKED
#endif

/// Declared again before each description, which makes another type anywhere but here.
struct ferry_global_scope;

namespace ferry::detail {

struct ferry_vocabulary {
  static constexpr const auto& one = ::ferry::one;
  static constexpr const auto& array = ::ferry::array;
  static constexpr const auto& bytes = ::ferry::bytes;
  static constexpr const auto& c_string = ::ferry::c_string;
  static constexpr const auto& until = ::ferry::until;
  static constexpr const auto& link = ::ferry::link;
  static constexpr const auto& nested = ::ferry::nested;
  static constexpr const auto& each = ::ferry::each;
  static constexpr const auto& trailing = ::ferry::trailing;
  static constexpr const auto& pitched = ::ferry::pitched;
  static constexpr const auto& tagged = ::ferry::tagged;
  static constexpr const auto& when = ::ferry::when;
  static constexpr const auto& skip = ::ferry::skip;
  static constexpr const auto& keep = ::ferry::keep;
  static constexpr const auto& custom = ::ferry::custom;

  template <class T, class Rule>
  static constexpr auto as(Rule inner) {
    return ::ferry::as<T>(inner);
  }

  template <auto Member, class Rule>
  static constexpr auto member_of(Rule inner) {
    return ::ferry::member_of<Member>(inner);
  }

  template <auto... Functions>
  static constexpr auto function() {
    return ::ferry::function<Functions...>();
  }

  template <class T>
  static const T& outer() {
    return *static_cast<const T*>(find_outer(tag_of<std::remove_cv_t<T>>));
  }
};

}  // namespace ferry::detail

// clang-format off
#define FERRY_DETAIL_REQUIRE_GLOBAL_SCOPE(Type)                                                                        \
  struct ferry_global_scope;                                                                                           \
  static_assert(::std::is_same_v<ferry_global_scope, ::ferry_global_scope>, "ferry: " FERRY_DETAIL_TYPE_TEXT(Type)     \
      ": describe it at global scope, outside every namespace, class and function, by its qualified name")

// Ends a macro so that a missing semicolon is reported as that.
#define FERRY_DETAIL_REQUIRE_SEMICOLON static_assert(true)

#define FERRY_DETAIL_DESCRIPTION(Type, name, ...)                                                                      \
  struct ferry_description<FERRY_DETAIL_TYPE(Type)> : ::ferry::detail::ferry_vocabulary {                              \
    using ferry_type = FERRY_DETAIL_TYPE(Type);                                                                        \
    static constexpr ::std::size_t ferry_entry_count =                                                                 \
        0 FERRY_DETAIL_FOR_EACH(FERRY_DETAIL_ENTRY, (FERRY_COUNT, name), __VA_ARGS__);                                 \
    static constexpr const char* ferry_names[ferry_entry_count + 1] = {                                                \
        FERRY_DETAIL_FOR_EACH(FERRY_DETAIL_ENTRY, (FERRY_NAME, name), __VA_ARGS__) ""};                                \
    static constexpr const char* ferry_rules[ferry_entry_count + 1] = {                                                \
        FERRY_DETAIL_FOR_EACH(FERRY_DETAIL_ENTRY, (FERRY_TEXT, name), __VA_ARGS__) ""};                                \
    static_assert(!::ferry::detail::names_a_call(ferry_names), "ferry: " name ": an entry is (member, rule), in that " \
        "order and in parentheses of its own, as in (data, array(self.n))");                                           \
    static_assert(!::ferry::detail::names_self<ferry_type>(ferry_names), "ferry: " name ": an entry names its member " \
        "without self, as in (data, array(self.n))");                                                                  \
    static_assert(!::ferry::detail::names_an_element(ferry_names), "ferry: " name ": an entry names a whole member, "  \
        "not an element; use each() with a callable. For a->b, give a one() and describe the type that it points to"); \
    FERRY_DETAIL_FOR_EACH(FERRY_DETAIL_ENTRY, (FERRY_SPELLING, name), __VA_ARGS__)                                     \
    FERRY_DETAIL_ALLOW_PACKED                                                                                          \
    template <class FerryUse>                                                                                          \
    __attribute__((no_sanitize("alignment")))                                                                          \
    static auto ferry_entries([[maybe_unused]] const ferry_type& self, const FerryUse& ferry_use) {                    \
      return ferry_use(FERRY_DETAIL_FOR_EACH(FERRY_DETAIL_ENTRY, (FERRY_VALUE, name), __VA_ARGS__)                     \
                       ::ferry::detail::end_of_entries{});                                                             \
    }                                                                                                                  \
    FERRY_DETAIL_END_ALLOW_PACKED                                                                                      \
    template <class FerryCheck>                                                                                      \
    static constexpr void ferry_report() {                                                                             \
      FERRY_DETAIL_REFUSE_MISTAKES(FerryCheck::value.what.problem, name)                                             \
      FERRY_DETAIL_FOR_EACH(FERRY_DETAIL_ENTRY, (FERRY_REPORT, name), __VA_ARGS__)                                     \
      static_assert(!FerryCheck::value.lacks_pointer, "ferry: " name " holds a pointer that its description does "   \
          "not list; give every raw pointer an entry, (member, rule), or add FERRY_SKIP_REST");                        \
      static_assert(!FerryCheck::value.lacks_opaque, "ferry: " name " holds a union, or a class whose members "      \
          "cannot be enumerated, that is neither described nor listed; describe that type, or give it a rule");        \
    }                                                                                                                  \
  }

// Sorts an entry into its kind, and calls FERRY_DETAIL_<pass>_<kind>(name, arguments...). The entries that
// are macros, such as FERRY_BASE, have the form ((kind), arguments...). One with anything after its closing parenthesis
// is given the kind STRAY.
#define FERRY_DETAIL_ENTRY(data, entry) FERRY_DETAIL_JOIN(FERRY_DETAIL_ENTRY_, FERRY_DETAIL_FORM(entry))(data, entry)
#define FERRY_DETAIL_ENTRY_FERRY_BARE(data, ...)                                                                       \
  __VA_OPT__(FERRY_DETAIL_EMIT(FERRY_DETAIL_UNWRAP data, FERRY_MEMBER, __VA_ARGS__, nested()))
#define FERRY_DETAIL_ENTRY_FERRY_WRAPPED(data, entry)                                                                  \
  FERRY_DETAIL_LIST(data, FERRY_DETAIL_IF_STRAY(FERRY_DETAIL_DROP entry) FERRY_DETAIL_UNWRAP entry)
#define FERRY_DETAIL_IF_STRAY(...) __VA_OPT__((FERRY_STRAY),)
#define FERRY_DETAIL_DROP(...)
#define FERRY_DETAIL_LIST(...) FERRY_DETAIL_LIST_NOW(__VA_ARGS__)
#define FERRY_DETAIL_LIST_NOW(data, head, ...)                                                                         \
  FERRY_DETAIL_JOIN(FERRY_DETAIL_LIST_, FERRY_DETAIL_FORM(head))(data, head, __VA_ARGS__)
#define FERRY_DETAIL_LIST_FERRY_BARE(data, ...) FERRY_DETAIL_EMIT(FERRY_DETAIL_UNWRAP data, FERRY_MEMBER, __VA_ARGS__)
#define FERRY_DETAIL_LIST_FERRY_WRAPPED(data, kind, ...)                                                               \
  FERRY_DETAIL_EMIT(FERRY_DETAIL_UNWRAP data, FERRY_DETAIL_UNWRAP kind, __VA_ARGS__)
#define FERRY_DETAIL_EMIT(...) FERRY_DETAIL_EMIT_NOW(__VA_ARGS__)
#define FERRY_DETAIL_EMIT_NOW(pass, name, kind, ...) FERRY_DETAIL_##pass##_##kind(name, __VA_ARGS__)

#define FERRY_DETAIL_FERRY_COUNT_FERRY_MEMBER(...) +1
#define FERRY_DETAIL_FERRY_COUNT_FERRY_PARENT(...) +1
#define FERRY_DETAIL_FERRY_COUNT_FERRY_BY_VALUE(...) +1
#define FERRY_DETAIL_FERRY_COUNT_FERRY_EXPOSED(...) +1
#define FERRY_DETAIL_FERRY_COUNT_FERRY_REST(...) +1
#define FERRY_DETAIL_FERRY_COUNT_FERRY_STRAY(name, member, ...)                                                        \
  + [] {                                                                                                               \
    static_assert(false, "ferry: " name ": something follows the entry for " #member "; put a comma between entries, " \
        "and a modifier inside the parentheses, as in (data, array(self.n).in())");                                    \
    return 0U;                                                                                                         \
  }()

#define FERRY_DETAIL_FERRY_NAME_FERRY_MEMBER(name, member, ...) #member,
#define FERRY_DETAIL_FERRY_NAME_FERRY_PARENT(...) "",
#define FERRY_DETAIL_FERRY_NAME_FERRY_BY_VALUE(...) "",
#define FERRY_DETAIL_FERRY_NAME_FERRY_EXPOSED FERRY_DETAIL_FERRY_NAME_FERRY_MEMBER
#define FERRY_DETAIL_FERRY_NAME_FERRY_REST(...) "",
#define FERRY_DETAIL_FERRY_NAME_FERRY_STRAY(...)

#define FERRY_DETAIL_FERRY_TEXT_FERRY_MEMBER(name, member, ...) #__VA_ARGS__,
#define FERRY_DETAIL_FERRY_TEXT_FERRY_PARENT(...) "",
#define FERRY_DETAIL_FERRY_TEXT_FERRY_BY_VALUE FERRY_DETAIL_FERRY_TEXT_FERRY_MEMBER
#define FERRY_DETAIL_FERRY_TEXT_FERRY_EXPOSED FERRY_DETAIL_FERRY_TEXT_FERRY_MEMBER
#define FERRY_DETAIL_FERRY_TEXT_FERRY_REST(...) "",
#define FERRY_DETAIL_FERRY_TEXT_FERRY_STRAY(...)

#define FERRY_DETAIL_FERRY_SPELLING_FERRY_MEMBER(name, member, ...)                                                    \
  static_assert(!::ferry::detail::starts_with_misspelt_rule(#__VA_ARGS__), "ferry: " name ": the rule for " #member    \
      " is misspelt: " #__VA_ARGS__ "; the rules are " FERRY_DETAIL_RULE_NAMES ". Write :: before a function of yours");
#define FERRY_DETAIL_FERRY_SPELLING_FERRY_PARENT(...)
#define FERRY_DETAIL_FERRY_SPELLING_FERRY_BY_VALUE FERRY_DETAIL_FERRY_SPELLING_FERRY_MEMBER
#define FERRY_DETAIL_FERRY_SPELLING_FERRY_EXPOSED FERRY_DETAIL_FERRY_SPELLING_FERRY_MEMBER
#define FERRY_DETAIL_FERRY_SPELLING_FERRY_REST(...)
#define FERRY_DETAIL_FERRY_SPELLING_FERRY_STRAY(...)

#define FERRY_DETAIL_FERRY_VALUE_FERRY_MEMBER(name, member, ...)                                                       \
  ::ferry::detail::make_member_entry<decltype(self.member), decltype((self.member))>(                                  \
      self, (const volatile void*)__builtin_addressof(self.member), [&] { return __VA_ARGS__; },                       \
      []<class FerryOwner>(FerryOwner*) {                                                                              \
        if constexpr (requires { offsetof(FerryOwner, member); }) {                                                    \
          return ::std::integral_constant<::std::size_t, offsetof(FerryOwner, member)>{};                              \
        }                                                                                                              \
      }),
#define FERRY_DETAIL_FERRY_VALUE_FERRY_PARENT(name, ...) ::ferry::detail::base_entry<__VA_ARGS__>{},
#define FERRY_DETAIL_FERRY_VALUE_FERRY_BY_VALUE(name, pointer, ...)                                                     \
  ::ferry::detail::make_hidden_entry<::ferry::detail::is_address_of_member(#pointer)>(                                 \
      [&] { return pointer; }, [&] { return __VA_ARGS__; }),
#define FERRY_DETAIL_FERRY_VALUE_FERRY_EXPOSED(name, member, ...)                                                      \
  ::ferry::detail::make_exposed_entry(self, ::ferry::detail::exposed<ferry_type, #member>(),                           \
      [&] { return __VA_ARGS__; }),
#define FERRY_DETAIL_FERRY_VALUE_FERRY_REST(name, which) ::ferry::detail::rest_entry<which>{},
#define FERRY_DETAIL_FERRY_VALUE_FERRY_STRAY(...)

#define FERRY_DETAIL_FERRY_REPORT_FERRY_MEMBER(name, member, ...)                                                      \
  static_assert(FerryCheck::value.misfit != #member,                                                                 \
                "ferry: " name ": the rule that does not fit is " #member "'s");                                       \
  static_assert(FerryCheck::value.repeated != #member,                                                               \
                "ferry: " name ": " #member " is listed twice; keep one entry");
#define FERRY_DETAIL_FERRY_REPORT_FERRY_PARENT(...)
#define FERRY_DETAIL_FERRY_REPORT_FERRY_BY_VALUE(...)
#define FERRY_DETAIL_FERRY_REPORT_FERRY_EXPOSED FERRY_DETAIL_FERRY_REPORT_FERRY_MEMBER
#define FERRY_DETAIL_FERRY_REPORT_FERRY_REST(...)
#define FERRY_DETAIL_FERRY_REPORT_FERRY_STRAY(...)
// clang-format on
