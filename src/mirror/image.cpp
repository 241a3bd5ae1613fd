// Making an image, and asking where things are in it.
#include "mirror/image.hpp"

#include "mirror/copied_host.hpp"
#include "mirror/device_only_memory.hpp"
#include "mirror/planning.hpp"
#include "mirror/pushed_memory.hpp"
#include "mirror/recorded_pointers.hpp"
#include "mirror/writable.hpp"
#include "support/text.hpp"

#include <algorithm>
#include <cstring>

namespace ferry::detail {
namespace {

/// A root that is larger cannot be a kernel's argument, and a copy of it would be a second copy of the user's data.
constexpr std::size_t largest_remembered_root = 32 * kib;

}  // namespace

image::image(roots from, std::size_t value_size, options settings, root_symbol symbol)
    : roots_(std::move(from)),
      value_size_(value_size),
      options_(std::move(settings)),
      context_(open_device(options_.device)),
      symbol_(symbol) {
  if (symbol.locate != nullptr) {
    if (context_.device().runs_host_code()) {
      throw error(errc::bad_symbol, {}, "the host device has no symbols; mirror to a GPU, or pass get() to the code");
    }
    context_.require_ready(on());
    context_.device().with_device([&] { symbol_at_ = symbol.locate(); });
  }
  rebuild();
  if (symbol.locate != nullptr) context_.note_symbol_owner(symbol_at_.where, this);
}

image::~image() {
  if (symbol_.locate == nullptr || !context_.disown_symbol(symbol_at_.where, this)) return;
  queue_.wait_for_all();
  try {
    clear_symbol();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the device is gone, or there is a capture
  }
}

/// Makes null the variable's pointers into the image, so that no kernel takes the memory's next contents for them.
void image::clear_symbol() {
  const address_map& placed = state_->placed;
  const std::optional<edge> root = root_edge(state_->history->current()->walked());
  if (!symbol_.receives_pointer && !(root && has(root->flows, flow::structured))) return;
  context_.require_ready(on());
  backend& gpu = context_.device();
  std::vector<address> words(symbol_.receives_pointer ? 1 : placed.symbol_copy.size() / sizeof(address));
  const auto copy_words = [&](void* to, const void* from) {
    gpu.copy(on(), to, from, words.size() * sizeof(address));
    gpu.wait(on());
  };
  copy_words(words.data(), symbol_at_.where);
  const auto is_in_image = [&](address word) {
    const std::uint64_t offset = offset_at(placed.base, placed.added, word);
    return offset <= placed.first_section.end || offset > in_no_section;
  };
  std::ranges::replace_if(words, is_in_image, address{0});
  copy_words(symbol_at_.where, words.data());
}

/// Vectors that a pull resized and failed to record cannot be planned now: the host may have changed them since.
mirror_call image::begin_call() {
  if (state_->resized) {
    throw error(errc::out_of_memory, {},
                "the last pull brought all its results, but the host then had no memory to record the vectors that "
                "kernels had resized; free some, and push() everything or rebuild()");
  }
  return begin_whole_push();
}

mirror_call image::begin_whole_push() {
  context_.require_ready(on());
  {
    const std::lock_guard lock(state_->mutex);
    state_->history->catch_up();
  }
  send_word_updates();
  return {*state_, options_, link(*state_), root_holder()};
}

void image::rebuild() {
  queue_.wait_for_all();
  context_.require_ready(on());
  std::unique_ptr<image_state> fresh = plan_and_allocate();
  send_first(*fresh);
  generation_ += state_ ? 1 : 0;
  state_ = std::move(fresh);
}

device_memory image::section_allocator::operator()(std::size_t size, std::size_t alignment) const {
  device_memory fresh(of.context_, &of.stream_, of.context_.allocate(of.on(), of.options_.memory, size, alignment));
  of.totals_.allocations += fresh.data() != nullptr ? 1 : 0;
  return fresh;
}

void image::note_unlisted(image_state& state, std::span<const shared_plan> sent, const mapping_probe& mappings,
                          const path_context& names) {
  const std::lock_guard lock(state.mutex);
  state.unlisted.note_sent(sent, mappings, names);
  if (state.unlisted.suspect_count() == state.suspect_notes.size()) return;
  const std::set<std::string> suspects = state.unlisted.suspects();
  state.suspect_notes = std::vector<suspect_note>(suspects.begin(), suspects.end());
}

frame image::root_holder() const noexcept {
  frame holder = root_frame(roots_.where(), roots_.seen_as());
  if (symbol_at_.constant && !symbol_.receives_pointer) holder.reached_as = access_mode::read_only;
  return holder;
}

std::optional<edge> image::root_edge(const object_graph& walked, std::size_t offset) const noexcept {
  const address slot = roots_.where() + offset;
  const edge_list edges = walked.frames[0].edges_in({slot, slot + 1});
  return edges.empty() ? std::nullopt : std::optional(edges.front());
}

std::unique_ptr<image_state> image::plan_and_allocate() {
  const path_context names{options_.context};
  const mapping_probe mappings;
  pushed_memory source(mappings, context_.device());
  const frame holder = root_holder();
  object_graph walked = walk({{&holder, 1}}, source, {options_.context});
  const edge root = root_edge(walked).value_or(edge{});
  const bool anchored = symbol_.locate != nullptr && !symbol_.receives_pointer && root.has_block();
  const std::vector<room> rooms = rooms_in(walked);
  std::vector<block> apart = blocks_that_isolate(rooms);
  if (anchored) apart.emplace_back(root.bytes(), flow::none, block_flag::apart);
  sorted_blocks blocks(walked, apart);
  layout arranged = lay_out(blocks, walked, names);
  const std::size_t alignment = arranged.alignment();
  auto fresh = std::make_unique<image_state>(
      rooms.empty() ? std::move(arranged) : with_elements_in_rooms(arranged, rooms, walked, names), allocator_);
  if (!rooms.empty() && !fresh->held.by_offset().empty())
    fresh->placed.first_section = {0, fresh->held.by_offset().back().in_image().end};
  if (anchored) anchor_root(*fresh, walked);

  if (const std::size_t size = align_up(fresh->placed.first_section.end, usual_alignment); size != 0) {
    // A kernel may load a last object whole, tail padding and all.
    fresh->memory = allocator_(size, alignment);
    if (fresh->memory.data() == nullptr) {
      throw error(errc::out_of_memory, path_to_slot(walked, 0, root.slot, names),
                  "the device has no room for an image of " + size_text(size) + " (" + std::to_string(size) +
                      " bytes); the largest members are " + largest_members(summarise(walked)) +
                      "; skip() what kernels do not need, or split it among several mirrors");
    }
    fresh->placed.base = address_of(fresh->memory.data());
  }
  const mirror_call call(*fresh, options_, link(*fresh), holder);
  const shared_plan first =
      plan_walk(call, cover_whole(call), std::move(walked), std::move(blocks), source, on_flaw::raise, {});
  if (options_.check_pointers) require_writable(*first, mappings, names);
  fresh->history.emplace(first);
  fresh->growth.revisable = {first};
  if (options_.track_changes) fresh->tracker.emplace(allocator_).reserve(fresh->placed, *first);
  if (value_size_ <= largest_remembered_root) fresh->root_value.resize(value_size_);
  return fresh;
}

void image::anchor_root(image_state& fresh, const object_graph& walked) const {
  const edge root = *root_edge(walked);
  const segment& run = *fresh.held.find(root.target);
  if (run.on_host() != root.bytes()) {
    throw error(errc::bad_symbol, path_to_slot(walked, 0, root.slot, {options_.context}),
                "the root overlaps a block that reaches beyond it, so it cannot live in a variable of its own; use a "
                "variable that is a pointer to the root's type");
  }
  fresh.placed.symbol_copy = run.in_image();
  fresh.placed.symbol = address_of(symbol_at_.where);
  fresh.placed.symbol_is_constant = symbol_at_.constant;
}

void image::send_first(image_state& fresh) {
  const std::span first(&fresh.history->current(), 1);
  const route& way = fresh.up.emplace(route_for(first));
  // Whatever the upload leaves out starts as zero, padding too, so that no later download reads unwritten memory.
  if (!way.covers(fresh.placed.first_section)) {
    context_.device().fill_zero(on(), fresh.memory.data(), fresh.placed.first_section.end);
    if (state_) {
      static_cast<void>(begin_whole_push());
      std::vector<device_copy> copies;
      device_only_memory(first[0]->walked(), *state_->history, state_->placed, state_->growth.detached)
          .add_copies(state_->placed, fresh.placed, copies);
      copy_on_device(link(fresh), copies);
    }
  }
  const mapping_probe mappings;
  const auto read_mappings = [&] { mappings.read_mappings_ahead(); };
  const function_ref<void()> beside = read_mappings;
  const bool has_unlisted_bytes = has(first[0]->walked().traits, graph_trait::has_unlisted_bytes);
  upload(link(fresh), way, {.beside = has_unlisted_bytes ? &beside : nullptr});
  // This runs while the last chunks are on the link. If it throws, nothing refers to the image yet.
  note_unlisted(fresh, first, mappings, {options_.context});
  finish_sending(fresh, first);
  if (symbol_.receives_pointer) {
    const address value = root_in(fresh, 0);
    upload({context_, on(), static_cast<std::byte*>(symbol_at_.where), totals_.moved}, &value, {0, sizeof value});
  }
}

void image::remember_root(image_state& of, const plan& moved, flow flows) const noexcept {
  const std::lock_guard lock(of.mutex);
  const address root = load_word(bytes_at(roots_.where()));
  moved.for_each_segment_in({root, root + of.root_value.size()}, [&](const segment& s) {
    if (!has(s.flows, flows)) return;
    std::byte* const copy = of.root_value.data() + (s.host - root);
    // With a tracker, the host may have edits that the device lacks, and the pull has read the device's values.
    if (flows == flow::send || !of.tracker) copy_racing_bytes(copy, s.on_host());
    patch_cursor(moved.patches(), s.offset).apply(s.in_image(), copy);
  });
}

address image::root_in(const image_state& state, std::size_t offset) const noexcept {
  const std::lock_guard lock(state.mutex);
  const std::optional<edge> pointer = root_edge(state.history->current()->walked(), offset);
  if (!pointer) return load_word(bytes_at(roots_.where() + offset));
  if (pointer->kind == edge_kind::blank) return 0;
  const frame& holder = state.history->current()->walked().frames[0];
  return holder.displacement_at(pointer->slot).applied_to(state.placed.sent_value_of(*pointer));
}

void image::read_value(void* into, std::size_t size, std::size_t offset) {
  queue_.wait_for_whole();
  std::unique_lock lock(state_->mutex);
  const address where = root(offset);
  const std::optional<edge> pointer = root_edge(state_->history->current()->walked(), offset);
  if (where == 0 || !pointer || (pointer->size == 0 && has(pointer->flags, edge_flag::array)))
    throw error(errc::not_mirrored, {}, "the root is null or empty, so it has no value; test get() first");
  if (pointer->size == 0 && pointer->kind == edge_kind::pointer) return;  // the class is empty
  // A capture cannot wait for the device, and its graph keeps each argument as it is now in any case.
  const bool is_remembered = offset == 0 && size == state_->root_value.size();
  if (is_remembered &&
      (!root_may_differ_ || (context_.device().alive() && context_.device().capturing(users_stream())))) {
    std::memcpy(into, state_->root_value.data(), size);
    return;
  }
  const range wanted{0, std::min(size, state_->placed.run_around(pointer->target).end - pointer->target)};
  lock.unlock();
  context_.require_ready(users_stream());
  // The totals and the remembered root belong to a started transfer while it runs.
  const bool is_alone = queue_.is_idle();
  traffic uncounted;
  download({context_, users_stream(), bytes_at(where), is_alone ? totals_.moved : uncounted}, wanted, into);
  if (!is_remembered || !is_alone) return;
  lock.lock();
  std::memcpy(state_->root_value.data(), into, wanted.size());
  root_may_differ_ = false;
}

address image::translate(address host) const {
  const std::lock_guard lock(state_->mutex);
  const address on_device = state_->placed.to_device(host);
  if (on_device != 0 || host == 0) return on_device;
  throw error(errc::not_mirrored, {},
              address_text(host) +
                  " is not in the mirrored structure; pass an address in it, or push() first if that memory is new");
}

address image::target(address slot) const {
  const std::lock_guard lock(state_->mutex);
  if (!state_->placed.holds({slot, slot + sizeof(address)})) {
    throw error(errc::not_mirrored, {}, "target() needs a pointer member of the mirrored structure itself, not a copy");
  }
  state_->history->catch_up();
  address value = 0;
  bool patched = false;
  state_->history->for_each_segment({slot, slot + 1}, [&](const plan& source, const segment& s) {
    for (const patch& p : source.patches_in(s.in_image())) value = p.value, patched = true;
  });
  bool is_flawed = false;
  state_->history->for_each_frame({slot, slot + 1}, [&](const plan& source, std::size_t index, range piece) {
    const frame& holder = source.walked().frames[index];
    if (!source.flawed()) return;
    for (const edge& e : holder.edges_in(holder.clipped_to(piece).bytes()))
      is_flawed |= has(e.flags, edge_flag::flawed);
  });
  // Its block may have moved since that plan was made.
  const std::vector<edge> edges = recorded_in(*state_->history, std::array{range{slot, slot + 1}});
  for (edge e : edges) {
    // After a bad count the rule of a scratch array has not run, and the array is as it was.
    if (e.kind == edge_kind::scratch && e.size == 0 && is_flawed) e.size = state_->placed.scratch_for(slot).size();
    const address now = e.is_pointer() || e.kind == edge_kind::scratch ? state_->placed.value_of(e) : 0;
    if (now != 0 && !state_->growth.detached.contains(slot)) value = displacement_in(edges).applied_to(now);
  }
  if (!patched) std::memcpy(&value, bytes_at(slot), sizeof value);  // it travelled as bits
  return value;
}

statistics image::stats() const noexcept {
  const std::lock_guard lock(state_->mutex);
  const running_totals& sums = queue_.is_idle() ? totals_ : settled_totals_;
  return {align_up(state_->placed.first_section.end, usual_alignment) + state_->added.bytes(),
          state_->held.block_count(),
          state_->history->current()->pointer_count(),
          sums.allocations,
          sums.moved.copies,
          sums.moved.bytes_up,
          sums.moved.bytes_down};
}

summary image::totals() const {
  queue_.wait_for_all();
  const std::lock_guard lock(state_->mutex);
  summary found = summarise(state_->history->current()->walked());
  found.trusted.merge(state_->unlisted.trusted());
  found.suspects = state_->unlisted.suspects();
  return found;
}

void image::set_stream(stream next) {
  queue_.wait_for_all();
  context_.require_ready(on());
  context_.require_ready(next);
  context_.order(on(), next);
  stream_ = options_.stream = next;
}

}  // namespace ferry::detail
