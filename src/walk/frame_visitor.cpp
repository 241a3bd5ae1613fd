#include "walk/frame_visitor.hpp"

#include "support/text.hpp"

#include <algorithm>

namespace ferry::detail {
namespace {

thread_local frame_visitor* running = nullptr;

/// An `outer` object of no size stands for its true address, which rules compare and never read.
bool is_bare_address(const type_tag& type) noexcept { return type.size == 0; }

/// `chain` without its entry for `type`. The entries before that one are copied, since others share them.
const scope* without(const scope* chain, const type_tag* type, arena& storage) {
  if (chain == nullptr) return nullptr;
  if (chain->type == type) return chain->up;
  const scope* rest = without(chain->up, type, storage);
  return rest == chain->up ? chain : storage.store(scope{chain->type, chain->object, rest});
}

}  // namespace

const scope* scope_within(std::span<const slot_holder> holders, address element, const scope* above, arena& storage) {
  for (const slot_holder& holder : holders) above = without(above, holder.type, storage);
  for (auto holder = holders.rbegin(); holder != holders.rend(); ++holder)
    above = storage.store(scope{holder->type, bytes_at(element + holder->offset), above});
  return above;
}

const void* find_outer(const type_tag& type) {
  if (running == nullptr) throw error(errc::missing_context, {}, "outer<T>() works only while ferry runs a rule");
  return running->outer(type);
}

frame_visitor::frame_visitor(const context& objects, const memory_source* source, rules to_run)
    : context_(objects),
      copies_(source != nullptr && source->way_of_reading() != memory_source::reading::in_place ? source : nullptr),
      in_rounds_(source != nullptr && source->way_of_reading() == memory_source::reading::in_rounds),
      rules_(to_run) {
  staged = in_rounds_;
  gives_room = source != nullptr && source->gives_room();
}

/// The holder of a root is ferry's own, and so is never copied.
element_bytes frame_visitor::read(range bytes, const view& seen_as) {
  return copies_ == nullptr || is_root_holder(seen_as) ? element_bytes::in_place(bytes.begin)
                                                       : copies_->read(bytes, room_);
}

void frame_visitor::show(address first, element_bytes copy) noexcept {
  home_distance = static_cast<std::ptrdiff_t>(first - address_of(copy.seen));
  raw_distance = static_cast<std::ptrdiff_t>(address_of(copy.raw) - address_of(copy.seen));
}

void frame_visitor::show_only(address slot) noexcept {
  window_begin = slot - static_cast<address>(home_distance);
  window_end = window_begin + 1;
}

bool frame_visitor::run(const frame& which, range window) { return run(which, window, read_elements(which)); }

bool frame_visitor::run(const frame& which, range window, element_bytes copy) {
  const scoped current(running, this);
  frame_ = &which;
  window_ = window;
  elements_ = copy;
  rows_ = {address_of(copy.seen), address_of(copy.seen) + which.elements * which.seen_as->size};
  outer_copies_.clear();
  enclosing = nullptr;
  in_table_ = which.is_table();
  if (!in_table_) {
    above_ = which.above;
    arrive();
    which.seen_as->visit(*this, copy.seen, which.elements);
    return true;
  }

  hops_.clear();
  for (const table_origin* hop = which.origin; hop != nullptr; hop = hop->up) hops_.push_back(hop);
  const table_origin& origin = *which.origin;
  above_ = origin.owner_scope;
  arrived_ = outlining = false;
  const element_bytes owner = read({origin.owner, origin.owner + origin.owner_view->data_size}, *origin.owner_view);
  show(origin.owner, owner);
  owner_distance_ = home_distance;
  show_only(hops_.back()->slot);
  origin.owner_view->visit(*this, owner.seen, 1);
  return arrived_;
}

void frame_visitor::run_whole(const frame& which, element_bytes elements) {
  if (which.is_table()) return static_cast<void>(run(which, everything, elements));
  const scoped current(running, this);
  frame_ = &which;
  above_ = which.above;
  in_table_ = false;
  outer_copies_.clear();
  show(which.first, elements);
  reached_as = which.reached_as;
  window_begin = everything.begin;
  window_end = everything.end;
  which.seen_as->visit(*this, elements.seen, which.elements);
}

void frame_visitor::arrive() noexcept {
  arrived_ = true;
  outlining = rules_ == rules::only_for_outline;
  reached_as = frame_->reached_as & ~access_mode::spare;
  trail = nullptr;
  show(frame_->first, elements_);
  const range wanted = window_ & range{frame_->first, frame_->first + rows_.size()};
  window_begin = wanted.begin - frame_->first + rows_.begin;
  window_end = wanted.end - frame_->first + rows_.begin;
}

bool frame_visitor::adopts(const std::byte* object, const code_table& table) {
  if (!in_rounds_) return true;
  const vtable_lookup found = copies_->adopt_vtables(home(object), table);
  if (found.problem) refuse(object, found.problem->code, found.problem->problem);
  if (found.on_host == 0 && !found.problem) wait_for_more({home(object), home(object)});
  return found.on_host != 0;
}

table_rows frame_visitor::follow(const reference& pointer) {
  if (in_table_ && !arrived_) return retrace(pointer);
  if (in_frame(pointer.slot)) on_reference(pointer);
  return {};
}

table_rows frame_visitor::retrace(const reference& pointer) {
  if (home(pointer.slot) != hops_.back()->slot || pointer.elements != hops_.back()->table_view) return {};
  const bool last = hops_.size() == 1;
  const address wanted = last ? frame_->first : hops_[hops_.size() - 2]->slot;
  const std::size_t index = (wanted - pointer.target) / pointer.elements->size;
  const std::size_t room = has(pointer.traits, slot_trait::capacity) ? pointer.capacity.bits : pointer.size.bits;
  if (wanted < pointer.target || index >= room) return {};
  if (last) {
    arrive();
    return {bytes_at(rows_.begin), index, std::min<std::size_t>(frame_->elements, room - index)};
  }
  hops_.pop_back();
  const address first = pointer.target + index * pointer.elements->size;
  const element_bytes row = read({first, first + pointer.elements->data_size}, *pointer.elements);
  show(first, row);
  show_only(wanted);
  return {row.seen, index, 1};
}

outer_use& frame_visitor::note_outer(const type_tag& type, const void* object) {
  for (outer_use& use : outer_uses_) {
    if (use.type != &type) continue;
    use.has_several = use.has_several || use.first_object != object;
    return use;
  }
  return outer_uses_.emplace_back(outer_use{&type, object});
}

const void* frame_visitor::outer(const type_tag& type) {
  for (const enclosure* e = enclosing != nullptr ? enclosing->up : nullptr; e != nullptr; e = e->up) {
    if (e->type == &type) return e->object;
  }
  const scope* holder = above_;
  while (holder != nullptr && holder->type != &type) holder = holder->up;
  const void* const found = holder != nullptr ? holder->object : context_.find(type);
  if (found == nullptr) {
    const std::string name = tidy_type_name(type.name);
    throw slot_error{errc::missing_context, enclosing != nullptr ? home_of(*enclosing) : frame_->first, members(),
                     "outer<" + name + ">() found no " + name +
                         " above this object; mirror from one, or pass {.context = ferry::with(object)}"};
  }
  note_outer(holder != nullptr ? *holder->type : type, found).was_asked_for = true;
  if (copies_ == nullptr || is_bare_address(type)) return found;

  const range bytes{address_of(found), address_of(found) + type.size};
  on_outer(bytes);
  for (const auto& [object, copy] : outer_copies_) {
    if (object == bytes) return copy;
  }

  const void* const copy = holder != nullptr ? copies_->read(bytes, room_).seen : copies_->read_context(bytes, room_);
  outer_copies_.emplace_back(bytes, copy);
  return copy;
}

void frame_visitor::refuse(const std::byte* slot, errc code, std::string_view problem) {
  if (in_frame(slot)) throw slot_error{code, home(slot), members(), std::string(problem)};
}

std::string frame_visitor::members() const {
  std::string text;
  for (const step* s = trail; s != nullptr; s = s->up) {
    if (s->entry == nullptr) {
      // A table's own index is the element's, which the path has already.
      if (!in_table_ || s->up != nullptr) text.insert(0, "[" + std::to_string(s->index) + "]");
    } else if (*s->entry->member != '\0') {
      text.insert(0, std::string(".") + s->entry->member);
    } else if (s->up == nullptr && frame_->holds_root()) {
      text.insert(0, tidy_type_name(s->entry->owner->name));
    }
  }
  return text;
}

address frame_visitor::home_of(const enclosure& object) const noexcept {
  if (is_bare_address(*object.type)) return address_of(object.object);
  return in_frame(object.object) ? home(object.object) : address_of(object.object + owner_distance_);
}

const scope* frame_visitor::save(enclosure* innermost, arena& storage) {
  if (innermost == nullptr) return above_;
  if (innermost->saved == nullptr) {
    const std::byte* const object = bytes_at(home_of(*innermost));
    const scope* rest = without(save(innermost->up, storage), innermost->type, storage);
    innermost->saved = storage.store(scope{innermost->type, object, rest});
    note_outer(*innermost->type, object);
  }
  return innermost->saved;
}

const table_origin* frame_visitor::origin_of(const reference& pointer, bool after_a_turn, arena& storage) const {
  table_origin origin{};
  if (in_table_) {
    origin = *frame_->origin;
    origin.up = frame_->origin;
    origin.slot = home(pointer.slot);
  } else {
    const std::size_t size = frame_->seen_as->size;
    origin = {frame_->seen_as,
              frame_->first + (home(pointer.slot) - frame_->first) / size * size,
              above_,
              home(pointer.slot),
              nullptr,
              nullptr,
              false};
  }
  origin.table_view = pointer.elements;
  origin.after_a_turn = origin.after_a_turn || after_a_turn;
  return storage.store(origin);
}

}  // namespace ferry::detail
