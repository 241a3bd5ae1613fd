#include "archive/archive_writer.hpp"

#include "plan/write_image.hpp"
#include "support/collect.hpp"
#include "support/parallel.hpp"
#include "support/sort.hpp"
#include "support/text.hpp"
#include "walk/host_memory.hpp"
#include "walk/walk.hpp"

#include <algorithm>
#include <map>
#include <vector>

namespace ferry::detail {
namespace {

struct pointer_offset {
  std::uint64_t value;

  [[nodiscard]] std::uint64_t key() const noexcept { return value & ~displaced_mark; }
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
    for_each_edge(walked, tasks, task, [&](std::size_t holder, const edge& e) {
      if (e.target == 0 || !e.is_pointer()) return;
      const displacement by = walked.frames[holder].displacement_at(e.slot);
      const bool is_displaced = by.offset != 0 || by.flags != 0;
      if (is_displaced && held.find(e.target) == nullptr && !e.is_to_empty_object()) return;  // only its flags
      const std::uint64_t offset = held.offset_of(e.slot) + (is_displaced ? displaced_mark : 0);
      for (std::size_t at = 0; at != e.slot_size(); at += sizeof(address)) emit({offset + at});
    });
  });
  buffer<pointer_offset> sorted = sort_by_key<pointer_offset>(found);
  sorted.truncate(sorted.size() - std::ranges::unique(sorted, {}, &pointer_offset::key).size());
  return sorted;
}

struct found_code {
  std::vector<std::uint64_t> slots;  ///< ascending, and once each
  std::map<address, code_name> names;
};

found_code find_code_slots(const object_graph& walked, const layout& held, const path_context& names) {
  found_code found;
  for_each_edge(walked, 1, 0, [&](std::size_t frame_index, const edge& e) {
    if (e.kind != edge_kind::code || e.target == 0) return;
    found.slots.push_back(held.offset_of(e.slot));
    if (found.names.contains(e.target)) return;
    const std::optional<code_name> name = name_code(e.target);
    if (!name) {
      throw error(errc::unsupported, path_to_slot(walked, frame_index, e.slot, names),
                  "the code at " + address_text(e.target) +
                      " is in neither the program nor a shared library, so no other process can find it; skip() it");
    }
    found.names.emplace(e.target, *name);
  });
  std::ranges::sort(found.slots);
  found.slots.resize(found.slots.size() - std::ranges::unique(found.slots).size());
  return found;
}

}  // namespace

archive_writer::archive_writer(const roots& from, const type_fingerprint& type, const options& settings) {
  const path_context names{settings.context};
  const mapping_probe mappings;
  host_memory source(mappings);
  frame holder = root_frame(from.where(), from.seen_as());
  holder.reached_as = access_mode::in;  // nothing is written back, so read-only memory will do
  object_graph walked = walk({{&holder, 1}}, source, {settings.context});
  const address root = walked.frames[0].all_edges().front().target;
  if (root == 0) {
    throw error(errc::bad_pointer, type.name(), "the root rank passed null; only the other ranks may");
  }

  sorted_blocks blocks(walked, {});
  const layout& held = layout_.emplace(lay_out(blocks, walked, names));
  const buffer<pointer_offset> pointers = find_pointers(walked, held);
  const found_code code = find_code_slots(walked, held, names);
  type.name().copy(trailer_.type_name.data(), trailer_.type_name.size() - 1);
  trailer_.alignment = std::max(held.alignment(), archive_alignment);
  // Scratch would lie beyond. An empty root needs an address all the same.
  trailer_.image_size = align_up(std::max<std::size_t>(held.span_of_runs().end, 1), sizeof(address));
  trailer_.root = held.runs().empty() ? 0 : held.offset_of(root);
  trailer_.pointer_count = pointers.size();
  trailer_.code_slot_count = code.slots.size();
  trailer_.code_count = code.names.size();
  trailer_.type_count = type.digests().size();

  memory_ = clone_memory(trailer_.archive_size(), trailer_.alignment);
  trailer_.base = address_of(data());
  const address_map placed{held, trailer_.base};
  plan_.emplace(std::move(walked), std::move(blocks), plan::lineage::made_the_layout,
                patch_settings{placed, nullptr, names});

  const archive_tables tables = trailer_.tables_in(data());
  std::ranges::transform(pointers, tables.pointers.begin(), &pointer_offset::value);
  std::ranges::copy(code.slots, tables.code_slots.begin());
  std::ranges::transform(code.names, tables.code.begin(),
                         [](const auto& named) { return code_entry{named.first, named.second}; });
  std::ranges::copy(type.digests(), tables.types.begin());
  trailer_.seal(data());
}

archive_writer::archive_writer(errc code, const std::string& path, const std::string& problem) {
  const std::string text = path + '\0' + problem;
  trailer_.failure = static_cast<std::uint64_t>(code);
  trailer_.image_size = align_up(text.size() + 1, sizeof(address));
  memory_ = clone_memory(trailer_.archive_size(), trailer_.alignment);
  std::ranges::copy(std::as_bytes(std::span(text)), data());
  trailer_.seal(data());
}

void archive_writer::fill() {
  if (plan_) write_image(*plan_, {data(), trailer_.image_size});
}

cloned archive_writer::keep() && noexcept {
  std::byte* const root = data() + trailer_.root;
  return {std::move(memory_), root};
}

}  // namespace ferry::detail
