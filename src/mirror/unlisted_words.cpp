#include "mirror/unlisted_words.hpp"

#include "core/copy_bytes.hpp"
#include "mirror/future_host.hpp"
#include "support/parallel.hpp"
#include "support/spin_mutex.hpp"
#include "support/text.hpp"
#include "support/trace.hpp"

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

bool has_host_changed(const unlisted_piece& piece) noexcept {
  return !are_equal(piece.saved, bytes_at(piece.bytes.begin), piece.bytes.size());
}

void save(const unlisted_piece& piece) noexcept {
  copy_bytes(piece.saved, bytes_at(piece.bytes.begin), piece.bytes.size());
}

inline bool is_readable_address(address value, const mapping_probe& mappings) {
  constexpr range possible{64 * kib, address{1} << 56U};
  return possible.contains(value) && mappings.is_accessible(value, access::read);
}

/// The end of a container may lie just past a mapping, but then its start is a suspect too.
inline bool has_new_host_address(const unlisted_piece& piece, range word, const mapping_probe& mappings) {
  if (word.size() != sizeof(address)) return false;
  const address value = load_word(bytes_at(word.begin));
  return value != load_word(piece.saved + (word.begin - piece.bytes.begin)) && is_readable_address(value, mappings);
}

/// The word before a vtable pointer's target leads to a type_info of a class, which has one of three vtables itself.
__attribute__((no_sanitize("address"))) bool is_vtable_pointer(address value, const mapping_probe& mappings) {
  struct alone {};
  struct other {};
  struct with_base : alone {};
  struct with_bases : alone, other {};
  const auto word_at = [&](address where) __attribute__((no_sanitize("address"))) {
    const bool is_constant = where % sizeof(address) == 0 && is_readable_address(where, mappings);
    return is_constant ? *reinterpret_cast<const volatile address*>(where) : 0;
  };
  if (mappings.is_accessible(value, access::write)) return false;
  const address kind = word_at(word_at(value - sizeof(address)));
  return std::ranges::any_of(
      std::array{&typeid(alone), &typeid(with_base), &typeid(with_bases)},
      [&](const std::type_info* sample) { return kind == load_word(reinterpret_cast<const std::byte*>(sample)); });
}

}  // namespace

/// Looks at the words that a push sends. Any number of threads may share one.
class unlisted_words::word_check {
 public:
  word_check(const plan& next, const mapping_probe& mappings, const path_context& names)
      : next_(next), mappings_(mappings), names_(names) {}

  /// Returns whether the piece differs from its saved values. Only words that do are looked at.
  [[gnu::always_inline]] bool operator()(const unlisted_piece& piece) {
    if (!has_host_changed(piece)) return false;
    const std::size_t stride = piece.of.stride;
    for (address at = align_up(piece.bytes.begin, stride); at + sizeof at <= piece.bytes.end; at += stride) {
      if (has_new_host_address(piece, {at, at + sizeof at}, mappings_)) check_address(piece, {at, at + sizeof at});
    }
    return true;
  }

  suspect_set suspects;

 private:
  [[gnu::noinline]] void check_address(const unlisted_piece& piece, range word) {
    const segment* const holder = next_.segment_at(word.begin);
    if (holder == nullptr || !next_.patches_in(holder->clipped_to(word).in_image()).empty()) return;
    const type_tag* const owner = piece.of.owner;
    const auto refuse = [&](errc code, const std::string& problem) {
      throw error(code, next_.path_of(word.begin, names_),
                  "the word at offset " + std::to_string(word.begin - piece.object) + " of " +
                      tidy_type_name(owner->name) + " " + problem);
    };
    const address value = load_word(bytes_at(word.begin));
    if (is_vtable_pointer(value, mappings_)) {
      refuse(errc::unknown_type,
             "is a vtable pointer that the description does not cover; describe and list the member that has it, or "
             "skip() that. List it too if it is plain data that was never initialised. If the class is final and has a "
             "virtual base, remove final");
    }
    next_.for_each_frame_in(word, [&](std::size_t index) {
      for (const edge& e : next_.walked().frames[index].edges_in({piece.object, piece.object + owner->size})) {
        const bool is_hidden =
            e.has_block() && e.entry != nullptr && e.entry->owner == owner && *e.entry->member == '\0';
        if (!is_hidden || value - e.target > e.size) continue;
        refuse(errc::bad_pointer,
               "also points into the block that FERRY_HIDDEN names, and would keep the host's address; name it too, as "
               "in FERRY_HIDDEN(self.end(), link())");
      }
    });
    if (piece.of.vouched_for) return;
    piece.had_suspect = std::byte{1};
    const std::lock_guard lock(mutex_);
    suspects.emplace(owner, word.begin - piece.object);
  }

  const plan& next_;
  const mapping_probe& mappings_;
  const path_context& names_;
  spin_mutex mutex_;
};

void unlisted_words::note_sent(std::span<const shared_plan> plans, const mapping_probe& mappings,
                               const path_context& names) {
  const shared_plan& next = plans.front();
  const bool is_whole = next->walked().from_root;
  const auto has_some = [](const shared_plan& p) { return has(p->walked().traits, graph_trait::has_unlisted_bytes); };
  if (std::ranges::none_of(plans, has_some)) {
    if (is_whole && !records_.trusted().empty()) *this = {};
    return;
  }
  const trace_range traced("ferry: unlisted bytes");
  if (!is_whole) return note_parts(plans, mappings, names);
  word_check check(*next, mappings, names);
  if (listed_.lock() == next) {
    note_changes(check);
  } else {
    records_ = unlisted_records(*next, names.objects, [&](const unlisted_record& fresh) {
      fresh.for_each_piece([&](const unlisted_piece& piece) { check(piece), save(piece); });
    });
    listed_ = next;
    suspects_.clear();
  }
  suspects_.merge(check.suspects);
}

void unlisted_words::note_changes(word_check& check) {
  const std::span<const unlisted_record> all = records_.of_whole();
  const std::size_t tasks = std::min(all.size(), tasks_for(records_.saved_size() / 16));
  std::vector<range> changed(tasks);  // the indices from each task's first changed record to its last
  parallel_for(tasks, [&](std::size_t task, unsigned) {
    const range share = share_of(all.size(), tasks, task);
    range found;
    for (std::size_t index = share.begin; index != share.end; ++index) {
      if (index + 32 < all.size()) prefetch_line(bytes_at(all[index + 32].first));
      all[index].for_each_piece([&](const unlisted_piece& piece) {
        if (check(piece)) found = {found.empty() ? index : found.begin, index + 1};
      });
    }
    changed[task] = found;
  });
  std::erase_if(changed, [](range indices) { return indices.empty(); });
  parallel_for(changed.size(), [&](std::size_t task, unsigned) {
    for (const unlisted_record& record : all.subspan(changed[task].begin, changed[task].size()))
      record.for_each_piece(save);
  });
}

void unlisted_words::note_parts(std::span<const shared_plan> parts, const mapping_probe& mappings,
                                const path_context& names) {
  const auto for_each_sent_piece = [&](const plan& part, auto&& use) {
    const std::span<const segment> all = part.segments_by_host();
    parallel_shares(all.size(), [&](range share) {
      std::size_t hint = 0;
      for (const segment& s : all.subspan(share.begin, share.size())) {
        if (!has(s.flows, flow::send) || !has(s.flows, flow::structured)) continue;
        records_.for_each_in(s.on_host(), hint,
                             [&](const unlisted_record& r) { r.for_each_piece_in(s.on_host(), use); });
      }
    });
  };
  listed_.reset();
  suspect_set found;
  for (const shared_plan& part : parts) {
    records_.add(*part, names.objects);
    word_check check(*part, mappings, names);
    for_each_sent_piece(*part, [&](const unlisted_piece& piece) { check(piece); });
    found.merge(check.suspects);
  }
  for (const shared_plan& part : parts) for_each_sent_piece(*part, save);
  suspects_.merge(found);
}

/// Holds one thread's share of a pull's copies against the saved values.
class unlisted_words::protector {
 public:
  protector(const unlisted_records& records, const future_host& future, const mapping_probe& mappings)
      : records_(records), future_(future), mappings_(mappings) {}

  [[gnu::always_inline]] void compare(range bytes, const std::byte* copies) {
    records_.for_each_in(bytes, hint_, [&](const unlisted_record& record) {
      record.for_each_piece_in(bytes, [&](const unlisted_piece& piece) {
        const std::byte* const copy = copies + (piece.bytes.begin - bytes.begin);
        const bool is_quiet = piece.had_suspect == std::byte{0} && !has_host_changed(piece);
        if (!is_quiet || !are_equal(piece.saved, copy, piece.bytes.size())) compare_words(record, piece, copy);
      });
    });
  }

  edit_list edits;
  std::vector<update::change> changes;

 private:
  void compare_words(const unlisted_record& record, const unlisted_piece& piece, const std::byte* copy) {
    bool has_suspect = piece.had_suspect != std::byte{0};
    bool goes_on = false;
    const bool is_settled = has_suspect && are_equal(piece.saved, copy, piece.bytes.size());
    for_each_word_in(is_settled ? range{} : piece.bytes, [&](range word) {
      const std::size_t at = word.begin - piece.bytes.begin;
      if (are_equal(piece.saved + at, copy + at, word.size())) {
        has_suspect = has_suspect || (!piece.of.vouched_for && has_new_host_address(piece, word, mappings_));
        goes_on = false;
      } else if (std::exchange(goes_on, true)) {
        changes.back().size += word.size();
      } else {
        changes.push_back({piece.saved + at, copy + at, word.size()});
      }
    });
    if (has_suspect && std::exchange(latest_kept_, &piece.had_suspect) != &piece.had_suspect)
      keep_unchanged(record, piece);
  }

  /// Of all the object that `suspect` is in.
  void keep_unchanged(const unlisted_record& record, const unlisted_piece& suspect) {
    const auto keep = [&kept = edits.kept](range bytes) {
      if (kept.empty() || kept.back().end != bytes.begin) kept.push_back(bytes);
      kept.back().end = bytes.end;
    };
    const auto keep_in = [&](const unlisted_piece& piece) {
      if (&piece.had_suspect != &suspect.had_suspect) return;
      future_.for_each_copy(piece.bytes, [&](range bytes, const std::byte* copy) {
        const auto is_unchanged = [&](range some) {
          return are_equal(piece.saved + (some.begin - piece.bytes.begin), copy + (some.begin - bytes.begin),
                           some.size());
        };
        if (is_unchanged(bytes)) return keep(bytes);
        for_each_word_in(bytes, [&](range word) { is_unchanged(word) ? keep(word) : void(); });
      });
    };
    record.for_each_piece_in({suspect.object, suspect.object + suspect.of.owner->size}, keep_in);
  }

  const unlisted_records& records_;
  const future_host& future_;
  const mapping_probe& mappings_;
  std::size_t hint_ = 0;
  const std::byte* latest_kept_ = nullptr;  // the flag of that object
};

unlisted_words::update unlisted_words::protect(future_host& future, const mapping_probe& mappings) const {
  update found;
  if (records_.empty()) return found;
  const trace_range traced("ferry: unlisted bytes");
  const snapshot& staged = future.staged();
  std::vector<edit_list> lists(staged.tasks() + 1);
  found.changes_.resize(lists.size());
  parallel_for(std::max<std::size_t>(staged.tasks(), 1), [&](std::size_t task, unsigned) {
    protector mine(records_, future, mappings);
    if (task == 0) future.for_each_late_copy([&](range bytes, const std::byte* copy) { mine.compare(bytes, copy); });
    if (task != staged.tasks()) {
      staged.for_each_part(task, {flow::structured}, [&](const segment& s, range part, const std::byte* copy) {
        mine.compare({s.host + (part.begin - s.offset), s.host + (part.end - s.offset)}, copy);
      });
    }
    lists[task] = std::move(mine.edits);
    found.changes_[task] = std::move(mine.changes);
  });
  std::erase_if(found.changes_, [](const auto& some) { return some.empty(); });
  future.apply(std::move(lists));
  return found;
}

void unlisted_words::update::apply() const noexcept {
  parallel_for(changes_.size(), [&](std::size_t task, unsigned) {
    for (const change& one : changes_[task]) std::memcpy(one.saved, one.copy, one.size);
  });
}

std::set<std::string> unlisted_words::suspects() const {
  std::set<std::string> texts;
  for (const auto& [owner, offset] : suspects_)
    texts.insert(tidy_type_name(owner->name) + " at offset " + std::to_string(offset));
  return texts;
}

std::set<std::string> unlisted_words::trusted() const {
  std::set<std::string> names;
  for (const type_tag* owner : records_.trusted()) names.insert(tidy_type_name(owner->name));
  return names;
}

}  // namespace ferry::detail
