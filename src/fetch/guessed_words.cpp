#include "fetch/guessed_words.hpp"

#include <cstdint>

namespace ferry::detail {
namespace {

/// A rule may cast bytes or whole words to a pointer.
bool may_be_cast(const edge& to_numbers, const object_graph& walked) {
  const auto leads_to_words = [&](const view_use& use) {
    return use.entry == to_numbers.entry && use.to->size == sizeof(address);
  };
  return to_numbers.alignment() == 1 ||
         (to_numbers.alignment() == sizeof(address) && std::ranges::any_of(walked.uses, leads_to_words));
}

}  // namespace

std::vector<address> guessed_words::refute_by(const object_graph& walked,
                                              function_ref<bool(const frame&)> is_unfinished) {
  if (standing_.empty()) return {};
  std::ranges::sort(standing_);
  enum class evidence : std::uint8_t { none, number, pointer };
  std::vector<evidence> found(standing_.size());
  const auto note = [&](range bytes, evidence kind) {
    auto word = std::ranges::upper_bound(standing_, bytes.begin - sizeof(address));
    for (; word != standing_.end() && *word < bytes.end; ++word) {
      evidence& known = found[static_cast<std::size_t>(word - standing_.begin())];
      if (kind == evidence::pointer || bytes.contains({*word, *word + sizeof(address)})) known = std::max(known, kind);
    }
  };
  for (std::size_t index = 0; index != walked.frames.size(); ++index) {
    const frame& holder = walked.frames[index];
    if (!holder.holds_root() && !holder.is_spare())
      note(holder.bytes(), is_unfinished(holder) ? evidence::pointer : evidence::number);
    for (const edge& e : holder.all_edges()) {
      if (e.has_slot()) note({e.slot, e.slot + e.slot_size()}, evidence::pointer);
      if (e.has_block() && !has(e.flows, flow::structured) && !may_be_cast(e, walked))
        note(e.bytes(), evidence::number);
    }
  }

  std::vector<address> wrong;
  std::size_t kept = 0;
  for (std::size_t index = 0; index != found.size(); ++index) {
    if (found[index] == evidence::number) {
      wrong.push_back(standing_[index]);
    } else {
      standing_[kept++] = standing_[index];
    }
  }
  standing_.resize(kept);
  refuted_.insert(refuted_.end(), wrong.begin(), wrong.end());
  std::ranges::sort(refuted_);
  return wrong;
}

}  // namespace ferry::detail
