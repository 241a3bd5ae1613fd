#include "fetch/pointer_chains.hpp"

#include <algorithm>
#include <array>
#include <string_view>

namespace ferry::detail {
namespace {

/// Removes `start` from the text if it starts so.
bool consume(std::string_view& text, std::string_view start) {
  return text.starts_with(start) && (text.remove_prefix(start.size()), true);
}

/// Whether what follows that text may go unevaluated, or may only have its address taken.
bool may_skip_what_follows(std::string_view text) {
  const auto has_word = [&](const char* word) { return text.find(word) != std::string_view::npos; };
  return text.find_first_of("?&|{\"") != std::string_view::npos ||
         std::ranges::any_of(std::array{" and", " or", "sizeof", "alignof", "addressof", "decltype"}, has_word);
}

/// Reads members that lie in `object`, as in `a.b`, and returns the last if it is a pointer. `object` becomes its slot.
const listed_member* read_pointer(std::string_view& text, std::span<const listed_member> members,
                                  const std::byte*& object, std::string& path) {
  const auto found = std::ranges::find_if(members, [&](const listed_member& member) {
    std::string_view rest = text;
    return *member.name != '\0' && consume(rest, member.name) && !rest.empty() && !is_name_letter(rest.front());
  });
  if (found == members.end()) return nullptr;
  consume(text, found->name);
  object += found->offset;
  path += (path.empty() ? "" : ".") + std::string(found->name);
  if (found->is_pointer) return &*found;
  return consume(text, ".") ? read_pointer(text, found->inner(), object, path) : nullptr;
}

}  // namespace

std::optional<broken_chain> find_broken_chain(const site& entry, const std::byte* self,
                                              function_ref<std::optional<refusal>(const std::byte* slot)> check) {
  if (*entry.member == '\0') return std::nullopt;  // a hidden pointer's rule does not run if it is null
  std::string_view text = entry.rule;
  // With `from`, a pointer may lie outside its array.
  const bool checks_subscripts = text.find("from(") == std::string_view::npos;
  bool is_in_branch = false;
  for (std::size_t start = 0; (start = text.find("self.")) != std::string_view::npos;) {
    const std::string_view before = text.substr(0, start);
    if (may_skip_what_follows(before) || (is_in_branch && before.find(':') != std::string_view::npos)) break;
    if (!before.empty() && (is_name_letter(before.back()) || before.ends_with('.') || before.ends_with("->"))) break;
    text.remove_prefix(start);
    consume(text, "self.");

    const std::byte* slot = self;
    std::string path;
    for (const listed_member* pointer = read_pointer(text, entry.members(), slot, path); pointer != nullptr;) {
      const bool goes_on = consume(text, "->");
      if (goes_on || (text.starts_with('[') && checks_subscripts) || before.ends_with("(*")) {
        if (std::optional<refusal> why = check(slot)) return broken_chain{std::move(path), std::move(*why)};
      } else if (before.empty() || before.ends_with('(')) {
        consume(text, " != nullptr");
        is_in_branch |= text.starts_with(" ? ");
        if ((consume(text, " && ") || consume(text, " ? ")) && load_word(slot) == 0) return std::nullopt;
      }
      if (!goes_on) break;
      slot = bytes_at(load_word(slot));
      pointer = read_pointer(text, pointer->inner(), slot, path);
    }
  }
  return std::nullopt;
}

}  // namespace ferry::detail
