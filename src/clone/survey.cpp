#include "clone/survey.hpp"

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

}  // namespace

survey::survey(const roots& from, const options& settings, on_flaw manner)
    : channel_(open_channel(settings.device)),
      stream_(settings.stream),
      memory_(channel_),
      stand_in_(settings.context, channel_.code()),
      settings_{channel_, settings.context, memory_, copies_, manner == on_flaw::go_on ? &stand_in_ : nullptr},
      raw_root_(bytes_at(from.where()), bytes_at(from.where() + from.seen_as().size)) {
  const trace_range traced("ferry: survey");
  channel_.require_ready(stream_);
  channel_.device().wait(stream_);  // memory that the stream has yet to allocate cannot be classified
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
  if (harvests_.size() < tasks) harvests_.resize(tasks);
  parallel_for(tasks, [&](std::size_t task, unsigned thread) {
    scout& explorer = worker_at(thread).explorer;
    harvest found = std::move(harvests_[task]);  // neighbours in the list would share cache lines
    const range share = share_of(parts.size(), tasks, task);
    for (const parcel_part& part : parts.subspan(share.begin, share.size())) explorer.explore(part, turn, found);
    harvests_[task] = std::move(found);
  });
  const std::size_t first_parcel = parcels_.size();
  for (harvest& found : std::span(harvests_).first(tasks)) collect(found, left);
  copies_.claim_large(fresh_);
  copies_.deliver(channel_, stream_);
  receive(first_parcel);
}

/// Orders all that the harvest asks for, and empties it.
void survey::collect(harvest& found, aftermath& left) {
  if (settings_.stand_in == nullptr && !found.flaws.empty()) throw path_maker().to_error(found.flaws.front());
  for (const auto& [header, size] : found.growth) copies_.grow(*header, size);
  for (const range bytes : found.previews) copies_.preview(bytes);
  copies_.claim(found.parcels, fresh_);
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

/// Shows the rules what has just arrived, and queues it.
void survey::receive(std::size_t first_parcel) {
  const view* last_view = nullptr;
  queue* last_queue = nullptr;
  for (std::size_t index = 0; index != fresh_.size(); ++index) {
    if (index + 16 < fresh_.size()) __builtin_prefetch(&fresh_[index + 16]->size);
    parcel* const block = fresh_[index];
    const view& type = *block->seen_as;
    if (last_queue == nullptr || last_view != &type) last_view = &type, last_queue = &queues_[&type];
    const std::size_t elements = block->size <= type.size ? 1 : (block->size - type.extent) / type.size + 1;
    for (std::size_t first = 0; first < elements; first += frame::most_elements) {
      const parcel_part part{block, first, std::min(frame::most_elements, elements - first)};
      last_queue->waiting.push_back(part);
      // A table's rows stay as they are: its owner's rule is run again to reach them, and may look for a terminator.
      if (type.visit != nullptr) fresh_parts_.push_back(part);
    }
  }
  const std::size_t tasks = tasks_for_parts(fresh_parts_);
  parallel_for(tasks, [&](std::size_t task, unsigned thread) {
    const range share = share_of(fresh_parts_.size(), tasks, task);
    for (std::size_t index = share.begin; index != share.end; ++index) worker_at(thread).mask.mask(fresh_parts_[index]);
  });
  fresh_.clear();
  fresh_parts_.clear();

  parallel_shares(parcels_.size() - first_parcel, [&](range share) {
    for (std::size_t index = first_parcel + share.begin; index != first_parcel + share.end; ++index) {
      const parcel& block = *parcels_[index];
      block.aim(block.way.holder->seen, block.seen);
    }
  });
}

}  // namespace ferry::detail
