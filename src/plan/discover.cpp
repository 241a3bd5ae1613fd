#include "plan/discover.hpp"

#include "plan/claims.hpp"
#include "support/parallel.hpp"
#include "support/spin_mutex.hpp"
#include "support/trace.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <memory>
#include <mutex>

namespace ferry::detail {
namespace {

constexpr std::size_t shard_count = 64;
constexpr std::size_t look_ahead = 12;

/// Frames of one shard are neighbours in the shape, and their objects lie in few regions. That keeps the later passes,
/// which go by address, within reach of the TLB.
std::size_t shard_of(const offer& offered) noexcept {
  const address region = offered.page().base / (256 * kib);
  return (region + region / shard_count) % shard_count;
}

/// The offers of one worker to one shard, in a chain of bundles.
struct bundle {
  bundle* next;
  std::size_t count;
  std::array<offer, 63> offers;
};

/// Runs `visit(index)` on frames in order, with their objects fetched ahead, until it returns false.
template <class Visit>
bool visit_in_order(const pile<frame>& frames, range indices, const Visit& visit) {
  for (std::size_t index = indices.begin; index != indices.end; ++index) {
    if (index + look_ahead < indices.end) {
      const frame& later = frames[index + look_ahead];
      __builtin_prefetch(bytes_at(later.first));
      __builtin_prefetch(bytes_at(later.first + std::min<std::size_t>(later.seen_as->size, 64) - 1));
    }
    if (!visit(index)) return false;
  }
  return true;
}

const scope* copy_chain(const scope* chain, arena& storage) {
  if (chain == nullptr) return nullptr;
  return storage.store(scope{chain->type, chain->object, copy_chain(chain->up, storage)});
}

const table_origin* copy_chain(const table_origin* chain, arena& storage) {
  if (chain == nullptr) return nullptr;
  table_origin copy = *chain;
  copy.owner_scope = copy_chain(chain->owner_scope, storage);
  copy.up = copy_chain(chain->up, storage);
  return storage.store(copy);
}

class walk {
 public:
  walk(const seeds& start, const walk_settings& settings) : settings_(settings), names_{settings.objects, start.path} {
    shape_.window = start.window;
    shape_.from_root = start.from_root;
    shape_.seed_count = start.frames.size();
    arena& storage = worker_at(0).storage;
    for (frame seed : start.frames) {
      // The shape must not depend on the one that its seeds came from.
      if (seed.is_table()) {
        seed.origin = copy_chain(seed.origin, storage);
      } else {
        seed.above = copy_chain(seed.above, storage);
      }
      seed.parent = frame::no_parent;
      shape_.frames.push_back(seed);
      waiting_elements_ += seed.elements;
    }
  }

  shape run(const level_hook* before_level) && {
    for (range level{0, shape_.frames.size()}; !level.empty(); level = {level.end, shape_.frames.size()}) {
      if (level.end >= frame::no_parent / 2) {
        throw error(errc::bad_count, {},
                    "the structure has over two billion objects with pointers; mirror it in parts");
      }
      if (before_level != nullptr) (*before_level)(shape_, level);
      const std::size_t elements = std::exchange(waiting_elements_, 0);
      const std::size_t tasks = level.size() == 1 ? 1 : std::min(level.size(), tasks_for(4 * elements));
      tasks > 1 ? visit_in_parallel(level, tasks) : visit_serially(level);
      if (tasks > 1 || shape_.stages.empty() || shape_.stages.back().parallel) shape_.stages.push_back({0, tasks > 1});
      shape_.stages.back().end = level.end;
    }
    for (const std::unique_ptr<worker>& w : workers_) {
      if (!w) continue;
      shape_.edge_count += w->edges;
      shape_.data_dependent |= w->data_dependent;
      shape_.has_open_frames |= w->has_open_frames;
      shape_.flawed |= w->rules.met_flaw();
      shape_.has_scratch |= w->rules.met_scratch();
      shape_.uses.insert(shape_.uses.end(), w->rules.uses().begin(), w->rules.uses().end());
      shape_.storage.push_back(std::move(w->storage));
      shape_.storage.push_back(w->rules.take_edge_memory());
    }
    return std::move(shape_);
  }

 private:
  struct alignas(128) worker {
    explicit worker(const walk_settings& settings) : rules(settings, &storage) {}

    arena storage;
    evaluator rules;
    // In a parallel level. Bundles are used again at the next, so `made` lists them all.
    std::vector<bundle*> offered;  // for each shard
    std::vector<bundle*> made;
    std::size_t bundles_in_use = 0;
    arena bundle_memory;
    std::size_t edges = 0;
    bool data_dependent = false;
    bool has_open_frames = false;
  };

  worker& worker_at(unsigned index) {
    if (!workers_[index]) workers_[index] = std::make_unique<worker>(settings_);
    return *workers_[index];
  }

  static void make_frame(frame& made, const offer& from, address first, std::size_t elements) noexcept {
    made.first = first;
    made.seen_as = from.seen_as;
    if (made.is_table()) {
      made.origin = static_cast<const table_origin*>(from.lineage);
    } else {
      made.above = static_cast<const scope*>(from.lineage);
    }
    made.edges = nullptr;
    made.edge_count = made.patch_count = 0;
    made.parent = from.parent;
    made.elements = static_cast<std::uint16_t>(elements);
    made.reached_as = from.reached_as;
  }

  /// Tables have been claimed already, as ranges.
  template <class Fresh>
  void claim(std::size_t shard, const offer& offered, const Fresh& fresh) {
    if (offered.seen_as->visit == nullptr) return fresh(offered.first, offered.elements);
    shards_[shard].claim(offered, fresh);
  }

  /// Records the frame's edges, and calls `take(offer)` for each page of elements that they lead to.
  template <class Take>
  void visit(worker& by, std::size_t index, const Take& take) {
    frame& visited = shape_.frames[index];
    try {
      by.rules.evaluate(visited, shape_.window_of(index));
    } catch (const slot_error& problem) {
      throw to_error(problem, shape_, index, names_);
    }
    const std::span<const edge> edges = by.rules.edges();
    by.rules.keep_edges();
    visited.edges = edges.data();
    visited.edge_count = static_cast<std::uint32_t>(edges.size());
    visited.patch_count = static_cast<std::uint32_t>(by.rules.patch_count());
    visited.most_blocks_per_edge = by.rules.most_blocks_per_edge();
    by.edges += edges.size();
    by.data_dependent |= visited.seen_as->data_dependent;
    by.has_open_frames |= visited.seen_as->dynamic || visited.is_spare();

    for (const child& found : by.rules.children()) {
      if (!range_claims::wanted_for(found)) {
        offer_pages(found, found.first, found.elements, index, take);
        continue;
      }
      for (const range fresh : ranges_.claim(found)) {
        offer_pages(found, fresh.begin, fresh.size() / found.seen_as->size, index, take);
      }
    }
  }

  template <class Take>
  static void offer_pages(const child& found, address first, std::size_t elements, std::size_t parent,
                          const Take& take) {
    const view& type = *found.seen_as;
    const void* lineage = type.visit == nullptr ? static_cast<const void*>(found.origin) : found.above;
    while (elements != 0) {
      const std::size_t index = element_page::of(first, type.size).index;
      const std::size_t count = std::min(elements, frame::most_elements - index);
      take(offer{first, &type, lineage, static_cast<std::uint32_t>(parent), static_cast<std::uint16_t>(count),
                 static_cast<std::uint8_t>(found.reached_as), static_cast<std::uint8_t>(index)});
      elements -= count;
      first += count * type.size;
    }
  }

  void visit_serially(range level) {
    worker& only = *workers_[0];
    only.rules.follow_a_chain(level.size() <= look_ahead);
    visit_in_order(shape_.frames, level, [&](std::size_t index) {
      visit(only, index, [&](const offer& offered) {
        claim(shard_of(offered), offered, [&](address first, std::size_t elements) {
          frame& made = shape_.frames[shape_.frames.grow(1)];
          __builtin_prefetch(&made + 8, 1);
          make_frame(made, offered, first, elements);
          waiting_elements_ += elements;
        });
      });
      return true;
    });
  }

  static void hand_to_shard(worker& by, const offer& offered) {
    if (by.offered.empty()) by.offered.resize(shard_count);
    bundle*& open = by.offered[shard_of(offered)];
    if (open == nullptr || open->count == open->offers.size()) {
      if (by.bundles_in_use == by.made.size()) by.made.push_back(by.bundle_memory.take<bundle>(1));
      bundle* fresh = by.made[by.bundles_in_use++];
      fresh->next = std::exchange(open, fresh);
      fresh->count = 0;
    }
    offer& to = open->offers[open->count++];
    __builtin_prefetch(&to + 4, 1);
    to = offered;
  }

  /// First every thread visits frames and sorts what they lead to by shard. Then each shard is claimed by one thread.
  /// No cache line is fought over, as the lines of a shared bitmap would be.
  void visit_in_parallel(range level, std::size_t tasks) {
    workers_[0]->rules.follow_a_chain(false);
    parallel_for(tasks, [&](std::size_t task, unsigned thread) {
      worker& by = worker_at(thread);
      const range share = share_of(level.size(), tasks, task);
      visit_in_order(shape_.frames, {level.begin + share.begin, level.begin + share.end}, [&](std::size_t index) {
        visit(by, index, [&](const offer& offered) { hand_to_shard(by, offered); });
        return true;
      });
    });
    bool any_offers = false;
    for (const std::unique_ptr<worker>& w : workers_) {
      if (w && std::exchange(w->bundles_in_use, 0) != 0) any_offers = true;
    }
    if (any_offers) parallel_for(shard_count, [&](std::size_t shard, unsigned) { claim_shard(shard); });
  }

  void claim_shard(std::size_t shard) {
    struct claimed {
      const offer* from;
      address first;
      std::size_t elements;
    };
    std::array<claimed, 1024> batch;
    std::size_t count = 0;
    std::size_t elements = 0;
    const auto flush = [&] {
      std::unique_lock lock(append_mutex_);
      std::size_t index = shape_.frames.grow(count);
      waiting_elements_ += std::exchange(elements, 0);
      lock.unlock();
      for (const claimed& c : std::span(batch.data(), std::exchange(count, 0))) {
        make_frame(shape_.frames[index++], *c.from, c.first, c.elements);
      }
    };
    for (const std::unique_ptr<worker>& w : workers_) {
      if (!w || w->offered.empty()) continue;
      for (const bundle* b = std::exchange(w->offered[shard], nullptr); b != nullptr; b = b->next) {
        for (std::size_t line = 0; b->next != nullptr && line < sizeof(bundle); line += 64) {
          __builtin_prefetch(bytes_at(address_of(b->next) + line));
        }
        for (const offer& offered : std::span(b->offers.data(), b->count)) {
          claim(shard, offered, [&](address first, std::size_t fresh) {
            elements += fresh;
            batch[count++] = {&offered, first, fresh};
            if (count == batch.size()) flush();
          });
        }
      }
    }
    if (count != 0) flush();
  }

  const walk_settings& settings_;
  path_context names_;
  shape shape_;
  std::size_t waiting_elements_ = 0;  // in the frames of the next level
  spin_mutex append_mutex_;
  std::array<std::unique_ptr<worker>, most_threads> workers_;
  std::array<claim_table, shard_count> shards_;
  range_claims ranges_;
};

}  // namespace

frame root_frame(address holder, const view& seen_as) noexcept {
  return {holder, &seen_as, {nullptr}, nullptr, 0, 0, frame::no_parent, 1, 0, 0};
}

shape discover(const seeds& start, const walk_settings& settings, const level_hook* before_level) {
  const trace_range traced("ferry: discover");
  return walk(start, settings).run(before_level);
}

bool is_unchanged(const shape& walked, walk_settings settings) {
  const trace_range traced("ferry: check");
  settings.tolerant = settings.replaying = true;
  std::atomic<bool> same{true};
  const auto replay = [&](range indices) {
    evaluator rules(settings, nullptr);
    const auto gives_same_edges = [&](std::size_t index) {
      const frame& visited = walked.frames[index];
      rules.evaluate(visited, walked.window_of(index));
      return std::ranges::equal(rules.edges(), visited.all_edges());
    };
    try {
      if (same && !visit_in_order(walked.frames, indices, gives_same_edges)) same = false;
    } catch (const slot_error&) {
      same = false;
    }
  };
  std::size_t begin = 0;
  for (auto level = walked.stages.begin(); level != walked.stages.end() && same; begin = level++->end) {
    const std::size_t frames = level->end - begin;
    const std::size_t tasks = level->parallel ? std::min<std::size_t>(frames, 4 * most_threads) : 1;
    parallel_for(tasks, [&](std::size_t task, unsigned) {
      const range share = share_of(frames, tasks, task);
      replay({begin + share.begin, begin + share.end});
    });
  }
  return same;
}

}  // namespace ferry::detail
