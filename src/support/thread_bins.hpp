// Deals records into bins whose sizes are not known beforehand, in one pass and with no lock. Each thread has
// thread bins of its own, and afterwards one thread empties the same bin of all of them.
#pragma once

#include "support/buffer.hpp"
#include "support/bytes.hpp"

#include <array>
#include <cstddef>
#include <span>
#include <utility>
#include <vector>

namespace ferry::detail {

template <class T>
struct bin_chunk {
  static constexpr std::size_t capacity = 64;

  bin_chunk* next;
  std::array<T, capacity> records;
};

/// One thread's supply of chunks. It may be given those of other stores, if all are destroyed together.
template <class T>
class bin_chunk_store {
 public:
  bin_chunk<T>* take() {
    if (spare_ != nullptr) return std::exchange(spare_, spare_->next);
    bin_chunk<T>* const fresh = memory_.take<bin_chunk<T>>(1);
    prefetch(fresh, sizeof *fresh);
    return fresh;
  }

  void give_back(bin_chunk<T>* emptied) noexcept { emptied->next = std::exchange(spare_, emptied); }

 private:
  arena memory_;
  bin_chunk<T>* spare_ = nullptr;
};

template <class T>
class thread_bins {
 public:
  explicit thread_bins(std::size_t bins = 0) : bins_(bins) {}

  [[nodiscard]] std::size_t bins() const noexcept { return bins_.size(); }
  [[nodiscard]] std::size_t size(std::size_t bin) const noexcept {
    return bins_[bin].capacity - static_cast<std::size_t>(bins_[bin].limit - bins_[bin].next);
  }

  /// The place for one more record.
  T& add(std::size_t bin, bin_chunk_store<T>& store) {
    bin_state& into = bins_[bin];
    if (into.next == into.limit) add_chunk(into, store);
    return *into.next++;
  }

  /// Calls `use(records)` for a bin's records, in the order of their adding, and empties it. The chunks go to `reuse`,
  /// if it is given: they are in this thread's cache now.
  template <class Use>
  void drain(std::size_t bin, bin_chunk_store<T>* reuse, const Use& use) {
    std::size_t left = size(bin);
    for (bin_chunk<T>* next = std::exchange(bins_[bin], {}).first; next != nullptr;) {
      bin_chunk<T>* const current = std::exchange(next, next->next);
      if (next != nullptr) prefetch(next, sizeof *next);
      const std::size_t count = std::min(left, bin_chunk<T>::capacity);
      left -= count;
      use(std::span<const T>(current->records.data(), count));
      if (reuse != nullptr) reuse->give_back(current);
    }
  }

  /// Starts fetching what `drain` will read first.
  void expect(std::size_t bin) const noexcept {
    if (size(bin) != 0) prefetch(bins_[bin].first, std::min(size(bin), bin_chunk<T>::capacity) * sizeof(T));
  }

 private:
  struct bin_state {
    T* next = nullptr;
    T* limit = nullptr;
    bin_chunk<T>* first = nullptr;
    bin_chunk<T>* last = nullptr;
    std::size_t capacity = 0;
  };

  [[gnu::noinline]] static void add_chunk(bin_state& into, bin_chunk_store<T>& store) {
    bin_chunk<T>* const fresh = store.take();
    fresh->next = nullptr;
    (into.first == nullptr ? into.first : into.last->next) = fresh;
    into.last = fresh;
    into.next = fresh->records.data();
    into.limit = into.next + bin_chunk<T>::capacity;
    into.capacity += bin_chunk<T>::capacity;
  }

  std::vector<bin_state> bins_;
};

}  // namespace ferry::detail
