#include <ferry/detail/bridge/unlisted_table.hpp>

#include "support/assert.hpp"
#include "support/text.hpp"

#include <algorithm>
#include <atomic>
#include <deque>
#include <optional>
#include <string>

namespace ferry::detail {

/// One member that is visited: a leaf with its action, or a struct with members of its own.
struct member_row {
  site entry;
  std::size_t offset;  ///< in its owner
  std::size_t elements;
  std::size_t stride;
  std::size_t size;  ///< of all its elements
  access_mode access;
  unlisted_table::action visit = nullptr;
  const type_tag* type = nullptr;
  std::vector<member_row> members = {};
};

namespace {

using byte_run = unlisted_bytes::piece;
using hidden_words = std::span<const std::byte* const>;

void visit_rows(visitor& v, std::span<const member_row> rows, const std::byte* owner, hidden_words hidden);

void visit_row_element(visitor& v, const member_row& row, const std::byte* element, hidden_words hidden) {
  if (row.visit == nullptr) {
    enclosure self{row.type, element, v.enclosing};
    const scoped inside(v.enclosing, &self);
    return visit_rows(v, row.members, element, hidden);
  }
  const auto is_inside = [&](const std::byte* slot) { return address_of(slot) - address_of(element) < row.stride; };
  if (std::ranges::none_of(hidden, is_inside)) row.visit(v, element);
}

void visit_rows(visitor& v, std::span<const member_row> rows, const std::byte* owner, hidden_words hidden) {
  for (const member_row& row : rows) {
    const std::byte* first = owner + row.offset;
    const stepping into(v, &row.entry);
    const scoped reached(v.reached_as, v.reached_as | row.access);
    if (row.elements == 0) visit_row_element(v, row, first, hidden);
    for (std::size_t index = 0; index != row.elements; ++index, first += row.stride) {
      if (!v.wants(first, row.stride)) continue;
      const stepping at(v, nullptr, index);
      visit_row_element(v, row, first, hidden);
    }
  }
}

/// Blanks the bytes from `first` to `last`, but for the hidden words among them.
void blank_around(visitor& v, const std::byte* first, const std::byte* last, hidden_words hidden) {
  for (const std::byte* slot : hidden) {
    if (slot < first || slot >= last) continue;
    blank_around(v, first, slot, hidden);
    return blank_around(v, slot + sizeof(address), last, hidden);
  }
  const auto size = static_cast<std::size_t>(last - first);
  if (first < last && v.wants(first, size)) v.blank(first, size);
}

}  // namespace

struct unlisted_table::contents {
  struct open_struct {
    const std::byte* first;
    std::vector<member_row>* members;
  };

  [[nodiscard]] bool is_listed_anywhere(std::size_t offset, std::size_t length) const {
    return std::ranges::any_of(
        listed, [&](byte_run run) { return run.offset < offset + length && offset < run.offset + run.size; });
  }

  [[nodiscard]] std::vector<byte_run> gaps() {
    std::ranges::sort(listed, {}, &byte_run::offset);
    std::vector<byte_run> found;
    std::size_t next = 0;
    for (const byte_run run : listed) {
      if (run.offset > next) found.push_back({next, run.offset - next});
      next = std::max(next, run.offset + run.size);
    }
    if (next < size) found.push_back({next, size - next});
    return found;
  }

  member_row row_for(const aggregate_member& member) {
    const bool is_numbered = member.name.empty() && member.position != 0;
    names.push_back(is_numbered ? "#" + std::to_string(member.position) : std::string(member.name));
    return {.entry = {member.owner, names.back().c_str()},
            .offset = static_cast<std::size_t>(member.first - open.back().first),
            .elements = member.elements,
            .stride = member.stride,
            .size = member.elements == 0 ? member.data_size : member.elements * member.stride,
            .access = only_if(member.is_const, access_mode::read_only)};
  }

  site unnamed;
  const std::byte* sample;
  std::size_t size;
  std::vector<byte_run> listed = {};
  std::vector<open_struct> open = {};
  std::deque<std::string> names = {};

  std::vector<member_row> rows = {};
  std::vector<byte_run> blanked = {};
  std::vector<byte_run> reported = {};
  std::optional<unlisted_bytes> report = {};
};

unlisted_table::unlisted_table(const type_tag& type, const std::byte* object, std::size_t size)
    : contents_(new contents{.unnamed = {&type, ""}, .sample = object, .size = size}) {
  contents_->open.push_back({object, &contents_->rows});
}

unlisted_table::~unlisted_table() = default;

void unlisted_table::mark_listed(const void* first, std::size_t size) {
  const std::size_t offset = address_of(first) - address_of(contents_->sample);
  if (size != 0 && offset < contents_->size) contents_->listed.push_back({offset, size});
}

void unlisted_table::mark_vtable_pointers(const complete_object_ref& whole) {
  if (whole.vtable == nullptr) return;
  const vtable_facts* known = std::atomic_ref(whole.vtable->vtable).load(std::memory_order_acquire);
  FERRY_ASSERT(known != nullptr);
  for (const vtable_facts::pointer& each : known->pointers) mark_listed(whole.first + each.offset, sizeof(address));
}

void unlisted_table::mark_padding(std::span<const unsigned char> mask) {
  for (std::size_t offset = 0; offset != mask.size(); ++offset) {
    if (mask[offset] == 0) mark_listed(contents_->sample + offset, 1);
  }
}

void unlisted_table::add(const aggregate_member& member, action apply) {
  member_row row = contents_->row_for(member);
  row.visit = apply;
  if (contents_->is_listed_anywhere(static_cast<std::size_t>(member.first - contents_->sample), row.size)) return;
  contents_->open.back().members->push_back(std::move(row));
}

void unlisted_table::open(const aggregate_member& member, const type_tag& type) {
  member_row& row = contents_->open.back().members->emplace_back(contents_->row_for(member));
  row.type = &type;
  contents_->open.push_back({member.first, &row.members});
}

void unlisted_table::close() {
  contents_->open.pop_back();
  std::vector<member_row>& siblings = *contents_->open.back().members;
  if (siblings.back().members.empty()) siblings.pop_back();
}

void unlisted_table::blank_the_rest() { contents_->blanked = contents_->gaps(); }

void unlisted_table::report_the_rest(bool vouched_for) {
  std::vector<byte_run>& runs = contents_->reported = contents_->gaps();
  if (std::ranges::none_of(runs, [](byte_run run) { return run.size >= sizeof(address); })) runs.clear();
  contents_->report = {contents_->unnamed.owner, runs, vouched_for};
}

void unlisted_table::visit(visitor& v, const std::byte* object, hidden_words hidden) const {
  visit_rows(v, contents_->rows, object, hidden);
  if (v.outlining && contents_->report) v.unlisted(object, *contents_->report);
  for (const byte_run run : contents_->blanked) {
    const stepping into(v, &contents_->unnamed);
    blank_around(v, object + run.offset, object + run.offset + run.size, hidden);
  }
}

void refuse_unseen_description(const type_tag& type) {
  const std::string name = tidy_type_name(type.name);
  throw error(
      errc::unsupported, name,
      "a file uses this type without seeing FERRY_DESCRIBE(" + name + ", ...); move that into the type's header");
}

void refuse_inherited_reference(const type_tag& owner) {
  throw error(errc::unsupported, tidy_type_name(owner.name),
              "a reference in a virtual base cannot be listed here; list it in that base's description");
}

}  // namespace ferry::detail
