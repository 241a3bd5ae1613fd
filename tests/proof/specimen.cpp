#include "proof/specimen.hpp"

#include "proof/specimen_types.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <new>

namespace test {
namespace {

using namespace sample;

const std::size_t page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
constexpr std::size_t table_rows = 3;
constexpr std::size_t message_items = 5;

std::size_t alignment_of(const pool& p) {
  if (p.of == kind::packed || p.of == kind::text) return 1;
  if (p.of == kind::wide) return alignof(Wide);
  return p.of >= kind::message && p.of != kind::row ? alignof(int) : alignof(void*);
}

bool can_aim_at(const slot& s, const pool& p) {
  const bool only_read = s.direction == way::in || s.direction == way::constant || s.how == rule::terminated;
  return (p.of == s.to || (s.to == kind::node && p.of == kind::anchor)) && (only_read || !p.read_only) &&
         p.bytes.size >= s.most * s.element_size;
}

}  // namespace

specimen::specimen(dice& random, bool functions) : functions_(functions) {
  choose_pools(random);
  place_pools(random);
  for (const pool& p : pools) {
    if (p.of == kind::row) tables_.push_back(p.bytes.first);
    if (p.of == kind::root) root = p.bytes.first;
  }
  for (const pool& p : pools) {
    for (std::size_t at = p.bytes.first; p.of < kind::row && at != p.bytes.end(); at += p.stride) list_slots(p, at);
  }
  std::ranges::sort(slots, {}, &slot::at);

  void* const mapped = mmap(nullptr, size_ + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) throw std::bad_alloc();
  base_ = static_cast<unsigned char*>(mapped) + page;
  mprotect(base_, size_, PROT_READ | PROT_WRITE);
  fill(random);
  mprotect(base_, page, PROT_READ);
}

specimen::~specimen() { munmap(base_ - page, size_ + 2 * page); }

void specimen::choose_pools(dice& random) {
  const auto add = [&](kind of, std::size_t stride, std::size_t count, bool read_only = false) {
    pools.push_back({of, {0, stride * count}, stride, read_only});
    std::swap(pools.back(), pools[random.below(pools.size())]);
    if (of != kind::node && of != kind::anchor) return;
    for (std::size_t node = 0; node != count; ++node) {
      pools.push_back({kind::row, {0, table_rows * sizeof(int*)}, sizeof(int*)});
    }
  };
  add(kind::root, sizeof(Root), 1);
  add(kind::anchor, sizeof(Node), 1 + random.below(3));
  for (std::size_t round = 1 + random.below(4); round != 0; --round) {
    add(kind::node, sizeof(Node), 1 + random.below(3));
    add(kind::leaf, sizeof(Leaf), 1 + random.below(7));
    add(kind::variant, sizeof(Variant), 2 + random.below(2));
    add(kind::packed, sizeof(Packed), 2 + random.below(3));
    add(kind::wide, sizeof(Wide), 1 + random.below(2));
    add(kind::message, offsetof(Message, items) + message_items * sizeof(int), 1);
    add(kind::ints, sizeof(int), 1 + random.below(8));
    add(kind::ints, sizeof(int), 6 + random.below(60));
    add(kind::ints, sizeof(int), 6 + random.below(8), true);
    add(kind::lined, sizeof(int), 3);
    const bool is_literal = random.one_in(2);
    add(kind::text, 1, 1 + random.below(12), is_literal);
    add(kind::list, sizeof(int), 1 + random.below(5));
  }
  // Large enough to come back through staging, and for the planner to claim it as a range.
  if (random.one_in(3)) add(kind::ints, sizeof(int), 4200 + random.below(2000));
  if (random.one_in(40)) add(kind::leaf, sizeof(Leaf), 1030 + random.below(200));
}

void specimen::place_pools(dice& random) {
  size_ = page;
  for (const pool& p : pools) size_ += p.bytes.size + alignment_of(p) + 8;
  size_ = (size_ + page - 1) / page * page;
  std::size_t low = 0;
  std::size_t high = size_;
  for (pool& p : pools) {
    const std::size_t gap = random.one_in(2) ? 0 : 1 + random.below(8);
    const std::size_t alignment = alignment_of(p);
    if (p.read_only) {
      p.bytes.first = (low + alignment - 1) / alignment * alignment;
      low = p.bytes.end() + gap;
    } else {
      p.bytes.first = (high - p.bytes.size) / alignment * alignment;
      high = p.bytes.first - gap;
    }
  }
  std::ranges::sort(pools, {}, [](const pool& p) { return p.bytes.first; });
}

#define MEMBER(Type, member) #Type "." #member, at + offsetof(Type, member)

void specimen::list_leaf(std::size_t at) {
  slots.push_back({MEMBER(Leaf, data), rule::counted, kind::ints, sizeof(int), 4, at + offsetof(Leaf, n)});
  slots.push_back({MEMBER(Leaf, node), rule::counted, kind::node, sizeof(Node)});
  slots.push_back({MEMBER(Leaf, handle), rule::skip});
}

void specimen::list_node(std::size_t at) {
#define ARRAY(member, to, Element, most, ...) \
  slots.push_back(                            \
      {MEMBER(Node, member), rule::counted, to, sizeof(Element), most, at + offsetof(Node, n_##member), __VA_ARGS__})
  ARRAY(values, kind::ints, int, 6, way::both);
  ARRAY(table, kind::ints, int, 5, way::constant);
  ARRAY(input, kind::ints, int, 5, way::in);
  ARRAY(output, kind::ints, int, 5, way::out);
  ARRAY(raw, kind::ints, char, 9, way::both);
  ARRAY(kids, kind::node, Node, 2, way::both);
  ARRAY(leaves, kind::leaf, Leaf, 3, way::both);
  ARRAY(queue, kind::leaf, Leaf, room, way::both, true);
  ARRAY(stack, kind::ints, int, room, way::both, true);
  ARRAY(variants, kind::variant, Variant, 2, way::both);
  ARRAY(packed, kind::packed, Packed, 2, way::both);
  ARRAY(rows, kind::row, int*, table_rows, way::both);
#undef ARRAY
  slots.back().fixed = true;
  const std::size_t table = tables_[nodes_listed_++];
  for (std::size_t row = 0; row != table_rows; ++row) {
    slots.push_back({"Node.rows[i]", table + row * sizeof(int*), rule::counted, kind::ints, sizeof(int), 3,
                     at + offsetof(Node, lengths) + row * sizeof(int)});
  }
  slots.push_back({MEMBER(Node, next), rule::counted, kind::node, sizeof(Node)});
  slots.push_back({MEMBER(Node, seen), rule::counted, kind::node, sizeof(Node), 1, nowhere, way::constant});
  slots.push_back({MEMBER(Node, frozen), rule::counted, kind::node, sizeof(Node), 1, nowhere, way::in});
  slots.push_back({MEMBER(Node, peer), rule::link, kind::node, sizeof(Node), 0});
  slots.push_back({MEMBER(Node, cursor), rule::link, kind::ints, sizeof(int), 0});
  slots.push_back({MEMBER(Node, node_bytes), rule::counted, kind::anchor, sizeof(Node)});
  slots.push_back({MEMBER(Node, node_id), rule::counted, kind::anchor, sizeof(int)});
  slots.push_back({MEMBER(Node, pair), rule::counted, kind::ints, sizeof(int), 2});
  slots.push_back({MEMBER(Node, pair) + sizeof(int*), rule::counted, kind::ints, sizeof(int), 2});
  slots.push_back({MEMBER(Node, name), rule::terminated, kind::text, 1});
  slots.push_back({MEMBER(Node, list), rule::terminated, kind::list});
  slots.push_back({MEMBER(Node, erased), rule::counted, kind::wide, sizeof(Wide)});
  slots.push_back({MEMBER(Node, message), rule::counted, kind::message, offsetof(Message, items)});
  slots.push_back({MEMBER(Node, action), rule::function});
  list_leaf(at + offsetof(Node, inner));
}

void specimen::list_slots(const pool& of, std::size_t at) {
  switch (of.of) {
    case kind::root:
      slots.push_back({MEMBER(Root, nodes), rule::counted, kind::node, sizeof(Node), 0, at + offsetof(Root, n_nodes)});
      slots.push_back({MEMBER(Root, bulk), rule::counted, kind::ints, sizeof(int), 0, at + offsetof(Root, n_bulk)});
      slots.push_back({MEMBER(Root, crowd), rule::counted, kind::leaf, sizeof(Leaf), 0, at + offsetof(Root, n_crowd)});
      slots.push_back({MEMBER(Root, work), rule::scratch});
      break;
    case kind::leaf: list_leaf(at); break;
    case kind::variant:
      slots.push_back({MEMBER(Variant, maybe), rule::counted, kind::leaf, sizeof(Leaf)});
      slots.back().tag_at = at + offsetof(Variant, enabled);
      slots.push_back({MEMBER(Variant, node), rule::counted, kind::node, sizeof(Node)});
      slots.back().tag_at = at + offsetof(Variant, tag);
      slots.back().bits_when_off = true;
      break;
    case kind::packed:
      slots.push_back({MEMBER(Packed, data), rule::counted, kind::ints, sizeof(int), 3, at + offsetof(Packed, n)});
      slots.push_back({MEMBER(Packed, peer), rule::link, kind::node, sizeof(Node), 0});
      break;
    case kind::wide:
      slots.push_back({MEMBER(Wide, samples), rule::counted, kind::ints, sizeof(int), 3, root + offsetof(Root, width)});
      slots.push_back({MEMBER(Wide, lined), rule::counted, kind::lined, sizeof(int), 3});
      break;
    case kind::message:
      slots.push_back(
          {"Message.items", at, rule::trailing, kind::ints, sizeof(int), message_items, at + offsetof(Message, n)});
      slots.back().fixed = true;
      break;
    default: list_node(at);
  }
}

#undef MEMBER

void specimen::fill(dice& random) {
  memory image(size_);
  for (std::size_t at = 0, noise = random.below(255); at != size_; ++at) image[at] = 1 + (at * 7 + noise) % 255;
  is_payload.resize(size_);
  const auto mark = [&](extent bytes, bool payload) {
    std::fill_n(is_payload.begin() + static_cast<std::ptrdiff_t>(bytes.first), bytes.size, payload);
  };
  for (const pool& p : pools) {
    mark(p.bytes, !p.read_only);
    if (p.of != kind::text && p.of != kind::list) continue;
    std::memset(&image[p.bytes.end() - p.stride], 0, p.stride);
    mark({p.bytes.end() - p.stride, p.stride}, false);
  }

  const std::size_t sparseness = 1 + random.below(4);
  std::size_t tables = 0;
  for (slot& s : slots) {
    if (s.how != rule::trailing) mark({s.at, sizeof(word)}, false);
    if (s.count_at != nowhere) mark({s.count_at, sizeof(int)}, false);
    if (s.tag_at != nowhere) mark({s.tag_at, sizeof(int)}, false);
    fill_slot(s, image, random);
    if (s.to == kind::row) {
      store(image, s.at, address_of(tables_[tables++]));
    } else if (!s.fixed && s.how <= rule::link && !random.one_in(sparseness)) {
      store(image, s.at, word{0});
    }
  }
  std::ranges::copy(image, base_);
}

void specimen::fill_slot(slot& s, memory& image, dice& random) const {
  if (s.how == rule::skip || s.how == rule::scratch) return;
  if (s.how == rule::counted && s.most == 0) {
    // Each array of the root takes all of the largest pool that suits it.
    extent whole;
    for (const pool& p : pools) {
      const bool suits = p.of == (s.to == kind::node ? kind::anchor : s.to) && !p.read_only;
      if (suits && p.bytes.size > whole.size) whole = p.bytes;
    }
    s.fixed = true;
    s.most = whole.size / s.element_size;
    const bool is_left_out = s.to != kind::node && s.most < 1000 && random.one_in(2);
    store(image, s.at, address_of(whole.first));
    store(image, s.count_at, static_cast<int>(is_left_out ? 0 : s.most));
    if (s.to == kind::node) s.count_at = nowhere;
    return;
  }
  if (s.count_at != nowhere) store(image, s.count_at, static_cast<int>(random.below(s.most + 1)));
  if (s.tag_at != nowhere) store(image, s.tag_at, static_cast<int>(random.below(2)));
  if (s.fixed || (s.tag_at != nowhere && load<int>(image, s.tag_at) == 0)) return;
  const bool own_count = s.count_at != nowhere && pool_at(s.count_at).of != kind::root;
  if (own_count && !s.has_capacity && random.one_in(12)) {
    s.fixed = s.garbage = true;
    store(image, s.count_at, 0);
    return;
  }
  store(image, s.at, random_value(s, random));
}

word specimen::random_value(const slot& of, dice& random) const {
  if (random.one_in(8)) return 0;
  if (of.how == rule::function) return functions_ ? reinterpret_cast<word>(random.one_in(2) ? twice : negated) : 0;
  std::vector<const pool*> choices;
  for (const pool& p : pools) {
    if (can_aim_at(of, p)) choices.push_back(&p);
  }
  if (choices.empty()) return 0;
  const pool& p = *random.pick(choices);
  const std::size_t step = p.of == kind::ints ? of.element_size : p.stride;
  const std::size_t places = (p.bytes.size - of.most * of.element_size) / step + 1;
  return address_of(p.bytes.first + step * (random.one_in(4) ? places - 1 : random.below(places)));
}

const pool& specimen::pool_at(std::size_t at) const {
  return *std::ranges::partition_point(pools, [&](const pool& p) { return p.bytes.end() <= at; });
}

extent specimen::slots_in(extent where) const {
  const auto from = [&](std::size_t at) {
    return static_cast<std::size_t>(std::ranges::lower_bound(slots, at, {}, &slot::at) - slots.begin());
  };
  return {from(where.first), from(where.end()) - from(where.first)};
}

}  // namespace test
