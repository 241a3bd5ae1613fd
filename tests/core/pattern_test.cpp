// Structures with enough objects of one type that the planner keeps them by pattern. A walk that takes them for few
// uses no patterns, so it is the reference.
#include "support/on_device.hpp"
#include "support/tiny_limits.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <memory>
#include <optional>
#include <random>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace patterns {

// clang-format off
struct Leaf { int n; float* w; };
struct Mixed {
  int n; bool is_leaf;
  float* w; const char* name; void* handle; Mixed* peer; Leaf* leaf; float** table; void* either;
  std::vector<int> numbers; std::span<float> window; std::unique_ptr<Leaf> owned;
};
struct Tree { Tree* left; void* handle; Tree* right; Leaf* leaf; };
struct Spine { Spine* next; struct Rib* rib; int width; };
struct Rib { float* w; };
struct Watcher { std::optional<Tree> tree; };
struct Labelled { const char* label; Leaf* leaf; };
struct Switched { long* value; long is_on; };
struct Task { void (*run)(); Leaf* leaf; };
void run_nothing() {}
struct Ragged { int* lengths; float* w; int n; };
struct Shape { virtual ~Shape() = default; virtual long sum() const { return key; } Shape* next = nullptr; long key = 1; };
struct Wide : Shape { long sum() const override { return key + weight; } long weight = 10; };
struct Logged : Shape { long sum() const override { return 100; } std::vector<int> log; };
struct alignas(32) Aligned : Shape { long sum() const override { return 1000; } };
struct Named { virtual ~Named() = default; long id = 0; };
struct Second : Named, Shape { long sum() const override { return 10000; } };
// clang-format on

}  // namespace patterns

using namespace patterns;

FERRY_DERIVED(Shape, Wide, Logged, Aligned, Second);
FERRY_DESCRIBE(Shape, (next, one()));
FERRY_DESCRIBE(Wide, FERRY_BASE(Shape));
FERRY_DESCRIBE(Logged, FERRY_BASE(Shape));
FERRY_DESCRIBE(Aligned, FERRY_BASE(Shape));
FERRY_DESCRIBE(Second, FERRY_BASE(Shape));
FERRY_DESCRIBE(Leaf, (w, array(self.n)));
FERRY_DESCRIBE(Mixed, owned, (peer, link()), (w, array(self.n).in()), (name, c_string()), (handle, skip()),
               (leaf, one()), (table, array(1, array(self.n))), (either, when(self.is_leaf, as<Leaf>(one()))), numbers,
               window);
FERRY_DESCRIBE(Tree, (right, one()), (left, one()), (handle, skip()), (leaf, skip()));
FERRY_DESCRIBE(Spine, (next, one()), (rib, one()));
FERRY_DESCRIBE(Rib, (w, array(outer<Spine>().width)));
FERRY_DESCRIBE(Labelled, (label, c_string()), (leaf, one()));
FERRY_DESCRIBE(Switched, (value, when(self.is_on != 0, one())));
FERRY_DESCRIBE(Task, (run, function<run_nothing>()), (leaf, one()));
FERRY_DESCRIBE(Ragged, (lengths, array(self.n)), (w, array(self.lengths[0])));

namespace {

const ferry::options quick{.device = ferry::host, .check_pointers = false};

template <class... Root>
auto mirror_without_patterns(Root&&... root) {
  const std::size_t grain = ferry::detail::parallel_grain.exchange(std::size_t{1} << 30U);
  ferry::mirror made(root..., quick);
  ferry::detail::parallel_grain = grain;
  return made;
}

/// The words of some objects in an image, with the host's in place of those that are their translations. Offsets would
/// not do, since the padding depends on how the work was shared among threads.
template <class T>
std::vector<std::uintptr_t> words_of(const ferry::mirror<T>& m, const void* host, std::size_t bytes) {
  std::vector<std::uintptr_t> words(bytes / sizeof(std::uintptr_t));
  std::vector<const void*> on_host(words.size());
  std::memcpy(words.data(), m.translate(host), bytes);
  std::memcpy(static_cast<void*>(on_host.data()), host, bytes);
  for (std::size_t index = 0; index != words.size(); ++index) {
    const std::uintptr_t distance = words[index] - test::address(m.get());
    if (distance + m.stats().bytes > 2 * m.stats().bytes) continue;
    EXPECT_EQ(words[index], test::address(m.translate(on_host[index])));
    words[index] = test::address(on_host[index]);
  }
  return words;
}

void expect_the_same_plan(unsigned seed, bool conditions_agree) {
  std::mt19937 random(seed);
  const auto maybe = [&]<class T>(T* pointer) { return random() % 3 != 0 ? pointer : nullptr; };
  std::vector<float> pool(4000, 1);
  std::vector<float*> rows(600);
  std::vector<Leaf> leaves(600);
  std::vector<Mixed> all(600);
  for (std::size_t i = 0; i != all.size(); ++i) {
    Mixed& one = all[i];
    rows[i] = maybe(&pool[6 * i]);
    leaves[i] = {static_cast<int>(random() % 3), maybe(&pool[6 * i + 3])};
    one.n = static_cast<int>(random() % 3);
    one.is_leaf = conditions_agree || random() % 2 == 0;
    one.w = maybe(one.n == 0 ? reinterpret_cast<float*>(8) : &pool[6 * i]);
    one.name = maybe("name");
    one.handle = maybe(&one);
    one.peer = maybe(&all[random() % all.size()]);
    one.leaf = maybe(&leaves[random() % leaves.size()]);
    one.table = maybe(&rows[i]);
    one.either = maybe(&leaves[i]);
    one.numbers.resize(random() % 3);
    if (random() % 2 == 0) one.window = {&pool[6 * i], random() % 2};
    if (random() % 2 == 0) one.owned = std::make_unique<Leaf>(leaves[i]);
  }

  ferry::mirror by_pattern(all.data(), ferry::array(all.size()), quick);
  const auto by_list = mirror_without_patterns(all.data(), ferry::array(all.size()));
  EXPECT_EQ(by_pattern.stats().blocks, by_list.stats().blocks);
  EXPECT_EQ(by_pattern.stats().pointers, by_list.stats().pointers);
  const auto expect_the_same_words = [&](const void* host, std::size_t bytes) {
    EXPECT_EQ(words_of(by_pattern, host, bytes), words_of(by_list, host, bytes));
  };
  expect_the_same_words(all.data(), all.size() * sizeof(Mixed));
  for (const Mixed& one : all) {
    if (one.leaf != nullptr) expect_the_same_words(one.leaf, sizeof(Leaf));
    if (one.table != nullptr) expect_the_same_words(one.table, sizeof(float*));
  }

  by_pattern.pull();
  all[500].numbers.push_back(1);
  EXPECT_FERRY_ERROR(shape_changed, "patterns::Mixed[500].numbers", by_pattern.pull());
}

TEST(Patterns, GiveThePlanThatListsGive) {
  expect_the_same_plan(1, true);
  expect_the_same_plan(2, false);
  const test::tiny_limits limits;
  expect_the_same_plan(3, true);
  expect_the_same_plan(4, false);
}

// The search for such a string's end makes its frame wait, and by the second visit there is a pattern.
TEST(Patterns, AStringAcrossTwoPagesCostsItsNeighboursNothing) {
  const test::tiny_limits limits;
  const auto page = static_cast<std::size_t>(getpagesize());
  alignas(64 * 1024) static std::array<char, 128 * 1024> text;
  std::ranges::fill_n(&text[page - 3000], 6000, 'x');
  std::vector<float> weights(600, 2);
  std::vector<Leaf> leaves(2 * weights.size());
  std::vector<Labelled> all;
  for (std::size_t i = 0; i != weights.size(); ++i) {
    leaves[2 * i] = {1, &weights[i]};
    all.push_back({i % 10 == 9 ? &text[page - 3000] : &text[0], &leaves[2 * i]});
  }

  const ferry::mirror m(all, quick);
  const auto fetched = ferry::fetch(m.get(), quick);
  for (std::size_t i = 0; i != all.size(); ++i) {
    for (const Labelled& copy : {(*m.get())[i], (*fetched)[i]}) {
      ASSERT_NE(copy.leaf, all[i].leaf);
      ASSERT_EQ(copy.leaf->w[0], 2);
      ASSERT_STREQ(copy.label, all[i].label);
    }
  }
}

TEST(Patterns, AScatteredTreeArrivesWholeAndIsCheckedNodeByNode) {
  const test::tiny_limits limits(3, 0, 64);
  // Every other node is left out, and they lie far enough apart to fill all shards.
  std::vector<Tree> pool(600'000);
  std::vector<Tree*> nodes;
  for (std::size_t i = 0; i < pool.size(); i += i < 10'000 ? 2 : 100) nodes.push_back(&pool[i]);
  std::ranges::shuffle(nodes, std::mt19937(5));
  const auto at = [&](std::size_t i) { return i < nodes.size() ? nodes[i] : nullptr; };
  for (std::size_t i = 0; i != nodes.size(); ++i) *nodes[i] = {at(2 * i + 1), nodes[i], at(2 * i + 2), nullptr};
  nodes.back()->left = nodes[7];

  ferry::mirror m(*nodes[0], quick);
  EXPECT_EQ(m.stats().blocks, nodes.size());
  EXPECT_EQ(m.stats().pointers, nodes.size());
  for (const Tree* node : nodes) {
    const Tree& copy = *m.translate(node);
    ASSERT_EQ(copy.left, m.translate(node->left));
    ASSERT_EQ(copy.right, m.translate(node->right));
    ASSERT_EQ(copy.handle, nullptr);
  }

  nodes[9000]->handle = nullptr;
  m.pull();
  nodes[9000]->right = nodes[3];
  EXPECT_FERRY_CODE(shape_changed, m.pull());
  m.push();
  EXPECT_EQ(m.translate(nodes[9000])->right, m.translate(nodes[3]));

  nodes[9000]->right = reinterpret_cast<Tree*>(-alignof(Tree));
  EXPECT_FERRY_CODE(bad_pointer, m.rebuild());
}

TEST(Patterns, OuterFindsTheNearestNodeOfAListThatKeepsNoScopes) {
  std::vector<float> weights(4000);
  std::vector<Rib> ribs(200);
  std::vector<Spine> spine(ribs.size());
  for (std::size_t i = 0; i != spine.size(); ++i) {
    ribs[i].w = &weights[20 * i];
    spine[i] = {i + 1 != spine.size() ? &spine[i + 1] : nullptr, &ribs[i], static_cast<int>(1 + i % 7)};
  }
  const ferry::mirror m(spine[0], quick);
  for (std::size_t i = 0; i != spine.size(); ++i) {
    EXPECT_NO_THROW(std::ignore = m.translate(ribs[i].w + spine[i].width));
    EXPECT_FERRY_ERROR(not_mirrored, "", std::ignore = m.translate(ribs[i].w + spine[i].width + 1));
  }
}

template <class... Classes>
std::vector<std::unique_ptr<Shape>> chain_of(std::size_t length) {
  const std::array<Shape* (*)(), sizeof...(Classes)> makers{[]() -> Shape* { return new Classes; }...};
  std::mt19937 random(1);
  std::vector<std::unique_ptr<Shape>> all;
  for (std::size_t i = 0; i != length; ++i) {
    all.emplace_back(makers[random() % makers.size()]());
    if (i != 0) all[i - 1]->next = all[i].get();
  }
  return all;
}

long total_from(const Shape* shape) {
  long total = 0;
  for (; shape != nullptr; shape = shape->next) total += shape->sum();
  return total;
}

TEST(Patterns, EachObjectKeepsItsClass) {
  for (const auto& all : {chain_of<Shape, Wide, Logged>(3000), chain_of<Shape, Wide, Aligned, Second>(3000)}) {
    ferry::mirror m(*all[0], quick);
    EXPECT_EQ(total_from(m.get()), total_from(all[0].get()));
    EXPECT_EQ(m.stats().blocks, mirror_without_patterns(*all[0]).stats().blocks);
    for (Shape* shape = m.get(); shape != nullptr; shape = shape->next) shape->key = 2;
    m.pull();
    EXPECT_TRUE(std::ranges::all_of(all, [](const auto& shape) { return shape->key == 2; }));
  }
}

TEST(Patterns, AnotherClassAtTheSameAddressIsAChangeOfShape) {
  const auto all = chain_of<Wide>(3000);
  ferry::mirror m(*all[0], quick);
  Shape* const after = all[2000]->next;
  std::construct_at(all[2000].get())->next = after;
  EXPECT_FERRY_CODE(shape_changed, m.pull());
  m.push();
  EXPECT_EQ(total_from(m.get()), 3000 * 11 - 10);
  ::new (static_cast<void*>(all[2000].get())) Wide;
}

TEST(Patterns, AWildPointerToAClassIsRefusedByALaterPush) {
  const auto all = chain_of<Shape, Wide>(3000);
  ferry::mirror m(*all[0], quick);
  for (const std::size_t index : {1, 2000}) {
    Shape* const sound = std::exchange(all[index]->next, reinterpret_cast<Shape*>(4096));
    EXPECT_FERRY_CODE(bad_pointer, m.push());
    all[index]->next = sound;
  }
}

TEST(Patterns, AnUnlistedVectorSurvivesAmongManyObjects) {
  const test::tiny_limits limits;
  const auto all = chain_of<Logged>(500);
  const auto log_of = [&](std::size_t index) -> auto& { return static_cast<Logged&>(*all[index]).log; };
  log_of(100).resize(3);
  ferry::mirror m(*all[0], quick);
  log_of(200).resize(3);
  m.push(*all[200]);
  log_of(100) = log_of(200) = log_of(300) = std::vector<int>(50);
  m.translate(all[300].get())->key = 7;
  m.pull();
  EXPECT_EQ(log_of(100).size() + log_of(200).size() + log_of(300).size(), 150U);
  EXPECT_EQ(all[300]->key, 7);
}

TEST(Patterns, AnyChangeToAContainerAmongManyIsSeen) {
  for (const bool is_mixed : {false, true}) {
    std::vector<std::pair<std::string, std::vector<int>>> all(3000, {std::string(40, 'l'), {1, 2, 3}});
    for (std::size_t i = 0; is_mixed && i < all.size(); i += 3) std::string("short").swap(all[i].first);
    ferry::mirror m(all, quick);
    const auto expect_seen = [&] {
      EXPECT_FERRY_CODE(shape_changed, m.pull());
      m.push();
      EXPECT_TRUE(*m.get() == all);
    };
    all[2001].first.pop_back(), expect_seen();
    all[2002].second.pop_back(), expect_seen();
    all[2004].first.append(99, 'x'), expect_seen();
    all[2005].second.clear(), expect_seen();
  }
}

TEST(Patterns, WhatALateEmptyOptionalOnceHeldIsNotFollowed) {
  Tree former{};
  std::vector<Watcher> all(3000);
  for (Watcher& one : all) one.tree = Tree{&former, nullptr, nullptr, nullptr};
  const auto unlinked = std::make_unique<Tree>();
  all[2500].tree->left = unlinked.get();
  all[2500].tree.reset();
  const ferry::mirror m(all, quick);
  EXPECT_FERRY_CODE(not_mirrored, std::ignore = m.translate(&unlinked->right));
}

TEST(Patterns, AFlawInTheFirstFullOptionalHidesNoLaterOne) {
  const test::tiny_limits limits(1, 0, 2048);
  Leaf leaf{};
  std::vector<std::optional<Task>> all(3000);
  all[1000] = all[2000] = Task{run_nothing, &leaf};
  const ferry::mirror m(all, quick);
  (*m.get())[1000]->run = [] {};
  (*m.get())[2000]->leaf = reinterpret_cast<Leaf*>(4096);
  EXPECT_EQ(ferry::audit(m.get(), quick).size(), 2U);
}

TEST(Patterns, APointerThatIsOffInAFramesFirstElementIsRevisedInTheOthers) {
  std::vector<long> pool(12'000);
  std::vector<Switched> all(pool.size() / 2);
  for (std::size_t i = 0; i != all.size(); ++i)
    all[i] = {&pool[2 * i], test::address(&all[i]) / sizeof(Switched) % 256 != 0 ? 1 : 0};
  ferry::mirror m(all, quick);
  for (std::size_t step = 0; step != 3; ++step) {
    // It joins the runs of two other elements, which must move.
    all[300 + step].value = &pool[2 * (2000 + 10 * step) + 1];
    m.push();
    EXPECT_EQ(m.stats().pointers, mirror_without_patterns(all).stats().pointers);
    for (std::size_t i = 0; i != all.size(); ++i)
      ASSERT_EQ((*m.get())[i].value, all[i].is_on != 0 ? m.translate(all[i].value) : nullptr);
  }
}

TEST(Patterns, AKernelMayShortenATerminatedRowThoughTheFirstRowsAreNull) {
  const test::tiny_limits limits(1, 0, 2048);  // each thread checks its first element in full
  std::vector<std::array<int, 8>> values(3000, {1, 2, 3, -1});
  std::vector<int*> rows(values.size());
  for (std::size_t i = 600; i != rows.size(); ++i) rows[i] = values[i].data();
  ferry::mirror m(rows.data(), ferry::array(rows.size(), ferry::until([](int value) { return value < 0; })), quick);
  m.get()[1000][1] = -1;
  m.pull();
  EXPECT_EQ(values[1000][1], -1);
  EXPECT_NO_THROW(m.pull());
}

TEST(Patterns, ABadCountIsNamedAndNoLaterRuleReadsThroughItsPointer) {
  int length = 1;
  float weight = 0;
  std::vector<Ragged> all(2000, Ragged{&length, &weight, 1});
  all[1500] = {reinterpret_cast<int*>(8), &weight, -1};
  EXPECT_FERRY_ERROR(bad_count, "patterns::Ragged[1500].lengths",
                     ferry::mirror(all.data(), ferry::array(all.size()), quick));
}

}  // namespace
