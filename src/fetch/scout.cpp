#include "fetch/scout.hpp"

#include "fetch/masker.hpp"
#include "fetch/path_maker.hpp"
#include "support/text.hpp"

#include <algorithm>

namespace ferry::detail {
namespace {

/// A search for a terminator starts with this many bytes, and takes eight times as many at each try.
constexpr std::size_t first_preview = 128;

const char* const unknown_vtable =
    "its vtable is not that of a class that ferry knows on this GPU; was the object made on the host and copied as "
    "bytes? If not, list its class in FERRY_DERIVED, and mirror one object of that class first";

bool starts_with(const entry_path& whole, const entry_path& start) noexcept {
  return start.size() <= whole.size() && std::equal(start.begin(), start.end(), whole.begin());
}

}  // namespace

scout::scout(const survey_settings& settings)
    : frame_visitor(settings.objects, nullptr, rules::all),
      settings_(settings),
      regions_(settings.memory),
      most_host_bytes_(std::min(host_memory_size(), most_bytes)) {
  staged = true;
}

void scout::explore(const parcel_part& part, const entry_path& turn, harvest& into) {
  holder_ = part.of;
  turn_ = &turn;
  harvest_ = &into;
  ready_ = true;
  raw_distance = static_cast<std::ptrdiff_t>(address_of(holder_->raw) - address_of(holder_->seen));
  const std::size_t parcels = into.parcels.size();
  const std::size_t fixups = into.fixups.size();
  const std::size_t flaws = into.flaws.size();
  try {
    if (!run(part.as_frame(), everything,
             {holder_->seen + part.first * holder_->seen_as->size,
              holder_->raw + part.first * holder_->seen_as->size})) {
      throw path_maker().to_error({holder_->way, errc::bad_count,
                                   "its rule changed when later members arrived; list what the rule reads before it"});
    }
  } catch (const slot_error& problem) {
    const slot_place where{holder_, problem.slot - address_of(holder_->seen), problem.members.c_str()};
    throw path_maker().to_error({where, problem.code, problem.problem});
  }
  if (ready_) return;
  into.parcels.resize(parcels);
  into.fixups.resize(fixups);
  into.flaws.resize(flaws);
  into.unready.push_back(part);
}

const entry_path& scout::current_path() {
  path_.clear();
  for (const step* s = trail; s != nullptr; s = s->up) {
    if (s->entry != nullptr) path_.push_back(s->entry);
  }
  std::ranges::reverse(path_);
  return path_;
}

bool scout::admits(const entry_preview& entry) {
  if (!current().is_table() && !current().seen_as->data_dependent) return true;
  // An entry of a table's owner: it is needed on the way to the rows, and not afterwards.
  if (!in_frame(entry.slot)) return window_begin != current().first;
  const entry_path& path = current_path();
  if (starts_with(*turn_, path)) return true;
  entry_path& next = harvest_->next_turn;
  if (path < *turn_ || (!next.empty() && path >= next)) return false;
  if (entry.has_expression) next = path;
  return !entry.has_expression;
}

bool scout::adopts(const std::byte* object, const code_table& table) {
  if (!in_frame(object)) return true;
  if (settings_.from.device().runs_host_code() || holder_->on_host) {
    const address vtable = load_word(object);
    if (vtable == 0 || settings_.memory.readable_from(vtable - 2 * word_size) != 0) return true;
    return refuse(object, errc::bad_pointer, "the object has no vtable; was it constructed?"), false;
  }
  if (adopt_vtables(*holder_, object, table, settings_.from.code())) return true;
  return refuse(object, errc::unknown_type, unknown_vtable), false;
}

slot_place scout::place_of(const std::byte* slot) {
  const char* member = "";
  if (trail != nullptr && trail->up == nullptr && trail->entry != nullptr && !current().holds_root()) {
    member = trail->entry->member;
  } else if (trail != nullptr && (trail->up != nullptr || !current().is_table())) {
    member = member_texts_.insert(members()).first->c_str();
  }
  return {holder_, static_cast<std::size_t>(slot - holder_->seen), member};
}

void scout::add_fixup(const std::byte* slot, fixup_kind kind, address value, std::size_t size) {
  if (!holder_->muted) harvest_->fixups.push_back({place_of(slot), value, size, kind});
}

void scout::refuse(const std::byte* slot, errc code, std::string_view problem) {
  if (in_frame(slot) && !holder_->muted) harvest_->flaws.push_back({place_of(slot), code, std::string(problem)});
}

void scout::give_up(const reference& pointer, errc code, const std::string& problem) {
  refuse(pointer.slot, code, problem);
  if (settings_.stand_in == nullptr || has(pointer.traits, slot_trait::no_slot)) return;
  for (std::size_t index = 0; index != pointers_in_slot(pointer.traits); ++index) {
    store_word(pointer.slot + index * word_size, address_of(settings_.stand_in->of(*pointer.elements)));
  }
}

/// A pointer to a polymorphic object comes here too, and is then followed as well.
void scout::pointer(const std::byte* slot, slot_trait traits) {
  if (!in_frame(slot) || has(traits, slot_trait::single)) return;
  if (const address target = load(slot); target != 0) add_fixup(slot, fixup_kind::link, target, word_size);
}

void scout::blank(const std::byte* slot, std::size_t size) {
  if (in_frame(slot) && size != 0) add_fixup(slot, fixup_kind::blank, 0, size);
}

void scout::code(const std::byte* slot, const code_table& table) {
  if (!in_frame(slot) || holder_->muted || load(slot) == 0) return;
  if (table.functions == nullptr) return add_fixup(slot, fixup_kind::code, load_word(slot), word_size);
  std::optional<address> function;
  try {
    function = settings_.from.code().to_host(table, load(slot));
  } catch (const error& failure) {
    throw slot_error{failure.code(), address_of(slot), members(), failure.what()};
  }
  if (!function) {
    return refuse(slot, errc::unknown_function,
                  "it holds " + address_text(load(slot)) +
                      ", which is not the device's address of a function listed; is it a host function's address? If "
                      "not, add it to function<...>()");
  }
  store_word(slot, *function);
  add_fixup(slot, fixup_kind::code, *function, word_size);
}

bool scout::host_can_read(const region& where) const noexcept {
  return where.kind == terrain::host || (where.kind == terrain::device && settings_.from.device().runs_host_code());
}

void scout::order_preview(address target, std::size_t size) {
  harvest_->previews.push_back({target, target + size});
  ready_ = false;
}

std::span<const std::byte> scout::searchable(const std::byte* slot, address target) {
  if (!in_frame(slot)) return {bytes_at(target), most_bytes};  // a table's seen copy, which has its terminator
  const region where = regions_.at(target);
  if (host_can_read(where)) return {bytes_at(target), where.bounds.end - target};
  return settings_.copies.preview_of(target);
}

void scout::search_further(const reference& pointer, const region& where) {
  const std::size_t there = where.bounds.end - pointer.target;
  const std::size_t searched = host_can_read(where) ? there : settings_.copies.preview_of(pointer.target).size();
  if (searched < there) {
    // With no terminator so far, one more byte must be there, and so must its page.
    const std::size_t safe = where.exact ? there : align_up(pointer.target + searched + 1, least_page) - pointer.target;
    return order_preview(pointer.target, std::min(safe, std::max(first_preview, 8 * searched)));
  }
  give_up(pointer, errc::bad_pointer,
          "there is no terminator in the " + size_text(there) + " allocated at " + address_text(pointer.target) +
              "; was it left out of the copy?");
}

address scout::vtable_at(const std::byte* slot, address target) {
  if (!in_frame(slot)) return 0;
  const region where = regions_.at(target);
  if (where.kind != terrain::device) return refuse(slot, where.code(), where.problem(target)), 0;
  if (where.bounds.end - target < word_size) return refuse(slot, errc::bad_pointer, region{}.problem(target)), 0;
  if (host_can_read(where)) {
    const address vtable = load_word(bytes_at(target));
    if (settings_.memory.readable_from(vtable - 2 * word_size) != 0) return vtable;
    refuse(slot, errc::bad_pointer, "the object at " + address_text(target) + " has no vtable; was it destroyed?");
    return 0;
  }
  const std::span<const std::byte> start = settings_.copies.preview_of(target);
  if (start.size() < word_size) return order_preview(target, word_size), 0;
  const std::optional<address> vtable = settings_.from.code().known_vtable_to_host(load_word(start.data()));
  if (!vtable) refuse(slot, errc::unknown_type, unknown_vtable);
  return vtable.value_or(0);
}

std::optional<std::size_t> scout::bytes_in(const reference& pointer, count elements, const char* noun) {
  const view& type = *pointer.elements;
  const std::size_t most = has(pointer.traits, slot_trait::scratch) ? most_bytes : most_host_bytes_;
  if (!elements.negative && elements.bits <= most / type.size) {
    return elements.bits == 0 ? 0 : (elements.bits - 1) * type.size + type.extent;
  }
  give_up(pointer, errc::bad_count,
          std::string("the ") + noun + " is " + count_text(elements) +
              (elements.negative ? "; it must not be negative"
                                 : ", and that many elements of " + size_text(type.size) +
                                       " exceed the machine's memory; is it set, and is it in elements, not bytes?"));
  return std::nullopt;
}

bool scout::fits(const reference& pointer, address target, std::size_t size, const region& where) {
  const std::size_t there = where.bounds.contains(target) ? where.bounds.end - target : 0;
  if (size <= there) return true;
  if (where.kind != terrain::device) return give_up(pointer, where.code(), where.problem(target)), false;
  const std::string shortage = size_text(size) + ", but the allocation ends " + size_text(there) + " after " +
                               address_text(target) + "; is the allocation's size in bytes";
  if (has(pointer.traits, slot_trait::single)) {
    give_up(pointer, errc::bad_pointer, "the object takes " + shortage + ", and for this type?");
  } else {
    const bool has_capacity = has(pointer.traits, slot_trait::capacity);
    give_up(pointer, errc::bad_count,
            (has_capacity ? "the capacity is " + count_text(pointer.capacity)
                          : "the count is " + count_text(pointer.size)) +
                ", which takes " + shortage + ", and the count in elements?");
  }
  return false;
}

void scout::on_reference(const reference& pointer) {
  const slot_trait traits = pointer.traits;
  const bool scratch = has(traits, slot_trait::scratch);
  const bool trailing = marks_trailing(traits);
  address target = pointer.target;
  if (trailing) target = holder_->source + (target - address_of(holder_->seen));
  if (scratch) {
    add_fixup(pointer.slot, fixup_kind::blank, 0, word_size);
    target = settings_.stand_in != nullptr ? load(pointer.slot) : 0;  // only an audit cares where it points
  }
  if (target == 0) return;

  const std::optional<std::size_t> live = bytes_in(pointer, pointer.size, "count");
  const std::optional<std::size_t> room =
      live && has(traits, slot_trait::capacity) ? bytes_in(pointer, pointer.capacity, "capacity") : live;
  if (!room) return;
  if (*live > *room) {
    return give_up(
        pointer, errc::bad_count,
        "the count is " + count_text(pointer.size) + ", which exceeds the capacity of " + count_text(pointer.capacity));
  }
  const bool unbounded = has(traits, slot_trait::unbounded);
  if (*room == 0 && !unbounded) {
    if (!trailing) add_fixup(pointer.slot, fixup_kind::empty, target, pointers_in_slot(traits) * word_size);
    return;
  }

  const region where = regions_.at(trailing ? holder_->source : target);
  // An audit reads on behind a host pointer, since later counts may lie there.
  const bool on_host = where.kind == terrain::host && settings_.stand_in != nullptr && !unbounded;
  if (where.kind != terrain::device && !on_host) return give_up(pointer, where.code(), where.problem(target));
  if (unbounded) return search_further(pointer, where);
  if (!fits(pointer, target, *room, where)) return;
  if (on_host) refuse(pointer.slot, where.code(), where.problem(target));
  if (scratch) return;

  // Spare elements with slots hold nothing yet, so they are left as zero.
  const std::size_t size = pointer.elements->structured ? *live : *room;
  if (trailing && target + size > holder_->held().end) {
    if (!holder_->owns_copies) return refuse(pointer.slot, errc::bad_count, "it reaches past the array that it is in");
    harvest_->growth.emplace_back(holder_, target + size - holder_->source);
    ready_ = false;
    return;
  }
  add_parcel(pointer, target, size, *room, on_host);
}

void scout::add_parcel(const reference& pointer, address source, std::size_t size, std::size_t room, bool on_host) {
  parcel& added = *storage_.take<parcel>(1) = parcel{};
  added.way = place_of(pointer.slot);
  added.source = source;
  added.size = size;
  added.room = room;
  added.seen_as = pointer.elements;
  added.signature = pointer.signature;
  added.traits = pointer.traits;
  added.on_host = on_host;
  added.muted = on_host || holder_->muted;
  if (!added.is_trailing()) added.inset = static_cast<std::uint32_t>(load(pointer.slot) - source);
  harvest_->parcels.push_back(&added);
  if (!added.seen_as->structured) return;

  if (added.is_table()) {
    added.origin = origin_of(pointer, storage_);
  } else {
    added.above = scope_below(storage_);
  }
  auto& leads = harvest_->leads;
  if (std::ranges::none_of(leads, [&](const auto& lead) { return lead.second == added.seen_as; })) {
    leads.emplace_back(current_path(), added.seen_as);
  }
}

}  // namespace ferry::detail
