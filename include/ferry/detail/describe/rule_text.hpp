// Tells from a rule's text whether it may read through a pointer.
//
// `pull` and `fetch` run rules on copies. Most rules, such as `array(self.n)`, read only `self` and `outer`, and then
// nothing else need be copied first. The compiler cannot be asked what an expression reads, so the text is searched for
// `->`, a subscript, a unary `*` or `&`, and a call of anything unknown. A false alarm costs only time.
#pragma once

#include <cstddef>
#include <string_view>

namespace ferry::detail {

constexpr bool is_name_letter(char letter) {
  return letter == '_' || (letter >= '0' && letter <= '9') || ((letter | 32) >= 'a' && (letter | 32) <= 'z');
}

constexpr std::string_view without_last_spaces(std::string_view text) {
  while (text.ends_with(' ')) text.remove_suffix(1);
  return text;
}

constexpr std::string_view last_name_in(std::string_view text) {
  text = without_last_spaces(text);
  std::size_t start = text.size();
  while (start != 0 && is_name_letter(text[start - 1])) --start;
  return text.substr(start);
}

/// `text` without the brackets that it ends with, and what they enclose.
constexpr std::string_view before_last_brackets(std::string_view text, char open, char close) {
  for (int depth = 0; !text.empty();) {
    depth += text.back() == close ? 1 : text.back() == open ? -1 : 0;
    text.remove_suffix(1);
    if (depth == 0) break;
  }
  return text;
}

/// Whether an operator after `before` has a left operand. Parentheses with no member in them may be a cast.
constexpr bool ends_with_operand(std::string_view before) {
  if (before.ends_with(')')) {
    return before.substr(before_last_brackets(before, '(', ')').size()).find('.') != std::string_view::npos;
  }
  const std::string_view name = last_name_in(before);
  return before.ends_with(']') || (!name.empty() && name != "return" && name != "else");
}

/// Whether parentheses after `before` are a call of something that may read through its arguments.
constexpr bool ends_with_unknown_function(std::string_view before) {
  if (before.ends_with(')')) return true;
  const std::string_view name = last_name_in(before.ends_with('>') ? before_last_brackets(before, '<', '>') : before);
  for (const std::string_view known :
       {"",         "array",       "one",  "link",   "nested", "each",    "bytes",  "c_string", "trailing",
        "when",     "skip",        "keep", "custom", "follow", "as",      "outer",  "function", "in",
        "out",      "scratch",     "if",   "switch", "return", "sizeof",  "int",    "size_t",   "aligned",
        "capacity", "static_cast", "min",  "max",    "from",   "pitched", "tagged", "member_of"}) {
    if (name == known) return false;
  }
  return true;
}

/// Whether an `&` between these texts takes an address, which on a copy compares as on the host only once the copies
/// point to each other. It may also be part of `&&`, a capture, a template's argument or a reference's type.
constexpr bool takes_address(std::string_view before, std::string_view after) {
  return !ends_with_operand(before) && !after.starts_with('&') && !before.ends_with('&') && !before.ends_with('[') &&
         !before.ends_with('<') && !before.ends_with('>');
}

constexpr bool may_read_through_pointers(std::string_view rule) {
  for (std::size_t at = 0; at != rule.size(); ++at) {
    const char letter = rule[at];
    if (letter != '>' && letter != '[' && letter != '*' && letter != '&' && letter != '(') continue;
    const std::string_view before = without_last_spaces(rule.substr(0, at));
    if (letter == '>'   ? before.ends_with('-')
        : letter == '[' ? ends_with_operand(before) || before.ends_with(')')
        : letter == '&' ? takes_address(before, rule.substr(at + 1))
        : letter == '*' ? !ends_with_operand(before)
                        : ends_with_unknown_function(before)) {
      return true;
    }
  }
  return false;
}

}  // namespace ferry::detail
