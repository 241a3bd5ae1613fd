// Searches a rule's text for what may read through a pointer: `->`, a subscript, a unary `*` or `&`, a string, and a
// call or an object of anything unknown. rule_reads.hpp says why.
#pragma once

#include <ferry/detail/bridge/type_name.hpp>

#include <cstddef>
#include <initializer_list>
#include <string_view>

namespace ferry::detail {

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

constexpr bool is_among(std::string_view name, std::initializer_list<std::string_view> names) {
  for (const std::string_view one : names) {
    if (name == one) return true;
  }
  return false;
}

/// Whether an operator after `before` has a left operand. Parentheses with no member in them may be a cast.
constexpr bool ends_with_operand(std::string_view before) {
  if (before.ends_with(')')) {
    return before.substr(before_last_brackets(before, '(', ')').size()).find('.') != std::string_view::npos;
  }
  const std::string_view name = last_name_in(before);
  return before.ends_with(']') ||
         !is_among(name, {"", "return", "else", "not", "and", "or", "xor", "not_eq", "bitand", "bitor", "compl"});
}

constexpr std::string_view before_last_name(std::string_view text) {
  text = without_last_spaces(text);
  return without_last_spaces(text.substr(0, text.size() - last_name_in(text).size()));
}

/// Whether parentheses after `before` are a call of something that may read through its arguments.
constexpr bool ends_with_unknown_function(std::string_view before) {
  if (before.ends_with(')')) return true;
  const std::string_view callee = before.ends_with('>') ? before_last_brackets(before, '<', '>') : before;
  const std::string_view name = last_name_in(callee);
  const std::string_view scope = before_last_name(callee);
  // A modifier follows a rule. The user's own functions may have any name, as in `self.capacity()` and `::bytes(self)`.
  if (scope.ends_with('.')) {
    return !scope.ends_with(").") || scope.ends_with(">().") ||
           !is_among(name, {"in", "out", "scratch", "aligned", "capacity", "from"});
  }
  if (scope.ends_with("::") && !is_among(last_name_in(scope.substr(0, scope.size() - 2)), {"ferry", "std"}))
    return true;
  return !is_among(name, {"",         "array", "one",     "link",   "nested",   "each",   "bytes",  "c_string",
                          "trailing", "when",  "skip",    "keep",   "custom",   "follow", "as",     "outer",
                          "function", "if",    "switch",  "return", "sizeof",   "int",    "size_t", "static_cast",
                          "min",      "max",   "pitched", "tagged", "member_of"});
}

/// Whether an `&` between these texts takes an address, which on a copy compares as on the host only once the copies
/// point to each other. It may also be part of `&&`, a capture, a template's argument or a reference's type.
constexpr bool takes_address(std::string_view before, std::string_view after) {
  return !ends_with_operand(before) && !after.starts_with('&') && !before.ends_with('&') && !before.ends_with('[') &&
         !before.ends_with('<') && !before.ends_with('>');
}

/// Whether braces after `before` make an object, whose code the text does not show, and are not a block.
constexpr bool ends_with_type(std::string_view before) {
  return before.ends_with('>') || !is_among(last_name_in(before), {"", "else", "noexcept", "size_t", "int"});
}

/// What `outer` gives has members of unknown types, so in a rule that uses it `.grid.n` may pass through a reference.
constexpr bool shows_read_through_pointer(std::string_view rule) {
  if (!rule.empty() && rule.find('(') == std::string_view::npos) return true;  // a rule that was made elsewhere
  for (std::size_t at = 0; at != rule.size(); ++at) {
    const char letter = rule[at];
    if (letter == '"') return true;
    if (letter == '{' && ends_with_type(without_last_spaces(rule.substr(0, at)))) return true;
    // A callable that is only named may do anything with its member.
    if (letter == '(' && rule.substr(0, at).ends_with("custom") && !rule.substr(at).starts_with("([")) return true;
    if (letter != '>' && letter != '[' && letter != '*' && letter != '&' && letter != '(' && letter != '.') continue;
    const std::string_view before = without_last_spaces(rule.substr(0, at));
    if (letter == '>'   ? before.ends_with('-')
        : letter == '[' ? ends_with_operand(before) || before.ends_with(')')
        : letter == '&' ? takes_address(before, rule.substr(at + 1))
        : letter == '*' ? !ends_with_operand(before)
        : letter == '.' ? before_last_name(before).ends_with('.') && rule.find("outer") != std::string_view::npos
                        : ends_with_unknown_function(before)) {
      return true;
    }
  }
  return false;
}

/// Whether the rule has `.member`, other than to hand it to `follow`. With `only_whole`, `.member.n` does not count.
constexpr bool uses_member(std::string_view rule, std::string_view member, bool only_whole) {
  for (std::size_t at = 0; !member.empty() && (at = rule.find(member, at)) != std::string_view::npos;) {
    const std::string_view before = without_last_spaces(rule.substr(0, at));
    const std::string_view after = rule.substr(at += member.size());
    if (!before.ends_with('.') || (!after.empty() && is_name_letter(after.front()))) continue;
    if (!(only_whole && after.starts_with('.')) && !(before.ends_with("follow(self.") && after.starts_with(',')))
      return true;
  }
  return false;
}

}  // namespace ferry::detail
