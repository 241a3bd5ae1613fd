#include <ferry/detail/bridge/type_fingerprint.hpp>

#include "archive/digest.hpp"
#include "support/text.hpp"

#include <algorithm>

namespace ferry::detail {

void layout_notes::set_name_once(std::string_view name) {
  if (name_.empty()) name_ = tidy_type_name(name);
}

void layout_notes::add(std::uint64_t number) noexcept {
  digest_ = digest_of(std::as_bytes(std::span(&number, 1)), digest_);
}

void layout_notes::add(std::string_view text) noexcept { digest_ = digest_of(std::as_bytes(std::span(text)), digest_); }

void layout_notes::add_class_name(std::string_view name) {
  constexpr std::string_view own_scope = "ferry::detail::";  // which g++ leaves out
  const std::string tidy = tidy_type_name(name.substr(name.starts_with(own_scope) ? own_scope.size() : 0));
  add(tidy.substr(0, tidy.find_first_of("<(")));
}

type_fingerprint::type_fingerprint(layout_notes::writer root) {
  std::vector<layout_notes::writer> writers{root};
  for (std::size_t index = 0; index != writers.size(); ++index) {
    layout_notes& notes = types_.emplace_back();
    writers[index](notes);
    digests_.push_back(notes.digest_);
    for (const layout_notes::writer other : notes.reached_) {
      if (std::ranges::count(writers, other) == 0) writers.push_back(other);
    }
  }
  // Each shared library may have its own copy of a writer.
  std::ranges::sort(digests_);
  digests_.erase(std::unique(digests_.begin(), digests_.end()), digests_.end());
}

const std::string& type_fingerprint::type_missing_from(std::span<const std::uint64_t> others) const noexcept {
  const auto missing = std::find_if(types_.rbegin(), types_.rend(), [&](const layout_notes& type) {
    return std::ranges::count(others, type.digest_) == 0;
  });
  return missing != types_.rend() ? missing->name_ : name();
}

}  // namespace ferry::detail
