// Smart pointers, variants, tuples, and what is particular to one container.
#pragma once

#include "containers/every_container.hpp"

#include <cstdlib>
#include <functional>
#include <stack>

#ifdef __CUDACC__
#include <cuda/std/array>
#include <cuda/std/mdspan>
#include <cuda/std/optional>
#include <cuda/std/span>
#include <cuda/std/tuple>
#include <cuda/std/variant>
#endif

namespace wrappers {

using every::Ints;

struct Owners {
  std::shared_ptr<int> shared, member;
  std::weak_ptr<int> watching, lone, expired, never_set;
  int n;
  std::shared_ptr<int[]> several;
  std::unique_ptr<int[], void (*)(void*)> allocated;
  std::reference_wrapper<int> reference;
};

struct Ball {
  float radius;
};
using Choice = std::variant<int, Ball, Ints, int*>;
struct Choices {
  std::vector<Choice> all;
};

struct Document {
  int number;
  std::map<std::string, std::variant<int, Document>> fields;
  std::list<std::pair<int, Document>> children;
};

struct Row {
  int* cells;
};
struct Pointers {
  int width;
  std::list<int*> list;
  std::map<std::string, Row> rows;
  std::stack<int*> stack;
  std::tuple<std::string, int*> named;
  std::deque<int> zeroed;
};

struct Unsized {
  int* size;
  std::unique_ptr<int[]> elements;
};
struct Reserved {
  std::string text;
  Ints neighbour;
};
struct Stage {
  int runs;
  std::array<int, 3> input, output;
  int sums[2];
  std::string mark;
};

}  // namespace wrappers

FERRY_DESCRIBE(wrappers::Unsized, (size, one()), (elements, array(*self.size)));
FERRY_DESCRIBE(wrappers::Stage, (input, nested().in()), (output, nested().out()), (sums, nested().out()),
               (mark, nested().out()));
FERRY_DESCRIBE(wrappers::Owners, shared, member, watching, lone, expired, never_set, (several, array(self.n)),
               (allocated, array(self.n)), reference);
FERRY_DESCRIBE(wrappers::Choices, (all, each(each(one()))));
FERRY_DESCRIBE(wrappers::Document, fields, children);
FERRY_DESCRIBE(wrappers::Row, (cells, array(outer<wrappers::Pointers>().width)));
FERRY_DESCRIBE(wrappers::Pointers, (list, each(one())), rows, (stack, each(link())), (named, each(array(self.width))),
               (zeroed, nested().out()));

namespace wrappers {

DEVICE_TEST(Wrappers, SmartPointersKeepSharingAndCounts) {
  const auto pair = std::make_shared<std::pair<int, int>>(1, 2);
  auto elsewhere = std::make_shared<int>(3);
  int referred = 4;
  Owners owners{{pair, &pair->first},
                {pair, &pair->second},
                {},
                elsewhere,
                std::make_shared<int>(),
                {},
                2,
                std::shared_ptr<int[]>(new int[2]{}),
                {static_cast<int*>(std::calloc(2, sizeof(int))), std::free},
                referred};
  owners.watching = owners.shared;
  ferry::mirror m(owners, {.device = device});
  test::run(device, m.get(), [] HD(Owners * o) {
    *ferry::get(o->shared) += 10;
    *ferry::get(o->member) += *ferry::get(o->watching);
    *ferry::get(o->lone) += *ferry::get(o->reference);
    *ferry::get(o->reference) = !ferry::get(o->expired) && !ferry::get(o->never_set);
    ferry::get(o->several)[1] = ferry::get(o->allocated)[1] = 5;
  });
  const auto copy = pair;  // NOLINT(performance-unnecessary-copy-initialization): a fourth owner
  m.pull();
  EXPECT_EQ((Ints{pair->first, pair->second, *elsewhere, referred, owners.several[1], owners.allocated[1]}),
            (Ints{11, 13, 7, 1, 5, 5}));
  EXPECT_EQ(pair.use_count(), 4);
  EXPECT_TRUE(owners.expired.expired() && owners.allocated.get_deleter() == &std::free);
  const auto fetched = ferry::fetch(m.get(), {.device = device});
  EXPECT_TRUE(*ferry::get(fetched->lone) == 7 && ferry::get(fetched->expired) == nullptr);

  elsewhere.reset();
  EXPECT_EQ(ferry::get(owners.lone), nullptr);
  EXPECT_FERRY_ERROR(shape_changed, "wrappers::Owners.lone", m.pull());
  m.push();
  test::run(device, m.get(), [] HD(Owners * o) { *ferry::get(o->reference) = ferry::get(o->lone) ? 0 : 9; });
  m.pull();
  EXPECT_EQ(referred, 9);
}

DEVICE_TEST(Wrappers, TheRuleOfANullSmartPointerIsNotEvaluated) {
  Unsized empty{};
  ferry::mirror m(empty, {.device = device});
  m.pull();
  EXPECT_EQ(m.stats().pointers, 0U);
}

DEVICE_TEST(Wrappers, AStringHasAllTheCapacityThatItShows) {
  Reserved reserved{std::string(20, 'a'), Ints(8, 1)};
  reserved.text.reserve(200);
  ferry::mirror m(reserved, {.device = device});
  EXPECT_EQ(m.translate(reserved.text.data() + 200), m.translate(reserved.text.data()) + 200);
  test::run(device, m.get(), [] HD(Reserved * r) {
    r->text.insert(0, 180, 'b');
    r->text.resize(20);
  });
  m.pull();
  EXPECT_EQ(reserved.text, std::string(20, 'b'));
  EXPECT_EQ(reserved.neighbour, Ints(8, 1));
}

DEVICE_TEST(Wrappers, WhatLiesInItsOwnerMayTravelOneWay) {
  const Stage fresh{0, {1, 2, 3}, {9, 9, 9}, {9, 9}, "x"};
  std::vector<Stage> stages(100, fresh);
  ferry::mirror m(stages, {.device = device});
  const auto step = [&] {
    test::run(device, m.get(), [] HD(std::vector<Stage> * all) {
      for (Stage& stage : *all) stage.output[2] += stage.input[2]++, stage.sums[1] += ++stage.runs, ++stage.mark[0];
    });
  };
  const auto state_of = [](const Stage& s) {
    return Ints{s.runs, s.input[2], s.output[0], s.output[2], s.sums[1], s.mark[0]};
  };
  step();
  m.pull();
  m.push();
  step();
  m.pull(stages);
  m.rebuild();
  step();
  m.pull();
  EXPECT_EQ(state_of(stages[0]), (Ints{3, 3, 0, 9, 6, 3}));

  stages.resize(1000, fresh);
  m.push();
  step();
  m.pull();
  EXPECT_EQ(state_of(stages[99]), (Ints{4, 3, 0, 12, 10, 4}));
  EXPECT_EQ(state_of(stages[100]), (Ints{1, 3, 0, 3, 1, 1}));
}

DEVICE_TEST(Wrappers, AVariantSwitchesOnlyBetweenPointerFreeAlternatives) {
  int target = 1;
  Choices choices{{5, Ints{1, 2}, &target}};
  ferry::mirror m(choices, {.device = device});
  test::run(device, m.get(), [] HD(Choices * c) {
    new (&c->all[0]) Choice(Ball{2});
    (*std::get_if<Ints>(&c->all[1]))[1] = ++**std::get_if<int*>(&c->all[2]) + 1;
  });
  m.pull();
  EXPECT_EQ(std::get<Ball>(choices.all[0]).radius, 2);
  EXPECT_EQ((Ints{std::get<Ints>(choices.all[1])[1], target}), (Ints{3, 2}));

  // Each pair is an element, and the alternative that a kernel gives it.
  for (const auto& change : {std::pair{0, 2}, {1, 0}, {2, 0}, {2, 2}}) {
    const int element = change.first, alternative = change.second;
    test::run(device, m.get(), [element, alternative] HD(Choices * c) {
      Choice* choice = &c->all[element];
      alternative == 0 ? new (choice) Choice(0) : new (choice) Choice(std::in_place_index<2>);
    });
    const std::optional<ferry::error> failure = test::error_of([&] { m.pull(); });
    ASSERT_TRUE(failure) << element << " to " << alternative;
    EXPECT_EQ(failure->code(), ferry::errc::shape_changed);
    EXPECT_EQ(choices.all[element].index(), element + 1U);
    m.push();
  }

  choices.all[1] = 4;
  EXPECT_FERRY_CODE(shape_changed, m.pull());
  EXPECT_EQ(choices.all[1].index(), 0U);
}

DEVICE_TEST(Wrappers, ATypeMayHoldItselfThroughAny) {
  Document document{1, {{"inner", Document{2, {{"leaf", 3}}, {}}}}, {{0, Document{4, {}, {}}}}};
  ferry::mirror m(document, {.device = device});
  test::run(device, m.get(), [] HD(Document * d) {
    Document& inner = *std::get_if<Document>(ferry::find(d->fields, "inner"));
    *std::get_if<int>(ferry::find(inner.fields, "leaf")) += ferry::items(d->children).begin()->second.number;
  });
  m.pull();
  EXPECT_EQ(std::get<int>(std::get<Document>(document.fields["inner"]).fields["leaf"]), 7);
}

DEVICE_TEST(Wrappers, NodesTakeElementRules) {
  int a = 1, b = 2, c = 3, row[] = {4, 5}, named[] = {6, 7};
  Pointers pointers{2, {&a, nullptr, &b, &c}, {{"row", {row}}}, {}, {"name", named}, std::deque<int>(300, 9)};
  for (int n = 0; n != 200; ++n) pointers.stack.push(&a);
  ferry::mirror m(pointers, {.device = device});
  test::run(device, m.get(), [] HD(Pointers * p) {
    int* first = *ferry::items(p->list).begin();
    for (int* link : ferry::items(p->stack)) ++*link;
    for (int*& element : ferry::items(p->list)) {
      if (element != nullptr) ++*element;
      element = first;
    }
    ferry::at(p->zeroed, 299) += ferry::find(p->rows, "row")->cells[1] + std::get<1>(p->named)[1];
  });
  m.pull();
  EXPECT_EQ((Ints{a, pointers.zeroed[0], pointers.zeroed[299]}), (Ints{202, 0, 12}));
  EXPECT_EQ(pointers.list, std::list<int*>(4, &a));

  pointers.width = -1;
  std::get<1>(pointers.named) = nullptr;
  EXPECT_FERRY_ERROR(bad_count, "wrappers::Pointers.rows.second.cells", m.rebuild());
}

#ifdef __CUDACC__
namespace cu = cuda::std;

using Grid = cu::mdspan<int, cu::dextents<int, 2>>;
using Libcu = cu::tuple<cu::pair<int, float>, cu::optional<cu::span<int>>,
                        cu::variant<char, cu::array<cu::span<int, 1>, 2>>, Grid>;

DEVICE_TEST(Wrappers, ThoseOfLibcuTravel) {
  int a[] = {1, 2}, b[] = {3}, c[] = {4}, grid[] = {0, 0, 0, 0, 0, 5};
  Libcu all{{6, 0.5F}, cu::span<int>(a), cu::array{cu::span<int, 1>(b), cu::span<int, 1>(c)}, Grid(grid, 2, 3)};
  ferry::mirror m(all, {.device = device});
  a[1] = c[0] = grid[5] = -1;
  test::run(device, m.get(), [] HD(Libcu * l) {
    cu::get<3> (*l)(1, 2) += cu::get<0>(*l).first + (*cu::get<1>(*l))[1] + (*cu::get_if<1>(&cu::get<2>(*l)))[1][0];
  });
  m.pull();
  EXPECT_EQ(grid[5], 17);
}
#endif

}  // namespace wrappers
