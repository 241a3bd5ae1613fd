#include "mirror/unlisted_records.hpp"

#include "support/interval_map.hpp"
#include "support/parallel.hpp"
#include "support/spin_mutex.hpp"
#include "walk/slot_visitor.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <mutex>
#include <optional>
#include <utility>

namespace ferry::detail {
namespace {

std::byte* zeroed_room(const unlisted_record& record, arena& storage) {
  const std::size_t words = (record.elements * record.form->saved_size + sizeof(address) - 1) / sizeof(address);
  address* const room = storage.take<address>(words);
  std::fill_n(room, words, 0);
  return reinterpret_cast<std::byte*>(room);
}

}  // namespace

/// Outlines elements to learn their forms, for one thread.
class alignas(cache_line) unlisted_records::form_finder {
 public:
  form_finder(unlisted_records& of, spin_mutex& mutex, const context& objects)
      : of_(of), mutex_(mutex), objects_(objects) {}

  /// Calls `use(record)` for the elements of those frames that have unlisted bytes. The records have no room yet.
  template <class Use>
  void for_each_record(const object_graph& walked, std::span<const frame_key> frames, const Use& use) {
    constexpr std::size_t ahead = 16;
    for (std::size_t at = 0; at != frames.size(); ++at) {
      if (at + ahead < frames.size()) {
        prefetch_object(address_of(&walked.frames[frames[at + ahead].index]), sizeof(frame));
        prefetch_line(bytes_at(frames[at + ahead].first));
      }
      const frame& holder = walked.frames[frames[at].index];
      if (!holder.seen_as->has_unlisted || holder.is_spare()) continue;
      const std::size_t size = holder.seen_as->size;
      for (address first = holder.first; first < holder.bytes().end;) {
        unlisted_record record{first, form_at(holder, first), nullptr, holder.seen_as->dynamic ? 1U : holder.elements};
        for (first += record.elements * size; first < holder.bytes().end && form_at(holder, first) == record.form;
             first += size) {
          ++record.elements;
        }
        if (!record.form->pieces.empty()) use(record);
      }
    }
  }

 private:
  const unlisted_form* form_at(const frame& holder, address element) {
    for (const auto& [type, form] : of_views_) {
      if (type == holder.seen_as) return form;
    }
    const unlisted_form* const form = outline(holder.clipped_to({element, element + 1}));
    if (!holder.seen_as->dynamic) of_views_.emplace_back(holder.seen_as, form);
    return form;
  }

  const unlisted_form* outline(const frame& element) {
    unlisted_form form{.stride = element.seen_as->size, .pieces = {}};
    const auto on_unlisted = [&](address first, const unlisted_bytes& bytes) {
      if (trusted_.insert(bytes.owner).second) {
        const std::lock_guard lock(mutex_);
        of_.trusted_.insert(bytes.owner);
      }
      const std::size_t object = first - element.first;
      const std::size_t flag = bytes.pieces.empty() ? 0 : form.saved_size++;
      for (const unlisted_bytes::piece& p : bytes.pieces) {
        form.pieces.push_back({object + p.offset, p.size, form.saved_size, object, flag, &bytes});
        form.saved_size += p.size;
        form.extent = std::max(form.extent, object + p.offset + p.size);
      }
    };
    slot_visitor(objects_, nullptr, {.on_unlisted = on_unlisted}).run(element);
    const unlisted_form*& shared = known_[form];
    if (shared != nullptr) return shared;
    const std::lock_guard lock(mutex_);
    return shared = &*of_.forms_.insert(std::move(form)).first;
  }

  unlisted_records& of_;
  spin_mutex& mutex_;
  const context& objects_;
  std::vector<std::pair<const view*, const unlisted_form*>> of_views_;
  // This thread's knowledge of what `of_` has, so that it seldom takes the mutex.
  std::map<unlisted_form, const unlisted_form*> known_;
  std::set<const type_tag*> trusted_;
};

unlisted_records::unlisted_records(const plan& whole, const context& objects,
                                   function_ref<void(const unlisted_record&)> fill)
    : storage_(whole.walked().tasks()), may_overlap_(whole.has_overlapping_frames()) {
  struct alignas(cache_line) findings {
    stable_vector<unlisted_record> records;
    arena storage;
    std::size_t start = 0;
    std::size_t longest = 0;
    std::size_t saved_size = 0;
  };
  const std::span<const frame_key> frames = whole.frames_by_address();
  std::vector<findings> all(storage_.size());
  spin_mutex mutex;
  std::array<std::optional<form_finder>, most_threads> finders;
  parallel_for(all.size(), [&](std::size_t task, unsigned worker) {
    const range share = share_of(frames.size(), all.size(), task);
    findings& found = all[task];
    const auto add_record = [&](unlisted_record record) {
      record.saved = zeroed_room(record, found.storage);
      found.records.push_back(record);
      found.longest = std::max(found.longest, record.bytes().size());
      found.saved_size += record.elements * record.form->saved_size;
      fill(record);
    };
    if (!finders[worker]) finders[worker].emplace(*this, mutex, objects);
    finders[worker]->for_each_record(whole.walked(), frames.subspan(share.begin, share.size()), add_record);
  });

  std::size_t count = 0;
  for (std::size_t task = 0; task != all.size(); ++task) {
    findings& found = all[task];
    found.start = std::exchange(count, count + found.records.size());
    storage_[task] = std::move(found.storage);
    longest_ = std::max(longest_, found.longest);
    saved_size_ += found.saved_size;
  }
  of_whole_ = buffer<unlisted_record>(count);
  const std::size_t tasks = std::min(all.size(), tasks_for(count));
  parallel_for(tasks, [&](std::size_t task, unsigned) {
    const range share = share_of(all.size(), tasks, task);
    for (const findings& found : std::span(all).subspan(share.begin, share.size())) {
      for (std::size_t index = 0; index != found.records.size(); ++index)
        of_whole_[found.start + index] = found.records[index];
    }
  });
  // A frame whose elements differ in form has several records, and another frame may start among them.
  if (may_overlap_) std::ranges::sort(of_whole_, {}, &unlisted_record::first);
}

void unlisted_records::add(const plan& part, const context& objects) {
  spin_mutex mutex;
  std::size_t hint = 0;
  const auto add_missing = [&](const unlisted_record& wanted) {
    const std::size_t stride = wanted.form->stride;
    const auto elements_of = [&](const unlisted_record& r) { return range{r.first, r.first + r.elements * stride}; };
    interval_set known;
    for_each_in(wanted.bytes(), hint, [&](const unlisted_record& other) {
      if (other.form == wanted.form && other.first % stride == wanted.first % stride) known.insert(elements_of(other));
    });
    known.for_each_gap(elements_of(wanted), [&](range gap) {
      unlisted_record record{gap.begin, wanted.form, nullptr, gap.size() / stride};
      record.saved = zeroed_room(record, added_storage_);
      longest_added_ = std::max(longest_added_, record.bytes().size());
      added_.emplace(record.first, record);
    });
  };
  form_finder(*this, mutex, objects).for_each_record(part.walked(), part.frames_by_address(), add_missing);
}

}  // namespace ferry::detail
