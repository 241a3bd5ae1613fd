// What only the device has, and what only a description knows, while the host changes containers round it. The tests
// read and write the host device's image as a kernel would.
#include "support/on_device.hpp"

#include <algorithm>
#include <array>
#include <deque>
#include <forward_list>
#include <list>
#include <string>
#include <unordered_map>
#include <variant>
#include <vector>

namespace contents {

// clang-format off
struct Worker { int* work = nullptr; };
struct Crew { int n; Worker* workers; };
struct Crews { Crew first, second; };
struct Log { std::vector<int> entries; };
struct Logs { std::list<Log> first, second; };
struct Stack { std::forward_list<Log> logs; std::vector<std::vector<int>> ballast; };
struct Result { int n; int* sent; int* out; int total; };
struct Reuse { int* sent; int* out; int n; int* counted; };
class Buffer { public: Buffer(int* first, int n) : first_(first), n_(n) {} [[nodiscard]] int* data() const { return first_; } [[nodiscard]] int size() const { return n_; } private: int* first_; int n_; };
struct Buffers { Buffer first, second; };
struct Queues { std::list<Worker> first, second; };
struct Window { int** rows; int width; };
struct Windows { Window wide, closed; std::vector<int> shrinking; std::vector<std::vector<int>> growing; };
struct Bag { std::vector<int> items; };
struct Slice { Bag** rows; int height, width; };
struct Slices { std::vector<Slice> both; std::vector<std::vector<int>> growing; };
struct Label { std::string text; };

using Pair = std::array<long, 2>;
struct Input { Pair values; };
struct Output { Pair values; };
struct Node { Node* next; };
struct Ring { Node head; Node* cursor; };
struct Choice { std::variant<Input, Output, Ring, std::unordered_map<int, int>, std::array<long, 7>> value; };
// clang-format on

}  // namespace contents

FERRY_DESCRIBE(contents::Worker, (work, array(1).scratch()));
FERRY_DESCRIBE(contents::Crew, (workers, array(self.n)));
FERRY_DESCRIBE(contents::Log, (entries, nested().capacity(8)));
FERRY_DESCRIBE(contents::Result, (sent, array(self.n)), (out, array(self.n).out()));
FERRY_DESCRIBE(contents::Reuse, (sent, one()), (out, array(1).out()), (counted, array(self.n)));
FERRY_DESCRIBE(contents::Buffer, FERRY_HIDDEN(self.data(), array(self.size())));
FERRY_DESCRIBE(contents::Window, (rows, array(1, array(self.width))));
FERRY_DESCRIBE(contents::Slice, (rows, array(self.height, array(self.width))));
FERRY_DESCRIBE(contents::Label, (text, nested().out()));
FERRY_DESCRIBE(contents::Input, (values, nested().in()));
FERRY_DESCRIBE(contents::Output, (values, nested().out()));
FERRY_DESCRIBE(contents::Node, (next, one()));
FERRY_DESCRIBE(contents::Ring, (cursor, one()));

namespace contents {
namespace {

const ferry::options on_host{.device = ferry::host};

/// Numbers the scratch of `size` workers from 1, adds `more` workers, and expects those to have zeros.
template <class Workers>
void expect_scratch_stays(int size, int more) {
  Workers workers(size);
  ferry::mirror m(workers, on_host);
  int number = 0;
  for (Worker& worker : *m.get()) *worker.work = ++number;
  workers.resize(size + more);
  m.push();
  number = 0;
  for (const Worker& worker : *m.get()) {
    ++number;
    EXPECT_EQ(*worker.work, number <= size ? number : 0);
  }
}

TEST(Contents, ScratchStaysWithAListsNodeAndADequesElement) {
  expect_scratch_stays<std::list<Worker>>(3, 1);
  expect_scratch_stays<std::deque<Worker>>(80, 200);
}

TEST(Contents, ScratchFollowsItsPathAfterAnotherPartTookItsOwnersAddress) {
  Worker memory[3][8];
  Crews crews{{1, memory[0]}, {1, memory[1]}};
  ferry::mirror m(crews, on_host);
  *m.get()->first.workers->work = 7;
  *m.get()->second.workers->work = 8;
  crews = {{1, memory[2]}, {1, memory[0]}};
  m.push(crews.second);
  m.push(crews.first);
  EXPECT_EQ(*m.get()->first.workers->work, 7);
  EXPECT_EQ(*m.get()->second.workers->work, 8);
}

TEST(Contents, ScratchStaysWithANodeBehindOneThatAnotherPartTook) {
  Queues queues{std::list<Worker>(4), {}};
  ferry::mirror m(queues, on_host);
  int number = 0;
  for (Worker& worker : m.get()->first) *worker.work = ++number;
  queues.second.splice(queues.second.end(), queues.first, std::next(queues.first.begin()));
  m.push(queues.second);
  m.push();
  std::vector<int> found;
  for (const Worker& worker : m.get()->first) found.push_back(*worker.work);
  EXPECT_EQ(found, (std::vector{1, 3, 4}));
}

TEST(Contents, APartMayTakeSomeOfTheAddressesThatItsSiblingGaveUp) {
  std::vector<int> memory(48, 1);
  Buffers buffers{{&memory[0], 5}, {&memory[16], 9}};
  ferry::mirror m(buffers, on_host);
  buffers = {{&memory[16], 5}, {&memory[32], 1}};
  memory[16] = 2;
  m.push(buffers.first);
  EXPECT_EQ(m.get()->first.data()[0], 2);
  EXPECT_EQ(m.get()->second.data()[0], 1);
}

TEST(Contents, ANodeThatMovesToAnotherPartLeavesThatPartsRoomAlone) {
  Logs logs{{{{1}}}, {}};
  ferry::mirror m(logs, on_host);
  logs.second.splice(logs.second.end(), logs.first);
  logs.second.front().entries[0] = 2;
  m.push(logs.second);
  EXPECT_EQ(m.get()->first.front().entries[0], 1);
  EXPECT_EQ(m.get()->second.front().entries[0], 2);
}

TEST(Contents, ANodeThatComesBackDoesNotShareTheRoomThatItPassedOn) {
  Stack stack{{{{3}}, {{2}}, {{1}}}, std::vector<std::vector<int>>(200, {1})};
  ferry::mirror m(stack, on_host);
  std::forward_list<Log> aside;
  aside.splice_after(aside.before_begin(), stack.logs, stack.logs.before_begin());
  stack.logs.push_front({{4}});
  m.push(stack.logs);
  stack.logs.splice_after(stack.logs.before_begin(), aside);
  m.push(stack.logs);
  m.pull();
  std::vector<int> found;
  for (const Log& log : stack.logs) found.push_back(log.entries[0]);
  EXPECT_EQ(found, (std::vector{3, 4, 2, 1}));
}

TEST(Contents, OutMemoryStartsAsZeroWhereSomethingElseWasSent) {
  for (const bool rebuilds : {false, true}) {
    std::vector<int> memory{1, 2};
    Result result{2, memory.data(), nullptr, 0};
    ferry::mirror m(result, on_host);
    std::swap(result.sent, result.out);
    rebuilds ? m.rebuild() : m.push();
    m.pull();
    EXPECT_EQ(memory, (std::vector{0, 0})) << rebuilds;
  }
}

TEST(Contents, ARefusedPushDoesNotZeroWhatItsOutMemoryWouldReplace) {
  std::vector<int> memory{1}, counted(100);
  Reuse reuse{memory.data(), nullptr, 1, counted.data()};
  ferry::mirror m(reuse, on_host);
  *m.get()->sent = 7;
  reuse = {nullptr, memory.data(), 100, counted.data()};
  EXPECT_FERRY_ERROR(shape_changed, "contents::Reuse.counted", m.push(ferry::parts(reuse.sent, reuse.out, reuse.n)));
  EXPECT_EQ(*m.get()->sent, 7);
  reuse.n = 1;
  m.push(ferry::parts(reuse.sent, reuse.out, reuse.n));
  EXPECT_EQ(*m.get()->out, 0);
}

TEST(Contents, AnOutStringKeepsItsTextAndItsTerminatorAtAnyLength) {
  Label label{"....."};
  ferry::mirror m(label, on_host);
  std::ranges::copy(std::string_view("hello"), m.get()->text.data());
  const auto text_after_resize = [&](std::size_t size, bool shrinks) {
    label.text.resize(size);
    if (shrinks) label.text.shrink_to_fit();
    m.push(label.text);
    EXPECT_EQ(m.get()->text.capacity(), label.text.capacity());
    m.pull();
    return std::string(label.text.c_str());  // NOLINT(readability-redundant-string-cstr): up to the terminator
  };
  EXPECT_EQ(text_after_resize(40, false), "hello");
  EXPECT_EQ(text_after_resize(4, false), "hell");
  EXPECT_EQ(text_after_resize(3, true), "hel");
  EXPECT_EQ(text_after_resize(2, false), "he");
}

TEST(Contents, APushOfAVariantForgetsItsFormerAlternative) {
  const auto expect_numbers_replace = [](Choice& choice) {
    ferry::mirror m(choice, on_host);
    auto& numbers = choice.value.emplace<4>(std::array<long, 7>{1, 2, 3, 4, 5, 6, 7});
    m.push(choice.value);
    EXPECT_EQ(std::get<4>(m.get()->value), numbers);
    std::get<4>(m.get()->value)[0] = 9;
    m.pull(choice.value);
    EXPECT_EQ(numbers[0], 9);
  };
  Choice choice{Input{}};
  expect_numbers_replace(choice);
  choice.value = Output{};
  expect_numbers_replace(choice);
  choice.value = std::unordered_map<int, int>{{1, 1}};
  expect_numbers_replace(choice);
  Ring& ring = choice.value.emplace<Ring>();
  ring.cursor = &ring.head;
  expect_numbers_replace(choice);
}

TEST(Contents, AResultCanBePulledBesideAPointerThatTheHostHasChanged) {
  std::vector<int> old(2), fresh(2);
  Result result{2, old.data(), nullptr, 0};
  ferry::mirror m(result, on_host);
  m.get()->total = 5;
  m.get()->n = 3;
  result.sent = fresh.data();
  m.pull(result.total);
  EXPECT_EQ(result.total, 5);
  EXPECT_FERRY_ERROR(shape_changed, "contents::Result.sent", m.pull(result.n));
}

TEST(Contents, ARowKeepsTheGreatestCountThatItsOwnersGiveIt) {
  std::vector<int> values{1, 2, 3, 4};
  std::vector<int*> rows{values.data()};
  Windows windows{{rows.data(), 3}, {rows.data(), 0}, std::vector<int>(100), {}};
  ferry::mirror m(windows, on_host);
  windows.wide.width = 4;
  m.push(windows.wide);
  windows.shrinking.resize(10);
  m.push(windows.shrinking);
  windows.growing.resize(100, std::vector<int>(3));
  m.push(windows.growing);
  ASSERT_EQ(m.get()->wide.rows[0], m.translate(values.data()));
  EXPECT_EQ(m.get()->wide.rows[0][3], 4);
}

/// Narrows one of two slices of a table, in steps, and then has the image reuse what it takes for free.
void expect_the_wide_slice_to_last(int height, int first_width, std::size_t narrowed) {
  std::vector<std::vector<Bag>> bags(static_cast<std::size_t>(height), std::vector<Bag>(4, Bag{{1, 2}}));
  std::vector<Bag*> rows;
  for (std::vector<Bag>& row : bags) rows.push_back(row.data());
  Slices slices{{2, {rows.data(), height, 4}}, {}};
  Slice& narrow = slices.both[narrowed];
  narrow.width = first_width;
  ferry::mirror m(slices, on_host);
  while (narrow.width-- != 0) {
    m.push(narrow);
    slices.growing.resize(slices.growing.size() + 200, std::vector<int>(2, 7));
    m.push(slices.growing);
    for (int row = 0; row != height; ++row) {
      const Bag& last = m.get()->both[1 - narrowed].rows[row][3];
      ASSERT_EQ(last.items.data(), m.translate(rows[static_cast<std::size_t>(row)][3].items.data()));
      ASSERT_EQ(last.items[1], 2);
    }
  }
  narrow.width = 0;
  m.get()->both[1 - narrowed].rows[0][3].items[0] = 5;
  m.pull();
  EXPECT_EQ(bags[0][3].items[0], 5);
}

TEST(Contents, WhatOnlyAWiderSliceOfATableReachesStays) {
  for (const int height : {1, 40}) {
    for (const int first_width : {2, 4}) {
      for (const std::size_t narrowed : {0, 1}) {
        SCOPED_TRACE(testing::Message() << height << " rows, from " << first_width << ", slice " << narrowed);
        expect_the_wide_slice_to_last(height, first_width, narrowed);
      }
    }
  }
}

}  // namespace
}  // namespace contents
