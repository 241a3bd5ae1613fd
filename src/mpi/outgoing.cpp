#include "mpi/outgoing.hpp"

#include "core/copy_bytes.hpp"
#include "device/device_context.hpp"
#include "mpi/code_identity.hpp"
#include "support/collect.hpp"
#include "support/parallel.hpp"
#include "support/sort.hpp"
#include "support/text.hpp"
#include "walk/walk.hpp"

#include <algorithm>
#include <cstring>
#include <vector>

namespace ferry::detail {
namespace {

/// Each thread fills whole huge pages of the image.
constexpr std::size_t fill_share = 2 * mib;

struct pointer_offset {
  std::uint64_t value;

  [[nodiscard]] std::uint64_t key() const noexcept { return value; }
};

/// Calls `use(frame index, edge)` for the edges of a share of the image's frames.
template <class Use>
void for_each_edge(const object_graph& walked, std::size_t shares, std::size_t index, const Use& use) {
  const range share = share_of(walked.frames.size() - walked.first_in_image(), shares, index);
  for (std::size_t at = share.begin; at != share.end; ++at) {
    for (const edge& e : walked.frames[walked.first_in_image() + at].all_edges()) use(walked.first_in_image() + at, e);
  }
}

/// In order, and once each however many views describe them.
buffer<pointer_offset> find_pointers(const object_graph& walked, const layout& held) {
  const std::size_t tasks = walked.tasks();
  const buffer<pointer_offset> found = collect<pointer_offset>(tasks, [&](std::size_t task, const auto& emit) {
    for_each_edge(walked, tasks, task, [&](std::size_t, const edge& e) {
      if (e.target == 0 || !e.is_pointer()) return;
      const std::uint64_t offset = held.offset_of(e.slot);
      for (std::size_t at = 0; at != e.pointer_size(); at += sizeof(address)) emit({offset + at});
    });
  });
  buffer<pointer_offset> sorted = sort_by_key<pointer_offset>(found);
  sorted.truncate(sorted.size() - std::ranges::unique(sorted, {}, &pointer_offset::value).size());
  return sorted;
}

std::vector<code_slot> find_code(const object_graph& walked, const layout& held, const path_context& names) {
  std::vector<code_slot> slots;
  std::optional<loaded_modules> modules;
  for_each_edge(walked, 1, 0, [&](std::size_t frame_index, const edge& e) {
    if (e.kind != edge_kind::code || e.target == 0) return;
    if (!modules) modules.emplace();
    const std::optional<code_slot> named = modules->name(held.offset_of(e.slot), e.target);
    if (!named) {
      throw error(errc::unsupported, path_to_slot(walked, frame_index, e.slot, names),
                  "the code at " + address_text(e.target) +
                      " is in neither the program nor a shared library, so no other rank can find it; skip() it");
    }
    slots.push_back(*named);
  });
  return slots;
}

}  // namespace

outgoing::outgoing(const roots& from, const wire_type& type, const options& settings) {
  device_context& here = open_device(host);
  const path_context names{settings.context};
  std::optional<memory_map> mappings;
  if (settings.check_pointers) mappings.emplace();
  frame holder = root_frame(from.where(), from.seen_as());
  holder.reached_as = access_mode::in;  // nothing is written back, so read-only memory will do
  object_graph walked = walk_in_place({.frames = {&holder, 1}, .from_root = true},
                                      {here.device(), settings.context, nullptr, mappings ? &*mappings : nullptr});
  const address root = walked.frames[0].all_edges().front().target;
  if (root == 0) {
    throw error(errc::bad_pointer, tidy_type_name(type.name), "the root rank passed null; only the other ranks may");
  }

  sorted_blocks blocks(walked, {});
  const layout& held = layout_.emplace(lay_out(blocks, walked, names));
  const buffer<pointer_offset> pointers = find_pointers(walked, held);
  const std::vector<code_slot> code = find_code(walked, held, names);
  label_.type = identity_of(type);
  tidy_type_name(type.name).copy(label_.type_name.data(), label_.type_name.size() - 1);
  label_.alignment = held.alignment();
  label_.image_size = align_up(held.span_of_runs().end, sizeof(address));  // scratch would lie beyond
  label_.root = held.offset_of(root);
  label_.pointers = pointers.size();
  label_.code_slots = code.size();

  memory_ = clone_memory(label_.message_size(), label_.alignment);
  label_.base = address_of(data());
  const address_map placed{held, label_.base};
  plan_.emplace(std::move(walked), std::move(blocks), plan::lineage::made_the_layout,
                patch_settings{placed, here.code(), names});
  std::byte* const after_pointers =
      std::ranges::copy(std::as_bytes(std::span(pointers)), data() + label_.image_size).out;
  std::ranges::copy(std::as_bytes(std::span(code)), after_pointers);
  label_.seal(data());
}

outgoing::outgoing(errc code, const std::string& path, const std::string& problem) {
  const std::string text = path + '\0' + problem;
  label_.failure = static_cast<std::uint64_t>(code);
  label_.image_size = align_up(text.size() + 1, sizeof(address));
  memory_ = clone_memory(label_.message_size(), label_.alignment);
  std::ranges::copy(std::as_bytes(std::span(text)), data());
  label_.seal(data());
}

void outgoing::fill() {
  if (!plan_ || !layout_) return;
  const std::span<const segment> runs = layout_->runs();
  const std::span<const patch> patches = plan_->patches();
  parallel_for((label_.image_size + fill_share - 1) / fill_share, [&](std::size_t index, unsigned) {
    const range share = range{index * fill_share, (index + 1) * fill_share} & range{0, label_.image_size};
    for (const segment* run = first_ending_after<&segment::in_image>(runs, share.begin);
         run != runs.data() + runs.size() && run->offset < share.end; ++run) {
      const range part = run->in_image() & share;
      copy_bytes(data() + part.begin, bytes_at(run->host + (part.begin - run->offset)), part.size());
    }
    patch_cursor(patches, share.begin).apply(share, data() + share.begin);
  });

  // Spare elements with slots were not walked, so they may hold any address. Scratch has no memory here.
  for (const segment& s : plan_->segments()) {
    if ((s.flows & (flow::structured | flow::send)) == flow::structured) std::memset(data() + s.offset, 0, s.size);
  }
  for (const patch& p : patches) {
    if (p.kind == patch_kind::blank && p.value != 0) std::memset(data() + p.offset, 0, p.size);
  }
}

cloned outgoing::keep() && noexcept {
  std::byte* const root = data() + label_.root;
  return {std::move(memory_), root};
}

}  // namespace ferry::detail
