#include "fetch/survey.hpp"

#include "device/borrowed_stream.hpp"
#include "fetch/path_maker.hpp"
#include "support/parallel.hpp"
#include "support/trace.hpp"

#include <algorithm>

namespace ferry::detail {
namespace {

std::size_t tasks_for_parts(std::span<const parcel_part> parts) noexcept {
  std::size_t elements = parts.size();
  if (tasks_for(4 * elements) == 1) {
    for (const parcel_part& part : parts) elements += part.elements - 1;
  }
  return std::min(parts.size(), tasks_for(4 * elements));
}

void cut_into_parts(parcel& block, std::vector<parcel_part>& parts) {
  const view& type = *block.seen_as;
  const std::size_t elements = block.size <= type.size ? 1 : (block.size - type.extent) / type.size + 1;
  for (std::size_t first = 0; first < elements; first += frame::most_elements) {
    parts.push_back({&block, first, std::min(frame::most_elements, elements - first)});
  }
}

bool owns_small_copies(const parcel& block) noexcept {
  return block.owns_copies && depot::lane_of(block) != depot::lane_count;
}

}  // namespace

survey::survey(const roots& from, const options& settings, on_flaw manner)
    : context_(open_device(settings.device)),
      stream_(settings.stream),
      memory_(context_),
      stand_in_(settings.context, context_.code()),
      settings_{context_, settings.context, memory_, copies_, manner == on_flaw::go_on ? &stand_in_ : nullptr},
      raw_root_(bytes_at(from.where()), bytes_at(from.where() + from.seen_as().size)) {
  const trace_range traced("ferry: survey");
  context_.require_ready(stream_);
  context_.device().wait(stream_);  // memory that the stream has yet to allocate cannot be classified
  root_.seen_as = &from.seen_as();
  root_.seen = bytes_at(from.where());
  root_.raw = raw_root_.data();
  parcels_.push_back(&root_);
  queues_[root_.seen_as].waiting.push_back({&root_, 0, 1});
  finish(root_.seen_as);
}

survey::worker& survey::worker_at(unsigned index) {
  if (!workers_[index]) workers_[index] = std::make_unique<worker>(settings_);
  return *workers_[index];
}

void survey::finish(const view* seen_as) {
  queue& mine = queues_[seen_as];
  if (mine.under_way) return;
  const scoped busy(mine.under_way, true);
  for (std::vector<parcel_part> batch; !mine.waiting.empty(); batch.clear()) {
    batch.swap(mine.waiting);
    entry_path turn;
    do {
      aftermath left;
      take_turn(batch, turn, left);
      while (!left.unready.empty()) take_turn(std::exchange(left.unready, {}), turn, left);
      std::ranges::sort(left.leads);
      for (const auto& lead : left.leads) finish(lead.second);
      turn = std::move(left.next_turn);
    } while (!turn.empty());
  }
}

void survey::take_turn(std::span<const parcel_part> parts, const entry_path& turn, aftermath& left) {
  const std::size_t tasks = tasks_for_parts(parts);
  if (shares_.size() < tasks) shares_.resize(tasks);
  const std::span<share_of_turn> shares(shares_.data(), tasks);
  parallel_for(tasks, [&](std::size_t task, unsigned thread) {
    scout& walk_visitor = worker_at(thread).walk_visitor;
    share_of_turn& mine = shares[task];
    const range share = share_of(parts.size(), tasks, task);
    for (const parcel_part& part : parts.subspan(share.begin, share.size()))
      walk_visitor.explore(part, turn, mine.found);
    for (parcel* block : mine.found.parcels) mine.lanes[depot::lane_of(*block)].push_back(block);
  });
  for (const share_of_turn& one : shares) {
    if (settings_.stand_in == nullptr && !one.found.flaws.empty()) throw path_maker().to_error(one.found.flaws.front());
  }
  claim(shares);
  bring_home(shares);
  show_rest();
  for (share_of_turn& one : shares) collect(one, left);
}

void survey::claim(std::span<share_of_turn> shares) {
  for (share_of_turn& one : shares) {
    for (const auto& [header, size] : one.found.growth) copies_.grow(*header, size);
    for (const range bytes : one.found.previews) copies_.preview(bytes);
    rest_.insert(rest_.end(), one.lanes.back().begin(), one.lanes.back().end());
  }
  copies_.claim_rest(rest_, fresh_rest_);
  rest_.clear();
  const std::size_t tasks = shares.size() == 1 ? 1 : depot::lane_count;
  parallel_for(tasks, [&](std::size_t task, unsigned) {
    for (std::size_t lane = task; lane < depot::lane_count; lane += tasks) {
      for (const share_of_turn& one : shares) copies_.claim(lane, one.lanes[lane]);
    }
  });
}

/// Each task fetches the small parcels that it found. A lone task's go with the rest, in one round trip.
void survey::bring_home(std::span<share_of_turn> shares) {
  parallel_for(shares.size(), [&](std::size_t task, unsigned thread) {
    share_of_turn& mine = shares[task];
    for (const parcel* block : mine.found.parcels) {
      if (owns_small_copies(*block)) depot::order(*block, 0, mine.ordered);
    }
    if (shares.size() == 1) {
      copies_.deliver(context_, stream_, mine.ordered);
    } else {
      gather(context_, borrowed_stream(context_).get(), mine.ordered);
      mine.ordered.clear();
    }
    show_small(mine, worker_at(thread).mask);
  });
  if (shares.size() != 1) copies_.deliver(context_, stream_, shares.front().ordered);
}

/// Aims the share's slots at their blocks, and makes the small blocks fit for the rules to read.
void survey::show_small(share_of_turn& mine, masker& mask) {
  for (parcel* block : mine.found.parcels) {
    block->aim(block->way.holder->seen, block->seen);
    if (!block->seen_as->structured || !owns_small_copies(*block)) continue;
    auto group = std::ranges::find(mine.fresh, block->seen_as, [](const auto& known) { return known.first; });
    if (group == mine.fresh.end()) group = mine.fresh.insert(group, {block->seen_as, {}});
    const std::size_t first = group->second.size();
    cut_into_parts(*block, group->second);
    // A table's rows stay as they are: its owner's rule is run again to reach them, and may look for a terminator.
    if (block->is_table()) continue;
    for (const parcel_part& part : std::span(group->second).subspan(first)) mask.mask(part);
  }
}

/// Does the same for the other blocks, whose elements may be worth sharing among threads, and queues them.
void survey::show_rest() {
  std::vector<parcel_part> parts;
  for (parcel* block : fresh_rest_) {
    cut_into_parts(*block, queues_[block->seen_as].waiting);
    if (!block->is_table()) cut_into_parts(*block, parts);
  }
  fresh_rest_.clear();
  const std::size_t tasks = tasks_for_parts(parts);
  parallel_for(tasks, [&](std::size_t task, unsigned thread) {
    const range share = share_of(parts.size(), tasks, task);
    for (std::size_t index = share.begin; index != share.end; ++index) worker_at(thread).mask.mask(parts[index]);
  });
}

/// Keeps what the share found, and empties it.
void survey::collect(share_of_turn& done, aftermath& left) {
  for (auto& [seen_as, parts] : done.fresh) {
    if (parts.empty()) continue;
    std::vector<parcel_part>& waiting = queues_[seen_as].waiting;
    waiting.insert(waiting.end(), parts.begin(), parts.end());
    parts.clear();
  }
  for (std::vector<parcel*>& lane : done.lanes) lane.clear();
  harvest& found = done.found;
  found.growth.clear();
  found.previews.clear();

  const auto hand_over = [](auto& from, auto& to) {
    for (auto& item : from) to.push_back(std::move(item));
    from.clear();
  };
  hand_over(found.parcels, parcels_);
  hand_over(found.fixups, fixups_);
  hand_over(found.flaws, flaws_);
  hand_over(found.leads, left.leads);
  hand_over(found.unready, left.unready);
  if (!found.next_turn.empty() && (left.next_turn.empty() || found.next_turn < left.next_turn)) {
    left.next_turn = found.next_turn;
  }
  found.next_turn.clear();
}

}  // namespace ferry::detail
