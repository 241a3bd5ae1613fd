// fetch and audit, on structures built by hand, by a mirror and by a kernel.
#include "inspecting/by_hand_heap.hpp"

#include <memory>
#include <numeric>
#include <optional>
#include <string>
#include <vector>

namespace fetching {

struct Cell {
  int n;
  float* w;
  Cell* neighbour;
};
struct Mesh {
  int count;
  Cell* cells;
  const char* name;
  void* log;
};
struct Node {
  Node* left;
  Node* right;
  long value;
};
struct Sizes {
  int rows;
  int* lengths;
};
struct Jagged {
  Sizes* sizes;
  int** rows;
  int* tail;
};
struct Reversed : Jagged {};
struct Deep {
  float* w;
  Deep* next;
  Sizes* sizes;
};
struct Csr {
  Sizes* shape;
  float* values;
  int* offsets;
};
struct Span {
  float* first;
  float* last;
  [[nodiscard]] long size() const { return last - first; }
};
struct Spans {
  Span plain;
  float* first;
  float* last;
};
struct Kind {
  int id;
};
struct Header {
  Kind* kind;
};
struct Long {
  Kind* kind;
  int* extra;
};
struct SelfDescribing {
  int* prefixed;
  Header* object;
  int* small;
  int buffer[2];
  int n;
};
struct Guarded {
  int live;
  Header* tested;
  Header* stale;
  Sizes* counted;
  int** rows;
};
struct Kinds {
  [[nodiscard]] int size() const { return n; }
  int n;
  Header* headers;
};
struct User {
  int index;
  float* w;
};
struct Catalogue {
  Kinds* kinds;
  User* user;
  float* w;
};
struct Chains {
  [[nodiscard]] int size() const { return n; }
  [[nodiscard]] long far_value() const { return firsts[n - 1].left->left->left->left->left->value; }
  int n;
  float* w;
  Node* firsts;
};
struct FromOne {
  [[nodiscard]] int rows() const { return n; }
  [[nodiscard]] int entries() const { return starts[n] - 1; }
  int n;
  float* values;
  int* starts;
};
struct Averaged {
  [[nodiscard]] int rows() const { return n; }
  [[nodiscard]] int per_row() const { return 6 / widths[n - 1]; }
  int n;
  float* values;
  int* widths;
};
struct Rows {
  [[nodiscard]] int size() const { return n; }
  int n;
  float* w;
};
struct Watcher {
  std::weak_ptr<int> live, expired;
};
struct Halves {
  int low, high, low_again, mark, high_again;
};
struct Seeded {
  unsigned seed;
  int n;
  float* w;
};
struct Population {
  [[nodiscard]] int size() const { return n; }
  int n;
  Seeded* members;
};
struct Lookup {
  [[nodiscard]] int size() const { return n; }
  [[nodiscard]] int last_id() const { return kinds[n - 1]->id; }
  int n;
  Kind** kinds;
  float* w;
};
struct Cast {
  [[nodiscard]] int size() const { return 1; }
  [[nodiscard]] int id() const { return reinterpret_cast<const Kind*>(words[0])->id; }
  float* w;
  std::uint64_t* words;
  Kind* kind;
};
struct Guessed {
  int* values;
  Halves* halves;
};
struct Flagged {
  int n;
  Kind* kind;
};
struct __attribute__((packed)) Record {
  char letter;
  Kind* kind;
};
struct Records {
  [[nodiscard]] int size() const { return n; }
  [[nodiscard]] int sum() const {
    int total = reinterpret_cast<const Kind*>(reinterpret_cast<std::uintptr_t>(flagged->kind) << 4U >> 4U)->id;
    for (int index = 0; index != n; ++index) total += records[index].kind->id;
    return total;
  }
  int n;
  int* values;
  Record* records;
  Flagged* flagged;
};
struct TwoViews {
  Flagged* flagged;
  Sizes* sizes;
  int* values;
};
struct Leaf {
  int* data;
};
struct Trunk {
  Leaf* leaf;
  Sizes* sizes;
};
struct Packet {
  int n;
  Node* owner;
  Node* items[1];
};
struct Post {
  Packet* first;
  Packet* again;
  int* sized_by_item;
};
struct Tagged {
  Sizes* sizes;
  int* maybe;
  union {
    int* numbers;
    long bits;
  };
};
struct Views {
  Node* third;
  int n;
  Node* all;
  Node* end;
  int windows;
  double** window;
  const char** words;
};
struct Branch {
  int n;
  Branch** children;
  int*** cube;
};
struct Queue {
  int n;
  int* items;
  float* result;
  float* work;
  long* handle;
};
struct Pool {
  int n;
  Node* nodes;
};
struct Item {
  std::string name;
  std::vector<int> values;
};
struct Shelf {
  int* per_item;
  std::vector<Item> items;
  std::optional<Item> spare;
  std::unique_ptr<Item> best;
  std::vector<std::vector<short>> grid;
};
class Sealed {
 public:
  Sealed(int* data, int size) : data_(data), size_(size) {}
  [[nodiscard]] const int* data() const { return data_; }
  [[nodiscard]] int size() const { return size_; }

 private:
  int* data_;
  int size_;
};
struct Padded {
  double value = 1;
  char flag = 2;
};
struct Scaled {
  float* values;
};
struct Animal {
  HD virtual int legs() const { return 0; }
};
struct Named {
  const char* name = "rex";
  HD virtual char initial() const { return name[0]; }
};
struct Dog : Named, Animal {
  HD int legs() const override { return 4; }
};
struct Herd {
  [[nodiscard]] int size() const { return n; }
  [[nodiscard]] int legs() const { return animals[n - 1]->legs(); }
  int n;
  float* shoes;
  Animal** animals;
};
HD inline int twice(int x) { return 2 * x; }
struct Farm {
  Animal* pet;
  Dog guard;
  int (*feed)(int);
};

}  // namespace fetching

using namespace fetching;

FERRY_DESCRIBE(Cell, (w, array(self.n)), (neighbour, link()));
FERRY_DESCRIBE(Mesh, (cells, array(self.count)), (name, c_string()), (log, skip()));
FERRY_DESCRIBE(Node, (left, one()), (right, one()));
FERRY_DESCRIBE(Sizes, (lengths, array(self.rows)));
FERRY_DESCRIBE(Jagged, (sizes, one()),
               (rows, array(self.sizes->rows, [&](std::size_t i) { return array(self.sizes->lengths[i]); })),
               (tail, array(self.rows[0][0])));
FERRY_DESCRIBE(Reversed, (tail, array(self.rows[0][0])),
               (rows, array(self.sizes->rows, [&](std::size_t i) { return array(self.sizes->lengths[i]); })),
               (sizes, one()));
FERRY_DESCRIBE(Deep, (w, array(self.next->next->sizes->lengths[0])), (next, one()), (sizes, one()));
FERRY_DESCRIBE(Csr, (values, array(self.offsets[self.shape->rows])), (offsets, array(self.shape->rows + 1)),
               (shape, one()));
FERRY_DESCRIBE(Span, (first, array(self.size())), (last, link()));
FERRY_DESCRIBE(Spans, (first, array(self.last - self.first)), (last, link()), plain);
FERRY_DESCRIBE(Header, (kind, one()));
FERRY_DESCRIBE(Long, (kind, one()), (extra, one()));
FERRY_DESCRIBE(SelfDescribing, (prefixed, array(self.prefixed[0] + 1)),
               (object, when(self.object->kind->id == 2, as<Long>(one()), one())),
               (small, when(self.small == self.buffer, link(), array(self.n))));
FERRY_DESCRIBE(Guarded, (tested, when(self.tested->kind != nullptr && self.tested->kind->id == 2, one())),
               (stale, when(self.live&& self.stale->kind->id == 2, one())),
               (counted, array(self.live * sizeof(self.counted->lengths[0]))), (rows, array(self.rows[0][0], one())));
FERRY_DESCRIBE(
    Guessed,
    (values, array(self.halves->low == self.halves->low_again && self.halves->high == self.halves->high_again ? 2 : 1)),
    (halves, when(self.halves->high != -1, one())));
FERRY_DESCRIBE(Seeded, (w, array(self.n)));
FERRY_DESCRIBE(Population, (members, array(self.size())));
FERRY_DESCRIBE(Lookup, (kinds, array(self.size(), one())), (w, array(self.last_id())));
FERRY_DESCRIBE(Cast, (w, array(self.id())), (words, array(self.size())), (kind, one()));
FERRY_DESCRIBE(Chains, (w, array(self.far_value())), (firsts, array(self.size())));
FERRY_DESCRIBE(FromOne, (values, array(self.entries())), (starts, array(self.rows() + 1)));
FERRY_DESCRIBE(Averaged, (values, array(self.per_row())), (widths, array(self.rows())));
FERRY_DESCRIBE(Rows, (w, array(self.size())));
FERRY_DESCRIBE(Kinds, (headers, array(self.size())));
FERRY_DESCRIBE(User, (w, array(outer<Catalogue>().kinds->headers[self.index].kind->id)));
FERRY_DESCRIBE(Catalogue, (w, array(self.kinds->headers[self.user->index].kind->id)), (user, one()), (kinds, one()));
FERRY_DESCRIBE(Flagged, (kind, tagged(1UL << 60U, one())));
FERRY_DESCRIBE(Record, (kind, one()));
FERRY_DESCRIBE(Records, (values, array(self.sum())), (records, array(self.size())), (flagged, array(self.size() != 0)));
FERRY_DESCRIBE(TwoViews, (flagged, one()), (sizes, one()), (values, array(self.flagged->n + 20'000)));
FERRY_DESCRIBE(Leaf, (data, array(outer<Trunk>().sizes->lengths[0])));
FERRY_DESCRIBE(Trunk, (leaf, one()), (sizes, one()));
FERRY_DESCRIBE(Packet, (owner, one()), (items, trailing(self.n, one())));
FERRY_DESCRIBE(Post, (first, one()), (again, one()), (sized_by_item, array(self.again->items[2]->value)));
FERRY_DESCRIBE(Tagged, (sizes, one()), (maybe, when(self.sizes->rows > 1, array(self.sizes->lengths[0]))),
               (numbers, custom([&](auto follow, auto& member) {
                  if (self.sizes->rows > 1) follow(member, array(self.sizes->lengths[1]));
                })));
FERRY_DESCRIBE(Views, (third, one()), (all, array(self.n)), (end, link()), (window, array(self.windows, array(1000))),
               (words, until([](const char* word) { return word == nullptr; }, c_string())));
FERRY_DESCRIBE(Queue, (items, array(self.n).capacity(8)), (result, array(2).out()), (work, array(4).scratch()),
               (handle, keep()));
FERRY_DESCRIBE(Branch,
               (children, until([](const Branch* child) { return child == nullptr; },
                                [&](std::size_t i) { return when(int(i) < self.n, one(), keep()); })),
               (cube, array(2, array(2, [](std::size_t i) { return array(i + 1); }))));
FERRY_DESCRIBE(Pool, (nodes, array(self.n).capacity(2)));
FERRY_DESCRIBE(Item, name, values);
FERRY_DESCRIBE(Shelf, (per_item, array(self.items.size())), items, spare, best, grid);
FERRY_DESCRIBE(Sealed, FERRY_HIDDEN(self.data(), array(self.size())));
FERRY_DESCRIBE(Scaled, (values, array(outer<Sizes>().rows)));
FERRY_DESCRIBE(Animal);
FERRY_DESCRIBE(Named, (name, c_string()));
FERRY_DESCRIBE(Dog, FERRY_BASE(Named));
FERRY_DERIVED(Animal, Dog);
FERRY_DESCRIBE(Herd, (shoes, array(self.legs())), (animals, array(self.size(), one())));
FERRY_DESCRIBE(Farm, (pet, one()), guard, (feed, function<twice>()));

namespace fetching {

using test::by_hand_heap;
using strings = std::vector<std::string>;

strings summary_of(const std::vector<ferry::finding>& findings) {
  strings lines;
  for (const ferry::finding& found : findings) lines.push_back(found.path + " " + ferry::to_string(found.code));
  std::ranges::sort(lines);
  return lines;
}

template <class T>
std::vector<T> elements(const T* first, std::size_t count) {
  return {first, first + count};
}

/// Nodes numbered level by level, from 1.
Node* build_tree(by_hand_heap& heap, std::size_t size) {
  std::vector<Node> nodes(size);
  Node* there = heap.put(nodes);
  for (std::size_t i = 1; i <= size; ++i) {
    nodes[i - 1] = {2 * i <= size ? there + 2 * i - 1 : nullptr, 2 * i < size ? there + 2 * i : nullptr, long(i)};
  }
  return heap.write(there, nodes);
}

/// The number of nodes that are numbered rightly.
std::size_t count_tree(const Node* node, long number = 1) {
  if (node == nullptr || node->value != number) return 0;
  return 1 + count_tree(node->left, 2 * number) + count_tree(node->right, 2 * number + 1);
}

}  // namespace fetching

BY_HAND_TEST(Fetch, AMesh) {
  Cell* cells = heap.put(std::vector<Cell>(3));
  auto* garbage = reinterpret_cast<float*>(0x1234);
  heap.write(cells, {{2, heap.put<float>({1, 2}), cells + 2}, {0, garbage, cells + 3}, {5, nullptr, nullptr}});
  const std::string name(3000, 'm');
  const Mesh* mesh = heap.put_one(Mesh{3, cells, heap.put_text(name), garbage});

  ferry::clone<Mesh> first = ferry::fetch(mesh, {.device = heap.device});
  const ferry::clone<Mesh> home = std::move(first);
  EXPECT_FALSE(first);  // NOLINT(bugprone-use-after-move)
  EXPECT_EQ(elements(home->cells[0].w, 2), (std::vector<float>{1, 2}));
  EXPECT_EQ(home->cells[0].neighbour, home->cells + 2);
  EXPECT_EQ(home->cells[1].neighbour, home->cells + 3);
  EXPECT_EQ(home->cells[1].w, nullptr);
  EXPECT_EQ(home->cells[2].w, nullptr);
  EXPECT_EQ(home->name, name);
  EXPECT_EQ((*home).log, nullptr);
  EXPECT_EQ(summary_of(ferry::audit(mesh, {.device = heap.device})), strings{});
  EXPECT_FALSE(ferry::fetch(static_cast<Mesh*>(nullptr), {.device = heap.device}));
}

BY_HAND_TEST(Fetch, RulesReadThroughMembersInAnyOrder) {
  Sizes* sizes = heap.put_one(Sizes{2, heap.put<int>({1, 3})});
  int** rows = heap.put<int*>({heap.put<int>({2}), heap.put<int>({4, 5, 6})});
  const Jagged jagged{sizes, rows, heap.put<int>({7, 8})};
  const auto home = ferry::fetch(heap.put_one(jagged), {.device = heap.device});
  EXPECT_EQ(elements(home->rows[1], 3), (std::vector{4, 5, 6}));
  EXPECT_EQ(elements(home->tail, 2), (std::vector{7, 8}));
  const auto reversed = ferry::fetch(heap.put_one(Reversed{jagged}), {.device = heap.device});
  EXPECT_EQ(elements(reversed->rows[1], 3), (std::vector{4, 5, 6}));
  EXPECT_EQ(elements(reversed->tail, 2), (std::vector{7, 8}));

  Tagged live{sizes, heap.put<int>({12}), {heap.put<int>({13, 14, 15})}};
  Tagged dead{heap.put_one(Sizes{1, heap.put<int>({1})}), live.maybe, {}};
  dead.bits = 77;
  const auto both = ferry::fetch(heap.put<Tagged>({live, dead}), ferry::array(2), {.device = heap.device});
  EXPECT_EQ(*both->maybe, 12);
  EXPECT_EQ(both->numbers[2], 15);
  EXPECT_EQ(both.get()[1].maybe, nullptr);
  EXPECT_EQ(both.get()[1].bits, 77);
}

BY_HAND_TEST(Fetch, ACountFarIntoABlockWhoseOwnCountComesLater) {
  std::vector<int> offsets(100'001);
  std::iota(offsets.begin(), offsets.end(), 0);
  const Csr csr{heap.put_one(Sizes{100'000, nullptr}), heap.put(std::vector<float>(100'000, 3)), heap.put(offsets)};
  const auto home = ferry::fetch(heap.put_one(csr), {.device = heap.device});
  ASSERT_NE(home->values, nullptr);
  EXPECT_EQ(std::count(home->values, home->values + 100'000, 3.0F), 100'000);
}

BY_HAND_TEST(Fetch, APointerFarIntoAnotherObjectsBlockWhoseCountIsACall) {
  const std::vector<Header> headers(100'000, Header{heap.put_one(Kind{2})});
  const Catalogue catalogue{heap.put_one(Kinds{100'000, heap.put(headers)}),
                            heap.put_one(User{99'999, heap.put<float>({1, 2})}), heap.put<float>({3, 4})};
  const auto home = ferry::fetch(heap.put_one(catalogue), {.device = heap.device});
  EXPECT_EQ(home->user->w[1], 2);
  EXPECT_EQ(home->w[1], 4);
}

BY_HAND_TEST(Fetch, AFunctionReadsFarAndDeepIntoABlockWhoseCountIsACall) {
  Node* chain = heap.put_one(Node{nullptr, nullptr, 2});
  for (int link = 0; link != 4; ++link) {
    std::vector<Node> apart(4'000);  // so that no link arrives with another
    apart.front().left = chain;
    chain = heap.put(apart);
  }
  constexpr int n = 50'000;
  for (Node* const others : {heap.put_one(Node{}), static_cast<Node*>(nullptr)}) {
    std::vector<Node> firsts(n, Node{others, nullptr, 0});
    firsts.back().left = chain;
    const Chains* there = heap.put_one(Chains{n, heap.put<float>({3, 4}), heap.put(firsts)});
    EXPECT_EQ(ferry::fetch(there, {.device = heap.device})->w[1], 4);
    EXPECT_EQ(summary_of(ferry::audit(there, {.device = heap.device})), strings{});
  }
}

BY_HAND_TEST(Fetch, AFunctionFollowsPackedAndTaggedPointersInBlocksWhoseCountsAreCalls) {
  constexpr int n = 2'000;  // so that some pointers lie in two pages
  const std::vector<Record> records(n, Record{'r', heap.put_one(Kind{1})});
  Flagged flagged{};
  flagged.kind = reinterpret_cast<Kind*>(reinterpret_cast<std::uintptr_t>(heap.put_one(Kind{2})) | 1UL << 60U);
  const Records* there =
      heap.put_one(Records{n, heap.put(std::vector(n + 2, 7)), heap.put(records), heap.put_one(flagged)});
  EXPECT_EQ(ferry::fetch(there, {.device = heap.device})->values[n + 1], 7);
  EXPECT_EQ(summary_of(ferry::audit(there, {.device = heap.device})), strings{});
}

DEVICE_TEST(Fetch, AFunctionReadsFarIntoWhatAKernelGrewWithNew) {
  Chains chains{};
  const ferry::mirror m(chains, {.device = device});
  test::run(device, m.get(), [] HD(Chains * there) {
    constexpr int n = 120'000;  // more than one of the GPU's large pages
    *there = {n, new float[2]{3, 4}, new Node[n]};
    for (int i = 0; i != n; ++i) there->firsts[i] = {};
    Node* last = &there->firsts[n - 1];
    for (int link = 0; link != 5; ++link) last = last->left = new Node{nullptr, nullptr, 2};
  });
  EXPECT_EQ(ferry::fetch(m.get(), {.device = device})->w[1], 4);
  test::run(device, m.get(), [] HD(Chains * there) {
    for (Node *node = there->firsts[there->n - 1].left, *next = nullptr; node != nullptr; node = next) {
      next = node->left;
      delete node;
    }
    delete[] there->w;
    delete[] there->firsts;
  });
}

DEVICE_TEST(Fetch, AFunctionReadsFarIntoAMirrorThatHasAnEmptyArray) {
  std::vector<Node> nodes(50'000);
  for (std::size_t link = 1; link != 6; ++link) nodes[nodes.size() - link].left = &nodes[nodes.size() - link - 1];
  static Chains chains;  // so that the image has it far from the last node
  chains = {50'000, reinterpret_cast<float*>(0x40), nodes.data()};
  const ferry::mirror m(chains, {.device = device});
  EXPECT_EQ(ferry::fetch(m.get(), {.device = device})->w, nullptr);
}

BY_HAND_TEST(Fetch, AFunctionDividesByANumberFarIntoABlockWhoseCountIsACall) {
  const Averaged averaged{100'000, heap.put<float>({1, 2}), heap.put(std::vector<int>(100'000, 3))};
  EXPECT_EQ(ferry::fetch(heap.put_one(averaged), {.device = heap.device})->values[1], 2);
}

BY_HAND_TEST(Fetch, ACountIsNegativeUntilItsBlockInAPoolHasArrived) {
  int* const pool = heap.put(std::vector<int>(17'000'000, 3));
  const FromOne* matrix = heap.put_one(FromOne{100'000, heap.put<float>({1, 2}), pool});
  EXPECT_EQ(ferry::fetch(matrix, {.device = heap.device})->values[1], 2);
  heap.write(pool + 100'000, {0});
  EXPECT_EQ(summary_of(ferry::audit(matrix, {.device = heap.device})), strings{"fetching::FromOne.values bad_count"});
}

TEST(Fetch, NumbersWhoseCountIsACallDoNotBringTheirNeighboursInAPool) {
  test::distant_device distant;
  by_hand_heap heap(ferry::host, &distant);
  std::vector<Node> arena(3'000'000);
  Node* const there = heap.put(arena);
  for (Node& node : arena) node.left = there;
  heap.write(there, arena);
  EXPECT_NE(ferry::fetch(heap.put_one(Rows{2, reinterpret_cast<float*>(there)}), {.device = heap.device})->w, nullptr);
  EXPECT_LE(distant.round_trips, 4);
}

TEST(Fetch, AnExpiredWeakPointerInHostMemoryIsNull) {
  const auto owner = std::make_shared<int>(7);
  const Watcher watcher{owner, std::shared_ptr<int>(std::make_unique<int>(8))};
  const auto home = ferry::fetch(&watcher, {.device = ferry::host});
  EXPECT_EQ(*ferry::get(home->live), 7);
  EXPECT_EQ(ferry::get(home->expired), nullptr);
}

BY_HAND_TEST(Fetch, ACountSurvivesBeingTakenForHalfOfAPointer) {
  int* const anywhere = heap.put_one(0);
  const std::uint64_t bits = test::address(anywhere);
  const Halves halves{int(bits), int(bits >> 32U), int(bits), -1, int(bits >> 32U)};
  const Guessed guessed{heap.put<int>({4, 5}), heap.put_one(halves)};
  EXPECT_EQ(ferry::fetch(heap.put_one(guessed), {.device = heap.device})->values[1], 5);
}

BY_HAND_TEST(Fetch, ACountAndItsNeighbourThatSpellAnAddressStayNumbers) {
  const std::uint64_t bits = test::address(heap.put_one(0));
  const std::vector<float> weights(bits >> 32U, 1);
  const Seeded member{unsigned(bits), int(weights.size()), heap.put(weights)};
  const Population* there = heap.put_one(Population{1, heap.put_one(member)});
  const auto home = ferry::fetch(there, {.device = heap.device});
  EXPECT_EQ(elements(home->members->w, weights.size()), weights);
}

BY_HAND_TEST(Fetch, ARuleCastsAWordOfALateBlock) {
  Kind* const kind = heap.put_one(Kind{2});
  const Cast cast{heap.put<float>({1, 2}), heap.put_one<std::uint64_t>(test::address(kind)), kind};
  EXPECT_EQ(ferry::fetch(heap.put_one(cast), {.device = heap.device})->w[1], 2);
}

BY_HAND_TEST(Audit, ABadCountFromACallStopsTheRulesAfterIt) {
  const Lookup lookup{-1, heap.put_one(heap.put_one(Kind{1})), heap.put_one(1.0F)};
  EXPECT_EQ(summary_of(ferry::audit(heap.put_one(lookup), {.device = heap.device})),
            strings{"fetching::Lookup.kinds bad_count"});
}

BY_HAND_TEST(Fetch, PointersAreGuessedAfterManyNumbers) {
  // Two small ints look like an address.
  std::vector<std::uint64_t> arena(100, 0x7'0000'0007);
  arena.push_back(test::address(heap.put_one(Kind{2})));
  arena.push_back(test::address(heap.put_one(9)));
  auto* const object = reinterpret_cast<Header*>(heap.put(arena) + 100);
  const SelfDescribing* there = heap.put_one(SelfDescribing{nullptr, object, nullptr, {}, 0});
  EXPECT_EQ(*reinterpret_cast<Long*>(ferry::fetch(there, {.device = heap.device})->object)->extra, 9);
}

BY_HAND_TEST(Audit, EndsThoughTwoViewsTranslateASlotDifferently) {
  auto* const kind = reinterpret_cast<Kind*>(test::address(heap.put_one(Kind{2})) | 1UL << 60U);
  Flagged* const flagged = heap.put_one(Flagged{0, kind});
  int* const values = heap.put(std::vector<int>(20'000));  // so long that it takes a second walk
  const TwoViews* both = heap.put_one(TwoViews{flagged, reinterpret_cast<Sizes*>(flagged), values});
  EXPECT_EQ(summary_of(ferry::audit(both, {.device = heap.device})), strings{});
}

BY_HAND_TEST(Fetch, CountsFromTwoPointers) {
  // Each array ends where the next allocation may start.
  float* const a = heap.put(std::vector<float>(128, 1));
  float* const b = heap.put(std::vector<float>(128, 2));
  auto* const nowhere = reinterpret_cast<float*>(0x40);
  const Spans* spans = heap.put<Spans>({{{a, a + 128}, b, b + 128}, {{nowhere, nowhere}, nowhere, nowhere}});
  const auto home = ferry::fetch(spans, ferry::array(2), {.device = heap.device});
  EXPECT_EQ(std::vector(home->plain.first, home->plain.last), std::vector<float>(128, 1));
  EXPECT_EQ(std::vector(home->first, home->last), std::vector<float>(128, 2));
  EXPECT_EQ(home.get()[1].plain.size(), 0);
  EXPECT_EQ(summary_of(ferry::audit(spans, ferry::array(2), {.device = heap.device})), strings{});
}

BY_HAND_TEST(Fetch, RulesReadTheirOwnTargetsAndCompareAddresses) {
  SelfDescribing* there = heap.put_one(SelfDescribing{});
  auto* const object = reinterpret_cast<Header*>(heap.put_one(Long{heap.put_one(Kind{2}), heap.put_one(9)}));
  heap.write(there, {{heap.put<int>({2, 5, 6}), object, there->buffer, {3, 4}, -1}});
  const auto home = ferry::fetch(there, {.device = heap.device});
  EXPECT_EQ(elements(home->prefixed, 3), (std::vector{2, 5, 6}));
  EXPECT_EQ(*reinterpret_cast<Long*>(home->object)->extra, 9);
  EXPECT_EQ(home->small, home->buffer);
}

BY_HAND_TEST(Audit, AWildPointerStopsOnlyTheRulesThatCouldReachIt) {
  auto* const wild = reinterpret_cast<Deep*>(0x10000);
  float* const w = heap.put<float>({1, 2});
  const auto chain = [&](int length) {
    Deep* const last = heap.put_one(Deep{nullptr, nullptr, heap.put_one(Sizes{1, heap.put_one(length)})});
    return heap.put_one(Deep{nullptr, last, nullptr});
  };
  const Deep* all = heap.put<Deep>({{w, wild, nullptr},
                                    {w, heap.put_one(Deep{nullptr, wild, nullptr}), nullptr},
                                    {w, chain(2), nullptr},
                                    {w, chain(-1), nullptr}});
  EXPECT_EQ(summary_of(ferry::audit(all, ferry::array(4), {.device = heap.device})),
            (strings{"fetching::Deep[0].next bad_pointer", "fetching::Deep[1].next.next bad_pointer",
                     "fetching::Deep[3].w bad_count"}));
  EXPECT_FERRY_ERROR(bad_pointer, "fetching::Deep.next", (void)ferry::fetch(all, {.device = heap.device}));

  Leaf* const leaf = heap.put_one(Leaf{heap.put<int>({7, 8})});
  const Trunk* sound = heap.put_one(Trunk{leaf, heap.put_one(Sizes{1, heap.put_one(2)})});
  EXPECT_EQ(ferry::fetch(sound, {.device = heap.device})->leaf->data[1], 8);
  const Trunk* blind = heap.put_one(Trunk{leaf, reinterpret_cast<Sizes*>(wild)});
  EXPECT_EQ(summary_of(ferry::audit(blind, {.device = heap.device})), strings{"fetching::Trunk.sizes bad_pointer"});

  const SelfDescribing* own = heap.put_one(SelfDescribing{reinterpret_cast<int*>(wild), nullptr, nullptr, {}, 0});
  EXPECT_EQ(summary_of(ferry::audit(own, {.device = heap.device})),
            strings{"fetching::SelfDescribing.prefixed bad_pointer"});

  int** const rows = heap.put<int*>({reinterpret_cast<int*>(wild)});
  const Jagged* jagged = heap.put_one(Jagged{heap.put_one(Sizes{1, heap.put_one(1)}), rows, heap.put_one(1)});
  EXPECT_EQ(summary_of(ferry::audit(jagged, {.device = heap.device})), strings{"fetching::Jagged.rows[0] bad_pointer"});
}

BY_HAND_TEST(Audit, ARuleThatReadsThroughItsOwnMemberMeetsAWildPointer) {
  auto* const wild = reinterpret_cast<Header*>(0x10001);
  Header* const wild_inside = heap.put_one(Header{reinterpret_cast<Kind*>(0x10000)});
  Header* const null_inside = heap.put_one(Header{nullptr});
  const SelfDescribing* all = heap.put<SelfDescribing>({{nullptr, wild, nullptr, {}, 0},
                                                        {nullptr, wild_inside, nullptr, {}, 0},
                                                        {nullptr, null_inside, nullptr, {}, 0}});
  EXPECT_EQ(
      summary_of(ferry::audit(all, ferry::array(3), {.device = heap.device})),
      (strings{"fetching::SelfDescribing[0].object bad_pointer", "fetching::SelfDescribing[1].object.kind bad_pointer",
               "fetching::SelfDescribing[2].object.kind bad_pointer"}));
  EXPECT_FERRY_ERROR(bad_pointer, "fetching::SelfDescribing.object", (void)ferry::fetch(all, {.device = heap.device}));

  // The first is sound, since its rules follow none of its wild or null pointers.
  const Guarded* guarded = heap.put<Guarded>({{0, null_inside, wild, reinterpret_cast<Sizes*>(0x40), nullptr},
                                              {0, wild, nullptr, nullptr, nullptr},
                                              {0, wild_inside, nullptr, nullptr, nullptr},
                                              {0, nullptr, nullptr, nullptr, reinterpret_cast<int**>(0x40)}});
  EXPECT_EQ(summary_of(ferry::audit(guarded, ferry::array(4), {.device = heap.device})),
            (strings{"fetching::Guarded[1].tested bad_pointer", "fetching::Guarded[2].tested.kind bad_pointer",
                     "fetching::Guarded[3].rows bad_pointer"}));
  EXPECT_EQ(ferry::fetch(guarded, {.device = heap.device})->stale, nullptr);
}

BY_HAND_TEST(Fetch, KeepsIdentity) {
  Node* nodes = heap.put(std::vector<Node>(4));
  heap.write(nodes, {{nodes + 1, nodes + 1, 0}, {nodes, nullptr, 1}, {nodes + 2, nodes + 3, 2}, {nullptr, nullptr, 3}});
  std::vector<double> samples(1300);
  std::iota(samples.begin(), samples.end(), 0);
  double* signal = heap.put(samples);
  const char* word = heap.put_text("ferryman");
  const Views views{nodes + 2,
                    4,
                    nodes,
                    nodes + 4,
                    3,
                    heap.put<double*>({signal + 300, signal, signal + 100}),
                    heap.put<const char*>({word + 5, word, nullptr})};
  const auto home = ferry::fetch(heap.put_one(views), {.device = heap.device});
  EXPECT_EQ(home->third, home->all + 2);
  EXPECT_EQ(home->end, home->all + 4);
  EXPECT_EQ(home->all[0].right, home->all + 1);
  EXPECT_EQ(home->all[1].left, home->all);
  EXPECT_EQ(home->third->left, home->third);
  EXPECT_EQ(home->window[0], home->window[1] + 300);
  EXPECT_EQ(elements(home->window[1], 1300), samples);
  EXPECT_EQ(home->words[0], home->words[1] + 5);
  EXPECT_STREQ(home->words[1], "ferryman");
  EXPECT_EQ(home->words[2], nullptr);
}

BY_HAND_TEST(Fetch, FlexibleArraysHiddenPointersAndContext) {
  Node* leaf = heap.put_one(Node{nullptr, nullptr, 2});
  Node** words = heap.put<Node*>({reinterpret_cast<Node*>(3), leaf, nullptr, leaf, leaf});
  auto* packet = reinterpret_cast<Packet*>(words);
  const auto post = ferry::fetch(heap.put_one(Post{packet, packet, heap.put<int>({5, 6})}), {.device = heap.device});
  EXPECT_EQ(post->first, post->again);
  EXPECT_EQ(elements<Node*>(post->first->items, 3),
            (std::vector<Node*>{nullptr, post->first->owner, post->first->owner}));
  EXPECT_EQ(post->sized_by_item[1], 6);

  const auto sealed = ferry::fetch(heap.put_one(Sealed(heap.put<int>({1, 2, 3}), 3)), {.device = heap.device});
  EXPECT_EQ(elements(sealed->data(), 3), (std::vector{1, 2, 3}));

  const Sizes sizes{2, nullptr};
  const Scaled* scaled = heap.put_one(Scaled{heap.put<float>({1, 2})});
  EXPECT_EQ(ferry::fetch(scaled, {.device = heap.device, .context = ferry::with(sizes)})->values[1], 2);
  EXPECT_FERRY_ERROR(missing_context, "fetching::Scaled.values", (void)ferry::fetch(scaled, {.device = heap.device}));
}

BY_HAND_TEST(Fetch, ATableWithARuleOfItsOwn) {
  float** rows = heap.put<float*>({heap.put<float>({1, 2}), nullptr, heap.put(std::vector<float>(700'000, 3))});
  const auto rule = ferry::array(3, [](std::size_t row) { return ferry::array(row == 0 ? 2 : 700'000); });
  const ferry::clone<float*> home = ferry::fetch(rows, rule, {.device = heap.device});
  EXPECT_EQ(home.get()[0][1], 2);
  EXPECT_EQ(home.get()[1], nullptr);
  EXPECT_EQ(std::count(home.get()[2], home.get()[2] + 700'000, 3.0F), 700'000);
}

BY_HAND_TEST(Fetch, AnAllocationThatHoldsOnlySpareElements) {
  Node* const spare = heap.put<Node>({{reinterpret_cast<Node*>(64), nullptr, 0}, {}});
  const auto home = ferry::fetch(heap.put_one(Pool{0, spare}), {.device = heap.device});
  ASSERT_NE(home->nodes, nullptr);
  EXPECT_EQ(home->nodes[0].left, nullptr);
}

// Only AddressSanitizer sees it fail.
BY_HAND_TEST(Fetch, TheLastObjectHasItsTailPadding) {
  const auto home = ferry::fetch(heap.put_one(Padded{}), {.device = heap.device});
  EXPECT_EQ(elements(reinterpret_cast<const char*>(home.get()), sizeof(Padded))[sizeof(double)], 2);
}

BY_HAND_TEST(Fetch, ALargeTree) {
  EXPECT_EQ(count_tree(ferry::fetch(build_tree(heap, 30'000), {.device = heap.device}).get()), 30'000);
}

BY_HAND_TEST(Fetch, PagesThatArrivedEarlySurviveTheirChunksArrival) {
  // The list first touches each chunk here and there, and later needs most of it.
  constexpr std::size_t size = 6 * 1024 * 1024 / sizeof(Deep);
  constexpr std::size_t length = 600;
  std::vector<Deep> pool(size);
  Deep* const there = heap.put(pool);
  const auto place = [](std::size_t index) { return index * 100'003 % size; };
  for (std::size_t i = 0; i + 1 != length; ++i) pool[place(i)].next = there + place(i + 1);
  pool[0].w = heap.put<float>({1, 2});
  pool[place(2)].sizes = heap.put_one(Sizes{1, heap.put_one(2)});
  const auto home = ferry::fetch(heap.write(there, pool), {.device = heap.device});
  std::size_t found = 0;
  for (const Deep* node = home.get(); node != nullptr; node = node->next) ++found;
  EXPECT_EQ(found, length);
  EXPECT_EQ(home->w[1], 2);
}

TEST(Fetch, TakesNoMoreRoundTripsThanLevels) {
  test::distant_device distant;
  by_hand_heap heap(ferry::host, &distant);
  EXPECT_EQ(count_tree(ferry::fetch(build_tree(heap, 4095), {.device = heap.device}).get()), 4095);
  EXPECT_LE(distant.round_trips.exchange(0), 12);

  std::vector<Node> list(20'000);
  Node* const there = heap.put(list);
  for (std::size_t i = 0; i + 1 != list.size(); ++i) list[i].right = there + i + 1;
  EXPECT_EQ(ferry::fetch(heap.write(there, list), {.device = heap.device}).get()[19'998].right->right, nullptr);
  EXPECT_LE(distant.round_trips, 20);
}

TEST(Fetch, ADeepListCostsNoStackAndItsPathsAreFolded) {
  std::vector<Node> list(20'000);
  for (std::size_t i = 0; i + 1 != list.size(); ++i) list[i].right = &list[i + 1];
  EXPECT_EQ(ferry::fetch(list.data(), {.device = ferry::host}).get()[19'998].right->right, nullptr);
  list.back().left = reinterpret_cast<Node*>(64);
  EXPECT_FERRY_ERROR(
      bad_pointer,
      "fetching::Node.right.right.right.right.right...(19988 more)...right.right.right.right.right.right.left",
      (void)ferry::fetch(list.data(), {.device = ferry::host}));
  for (Node& node : list) node.left = list.back().left;
  const std::vector<ferry::finding> findings = ferry::audit(list.data(), {.device = ferry::host});
  ASSERT_EQ(findings.size(), list.size());
  EXPECT_EQ(findings[13].path,
            "fetching::Node.right.right.right.right.right...(2 more)...right.right.right.right.right.right.left");
}

DEVICE_TEST(Fetch, TheContainersOfAMirror) {
  int per_item[] = {10, 20};
  Shelf shelf{per_item,
              {{"short", {1, 2}}, {std::string(100, 'x'), {}}},
              Item{"spare", {3}},
              std::make_unique<Item>(Item{"", {4}}),
              {{5, 6}, {}}};
  shelf.items[1].values.reserve(4);
  const ferry::mirror m(shelf, {.device = device});
  test::run(device, m.get(), [] HD(Shelf * s) { s->items[0].values[1] = 22; });
  const auto home = ferry::fetch(m.get(), {.device = device});
  EXPECT_EQ(home->per_item[1], 20);
  ASSERT_EQ(home->items.size(), 2);
  EXPECT_EQ(home->items[0].name, "short");
  EXPECT_LT(test::address(home->items[0].name.data()) - test::address(&home->items[0].name), sizeof(std::string));
  EXPECT_EQ(home->items[0].values, (std::vector{1, 22}));
  EXPECT_EQ(home->items[1].name, shelf.items[1].name);
  EXPECT_TRUE(home->items[1].values.empty());
  EXPECT_EQ(home->spare->values, std::vector{3});
  EXPECT_EQ(home->best->values, std::vector{4});
  EXPECT_EQ(home->grid, shelf.grid);

  const ferry::mirror again(*home, {.device = device});
  EXPECT_EQ(ferry::fetch(again.get(), {.device = device})->spare->name, "spare");
}

DEVICE_TEST(Fetch, TheModifiersOfAMirror) {
  int items[8] = {1};
  float result[2] = {};
  Queue queue{1, items, result, nullptr, reinterpret_cast<long*>(0xABC0)};
  const ferry::mirror m(queue, {.device = device});
  test::run(device, m.get(), [] HD(Queue * q) { q->items[q->n++] = 2, q->items[7] = 8, q->result[1] = 3; });
  const auto home = ferry::fetch(m.get(), {.device = device});
  EXPECT_EQ(elements(home->items, 8), (std::vector{1, 2, 0, 0, 0, 0, 0, 8}));
  EXPECT_EQ(home->result[1], 3);
  EXPECT_EQ(home->work, nullptr);
  EXPECT_EQ(home->handle, queue.handle);
  EXPECT_EQ(summary_of(ferry::audit(m.get(), {.device = device})), strings{});
}

DEVICE_TEST(Fetch, VirtualFunctionsAndFunctionPointers) {
  Dog dog;
  Farm farm{&dog, {}, &twice};
  const ferry::mirror m(farm, {.device = device});
  const auto home = ferry::fetch(m.get(), {.device = device});
  EXPECT_EQ(home->pet->legs(), 4);
  EXPECT_EQ(dynamic_cast<Named&>(*home->pet).initial(), 'r');
  EXPECT_NE(dynamic_cast<Named&>(*home->pet).name, dog.name);
  EXPECT_EQ(static_cast<Animal*>(&home->guard)->legs(), 4);
  EXPECT_EQ(home->feed, &twice);
}

DEVICE_TEST(Fetch, ARuleCallsAVirtualFunctionBehindABlockWhoseCountIsACall) {
  Dog dog;
  Animal* animal = &dog;
  float shoes[] = {1, 2, 3, 4};
  Herd herd{1, shoes, &animal};
  const ferry::mirror m(herd, {.device = device});
  EXPECT_EQ(ferry::fetch(m.get(), {.device = device})->shoes[3], 4);
}

DEVICE_TEST(Audit, ChecksTheVtablePointerOfEachBase) {
  Farm farm{nullptr, {}, &twice};
  const ferry::mirror m(farm, {.device = device});
  test::run(device, m.get(),
            [] HD(Farm * there) { memset(static_cast<void*>(static_cast<Animal*>(&there->guard)), 1, sizeof(void*)); });
  EXPECT_EQ(summary_of(ferry::audit(m.get(), {.device = device})), strings{"fetching::Farm.guard unknown_type"});
  EXPECT_FERRY_ERROR(unknown_type, "fetching::Farm.guard", (void)ferry::fetch(m.get(), {.device = device}));
}

TEST(Audit, AFirstWordThatIsMappedNeedNotBeAVtable) {
  const long numbers[] = {1, 2, 3};
  const long* freed[] = {numbers + 2, nullptr};
  Farm farm{reinterpret_cast<Animal*>(freed), {}, &twice};
  EXPECT_EQ(summary_of(ferry::audit(&farm, {.device = ferry::host})), strings{"fetching::Farm.pet bad_pointer"});
  EXPECT_FERRY_ERROR(bad_pointer, "fetching::Farm.pet", ferry::mirror(farm, {.device = ferry::host}));
}

DEVICE_TEST(Fetch, WhatAKernelGrewWithNew) {
  Node root{nullptr, nullptr, 1};
  Mesh mesh{};
  const ferry::mirror tree(root, {.device = device});
  const ferry::mirror named(mesh, {.device = device});
  test::run(device, tree.get(), [] HD(Node * top) {
    Node* nodes[512] = {nullptr, top};
    for (int i = 2; i != 512; ++i)
      (i % 2 != 0 ? nodes[i / 2]->right : nodes[i / 2]->left) = nodes[i] = new Node{{}, {}, i};
  });
  test::run(device, named.get(), [] HD(Mesh * m) {
    char* text = new char[5001];
    for (int i = 0; i != 5001; ++i) text[i] = i == 5000 ? '\0' : 'k';
    m->name = text;
  });
  EXPECT_EQ(count_tree(ferry::fetch(tree.get(), {.device = device}).get()), 511);
  EXPECT_EQ(summary_of(ferry::audit(tree.get(), {.device = device})), strings{});
  EXPECT_EQ(ferry::fetch(named.get(), {.device = device})->name, std::string(5000, 'k'));
  test::run(device, named.get(), [] HD(Mesh * m) { delete[] m->name; });
  test::run(device, tree.get(), [] HD(Node * top) {
    Node* nodes[512] = {nullptr, top};
    for (int i = 2; i != 512; ++i) nodes[i] = i % 2 != 0 ? nodes[i / 2]->right : nodes[i / 2]->left;
    for (int i = 2; i != 512; ++i) delete nodes[i];
  });
}

namespace fetching {
#ifdef __CUDACC__
__device__ Cell static_cells[2];
#endif
HD Cell* cells_in_a_variable() {
#ifdef __CUDA_ARCH__
  return static_cells;
#else
  static Cell cells[2];
  return cells;
#endif
}
}  // namespace fetching

DEVICE_TEST(Fetch, AKernelsLiteralsAndVariables) {
  Mesh mesh{};
  const ferry::mirror m(mesh, {.device = device});
  test::run(device, m.get(), [] HD(Mesh * there) {
    *there = {2, cells_in_a_variable(), "a literal", nullptr};
    there->cells[1].neighbour = there->cells;
  });
  const auto home = ferry::fetch(m.get(), {.device = device});
  EXPECT_STREQ(home->name, "a literal");
  EXPECT_EQ(home->cells[1].neighbour, home->cells);
}

BY_HAND_TEST(Fetch, TablesOfTablesAndRecursionThroughThem) {
  const auto list = [&](std::vector<int> numbers) { return heap.put(numbers); };
  const Branch leaf{0, nullptr, heap.put<int**>({heap.put<int*>({list({1}), list({2, 3})}), nullptr})};
  Branch* shared = heap.put_one(leaf);
  Branch* middle = heap.put_one(Branch{1, heap.put<Branch*>({shared, nullptr}), nullptr});
  const Branch top{3, heap.put<Branch*>({middle, shared, middle, nullptr}), leaf.cube};
  const auto home = ferry::fetch(heap.put_one(top), {.device = heap.device});
  EXPECT_EQ(home->children[0], home->children[2]);
  EXPECT_EQ(home->children[0]->children[0], home->children[1]);
  EXPECT_EQ(home->children[1]->cube, home->cube);
  EXPECT_EQ(elements(home->cube[0][1], 2), (std::vector{2, 3}));

  const Branch broken{0, nullptr, heap.put<int**>({nullptr, heap.put<int*>({nullptr, reinterpret_cast<int*>(8)})})};
  const Branch* above = heap.put_one(Branch{1, heap.put<Branch*>({heap.put_one(broken), nullptr}), nullptr});
  EXPECT_EQ(summary_of(ferry::audit(above, {.device = heap.device})),
            strings{"fetching::Branch.children[0].cube[1][1] bad_pointer"});
}

BY_HAND_TEST(Audit, NamesEachBadCountAndWildPointer) {
  float* weights = heap.put<float>({1, 2});
  auto* wild = reinterpret_cast<float*>(0x40);
  Cell* cells =
      heap.put<Cell>({{2, weights, nullptr}, {-1, weights, nullptr}, {1, wild, reinterpret_cast<Cell*>(wild)}});
  const Mesh* mesh = heap.put_one(Mesh{3, cells, reinterpret_cast<char*>(wild), wild});
  const std::vector<ferry::finding> findings = ferry::audit(mesh, {.device = heap.device});
  EXPECT_EQ(summary_of(findings),
            (strings{"fetching::Mesh.cells[1].w bad_count", "fetching::Mesh.cells[2].neighbour bad_pointer",
                     "fetching::Mesh.cells[2].w bad_pointer", "fetching::Mesh.name bad_pointer"}));
  EXPECT_EQ(findings.at(1).message, "fetching::Mesh.cells[1].w: the count is -1; it must not be negative");
  EXPECT_FERRY_ERROR(bad_pointer, "fetching::Mesh.name", (void)ferry::fetch(mesh, {.device = heap.device}));

  // The rule of `maybe` reads through `sizes`.
  const Tagged* blind = heap.put_one(Tagged{reinterpret_cast<Sizes*>(wild), heap.put_one(1), {}});
  EXPECT_EQ(summary_of(ferry::audit(blind, {.device = heap.device})), strings{"fetching::Tagged.sizes bad_pointer"});
}

BY_HAND_TEST(Audit, ALinkToWhatIsNotFetchedIsSoundButCannotBeCloned) {
  const Cell* cell = heap.put_one(Cell{0, nullptr, heap.put(std::vector<Cell>(2)) + 1});
  EXPECT_EQ(summary_of(ferry::audit(cell, {.device = heap.device})), strings{});
  EXPECT_FERRY_ERROR(dangling_link, "fetching::Cell.neighbour", (void)ferry::fetch(cell, {.device = heap.device}));
}

BY_HAND_TEST(Audit, KnowsWhereAllocationsEnd) {
  if (!heap.is_apart()) GTEST_SKIP() << "the host device knows only where mappings end";
  float* freed = heap.put<float>({1});
  Cell* cells = heap.put<Cell>({{3, heap.put<float>({1, 2}), nullptr}, {1, freed, nullptr}});
  const Mesh* mesh = heap.put_one(Mesh{2, cells, heap.put<char>({'a', 'b'}), nullptr});
  heap.release(freed);
  EXPECT_EQ(summary_of(ferry::audit(mesh, {.device = heap.device})),
            (strings{"fetching::Mesh.cells[0].w bad_count", "fetching::Mesh.cells[1].w bad_pointer",
                     "fetching::Mesh.name bad_pointer"}));
}

BY_HAND_TEST(Audit, NamesEachHostPointer) {
  if (heap.reaches_host()) GTEST_SKIP() << "this device can reach the host's memory";
  int lengths[] = {1, 2};
  int row[] = {1, 1};
  Sizes sizes{2, lengths};
  const Jagged* jagged = heap.put_one(Jagged{&sizes, heap.put<int*>({heap.put_one(1), row}), row});
  EXPECT_EQ(summary_of(ferry::audit(jagged, {.device = heap.device})),
            (strings{"fetching::Jagged.rows[1] host_pointer", "fetching::Jagged.sizes host_pointer",
                     "fetching::Jagged.tail host_pointer"}));
  EXPECT_FERRY_ERROR(host_pointer, "fetching::Jagged.sizes", (void)ferry::fetch(jagged, {.device = heap.device}));
  EXPECT_EQ(summary_of(ferry::audit(&sizes, {.device = heap.device})), strings{"fetching::Sizes host_pointer"});

  Cell cell{};
  const Mesh* mesh = heap.put_one(Mesh{1, heap.put_one(Cell{0, nullptr, &cell}), "a literal", nullptr});
  EXPECT_EQ(summary_of(ferry::audit(mesh, {.device = heap.device})),
            (strings{"fetching::Mesh.cells[0].neighbour host_pointer", "fetching::Mesh.name host_pointer"}));
}
