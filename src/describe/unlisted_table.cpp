#include <ferry/detail/bridge/unlisted_table.hpp>

#include "support/assert.hpp"
#include "support/text.hpp"

#include <algorithm>
#include <atomic>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <utility>

namespace ferry::detail {

/// One member that is visited: a leaf with its action, or a struct with members of its own.
struct member_row {
  site entry;
  std::size_t offset;  ///< in its owner
  std::size_t elements;
  std::size_t stride;
  std::size_t size;  ///< of all its elements
  access_mode access;
  void (*visit)(visitor&, const std::byte* element);
  const type_tag* type;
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
  [[nodiscard]] bool is_listed_anywhere(std::size_t offset, std::size_t length) const {
    return std::ranges::any_of(
        listed, [&](byte_run run) { return run.offset < offset + length && offset < run.offset + run.size; });
  }

  /// Whether an entry lies within those bytes, and has only some of them.
  [[nodiscard]] bool is_listed_in_part(std::size_t offset, std::size_t length) const {
    return std::ranges::any_of(listed, [&](byte_run run) {
      return run.offset >= offset && run.offset + run.size <= offset + length && run.size != length;
    });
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

  member_row row_for(const aggregate_member& member, const std::byte* first) {
    const bool is_numbered = member.name.empty() && member.position != 0;
    names.push_back(is_numbered ? "#" + std::to_string(member.position) : std::string(member.name));
    return {.entry = {member.owner, names.back().c_str()},
            .offset = static_cast<std::size_t>(first - owner),
            .elements = member.elements,
            .stride = member.stride,
            .size = member.elements == 0 ? member.data_size : member.elements * member.stride,
            .access = only_if(member.is_const, access_mode::read_only),
            .visit = member.visit,
            .type = member.type};
  }

  site unnamed;
  const std::byte* sample;
  std::size_t size;
  std::vector<byte_run> listed = {};

  std::deque<std::string> names = {};

  std::vector<member_row> rows = {};
  /// The struct whose members are being added, and their rows.
  const std::byte* owner = sample;
  std::vector<member_row>* owner_rows = &rows;

  std::vector<byte_run> blanked = {};
  std::vector<byte_run> reported = {};
  std::optional<unlisted_bytes> report = {};
  bool expects_report = false;
};

unlisted_table::unlisted_table(const type_tag& type, const std::byte* object, std::size_t size)
    : contents_(new contents{.unnamed = {&type, ""}, .sample = object, .size = size}) {}

unlisted_table::unlisted_table(unlisted_table&& other) noexcept : contents_(std::exchange(other.contents_, nullptr)) {}

unlisted_table::~unlisted_table() { delete contents_; }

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

void unlisted_table::add(const aggregate_member& member, const volatile void* first) {
  const auto* bytes = static_cast<const std::byte*>(const_cast<const void*>(first));
  member_row row = contents_->row_for(member, bytes);
  if (member.visit == nullptr) {
    const scoped inside(contents_->owner, bytes);
    const scoped into(contents_->owner_rows, &row.members);
    member.add_members(*this, bytes);
    if (row.members.empty()) return;
  } else if (const auto offset = static_cast<std::size_t>(bytes - contents_->sample);
             contents_->is_listed_anywhere(offset, row.size)) {
    if (!contents_->is_listed_in_part(offset, row.size)) return;
    if (member.position == 0) {
      if (contents_->expects_report) return;
      throw error(errc::unsupported, tidy_type_name(member.owner->name),
                  "its entries name only a part of a base class, so the rest would keep the host's pointers; give "
                  "FERRY_BASE for each direct base");
    }
    throw error(errc::unsupported, tidy_type_name(member.owner->name) + "." + row.entry.member,
                "an entry names only a part of this container or class, so the rest would keep the host's pointers; "
                "give the whole member an entry");
  }
  contents_->owner_rows->push_back(std::move(row));
}

void unlisted_table::expect_report() noexcept { contents_->expects_report = true; }

void unlisted_table::blank_the_rest() { contents_->blanked = contents_->gaps(); }

void unlisted_table::report_the_rest(bool vouched_for, std::size_t alignment) {
  std::vector<byte_run>& runs = contents_->reported = contents_->gaps();
  if (std::ranges::none_of(runs, [](byte_run run) { return run.size >= sizeof(address); })) runs.clear();
  contents_->report = {contents_->unnamed.owner, runs, vouched_for,
                       static_cast<std::uint8_t>(vouched_for ? sizeof(address) : std::min(alignment, sizeof(address)))};
}

void unlisted_table::visit(visitor& v, const std::byte* object, hidden_words hidden) const {
  visit_rows(v, contents_->rows, object, hidden);
  if (v.outlining && contents_->report) v.unlisted(object, *contents_->report);
  for (const byte_run run : contents_->blanked) {
    const stepping into(v, &contents_->unnamed);
    blank_around(v, object + run.offset, object + run.offset + run.size, hidden);
  }
}

// The table is never destroyed, so that a mirror may be used from a static object's destructor.
void visit_inferred(visitor& v, const std::byte* object, inferred_type& type) {
  const std::atomic_ref shared(type.table);
  const unlisted_table* table = shared.load(std::memory_order_acquire);
  if (table == nullptr) {
    auto made = std::make_unique<unlisted_table>(type.tag, object, type.tag.size);
    type.add_members(*made, object);
    if (shared.compare_exchange_strong(table, made.get(), std::memory_order_acq_rel)) table = made.release();
  }
  enclosure self{&type.tag, object, v.enclosing};
  const scoped inside(v.enclosing, &self);
  table->visit(v, object);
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
