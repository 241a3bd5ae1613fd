#include "mirror/unlisted_words.hpp"

#include "mirror/future_host.hpp"
#include "support/parallel.hpp"
#include "support/text.hpp"
#include "walk/slot_visitor.hpp"

#include <cxxabi.h>

#include <algorithm>
#include <cstring>
#include <mutex>
#include <typeinfo>
#include <utility>

namespace ferry::detail {
namespace {

/// Calls `use(word)` for the bytes of each word that overlaps `piece`.
template <class Use>
void for_each_word_in(range piece, const Use& use) {
  for (address at = piece.begin; at < piece.end; at = align_up(at + 1, sizeof(address)))
    use(piece & range{at, align_up(at + 1, sizeof(address))});
}

bool is_readable(range bytes, const mapping_probe& mappings) {
  constexpr range possible{64 * kib, address{1} << 56U};
  return possible.contains(bytes.begin) && mappings.accessible(bytes, access::read).contains(bytes);
}

/// The end of a container may lie just past a mapping, but then its start is a suspect too.
bool holds_host_address(range word, const mapping_probe& mappings) {
  if (word.size() != sizeof(address)) return false;
  const address value = load_word(bytes_at(word.begin));
  return is_readable({value, value + 1}, mappings);
}

/// The word before a vtable pointer's target leads to a type_info of a class, which has one of three vtables itself.
__attribute__((no_sanitize("address"))) bool is_vtable_pointer(address value, const mapping_probe& mappings) {
  struct alone {};
  struct other {};
  struct with_base : alone {};
  struct with_bases : alone, other {};
  const auto word_at = [&](address where) __attribute__((no_sanitize("address"))) {
    const bool is_constant = where % sizeof(address) == 0 && is_readable({where, where + sizeof(address)}, mappings);
    return is_constant ? *reinterpret_cast<const volatile address*>(where) : 0;
  };
  if (!mappings.accessible({value, value + 1}, access::write).empty()) return false;
  const address kind = word_at(word_at(value - sizeof(address)));
  return std::ranges::any_of(
      std::array{&typeid(alone), &typeid(with_base), &typeid(with_bases)},
      [&](const std::type_info* sample) { return kind == load_word(reinterpret_cast<const std::byte*>(sample)); });
}

}  // namespace

void unlisted_words::add_objects_of(const plan& next, const context& objects) {
  const object_graph& walked = next.walked();
  const std::size_t known = objects_.size();
  const auto key = [](const object& o) { return std::pair(o.first, o.bytes); };
  struct findings {
    std::vector<object> added;
    std::set<const type_tag*> trusted;
  };
  const std::span<const frame_key> frames = next.frames_by_address();
  std::vector<findings> all(walked.tasks());
  parallel_for(all.size(), [&](std::size_t task, unsigned) {
    findings found;
    bool has_pieces = false;
    const auto on_unlisted = [&](address first, const unlisted_bytes& bytes) {
      found.trusted.insert(bytes.owner);
      if (bytes.pieces.empty()) return;
      has_pieces = true;
      const object added{first, &bytes, 0};
      if (!std::ranges::binary_search(objects_, key(added), {}, key)) found.added.push_back(added);
    };
    slot_visitor finder(objects, nullptr, {.on_unlisted = on_unlisted});
    std::set<const pattern*> without_pieces;  // frames with one pattern have the same members
    const range share = share_of(frames.size(), all.size(), task);
    for (const frame_key& place : frames.subspan(share.begin, share.size())) {
      const frame& holder = walked.frames[place.index];
      if (!holder.seen_as->has_unlisted || holder.is_spare() || without_pieces.contains(holder.follows)) continue;
      has_pieces = false;
      finder.run(holder);
      if (!has_pieces && holder.follows != nullptr) without_pieces.insert(holder.follows);
    }
    std::ranges::sort(found.added, {}, key);
    all[task] = std::move(found);
  });

  std::size_t size = values_.size();
  std::size_t count = known;
  for (findings& found : all) {
    trusted_.merge(found.trusted);
    count += found.added.size();
    for (object& added : found.added) {
      added.position = size;
      for (const unlisted_bytes::piece& piece : added.bytes->pieces) size += piece.size;
      longest_ = std::max(longest_, added.bytes->owner->size);
    }
  }
  if (count == known) return;
  values_.resize(size);
  objects_.reserve(count);  // so that a failure adds none
  for (const findings& found : all) objects_.insert(objects_.end(), found.added.begin(), found.added.end());
  if (!std::ranges::is_sorted(objects_, {}, key)) std::ranges::sort(objects_, {}, key);
  objects_.erase(std::ranges::unique(objects_, {}, key).begin(), objects_.end());
}

void unlisted_words::note_sent(const shared_plan& next, const mapping_probe& mappings, const path_context& names) {
  const bool is_whole = next->walked().from_root;
  if (!has(next->walked().traits, graph_trait::has_unlisted_bytes)) {
    if (is_whole) *this = {};
    return;
  }
  if (is_whole && listed_.lock() != next) {
    unlisted_words fresh;
    fresh.listed_ = next;
    fresh.add_objects_of(*next, names.objects);
    fresh.note_sent(next, mappings, names);
    *this = std::move(fresh);
  } else if (is_whole) {
    parallel_shares(objects_.size(), [&](range share) {
      for (object& sent : std::span(objects_).subspan(share.begin, share.size())) {
        if (has_host_changed(sent)) scan(sent, *next, mappings, names);
      }
    });
  } else {
    listed_.reset();
    add_objects_of(*next, names.objects);
    for (const segment& s : next->segments()) {
      auto sent = std::ranges::lower_bound(objects_, s.host - std::min(s.host, longest_), {}, &object::first);
      for (; sent != objects_.end() && sent->first < s.on_host().end; ++sent) scan(*sent, *next, mappings, names);
    }
  }
}

bool unlisted_words::has_host_changed(const object& sent) const noexcept {
  const std::byte* values = &values_[sent.position];
  return std::ranges::any_of(sent.bytes->pieces, [&](const unlisted_bytes::piece& piece) {
    return std::memcmp(std::exchange(values, values + piece.size), bytes_at(sent.piece(piece).begin), piece.size) != 0;
  });
}

/// Looks only at the words that the plan sends, and that have changed.
void unlisted_words::scan(object& sent, const plan& next, const mapping_probe& mappings, const path_context& names) {
  const auto refuse = [&](address word, errc code, const std::string& problem) {
    throw error(code, next.path_of(word, names),
                "the word at offset " + std::to_string(word - sent.first) + " of " +
                    tidy_type_name(sent.bytes->owner->name) + " " + problem);
  };
  const auto check = [&](range word) {
    const address value = load_word(bytes_at(word.begin));
    if (is_vtable_pointer(value, mappings)) {
      refuse(word.begin, errc::unknown_type,
             "is a vtable pointer that the description does not cover; describe and list the member that has it, or "
             "skip() that, and if the class is final and has a virtual base, remove final");
    }
    next.for_each_frame_in(word, [&](std::size_t index) {
      for (const edge& e : next.walked().frames[index].edges_in({sent.first, sent.first + sent.bytes->owner->size})) {
        const bool is_hidden =
            e.has_block() && e.entry != nullptr && e.entry->owner == sent.bytes->owner && *e.entry->member == '\0';
        if (!is_hidden || value - e.target > e.size) continue;
        refuse(word.begin, errc::bad_pointer,
               "also points into the block that FERRY_HIDDEN names, and would keep the host's address; name it too, as "
               "in FERRY_HIDDEN(self.end(), link())");
      }
    });
    if (sent.bytes->vouched_for) return;
    sent.had_suspect = true;
    static std::mutex for_suspects;  // they are rare
    const std::lock_guard lock(for_suspects);
    suspects_.emplace(sent.bytes->owner, word.begin - sent.first);
  };

  std::byte* values = &values_[sent.position];
  for (const unlisted_bytes::piece& piece : sent.bytes->pieces) {
    const range bytes = sent.piece(piece);
    next.for_each_segment_in(bytes, [&](const segment& s) {
      std::byte* const saved = values + (s.host - bytes.begin);
      if (!has(s.flows, flow::send) || std::memcmp(saved, bytes_at(s.host), s.size) == 0) return;
      for_each_word_in(s.on_host(), [&](range word) {
        const bool is_same = std::memcmp(saved + (word.begin - s.host), bytes_at(word.begin), word.size()) == 0;
        if (!is_same && next.patches_in(s.clipped_to(word).in_image()).empty() && holds_host_address(word, mappings))
          check(word);
      });
      std::memcpy(saved, bytes_at(s.host), s.size);
    });
    values += piece.size;
  }
}

unlisted_words::update unlisted_words::protect(future_host& future, const mapping_probe& mappings) {
  update changes;
  if (objects_.empty()) return changes;
  const auto protect_object = [&](const object& sent, edit_list& list, update& found) {
    const std::size_t first_kept = list.kept.size();
    bool has_suspect = sent.had_suspect;
    std::byte* values = &values_[sent.position];
    for (const unlisted_bytes::piece& piece : sent.bytes->pieces) {
      future.for_each_copy(sent.piece(piece), [&](range bytes, const std::byte* copy) {
        std::byte* const saved = values + (bytes.begin - sent.piece(piece).begin);
        const bool host_changed = std::memcmp(saved, bytes_at(bytes.begin), bytes.size()) != 0;
        if (!has_suspect && !host_changed && std::memcmp(saved, copy, bytes.size()) == 0)
          return list.kept.push_back(bytes);
        for_each_word_in(bytes, [&](range word) {
          const std::size_t at = word.begin - bytes.begin;
          if (std::memcmp(saved + at, copy + at, word.size()) != 0)
            return void(found.changed_.emplace_back(word, saved + at));
          list.kept.push_back(word);
          has_suspect = has_suspect || (std::memcmp(saved + at, bytes_at(word.begin), word.size()) != 0 &&
                                        holds_host_address(word, mappings));
        });
      });
      values += piece.size;
    }
    if (!has_suspect || sent.bytes->vouched_for) list.kept.resize(first_kept);
  };
  // Objects that have no copy are passed over, so with many ranges it is quicker to take them all.
  std::vector<range> copied;
  future.for_each_copied_range([&](range bytes) { copied.push_back(bytes); });
  if (copied.size() > objects_.size() / 16) copied.assign(1, everything);
  std::vector<range> indices;
  for (const range bytes : copied) {
    const auto index_from = [&](address point) {
      return static_cast<std::size_t>(std::ranges::lower_bound(objects_, point, {}, &object::first) - objects_.begin());
    };
    indices.push_back({index_from(bytes.begin - std::min(bytes.begin, longest_)), index_from(bytes.end)});
  }
  indices.resize(merge_ranges(indices));

  std::vector<edit_list> lists;
  for (const range some : indices) {
    std::vector<std::pair<edit_list, update>> shares(tasks_for(some.size()));
    parallel_for(shares.size(), [&](std::size_t task, unsigned) {
      const range share = share_of(some.size(), shares.size(), task);
      std::pair<edit_list, update> own;
      for (const object& sent : std::span(objects_).subspan(some.begin + share.begin, share.size()))
        protect_object(sent, own.first, own.second);
      shares[task] = std::move(own);
    });
    for (auto& [list, found] : shares) {
      lists.push_back(std::move(list));
      changes.changed_.insert(changes.changed_.end(), found.changed_.begin(), found.changed_.end());
    }
  }
  future.apply(std::move(lists));
  return changes;
}

void unlisted_words::update::apply() const noexcept {
  for (const auto& [word, saved] : changed_) std::memcpy(saved, bytes_at(word.begin), word.size());
}

std::set<std::string> unlisted_words::suspects() const {
  std::set<std::string> texts;
  for (const auto& [owner, offset] : suspects_)
    texts.insert(tidy_type_name(owner->name) + " at offset " + std::to_string(offset));
  return texts;
}

std::set<std::string> unlisted_words::trusted() const {
  std::set<std::string> names;
  for (const type_tag* owner : trusted_) names.insert(tidy_type_name(owner->name));
  return names;
}

}  // namespace ferry::detail
