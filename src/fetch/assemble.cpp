#include "fetch/assemble.hpp"

#include "core/copy_bytes.hpp"
#include "support/collect.hpp"
#include "support/parallel.hpp"
#include "support/text.hpp"
#include "support/trace.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <mutex>

namespace ferry::detail {
namespace {

/// A larger block is copied by all threads, in pieces of this size.
constexpr std::size_t copy_share = 2 * mib;

constexpr std::size_t homes_at_once = 32;

/// Calls `work(share)` for the indices of all parcels but the holder of the root. It uses one thread if blocks overlap,
/// since two would then write the same bytes.
template <class Work>
void share_parcels(const survey& found, const layout& held, const Work& work) {
  const auto after_root = [&](range share) { work(range{share.begin + 1, share.end + 1}); };
  const std::size_t parcels = found.parcels().size() - 1;
  held.uniform() ? parallel_shares(parcels, after_root) : after_root({0, parcels});
}

/// Gives a few parcels their homes. Doing that together overlaps their cache misses.
void find_homes(const stable_vector<parcel*>& parcels, range batch, const layout& held, std::byte* base) noexcept {
  std::array<std::size_t, homes_at_once> hints;
  for (std::size_t at = 0; at != batch.size(); ++at) hints[at] = held.find_bin(parcels[batch.begin + at]->source);
  for (std::size_t at = 0; at != batch.size(); ++at) hints[at] = held.hint_in(hints[at]);
  for (std::size_t at = 0; at != batch.size(); ++at) {
    parcel& block = *parcels[batch.begin + at];
    const segment& run = *held.finish_search(hints[at], block.source);
    block.home = base + run.offset + (block.source - run.host);
    __builtin_prefetch(block.home, 1);
  }
}

void copy_blocks(const survey& found, const layout& held, std::byte* base) {
  std::vector<const parcel*> large;
  std::mutex mutex;
  share_parcels(found, held, [&](range share) {
    for (std::size_t index = share.begin; index != share.end; ++index) {
      if ((index - share.begin) % homes_at_once == 0) {
        find_homes(found.parcels(), share & range{index, index + homes_at_once}, held, base);
      }
      const parcel& block = *found.parcels()[index];
      if (!block.owns_copies) continue;
      if (block.size <= copy_share) {
        copy_bytes(block.home, block.raw, block.size);
      } else {
        const std::lock_guard lock(mutex);
        large.push_back(&block);
      }
    }
  });
  for (const parcel* block : large) {
    parallel_for((block->size + copy_share - 1) / copy_share, [&](std::size_t piece, unsigned) {
      const std::size_t done = piece * copy_share;
      std::memcpy(block->home + done, block->raw + done, std::min(copy_share, block->size - done));
    });
  }
}

void apply_fixups(const stable_vector<fixup>& fixups, const layout& held, std::byte* base) {
  // Blanks go first: a pointer that any view describes is translated.
  for (std::size_t index = 0; index != fixups.size(); ++index) {
    const fixup& f = fixups[index];
    if (f.kind == fixup_kind::blank) std::memset(f.where.holder->home + f.where.offset, 0, f.size);
  }
  for (std::size_t index = 0; index != fixups.size(); ++index) {
    const fixup& f = fixups[index];
    if (f.kind == fixup_kind::blank) continue;
    address value = f.value;
    if (f.kind != fixup_kind::code) value = held.find(value) != nullptr ? address_of(base + held.offset_of(value)) : 0;
    for (std::size_t done = 0; done != f.size; done += sizeof value) {
      std::memcpy(f.where.holder->home + f.where.offset + done, &value, sizeof value);
    }
  }
}

}  // namespace

layout lay_out(const survey& found) {
  const trace_range traced("ferry: lay out");
  const std::size_t parcels = found.parcels().size() - 1;
  const std::size_t tasks = tasks_for(parcels);
  const buffer<block> blocks = collect<block>(tasks, [&](std::size_t task, const auto& emit) {
    const range share = share_of(parcels, tasks, task);
    for (std::size_t index = share.begin; index != share.end; ++index) {
      const parcel& one = *found.parcels()[index + 1];
      if (one.muted || (!one.owns_copies && one.room == one.size)) continue;
      const auto alignment_log = static_cast<unsigned>(std::countr_zero(one.seen_as->alignment));
      block made;
      made.set(one.source, block::pack(std::max(one.room, one.size), alignment_log, flow::none, block_flag::none));
      emit(made);
    }
  });
  const object_graph none;
  return {sorted_blocks(none, blocks), none};
}

std::vector<fetch_flaw> stray_links(survey& found, const layout& held) {
  std::vector<const fixup*> strays;
  std::vector<address> empty_arrays;
  for (std::size_t index = 0; index != found.fixups().size(); ++index) {
    const fixup& f = found.fixups()[index];
    if (f.kind == fixup_kind::empty) empty_arrays.push_back(f.value);
    if (f.kind == fixup_kind::link && held.find(f.value) == nullptr) strays.push_back(&f);
  }
  if (!strays.empty()) std::ranges::sort(empty_arrays);

  std::vector<fetch_flaw> flaws;
  region_cache regions(found.memory());
  for (const fixup* link : strays) {
    if (std::ranges::binary_search(empty_arrays, link->value)) continue;
    const region where = regions.at(link->value);
    if (where.kind == terrain::device || regions.at(link->value - 1).kind == terrain::device) {
      flaws.push_back({link->where, errc::dangling_link,
                       "the link leads to " + address_text(link->value) +
                           ", which is in nothing that is fetched; reach that object by one() or array(), or skip() "
                           "the link"});
    } else {
      flaws.push_back({link->where, where.code(), where.problem(link->value)});
    }
  }
  return flaws;
}

cloned assemble(const survey& found, const layout& held) {
  const trace_range traced("ferry: assemble");
  if (held.size() == 0) return {};
  cloned made{clone_memory(held.size(), held.alignment())};
  found.parcels()[0]->home = reinterpret_cast<std::byte*>(&made.root);  // the pointer comes first in its holder
  copy_blocks(found, held, made.memory.data());
  apply_fixups(found.fixups(), held, made.memory.data());
  share_parcels(found, held, [&](range share) {
    for (std::size_t index = share.begin; index != share.end; ++index) {
      const parcel& block = *found.parcels()[index];
      block.aim(block.way.holder->home, block.home);
    }
  });
  return made;
}

}  // namespace ferry::detail
