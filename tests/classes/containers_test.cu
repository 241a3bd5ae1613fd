// Vectors, strings, views, arrays, pairs, optionals and unique pointers. The other adapters are in tests/containers.
#include "support/on_device.hpp"
#include "support/tiny_limits.hpp"

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace containers {

struct Species {
  std::string name;
  std::vector<std::vector<float>> samples;
  std::unique_ptr<double> mass;
  std::map<int, int> index;
};
struct Row {
  int n;
  int* v;
};
struct Operands {
  std::vector<int> numbers;
  std::string brief, lengthy;
  std::string_view word;
  std::span<int> window;
  std::array<std::vector<int>, 2> two;
  std::pair<char, std::vector<int>> tagged;
  std::optional<std::vector<int>> some, none;
  std::vector<long> results;
};
struct Views {
  std::vector<int> all;
  std::span<int> middle;
  std::span<int> last;
  int* cursor;
  int* end;
  std::string text;
  std::string_view tail;
};
struct Tree {
  int value;
  Tree* parent;
  std::vector<std::unique_ptr<Tree>> children;
};
struct Branch {
  int value;
  std::vector<Branch> twigs;
};
struct Pointers {
  int n;
  std::vector<int*> rows;
  std::vector<Row> described;
  std::optional<int*> maybe;
  std::pair<int, int*> counted;
  std::unique_ptr<int[]> owned;
};
struct Path : std::vector<int> {
  int n;
  int* weights;
};
struct Directions {
  std::vector<int> in;
  std::vector<std::vector<int>> out;
  const std::vector<int> fixed;
  std::span<const int> seen;
};
struct Either {
  enum { is_number, is_list, is_pointer } tag = is_number;
  union {
    long number = 0;
    std::vector<int> list;
    int* pointer;
  };
  Either() {}  // NOLINT(modernize-use-equals-default): that would be deleted
  Either(const Either&) = delete;
  Either& operator=(const Either&) = delete;
  ~Either() { make_number(0); }
  void make_list(std::vector<int> values) {
    std::construct_at(&list, std::move(values));
    tag = is_list;
  }
  void make_number(long value) {
    if (tag == is_list) std::destroy_at(&list);
    tag = is_number;
    number = value;
  }
};
struct Label {
  std::string text;
  std::vector<int> marks;
};
struct Cursor {
  std::vector<Label> labels;
  Label* current;
};

}  // namespace containers

FERRY_DESCRIBE(containers::Species, name, samples, mass, (index, skip()));
FERRY_DESCRIBE(containers::Row, (v, array(self.n)));
FERRY_DESCRIBE(containers::Operands, numbers, brief, lengthy, word, window, two, tagged, some, none, results);
FERRY_DESCRIBE(containers::Views, all, middle, last, (cursor, link()), (end, link()), text, tail);
FERRY_DESCRIBE(containers::Tree, (parent, link()), children);
FERRY_DESCRIBE(containers::Branch, twigs);
FERRY_DESCRIBE(containers::Pointers, (rows, each([&](std::size_t i) { return array(i + 1); })), described,
               (maybe, each(one())), (counted, each(array(self.counted.first))), (owned, array(self.n)));
FERRY_DESCRIBE(containers::Path, FERRY_BASE(std::vector<int>), (weights, array(self.n)));
FERRY_DESCRIBE(containers::Directions, (in, nested().in()), (out, nested().out()), fixed, seen);
FERRY_DESCRIBE(containers::Either, (number, custom([&](auto follow, auto&) {
                                      if (self.tag == self.is_list) follow(self.list, nested());
                                      if (self.tag == self.is_pointer) follow(self.pointer, array(0));
                                    })));
FERRY_DESCRIBE(containers::Label, text, marks);
FERRY_DESCRIBE(containers::Cursor, labels, (current, one()));

namespace containers {

using Ints = std::vector<int>;

HD void weigh(Species* species) {
  double* mass = ferry::get(species->mass);
  for (std::vector<float>& row : species->samples) {
    for (float& sample : row) *mass += sample++;
  }
  species->name[0] = 'H';
}

DEVICE_TEST(Containers, MembersMakeTheRoundTrip) {
  Species species{"helium", {{1, 2}, {}, {4}}, std::make_unique<double>(0.5), {{1, 2}}};
  species.samples[0].reserve(100);
  species.samples[1].reserve(7);
  const float* const storage = species.samples[0].data();
  ferry::mirror m(species, {.device = device});
  test::run(device, m.get(), [] HD(Species * s) { weigh(s); });
  EXPECT_EQ(*species.mass, 0.5);
  m.pull();
  EXPECT_EQ(species.name, "Helium");
  EXPECT_EQ(*species.mass, 7.5);
  EXPECT_EQ(species.samples, (std::vector<std::vector<float>>{{2, 3}, {}, {5}}));
  EXPECT_EQ(species.samples[0].data(), storage);
  EXPECT_EQ(species.samples[0].capacity(), 100U);
  EXPECT_EQ(species.samples[1].capacity(), 7U);
  EXPECT_EQ(species.index.at(1), 2);
}

template <class Sequence>
HD long* read_sequence(const Sequence& s, long* out) {
  *out++ = s[1];
  *out++ = static_cast<long>(s.size());
  *out++ = s.empty();
  *out++ = s.data()[2];
  *out++ = s.front();
  *out++ = s.back();
  *out++ = s.end() - s.begin();
  *out++ = *s.rbegin();
  for (const auto element : s) *out += element;
  return out + 1;
}

HD void use_every_safe_operation(Operands* o) {
  long* out = o->results.data();
  out = read_sequence(o->numbers, out);
  out = read_sequence(o->brief, out);
  out = read_sequence(o->lengthy, out);
  out = read_sequence(o->word, out);
  out = read_sequence(o->window, out);
  out = read_sequence(std::array<int, 3>{o->two[1][0], o->two.front()[0], o->two.back()[1]}, out);
  out = read_sequence(std::span<int>(o->numbers).subspan(1), out);
  out = read_sequence(std::string_view(o->lengthy), out);
  *out++ = o->brief.c_str()[o->brief.length()] + 1;
  *out++ = o->window.first(2).back() + o->window.last(2).front();
  *out++ = o->tagged.first + o->tagged.second[0];
  *out++ = o->some.has_value() + 2 * o->none.has_value() + (o->some ? 4 : 0);
  *out++ = (*o->some)[0] + static_cast<long>(o->some->size());
  *out = 99;
}

DEVICE_TEST(Containers, SafeOperationsGiveTheHostsAnswers) {
  int spanned[] = {7, 8, 9};
  Operands operands{
      {1, 2, 3, 4}, "abc",        std::string(40, 'x') + "yz", "literal", spanned, {Ints{5}, Ints{6, 7}}, {'t', {8, 0}},
      Ints{9, 1},   std::nullopt, std::vector<long>(78)};
  ferry::mirror m(operands, {.device = device});
  use_every_safe_operation(&operands);
  const std::vector<long> expected = operands.results;
  ASSERT_EQ(expected.back(), 99);
  // A pointer that was left aimed at the host would see these.
  operands.numbers[1] = spanned[1] = operands.two[1][0] = operands.tagged.second[0] = operands.some->front() = -1;
  operands.brief[1] = operands.lengthy[1] = '!';
  test::run(device, m.get(), [] HD(Operands * o) { use_every_safe_operation(o); });
  m.pull();
  EXPECT_EQ(operands.results, expected);
  EXPECT_EQ(operands.brief, "abc");
}

DEVICE_TEST(Containers, StringsOfEveryLength) {
  const test::tiny_limits limits;
  std::vector<std::string> texts;
  for (std::size_t index = 0; index != 2000; ++index) texts.emplace_back(index % 40, 'a');
  texts[3].reserve(200);
  ferry::mirror m(texts, {.device = device});
  test::run(device, m.get(), [] HD(std::vector<std::string> * all) {
    for (std::string& text : *all) {
      for (char& letter : text) letter = text.c_str()[text.size()] == 0 ? 'b' : '?';
    }
  });
  m.pull();
  for (std::size_t index = 0; index != texts.size(); ++index) ASSERT_EQ(texts[index], std::string(index % 40, 'b'));
  EXPECT_EQ(texts[3].capacity(), 200U);
}

DEVICE_TEST(Containers, EachKindIsARoot) {
  std::u32string wide = U"ab";
  ferry::mirror text(wide, {.device = device});
  test::run(device, text.get(), [] HD(std::u32string * s) { (*s)[1] = U'z'; });
  text.pull();
  EXPECT_TRUE(wide == U"az");

  auto owner = std::make_unique<Ints>(2, 5);
  ferry::mirror owned(owner, {.device = device});
  test::run(device, owned.get(), [] HD(std::unique_ptr<Ints> * p) { ferry::get(*p)->back() = 6; });
  owned.pull();
  EXPECT_EQ(*owner, (Ints{5, 6}));

  std::span<int> view(*owner);
  ferry::mirror viewed(view, {.device = device});
  test::run(device, viewed.value(), [] HD(std::span<int> s) { s[0] = 4; });
  viewed.pull();
  EXPECT_EQ(*owner, (Ints{4, 6}));

  using Nest = std::optional<std::pair<std::string, std::array<std::vector<std::optional<Ints>>, 2>>>;
  Nest nest(std::in_place);
  nest->second[1] = {std::nullopt, Ints{1}};
  ferry::mirror nested(nest, {.device = device});
  test::run(device, nested.get(), [] HD(Nest * n) { (*(*n)->second[1][1])[0] += 1 + (*n)->first.empty(); });
  nested.pull();
  EXPECT_EQ(nest->second[1][1], Ints{3});
}

DEVICE_TEST(Containers, EmptyOnesAreEmpty) {
  Operands empty{};
  empty.numbers.reserve(10);
  empty.results.resize(1);
  ferry::mirror m(empty, {.device = device});
  test::run(device, m.get(), [] HD(Operands * o) {
    o->results[0] = o->numbers.empty() && o->numbers.capacity() == 0 && o->brief.c_str()[0] == 0 && o->word.empty() &&
                    o->window.empty() && o->two[1].empty() && !o->some;
  });
  m.pull();
  EXPECT_EQ(empty.results[0], 1);
  EXPECT_EQ(empty.numbers.capacity(), 10U);
}

DEVICE_TEST(Containers, ViewsAndPointersShareTheirVector) {
  Views views{{0, 1, 2, 3, 4}, {}, {}, nullptr, nullptr, "short", {}};
  views.middle = std::span(views.all).subspan(1, 2);
  views.last = std::span(views.all).last(2);
  views.cursor = &views.all[1];
  views.end = views.all.data() + 5;
  views.tail = std::string_view(views.text).substr(2);
  ferry::mirror m(views, {.device = device});
  test::run(device, m.get(), [] HD(Views * v) {
    v->all[1] = 10;
    v->middle[1] = v->middle[0] + *v->cursor;
    v->text[2] = 'i';
    v->last[0] = v->tail[0];
    v->last[1] = static_cast<int>(v->end - v->all.data());
    v->cursor += 2;
  });
  m.pull();
  EXPECT_EQ(views.all, (Ints{0, 10, 20, 'i', 5}));
  EXPECT_EQ(views.cursor, &views.all[3]);
  EXPECT_EQ(views.tail, "irt");
}

#ifndef __NVCC__
TEST(Containers, ASpanOfFixedExtentTravelsWhereNvccIsNotUsed) {
  int numbers[] = {1, 2};
  std::span<int, 2> both(numbers);
  ferry::mirror m(both, {.device = ferry::host});
  (*m.get())[1] = 3;
  EXPECT_EQ(numbers[1], 2);
  m.pull();
  EXPECT_EQ(numbers[1], 3);
}
#endif

DEVICE_TEST(Containers, RecursiveOwners) {
  Tree root{1, nullptr, {}};
  Tree* leaf = &root;
  for (int value = 2; value <= 50; ++value) {
    leaf->children.emplace_back();
    leaf = leaf->children.emplace_back(new Tree{value, leaf, {}}).get();
  }
  ferry::mirror m(root, {.device = device});
  test::run(device, m.get(), [] HD(Tree * t) {
    while (!t->children.empty() && ferry::get(t->children[0]) == nullptr) t = ferry::get(t->children[1]);
    for (; t->parent != nullptr; t = t->parent) t->parent->value += t->value;
  });
  m.pull();
  EXPECT_EQ(root.value, 50 * 51 / 2);

  Branch branch{1, {{2, {{3, {}}}}, {4, {}}}};
  ferry::mirror by_value(branch, {.device = device});
  test::run(device, by_value.get(), [] HD(Branch * b) { b->twigs[0].twigs[0].value += b->twigs[1].value; });
  by_value.pull();
  EXPECT_EQ(branch.twigs[0].twigs[0].value, 7);
}

DEVICE_TEST(Containers, ElementsTakeRules) {
  int a[] = {1}, b[] = {2, 3}, c[] = {4, 5}, d = 6, e[] = {7, 8};
  Pointers pointers{2, {a, b}, {{2, c}, {0, nullptr}}, &d, {2, e}, std::make_unique<int[]>(2)};
  ferry::mirror m(pointers, {.device = device});
  test::run(device, m.get(), [] HD(Pointers * p) {
    ferry::get(p->owned)[1] = p->rows[1][1]++ + p->described[0].v[1]++ + (**p->maybe)++ + p->counted.second[1]++;
    p->rows[0] = p->rows[1] + 1;
  });
  m.pull();
  EXPECT_EQ(pointers.owned[1], 3 + 5 + 6 + 8);
  EXPECT_EQ((Ints{b[1], c[1], d, e[1]}), (Ints{4, 6, 7, 9}));
  EXPECT_EQ(pointers.rows[0], b + 1);

  pointers.described[1] = {-1, c};
  EXPECT_FERRY_ERROR(bad_count, "containers::Pointers.described[1].v", m.rebuild());
}

DEVICE_TEST(Containers, OneMayBeABase) {
  int weights[] = {10};
  Path path{{1, 2}, 1, weights};
  ferry::mirror m(path, {.device = device});
  path[1] = 0;
  test::run(device, m.get(), [] HD(Path * p) { p->back() += p->weights[0]; });
  m.pull();
  EXPECT_EQ(path[1], 12);
}

DEVICE_TEST(Containers, DirectionsReachTheElements) {
  int seen[] = {4};
  Directions directions{{1}, {{2, 2}}, {3}, seen};
  ferry::mirror m(directions, {.device = device});
  test::run(device, m.get(), [] HD(Directions * d) {
    d->out[0][0] += d->in[0] + d->fixed[0] + d->seen[0];
    d->in[0] = const_cast<int&>(d->fixed[0]) = const_cast<int&>(d->seen[0]) = -1;
  });
  m.pull();
  EXPECT_EQ(directions.out[0], (Ints{8, 0}));
  EXPECT_EQ((Ints{directions.in[0], directions.fixed[0], seen[0]}), (Ints{1, 3, 4}));
}

/// Adds to a word of a container, as `pop_back` or `reset` would.
template <class Container>
HD void nudge(Container& container, int word, long by) {
  reinterpret_cast<long*>(&container)[word] += by;
}

DEVICE_TEST(Containers, AKernelMayNotChangeTheContainer) {
  const char* const paths[] = {"numbers", "brief", "lengthy", "window", "some"};
  for (int which = 0; which != 5; ++which) {
    int spanned[] = {7, 8, 9};
    Operands operands{{1, 2}, "abc", std::string(40, 'x'), {}, spanned, {}, {}, Ints{1}, {}, {0}};
    ferry::mirror m(operands, {.device = device});
    test::run(device, m.get(), [which] HD(Operands * o) {
      o->results[0] = 1;
      if (which == 0) nudge(o->numbers, 1, -4);
      if (which == 1) nudge(o->brief, 1, -1);
      if (which == 2) nudge(o->lengthy, 0, 1);
      if (which == 3) o->window = o->window.first(1);
      if (which == 4) nudge(o->some, 3, -1);
    });
    EXPECT_FERRY_ERROR(shape_changed, std::string("containers::Operands.") + paths[which], m.pull());
    EXPECT_EQ(operands.results[0], 0);
    EXPECT_EQ(operands.numbers.size(), 2U);
  }
}

DEVICE_TEST(Containers, TheHostMayChangeAnyAndThenPush) {
  Species species{"short", {{1, 2, 3}, {4}}, nullptr, {}};
  species.samples[1].reserve(8);
  ferry::mirror m(species, {.device = device});

  species.samples[1].push_back(5);
  EXPECT_FERRY_ERROR(shape_changed, "containers::Species.samples[1]", m.pull());
  species.mass = std::make_unique<double>(0);
  m.push();

  species.name = "tiny";
  EXPECT_FERRY_ERROR(shape_changed, "containers::Species.name", m.pull());
  species.samples[0].pop_back();
  species.samples[0].swap(species.samples[1]);
  m.push();
  test::run(device, m.get(), [] HD(Species * s) { weigh(s); });
  m.pull();
  EXPECT_EQ(species.samples, (std::vector<std::vector<float>>{{5, 6}, {2, 3}}));
  EXPECT_EQ(*species.mass, 12);
  EXPECT_EQ(species.name, "Hiny");
}

DEVICE_TEST(Containers, OneRowTravelsAlone) {
  std::vector<Ints> rows{{1}, {2, 3}};
  ferry::mirror m(rows, {.device = device});
  rows[0][0] = rows[1][0] = 10;
  m.push(rows[1]);
  test::run(device, m.get(), [] HD(std::vector<Ints> * r) { (*r)[1][1] = (*r)[0][0]++ + (*r)[1][0]; });
  m.pull(rows[1]);
  EXPECT_EQ(rows, (std::vector<Ints>{{10}, {10, 11}}));
}

TEST(Containers, PushingAnotherMemberDoesNotExcuseAVectorThatTheHostRefilled) {
  Pointers pointers{0, {}, {{0, nullptr}}, {}, {}, {}};
  ferry::mirror m(pointers, {.device = ferry::host});
  pointers.described.clear();
  m.push();
  pointers.described.push_back({0, nullptr});
  m.push(pointers.n);
  EXPECT_FERRY_ERROR(shape_changed, "containers::Pointers.described", m.pull());
}

TEST(Containers, NoKernelIsBlamedWhenTheHostFreesAnEmptyVector) {
  Label label{"", {1, 2}};
  ferry::mirror m(label, {.device = ferry::host});
  label.marks.clear();
  m.push();
  label.marks.shrink_to_fit();
  EXPECT_MESSAGE("marks: the host has changed", m.pull());
  m.push();
  m.pull();
  EXPECT_EQ(label.marks.capacity(), 0U);
}

DEVICE_TEST(Containers, ElementsThatCustomFollowsComeBack) {
  Either either;
  either.make_list({1, 2});
  ferry::mirror m(either, {.device = device});
  test::run(device, m.get(), [] HD(Either * e) { e->list[1] = 5; });
  m.pull();
  EXPECT_EQ(either.list, (Ints{1, 5}));
}

TEST(Containers, PullNoticesThatTheHostReplacedAnEmptyOneInAUnion) {
  Either either;
  either.make_list({});
  ferry::mirror m(either, {.device = ferry::host});
  either.make_number(7);
  EXPECT_FERRY_ERROR(shape_changed, "containers::Either.number", m.pull());
  either.tag = Either::is_pointer;
  either.pointer = nullptr;
  EXPECT_FERRY_ERROR(shape_changed, "containers::Either.number", m.pull());
  EXPECT_EQ(either.tag, Either::is_pointer);
}

DEVICE_TEST(Containers, AKernelMayNotMakeOneInAUnion) {
  Either either;
  either.make_number(7);
  ferry::mirror m(either, {.device = device});
  test::run(device, m.get(), [] HD(Either * e) {
    memset(static_cast<void*>(&e->list), 0, sizeof e->list);
    e->tag = Either::is_list;
  });
  EXPECT_FERRY_ERROR(shape_changed, "containers::Either.number", m.pull());
  ASSERT_EQ(either.tag, Either::is_number);
  EXPECT_EQ(either.number, 7);
}

DEVICE_TEST(Containers, APartsPullChecksWhatAKernelNewlyLinked) {
  Cursor cursor{{{"first", {1}}, {"second", {2}}, {"third", {3}}}, nullptr};
  ferry::mirror m(cursor, {.device = device});
  test::run(device, m.get(), [] HD(Cursor * c) {
    c->current = &c->labels[1];
    c->current->marks[0] = 20;
  });
  cursor.labels[1].text.assign(40, 'x');
  const std::size_t capacity = cursor.labels[1].text.capacity();
  EXPECT_FERRY_ERROR(shape_changed, "containers::Cursor.current.text", m.pull(cursor.current));
  EXPECT_EQ(cursor.labels[1].text.capacity(), capacity);
  EXPECT_EQ(cursor.current, nullptr);

  cursor.labels[1].text = "second";
  cursor.labels[1].text.shrink_to_fit();
  cursor.labels[2].marks.clear();
  m.pull(cursor.current);
  ASSERT_EQ(cursor.current, &cursor.labels[1]);
  EXPECT_EQ(cursor.current->marks, Ints{20});
}

}  // namespace containers
