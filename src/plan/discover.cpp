#include "plan/discover.hpp"

#include "plan/claims.hpp"
#include "support/parallel.hpp"
#include "support/trace.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <memory>
#include <mutex>

namespace ferry::detail {
namespace {

constexpr std::size_t shard_count = 32;
constexpr std::size_t look_ahead = 12;

std::size_t shard_of(element_page page) noexcept { return page.hash() >> 59U; }

/// Runs `visit(index)` on frames in order, with their objects fetched ahead, until it returns false.
template <class Visit>
bool visit_in_order(const pile<frame>& frames, range indices, const Visit& visit) {
  for (std::size_t index = indices.begin; index != indices.end; ++index) {
    if (index + look_ahead < indices.end) __builtin_prefetch(bytes_at(frames[index + look_ahead].first));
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
      append(seed);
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
    }
    return std::move(shape_);
  }

 private:
  struct alignas(128) worker {
    explicit worker(const walk_settings& settings) : rules(settings, &storage) {}

    arena storage;
    evaluator rules;
    std::vector<pile<frame>> offers;  // for each shard, in a parallel level
    std::size_t edges = 0;
    bool data_dependent = false;
    bool has_open_frames = false;
  };

  worker& worker_at(unsigned index) {
    if (!workers_[index]) workers_[index] = std::make_unique<worker>(settings_);
    return *workers_[index];
  }

  void append(const frame& fresh) {
    shape_.frames.push_back(fresh);
    waiting_elements_ += fresh.elements;
  }

  /// Tables have been claimed already, as ranges.
  template <class Fresh>
  void claim(const frame& offered, element_page page, const Fresh& fresh) {
    offered.is_table() ? fresh(offered) : shards_[shard_of(page)].claim(offered, page, fresh);
  }

  /// Records the frame's edges, and calls `offer(frame, page)` for each page of elements that they lead to.
  template <class Offer>
  void visit(worker& by, std::size_t index, const Offer& offer) {
    frame& visited = shape_.frames[index];
    try {
      by.rules.evaluate(visited, shape_.window_of(index));
    } catch (const slot_error& problem) {
      throw to_error(problem, shape_, index, names_);
    }
    const std::span<const edge> edges = by.rules.edges();
    visited.edges = std::ranges::copy(edges, by.storage.take<edge>(edges.size())).out - edges.size();
    visited.edge_count = static_cast<std::uint32_t>(edges.size());
    visited.patch_count = static_cast<std::uint32_t>(by.rules.patch_count());
    visited.most_blocks_per_edge = by.rules.most_blocks_per_edge();
    by.edges += edges.size();
    by.data_dependent |= visited.seen_as->data_dependent;
    by.has_open_frames |= visited.seen_as->dynamic || visited.is_spare();

    for (const child& found : by.rules.children()) {
      if (!range_claims::wanted_for(found)) {
        offer_pages(found, found.first, found.elements, index, offer);
        continue;
      }
      for (const range fresh : ranges_.claim(found)) {
        offer_pages(found, fresh.begin, fresh.size() / found.seen_as->size, index, offer);
      }
    }
  }

  template <class Offer>
  static void offer_pages(const child& found, address first, std::size_t elements, std::size_t parent,
                          const Offer& offer) {
    frame next{first,
               found.seen_as,
               {},
               nullptr,
               0,
               0,
               static_cast<std::uint32_t>(parent),
               0,
               static_cast<std::uint8_t>(found.reached_as),
               0};
    if (next.is_table()) {
      next.origin = found.origin;
    } else {
      next.above = found.above;
    }
    for (; elements != 0; elements -= next.elements, next.first += next.elements * found.seen_as->size) {
      const element_page page = element_page::of(next.first, found.seen_as->size);
      next.elements = static_cast<std::uint16_t>(std::min(elements, frame::most_elements - page.index));
      offer(next, page);
    }
  }

  void visit_serially(range level) {
    worker& only = *workers_[0];
    visit_in_order(shape_.frames, level, [&](std::size_t index) {
      visit(only, index, [&](const frame& offered, element_page page) {
        claim(offered, page, [&](const frame& fresh) { append(fresh); });
      });
      return true;
    });
  }

  /// First every thread visits frames and sorts what they lead to by shard. Then each shard is claimed by one thread.
  /// No cache line is fought over, as the lines of a shared bitmap would be.
  void visit_in_parallel(range level, std::size_t tasks) {
    std::atomic<bool> any_offers{false};
    parallel_for(tasks, [&](std::size_t task, unsigned thread) {
      worker& by = worker_at(thread);
      bool offers = false;
      const range share = share_of(level.size(), tasks, task);
      visit_in_order(shape_.frames, {level.begin + share.begin, level.begin + share.end}, [&](std::size_t index) {
        visit(by, index, [&](const frame& offered, element_page page) {
          if (by.offers.empty()) by.offers.resize(shard_count);
          by.offers[shard_of(page)].push_back(offered);
          offers = true;
        });
        return true;
      });
      if (offers) any_offers = true;
    });
    if (any_offers) parallel_for(shard_count, [&](std::size_t shard, unsigned) { claim_shard(shard); });
  }

  void claim_shard(std::size_t shard) {
    std::array<frame, 512> batch;
    std::size_t count = 0;
    std::size_t elements = 0;
    const auto flush = [&] {
      std::unique_lock lock(append_mutex_);
      const std::size_t first = shape_.frames.grow(count);
      waiting_elements_ += std::exchange(elements, 0);
      lock.unlock();
      for (std::size_t index = 0; index != count; ++index) shape_.frames[first + index] = batch[index];
      count = 0;
    };
    for (const std::unique_ptr<worker>& w : workers_) {
      if (!w || w->offers.empty()) continue;
      pile<frame>& offers = w->offers[shard];
      for (std::size_t index = 0; index != offers.size(); ++index) {
        const frame& offered = offers[index];
        claim(offered, element_page::of(offered.first, offered.seen_as->size), [&](const frame& fresh) {
          elements += fresh.elements;
          batch[count++] = fresh;
          if (count == batch.size()) flush();
        });
      }
      offers.clear();
    }
    flush();
  }

  const walk_settings& settings_;
  path_context names_;
  shape shape_;
  std::size_t waiting_elements_ = 0;  // in the frames of the next level
  std::mutex append_mutex_;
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
