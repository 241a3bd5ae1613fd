// Making an image, and asking where things are in it.
#include "mirror/image.hpp"

#include "mirror/summary.hpp"
#include "support/text.hpp"

#include <cstring>

namespace ferry::detail {
namespace {

/// A root that is larger cannot be a kernel's argument, and a copy of it would be a second copy of the user's data.
constexpr std::size_t largest_remembered_root = 32 * kib;

edge root_edge(const object_graph& walked) noexcept { return walked.frames[0].all_edges().front(); }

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
}

void image::rebuild() {
  operation call(*this);
  std::unique_ptr<image_state> fresh = plan_and_allocate(call);
  send_first(*fresh);
  state_ = std::move(fresh);
}

coverage image::whole() const {
  frame holder = root_frame(roots_.where(), roots_.seen_as());
  if (symbol_at_.constant && !symbol_.receives_pointer) holder.reached_as = access_mode::read_only;
  return {.frames = {holder}, .own_blocks = {}};
}

std::unique_ptr<image_state> image::plan_and_allocate(operation& call) {
  const path_context names{options_.context};
  object_graph walked = walk_in_place({.frames = whole().frames, .from_root = true}, call.settings(nullptr));
  const bool anchored = symbol_.locate != nullptr && !symbol_.receives_pointer;
  const block root_apart{root_edge(walked).target, root_edge(walked).size, 0, flow::none, edge_flag::apart};
  sorted_blocks blocks(walked, {&root_apart, anchored ? 1U : 0U});
  auto fresh = std::make_unique<image_state>(lay_out(blocks, walked, names));
  if (anchored) anchor_root(*fresh, walked);

  if (const std::size_t size = fresh->held.size(); size != 0) {
    fresh->memory = {context_, &options_.stream,
                     context_.allocate(on(), options_.memory, size, fresh->held.alignment())};
    if (fresh->memory.data() == nullptr) {
      throw error(errc::out_of_memory, path_to_slot(walked, 0, root_edge(walked).slot, names),
                  "the device has no room for an image of " + size_text(size) + " (" + std::to_string(size) +
                      " bytes); the largest members are " + largest_members(summarise(walked)) +
                      "; skip() what kernels do not need, or mirror it in parts");
    }
    ++allocations_;
    fresh->placed.base = address_of(fresh->memory.data());
  }
  fresh->record.emplace(std::make_shared<plan>(std::move(walked), std::move(blocks), plan::lineage::made_the_layout,
                                               patch_settings{fresh->placed, context_.code(), names}));
  if (value_size_ <= largest_remembered_root) fresh->root_value.resize(value_size_);
  return fresh;
}

void image::anchor_root(image_state& fresh, const object_graph& walked) const {
  const edge root = root_edge(walked);
  const segment& run = *fresh.held.find(root.target);
  if (run.on_host() != root.bytes()) {
    throw error(errc::bad_symbol, path_to_slot(walked, 0, root.slot, {options_.context}),
                "the root overlaps a block that reaches beyond it, so it cannot live in a variable of its own; use a "
                "variable that is a pointer to the root's type");
  }
  fresh.placed.stand_in = run.in_image();
  fresh.placed.symbol = address_of(symbol_at_.where);
  fresh.placed.symbol_is_constant = symbol_at_.constant;
}

void image::send_first(image_state& fresh) {
  const plan& first = fresh.record->original();
  const route& way = fresh.up.emplace(context_.device(), first.segments(), selection{flow::send}, direction::up);
  // Whatever the upload leaves out starts as zero, padding too, so that no later download reads unwritten memory.
  if (!way.covers({fresh.held.span_of_runs().begin, fresh.held.size()}))
    context_.device().fill_zero(on(), fresh.memory.data(), fresh.held.size());
  send(fresh, first, way);
  if (symbol_.receives_pointer) {
    const address value = fresh.placed.value_of(root_edge(first.walked()));
    upload({context_, on(), static_cast<std::byte*>(symbol_at_.where), traffic_}, &value, {0, sizeof value});
  }
}

void image::remember_root(image_state& of, const plan& moved, flow flows) {
  const address root = root_edge(of.record->original().walked()).target;
  moved.for_each_segment_in({root, root + of.root_value.size()}, [&](const segment& s) {
    if (!has(s.flows, flows)) return;
    std::byte* const copy = of.root_value.data() + (s.host - root);
    std::memcpy(copy, bytes_at(s.host), s.size);
    patch_cursor(moved.patches(), s.offset).apply(s.in_image(), copy);
  });
}

address image::root(std::size_t offset) const noexcept {
  const address slot = roots_.where() + offset;
  const edge_list edges = state_->record->original().walked().frames[0].edges_in({slot, slot + 1});
  if (!edges.empty()) return edges.front().kind == edge_kind::blank ? 0 : state_->placed.value_of(edges.front());
  address kept = 0;
  std::memcpy(&kept, bytes_at(slot), sizeof kept);
  return kept;
}

void image::read_value(void* into, std::size_t size, std::size_t offset) {
  const address where = root(offset);
  if (where == 0)
    throw error(errc::not_mirrored, {}, "the root is null or empty, so it has no value; test get() first");
  if (offset == 0 && size == state_->root_value.size()) {
    std::memcpy(into, state_->root_value.data(), size);
    return;
  }
  context_.require_ready(on());
  const std::size_t left = state_->placed.symbol != 0 ? size : state_->held.size() - (where - state_->placed.base);
  download({context_, on(), bytes_at(where), traffic_}, {0, std::min(size, left)}, into);
}

address image::translate(address host) const {
  const address on_device = state_->placed.to_device(host);
  if (on_device != 0 || host == 0) return on_device;
  throw error(errc::not_mirrored, {},
              address_text(host) +
                  " is not in the mirrored structure; pass an address in it, or call rebuild() if "
                  "that memory is new");
}

address image::target(address slot) const {
  if (state_->held.held_from(slot) < sizeof(address)) {
    throw error(errc::not_mirrored, {}, "target() needs a pointer member of the mirrored structure itself, not a copy");
  }
  address value = 0;
  bool patched = false;
  state_->record->for_each_segment({slot, slot + 1}, [&](const plan& source, const segment& s) {
    for (const patch& p : source.patches_in(s.in_image())) value = p.value, patched = true;
  });
  if (!patched) std::memcpy(&value, bytes_at(slot), sizeof value);  // it travelled as bits
  return value;
}

statistics image::stats() const noexcept {
  return {state_->held.size(),
          state_->held.block_count(),
          state_->record->current()->pointer_count(),
          allocations_,
          traffic_.copies,
          traffic_.bytes_up,
          traffic_.bytes_down};
}

void image::set_stream(stream next) {
  context_.require_ready(on());
  context_.require_ready(next);
  context_.order(on(), next);
  options_.stream = next;
}

}  // namespace ferry::detail
