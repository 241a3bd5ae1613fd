#include "walk/walk.hpp"

#include "support/parallel.hpp"
#include "support/spin_mutex.hpp"
#include "support/thread_bins.hpp"
#include "support/trace.hpp"
#include "walk/const_links.hpp"
#include "walk/frame_recorder.hpp"
#include "walk/visited_set.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

namespace ferry::detail {
namespace {

constexpr std::size_t shard_count = 64;

/// Owners may give a shared object different rules, so it is visited for each. This many such visits are allowed.
constexpr std::size_t most_repeated_elements = std::size_t{1} << 24U;

/// Frames are made region by region, so those of neighbouring objects are neighbours too. The later passes go by
/// address, and so use all of each cache line that they fetch.
address region_of(element_page page) noexcept { return page.base / (128 * kib); }

std::size_t shard_of(element_page page) noexcept {
  return (region_of(page) + region_of(page) / shard_count) % shard_count;
}

/// A wide level goes through the shards even on one thread, for the sake of their locality.
bool is_wide(std::size_t elements) noexcept { return elements >= parallel_grain.load(std::memory_order_relaxed); }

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

/// What an earlier pass has shown that the next must take into account.
struct pass_settings {
  /// An object is visited again if the way to it has another nearest object of one of these types.
  std::vector<const type_tag*> outer_types = {};
  std::size_t most_elements = ~std::size_t{0};
};

class walk_pass {
 public:
  walk_pass(const seeds& start, memory_source& source, const walk_policy& policy, const pass_settings& settings)
      : source_(source), policy_(policy), settings_(settings), names_{policy.objects, &source, start.path} {
    graph_.windows.assign(start.windows.begin(), start.windows.end());
    graph_.from_root = !start.frames.empty() && start.frames.front().holds_root();
    graph_.seed_count = start.frames.size();
    arena& storage = worker_at(0).recorder.storage();
    for (frame seed : start.frames) {
      // The graph must not depend on the one that its seeds came from.
      if (seed.is_table()) {
        seed.origin = copy_chain(seed.origin, storage);
      } else {
        seed.above = copy_chain(seed.above, storage);
      }
      seed.parent = frame::no_parent;
      seed.is_block = false;
      graph_.frames.push_back(seed);
      waiting_elements_ += std::max<std::size_t>(seed.elements, frame::cost_of_seed);
    }
  }

  object_graph run() {
    const bool in_place = source_.way_of_reading() == memory_source::reading::in_place;
    do {
      for (range level{visited_, graph_.frames.size()}; !level.empty(); level = {visited_, graph_.frames.size()}) {
        if (!in_place) source_.prepare(graph_, level);
        const std::size_t elements = std::exchange(waiting_elements_, 0);
        if (level.size() == 1 || !is_wide(elements)) {
          visit_serially(level);
          end_stage(level.end, false);
          continue;
        }
        visit_in_parallel(level.size(), tasks_for(4 * elements), [&](worker& by, range share) {
          visit_and_offer(by, {level.begin + share.begin, level.begin + share.end});
        });
        end_stage(level.end, true);
        while (claim_offers(in_place)) continue;
      }
    } while (may_wait() && visit_waiting_frames());
    return finish();
  }

  /// After `run`: the types for which `outer` may give another object on a way that was not taken.
  [[nodiscard]] std::vector<const type_tag*> ambiguous_outer_types() const {
    std::vector<const type_tag*> types;
    if (!ranges_.met_again() && (!shards_ || std::ranges::none_of(*shards_, &element_set::met_again))) return types;
    for (const outer_use& asked : outers_) {
      const auto differs = [&](const outer_use& other) {
        return other.type == asked.type && (other.has_several || other.first_object != asked.first_object);
      };
      if (asked.was_asked_for && std::ranges::any_of(outers_, differs) && std::ranges::count(types, asked.type) == 0)
        types.push_back(asked.type);
    }
    return types;
  }

 private:
  /// Each is made by its own thread, so malloc keeps them apart.
  struct worker {
    worker(const memory_source& source, const walk_policy& policy) : recorder(source, policy) {}

    frame_recorder recorder;
    /// In a parallel level, the offers that it makes, and those that it made in the level before.
    thread_bins<frame_candidate> outgoing;
    thread_bins<frame_candidate> sent;
    bin_chunk_store<frame_candidate> chunks;
    std::vector<frame_candidate> claimed;  // and not yet made into frames
    std::uint64_t shards_offered = 0;      // a bit for each
    std::size_t elements_offered = 0;
  };

  worker& worker_at(unsigned index) {
    if (!workers_[index]) workers_[index] = std::make_unique<worker>(source_, policy_);
    return *workers_[index];
  }

  object_graph finish() {
    graph_.followed_count = graph_.frames.size();
    graph_.linked_const_blocks.assign(policy_.linked_const_blocks.begin(), policy_.linked_const_blocks.end());
    for (const std::unique_ptr<worker>& w : workers_) {
      if (w) std::move(w->recorder).add_findings_to(graph_, outers_);
    }
    graph_.traits |= only_if(std::ranges::any_of(outers_, &outer_use::was_asked_for), graph_trait::reads_outer);
    graph_.traits |= only_if(ranges_.met_again(), graph_trait::has_merged_ways);
    std::ranges::sort(graph_.spare_arrays, {}, [](const spare_array& spare) { return spare.bytes.begin; });
    return std::move(graph_);
  }

  [[nodiscard]] std::uint64_t variant_of(const scope* above) const noexcept {
    std::uint64_t variant = 0;
    for (const type_tag* type : settings_.outer_types) {
      const scope* nearest = above;
      while (nearest != nullptr && nearest->type != type) nearest = nearest->up;
      variant = variant * 0xBF58476D1CE4E5B9U + (nearest != nullptr ? address_of(nearest->object) : 0);
    }
    return variant;
  }

  [[noreturn]] void refuse_repeats(std::size_t index) const {
    throw error(errc::unsupported, path_to_element(graph_, index, graph_.frames[index].first, names_),
                "so many owners share what this leads to, each with a rule of its own, that over " +
                    std::to_string(most_repeated_elements) +
                    " elements would be visited again; let one owner bring it, and give the others link()");
  }

  std::size_t add_frames(std::size_t count) {
    if (graph_.frames.size() + count >= frame::no_parent / 2) {
      throw error(errc::bad_count, {}, "the structure has over two billion objects with pointers; split it up");
    }
    return graph_.frames.grow(count);
  }

  void end_stage(std::size_t end, bool parallel) {
    if (parallel || graph_.stages.empty() || graph_.stages.back().parallel) graph_.stages.push_back({0, parallel});
    graph_.stages.back().end = visited_ = end;
  }

  /// Tables have been claimed already, as ranges.
  template <class Fresh>
  [[gnu::always_inline]] void claim(std::size_t shard, const frame_candidate& offered, const Fresh& fresh) {
    if (offered.seen_as().visit == nullptr) return fresh(offered);
    (*shards_)[shard].claim(offered, settings_.outer_types.empty() ? 0 : variant_of(offered.above()), fresh);
  }

  /// Records the frame's edges, and calls `take(shard, offer)` for each page of elements that they lead to.
  template <class Take>
  [[gnu::always_inline]] void visit(worker& by, frame& visited, std::size_t index, const Take& take) {
    const auto offer = [&](const child& found) __attribute__((always_inline)) {
      if (found.elements != 1) return offer_array(found, index, take);
      const element_page page = element_page::of(found.first, found.seen_as->size);
      take(shard_of(page), frame_candidate(found, found.first, 1, page.index, index));
    };
    try {
      by.recorder.record(visited, graph_, index, offer);
    } catch (const slot_error& problem) {
      throw to_error(problem, graph_, index, names_);
    }
    if (!settings_.outer_types.empty() && (elements_visited_ += visited.elements) > settings_.most_elements)
      refuse_repeats(index);
  }

  template <class Take>
  [[gnu::noinline]] void offer_array(const child& found, std::size_t parent, const Take& take) {
    const std::size_t size = found.seen_as->size;
    const auto offer_pages = [&](range bytes) {
      while (!bytes.empty()) {
        const element_page page = element_page::of(bytes.begin, size);
        const std::size_t count = std::min(bytes.size() / size, frame::most_elements - page.index);
        take(shard_of(page), frame_candidate(found, bytes.begin, count, page.index, parent));
        bytes.begin += count * size;
      }
    };
    if (!range_set::wanted_for(found)) return offer_pages({found.first, found.first + found.elements * size});
    const scope* const above = found.seen_as->visit == nullptr ? found.origin->owner_scope : found.above;
    std::ranges::for_each(ranges_.claim(found, variant_of(above)), offer_pages);
    if (ranges_.repeats() > most_repeated_elements) refuse_repeats(parent);
  }

  void visit_serially(range level) {
    worker& only = *workers_[0];
    only.recorder.follow_a_chain(level.size() <= frame_look_ahead);
    const auto visit_frame = [&](frame& visited, std::size_t index) {
      only.recorder.look_ahead(graph_, {index, level.end});
      visit(only, visited, index, [&](std::size_t shard, const frame_candidate& offered) {
        if (!shards_) shards_.emplace();
        claim(shard, offered, [&](const frame_candidate& fresh) {
          frame& made = graph_.frames[add_frames(1)];
          prefetch_line(&made + 8);
          fresh.make_frame(made);
          waiting_elements_ += fresh.elements();
        });
      });
      return true;
    };
    visit_in_order(graph_.frames, level, visit_frame, source_.to_copies());
  }

  /// Visits frames, and deals what they lead to among the shards. Each shard is then claimed by one thread, so no cache
  /// line is fought over, as the lines of a shared bitmap would be.
  void visit_and_offer(worker& by, range indices) {
    if (by.outgoing.bins() == 0) by.outgoing = thread_bins<frame_candidate>(shard_count);
    const auto visit_frame = [&](frame& visited, std::size_t index) {
      by.recorder.look_ahead(graph_, {index, indices.end});
      visit(by, visited, index, [&](std::size_t shard, const frame_candidate& offered) {
        by.outgoing.add(shard, by.chunks) = offered;
        by.shards_offered |= std::uint64_t{1} << shard;
        by.elements_offered += offered.elements();
      });
      return true;
    };
    visit_in_order(graph_.frames, indices, visit_frame, source_.to_copies());
  }

  /// Calls `visit_share(worker, share)` for shares of that many frames.
  template <class VisitShare>
  void visit_in_parallel(std::size_t frames, std::size_t tasks, const VisitShare& visit_share) {
    workers_[0]->recorder.follow_a_chain(false);
    tasks = std::min(frames, tasks);
    parallel_for(tasks, [&](std::size_t task, unsigned thread) {
      visit_share(worker_at(thread), share_of(frames, tasks, task));
    });
  }

  /// Empties that list of each worker's.
  template <class T>
  std::vector<T> take_from_workers(std::vector<T> unfinished_work::* list) {
    std::vector<T> all;
    for (const std::unique_ptr<worker>& w : workers_) {
      if (w) std::ranges::move(std::exchange(w->recorder.unfinished().*list, {}), std::back_inserter(all));
    }
    return all;
  }

  [[nodiscard]] bool may_wait() const noexcept {
    return !awaiting_turn_.empty() || std::ranges::any_of(workers_, [](const std::unique_ptr<worker>& w) {
      return w && !w->recorder.unfinished().empty();
    });
  }

  std::vector<waiting_frame> take_next_in_turn() {
    for (const waiting_frame& next : take_from_workers(&unfinished_work::awaiting_turn))
      awaiting_turn_[next.pointers_followed].push_back(next);
    if (awaiting_turn_.empty()) return {};
    return std::move(awaiting_turn_.extract(awaiting_turn_.begin()).mapped());
  }

  /// Visits again some frames that had to wait for the source. False if there were none.
  bool visit_waiting_frames() {
    std::ranges::move(take_from_workers(&unfinished_work::flaws), std::back_inserter(graph_.flaws));
    std::vector<waiting_frame> waiting = take_from_workers(&unfinished_work::searching);
    if (!waiting.empty()) {
      source_.extend_searches(graph_, take_from_workers(&unfinished_work::searches));
    } else if (waiting = take_next_in_turn(); !waiting.empty()) {
      source_.prepare_turn(graph_, waiting, take_from_workers(&unfinished_work::entries));
    } else {
      return false;
    }
    std::ranges::sort(waiting, {}, &waiting_frame::index);
    const auto visit_again = [&](worker& by, range share) {
      for (const waiting_frame& next : std::span(waiting).subspan(share.begin, share.size())) {
        const range one{next.index, next.index + 1};
        by.recorder.resume(next);
        is_wide(waiting.size()) ? visit_and_offer(by, one) : visit_serially(one);
      }
      by.recorder.resume({});
    };
    if (!is_wide(waiting.size())) return visit_again(*workers_[0], {0, waiting.size()}), true;
    visit_in_parallel(waiting.size(), tasks_for(4 * waiting.size()), visit_again);
    claim_offers(false);
    return true;
  }

  /// Turns the last level's offers into frames. If they spread over enough shards to keep all threads busy, the frames
  /// are also visited while they are in the cache, and it returns true.
  bool claim_offers(bool may_visit) {
    std::uint64_t shards = 0;
    std::size_t elements = 0;
    senders_.clear();
    for (const std::unique_ptr<worker>& w : workers_) {
      if (!w || w->shards_offered == 0) continue;
      shards |= std::exchange(w->shards_offered, 0);
      elements += std::exchange(w->elements_offered, 0);
      std::swap(w->outgoing, w->sent);
      senders_.push_back(&w->sent);
    }
    if (shards == 0) return false;
    if (!shards_) shards_.emplace();
    const std::size_t spread = std::min<std::size_t>(shard_count / 2, parallel_grain);
    const bool visiting = may_visit && static_cast<std::size_t>(std::popcount(shards)) >= spread && is_wide(elements);
    parallel_for(shard_count, [&](std::size_t shard, unsigned thread) {
      if ((shards >> shard & 1U) != 0) claim_shard(worker_at(thread), shard, visiting);
    });
    if (visiting) end_stage(graph_.frames.size(), true);
    return visiting;
  }

  void claim_shard(worker& by, std::size_t shard, bool visiting) {
    struct batch {
      std::size_t count = 0;
      std::array<frame_candidate, 128> offers;
    };
    std::array<batch, 8> by_region;
    // With no visits in between, threads would queue for the lock if each batch took it.
    const auto flush = [&](batch& full) {
      const std::span<const frame_candidate> offers(full.offers.data(), std::exchange(full.count, 0));
      if (visiting) return make_frames(by, offers, true);
      by.claimed.insert(by.claimed.end(), offers.begin(), offers.end());
      if (by.claimed.size() >= 2048) make_frames(by, by.claimed, false), by.claimed.clear();
    };
    for (const thread_bins<frame_candidate>* sender : senders_) sender->expect(shard);
    for (thread_bins<frame_candidate>* sender : senders_) {
      sender->drain(shard, &by.chunks, [&](std::span<const frame_candidate> offers) {
        for (const frame_candidate& offered : offers) {
          batch& mine = by_region[region_of(offered.page()) / shard_count % by_region.size()];
          claim(shard, offered, [&](const frame_candidate& fresh) {
            mine.offers[mine.count++] = fresh;
            if (mine.count == mine.offers.size()) flush(mine);
          });
        }
      });
    }
    std::ranges::for_each(by_region, flush);
    make_frames(by, by.claimed, false);
    by.claimed.clear();
  }

  [[gnu::noinline]] void make_frames(worker& by, std::span<const frame_candidate> claimed, bool visiting) {
    if (claimed.empty()) return;
    std::size_t waiting = 0;
    for (std::size_t at = 0; !visiting && at != claimed.size(); ++at) waiting += claimed[at].elements();
    std::unique_lock lock(append_mutex_);
    const std::size_t first = add_frames(claimed.size());
    if (!visiting) waiting_elements_ += waiting;
    lock.unlock();
    const range indices{first, first + claimed.size()};
    for (std::size_t done = 0; done != claimed.size();) {
      const std::span<frame> room = graph_.frames.contiguous({first + done, indices.end});
      prefetch(room.data(), std::min(room.size_bytes(), 8 * kib));
      for (frame& made : room) claimed[done++].make_frame(made);
    }
    if (visiting) visit_and_offer(by, indices);
  }

  memory_source& source_;
  const walk_policy& policy_;
  const pass_settings& settings_;
  path_context names_;
  object_graph graph_;
  std::size_t visited_ = 0;
  std::size_t waiting_elements_ = 0;  // in the frames after those
  alignas(128) spin_mutex append_mutex_;
  alignas(128) std::array<std::unique_ptr<worker>, most_threads> workers_;
  std::vector<thread_bins<frame_candidate>*> senders_;
  std::optional<std::array<element_set, shard_count>>
      shards_;  // made by the first claim; the walk of a part often has none
  range_set ranges_;
  std::map<std::size_t, std::vector<waiting_frame>> awaiting_turn_;  // by `pointers_followed`
  std::vector<outer_use> outers_;
  std::atomic<std::size_t> elements_visited_{0};  // counted only if there are `outer_types`
};

}  // namespace

frame root_frame(address holder, const view& seen_as) noexcept {
  return {holder, &seen_as, {nullptr}, nullptr, {nullptr}, frame::no_parent, 1, access_mode::none, false};
}

/// Most structures take one pass. Another is needed if a link makes a const block writable, or if `outer` would give
/// another object on a second way to something.
object_graph walk(const seeds& start, memory_source& source, const walk_policy& policy) {
  const trace_range traced("ferry: walk");
  walk_policy widened = policy;
  std::vector<address> linked_const_blocks(policy.linked_const_blocks.begin(), policy.linked_const_blocks.end());
  for (pass_settings settings;;) {
    walk_pass pass(start, source, widened, settings);
    object_graph walked = pass.run();
    if (policy.depth == walk_depth::seeds) return walked;

    const std::vector<address> newly_linked = const_blocks_with_writable_links(walked);
    std::vector<const type_tag*> outer_types = pass.ambiguous_outer_types();
    std::erase_if(outer_types,
                  [&](const type_tag* type) { return std::ranges::count(settings.outer_types, type) != 0; });
    if (newly_linked.empty() && outer_types.empty()) return walked;

    if (settings.outer_types.empty()) {
      settings.most_elements = most_repeated_elements;
      for (std::size_t index = 0; index != walked.frames.size(); ++index)
        settings.most_elements += walked.frames[index].elements;
    }
    std::ranges::copy(outer_types, std::back_inserter(settings.outer_types));
    std::ranges::copy(newly_linked, std::back_inserter(linked_const_blocks));
    std::ranges::sort(linked_const_blocks);
    widened.linked_const_blocks = linked_const_blocks;
  }
}

}  // namespace ferry::detail
