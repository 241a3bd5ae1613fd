// Tells from a rule's text that its name is misspelt, so that the first error can name the type and the cure.
//
// C++ cannot ask whether a name is declared, and an entry may call a function of the user's that returns a rule. So
// only a slip of the fingers counts, and the compiler reports any other unknown name.
#pragma once

#include <ferry/detail/describe/rule_text.hpp>

#include <cstddef>
#include <string_view>

#define FERRY_DETAIL_RULE_NAMES                                                                                      \
  "array, one, nested, link, skip, each, c_string, bytes, when, keep, until, trailing, pitched, tagged, member_of, " \
  "as, function, custom"

namespace ferry::detail {

constexpr bool same_but_for_case(char one, char other) { return (one | 32) == (other | 32); }

/// Whether `given` is `meant` with other capitals, two letters swapped, one left out or one doubled. In a long name one
/// may also be wrong or added; in a short one that makes other words.
constexpr bool is_slip_for(std::string_view given, std::string_view meant) {
  const bool is_long = meant.size() > 4;
  char before = 0;
  while (!given.empty() && !meant.empty() && same_but_for_case(given.front(), meant.front())) {
    before = given.front();
    given.remove_prefix(1), meant.remove_prefix(1);
  }
  while (!given.empty() && !meant.empty() && same_but_for_case(given.back(), meant.back())) {
    given.remove_suffix(1), meant.remove_suffix(1);
  }
  if (given.size() == 2 && meant.size() == 2) return given[0] == meant[1] && given[1] == meant[0];
  if (given.size() > 1 || meant.size() > 1) return false;
  if (given.empty()) return true;
  const bool is_digit = given[0] >= '0' && given[0] <= '9';
  return !is_digit && (is_long || (meant.empty() && given[0] == before));
}

constexpr bool starts_with_misspelt_rule(const char* rule) {
  std::size_t length = 0;
  while (is_name_letter(rule[length])) ++length;
  if (length == 0 || (rule[length] != '(' && rule[length] != '<')) return false;
  const std::string_view given(rule, length);
  bool is_slip = false;
  for (const char* next = FERRY_DETAIL_RULE_NAMES ", "; *next != 0;) {
    const char* const first = next;
    while (*next != ',') ++next;
    const std::string_view name(first, static_cast<std::size_t>(next - first));
    if (given == name) return false;
    is_slip = is_slip || is_slip_for(given, name);
    next += 2;
  }
  return is_slip;
}

}  // namespace ferry::detail
