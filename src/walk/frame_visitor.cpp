#include "walk/frame_visitor.hpp"

#include "support/text.hpp"

#include <algorithm>

namespace ferry::detail {
namespace {

thread_local frame_visitor* running = nullptr;

/// `chain` without its entry for `type`. The entries before that one are copied, since others share them.
const scope* without(const scope* chain, const type_tag* type, arena& storage) {
  if (chain == nullptr) return nullptr;
  if (chain->type == type) return chain->up;
  const scope* rest = without(chain->up, type, storage);
  return rest == chain->up ? chain : storage.store(scope{chain->type, chain->object, rest});
}

}  // namespace

const void* find_outer(const type_tag& type) {
  if (running == nullptr) throw error(errc::missing_context, {}, "outer<T>() works only while ferry runs a rule");
  return running->outer(type);
}

bool frame_visitor::run(const frame& which, range window, const std::byte* copy) {
  const scoped current(running, this);
  frame_ = &which;
  window_ = window;
  const address source = copy != nullptr ? address_of(copy) : which.first;
  rows_ = {source, source + which.elements * which.seen_as->size};
  outers_.clear();
  rows_raw_distance_ = raw_distance;
  enclosing = nullptr;
  in_table_ = which.is_table();
  if (!in_table_) {
    above_ = which.above;
    arrive();
    which.seen_as->visit(*this, bytes_at(source), which.elements);
    return true;
  }

  hops_.clear();
  for (const table_origin* hop = which.origin; hop != nullptr; hop = hop->up) hops_.push_back(hop);
  above_ = which.origin->owner_scope;
  arrived_ = outlining = false;
  home_distance = 0;
  const scoped owner_as_it_is(raw_distance, 0);
  window_begin = hops_.back()->slot;
  window_end = window_begin + 1;
  which.origin->owner_view->visit(*this, bytes_at(which.origin->owner), 1);
  return arrived_;
}

void frame_visitor::run_in_place(const frame& which) {
  if (which.is_table()) return static_cast<void>(run(which));
  const scoped current(running, this);
  frame_ = &which;
  above_ = which.above;
  in_table_ = false;
  rows_.begin = which.first;
  reached_as = which.reached_as;
  window_begin = everything.begin;
  window_end = everything.end;
  which.seen_as->visit(*this, bytes_at(which.first), which.elements);
}

void frame_visitor::arrive() noexcept {
  arrived_ = true;
  outlining = only_outline_;
  reached_as = frame_->reached_as & ~access_mode::spare;
  trail = nullptr;
  raw_distance = rows_raw_distance_;
  home_distance = static_cast<std::ptrdiff_t>(frame_->first - rows_.begin);
  const range wanted = window_ & range{frame_->first, frame_->first + rows_.size()};
  window_begin = wanted.begin - frame_->first + rows_.begin;
  window_end = wanted.end - frame_->first + rows_.begin;
}

table_rows frame_visitor::follow(const reference& pointer) {
  if (in_table_ && !arrived_) return retrace(pointer);
  if (in_frame(pointer.slot)) on_reference(pointer);
  return {};
}

table_rows frame_visitor::retrace(const reference& pointer) {
  if (address_of(pointer.slot) != hops_.back()->slot || pointer.elements != hops_.back()->table_view) return {};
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
  window_begin = wanted;
  window_end = wanted + 1;
  return {bytes_at(pointer.target + index * pointer.elements->size), index, 1};
}

const void* frame_visitor::outer(const type_tag& type) {
  const void* found = nullptr;
  for (const enclosure* e = enclosing != nullptr ? enclosing->up : nullptr; e != nullptr && !found; e = e->up) {
    if (e->type == &type) found = e->object;
  }
  for (const scope* s = above_; s != nullptr && found == nullptr; s = s->up) {
    if (s->type == &type) found = s->object;
  }
  if (found == nullptr) found = context_.find(type);
  if (found == nullptr) {
    const std::string name = tidy_type_name(type.name);
    throw slot_error{errc::missing_context, enclosing != nullptr ? home(enclosing->object) : frame_->first, members(),
                     "outer<" + name + ">() found no " + name +
                         " above this object; mirror from one, or pass {.context = ferry::with(object)}"};
  }
  const range object{address_of(found), address_of(found) + type.size};
  if (outers_.size() < 16 && std::ranges::find(outers_, object) == outers_.end()) outers_.push_back(object);
  return found;
}

std::vector<range> frame_visitor::consulted() const {
  std::vector<range> objects = outers_;
  if (enclosing != nullptr) {
    objects.push_back({address_of(enclosing->object), address_of(enclosing->object) + enclosing->type->size});
  }
  return objects;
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

const scope* frame_visitor::save(enclosure* innermost, arena& storage) {
  if (innermost == nullptr) return above_;
  if (innermost->saved == nullptr) {
    const scope* rest = without(save(innermost->up, storage), innermost->type, storage);
    innermost->saved = storage.store(scope{innermost->type, innermost->object, rest});
  }
  return innermost->saved;
}

const table_origin* frame_visitor::origin_of(const reference& pointer, arena& storage) const {
  table_origin origin{};
  if (in_table_) {
    origin = *frame_->origin;
    origin.up = frame_->origin;
    origin.slot = home(pointer.slot);
  } else {
    const std::size_t size = frame_->seen_as->size;
    origin = {frame_->seen_as, rows_.begin + (address_of(pointer.slot) - rows_.begin) / size * size,
              above_,          address_of(pointer.slot),
              nullptr,         nullptr};
  }
  origin.table_view = pointer.elements;
  return storage.store(origin);
}

}  // namespace ferry::detail
