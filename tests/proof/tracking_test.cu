// `options::track_changes`. The property tests hold it to the model; these check how much moves, and the edge cases.
#include "proof/lazy_backend.hpp"
#include "support/counting_memory.hpp"
#include "support/on_device.hpp"
#include "support/tiny_limits.hpp"

#include <algorithm>
#include <cstdlib>
#include <vector>

namespace tracked {

struct Node {
  int value;
  int note;
  Node* next;
};

struct State {
  int step;
  int setting;
  int used;
  std::vector<unsigned char> field;
  std::vector<int> table;
  std::vector<int> result;
  std::vector<Node> nodes;
  int* queue;
  std::vector<int> events;
};

}  // namespace tracked

FERRY_DESCRIBE(tracked::Node, (next, link()));
FERRY_DESCRIBE(tracked::State, field, (table, nested().in()), (result, nested().out()), nodes,
               (queue, array(self.used).capacity(4)), (events, nested().capacity(8)));

namespace {

using tracked::State;

constexpr std::size_t mebibyte = 1 << 20;

/// Every byte, then whole granules, then every third byte, then little.
HD bool is_written(std::size_t at) {
  return at < mebibyte || (at < 2 * mebibyte ? at / 256 % 3 == 0 : at % (at < 5 * mebibyte / 2 ? 3 : 5003) == 0);
}

}  // namespace

DEVICE_TEST(Tracking, APullMovesLittleMoreThanWhatChanged) {
  State state{};
  state.field.resize(8 * mebibyte + 5);
  state.nodes.resize(20'000);
  ferry::mirror m(state, {.device = device, .track_changes = true});
  test::run(device, m.get(), [] HD(State * s) {
    for (std::size_t at = 0; at < s->field.size(); at += mebibyte) s->field[at + 3] = 1;
    s->nodes[777].next = &s->nodes[9];
    s->nodes[19'999].value = 5;
  });
  m.pull();
  const std::size_t received = m.stats().bytes_received;
  EXPECT_LT(received, 16384U);
  EXPECT_EQ(std::ranges::count(state.field, 1), 9);
  EXPECT_EQ(state.field[8 * mebibyte + 3], 1);
  EXPECT_EQ(state.nodes[777].next, &state.nodes[9]);
  EXPECT_EQ(state.nodes[19'999].value, 5);
  m.pull();
  EXPECT_LT(m.stats().bytes_received - received, 16384U);
}

DEVICE_TEST(Tracking, TheHostsOtherEditsSurviveByteForByte) {
  for (const std::size_t size : {std::size_t{100}, 20 * mebibyte}) {
    State state{};
    state.field.resize(size);
    state.nodes.resize(3);
    ferry::mirror m(state, {.device = device, .track_changes = true});
    for (std::size_t at = 1; at < size; at += 1 + at / 50 * 2 + 1) state.field[at] = 2;
    state.setting = state.nodes[1].note = 7;
    std::vector<unsigned char> expected = state.field;
    for (std::size_t at = 0; at < size; at += at < 200 ? 2 : 62) expected[at] = 1;
    test::run(device, m.get(), [] HD(State * s) {
      for (std::size_t at = 0; at < s->field.size(); at += at < 200 ? 2 : 62) s->field[at] = 1;
      s->step = s->nodes[1].value = 1;
    });
    m.pull();
    EXPECT_TRUE(state.field == expected);
    EXPECT_EQ(state.step + state.setting + state.nodes[1].value + state.nodes[1].note, 16);

    // A change is stored once.
    state.field[0] = 3;
    state.step = 9;
    m.pull();
    EXPECT_EQ(state.field[0], 3);
    EXPECT_EQ(state.step, 9);
  }
}

DEVICE_TEST(Tracking, DenseAndSparseChangesArriveThroughManyBatches) {
  const test::tiny_limits limits(4, 2 * mebibyte);
  State state{};
  state.field.resize(3 * mebibyte + 77);
  ferry::mirror m(state, {.device = device, .track_changes = true});
  for (const unsigned char value : {1, 2}) {
    std::ranges::fill(state.field, 10 + value);
    test::run(device, m.get(), [=] HD(State * s) {
      for (std::size_t at = 0; at != s->field.size(); ++at) {
        if (is_written(at)) s->field[at] = value;
      }
    });
    m.pull();
    std::size_t wrong = 0;
    for (std::size_t at = 0; at != state.field.size(); ++at)
      wrong += state.field[at] != (is_written(at) ? value : 10 + value) ? 1 : 0;
    EXPECT_EQ(wrong, 0U);
  }
}

DEVICE_TEST(Tracking, ValueIsTheDevicesRootAndNotTheHosts) {
  tracked::Node node{0, 0, nullptr};
  ferry::mirror m(node, {.device = device, .track_changes = true});
  node.note = 7;
  test::run(device, m.get(), [] HD(tracked::Node * n) { *n = {1, n->note, n}; });
  m.pull();
  EXPECT_EQ(m.value().value, 1);
  EXPECT_EQ(m.value().note, 0);
  EXPECT_EQ(m.value().next, m.get());
}

DEVICE_TEST(Tracking, OutMemoryAndNewElementsComeBackWholeTheFirstTime) {
  std::vector queue{5, 5, 5, 5};
  State state{};
  state.result.assign(10'000, 5);
  state.queue = queue.data();
  ferry::mirror m(state, {.device = device, .track_changes = true});
  test::run(device, m.get(), [] HD(State * s) {
    s->queue[s->used++] = 0;
    ferry::push_back(s->events, 1);
  });
  m.pull();
  EXPECT_EQ(state.result, std::vector<int>(10'000, 0));
  EXPECT_EQ(queue, (std::vector{0, 5, 5, 5}));

  state.result[0] = queue[0] = state.events.at(0) = 6;
  m.pull();
  EXPECT_EQ(state.result[0] + queue[0] + state.events[0], 18);

  state.result = std::vector<int>(10'000, 5);
  state.used = 0;
  m.push();
  test::run(device, m.get(), [] HD(State * s) { s->queue[s->used++] = 0; });
  m.pull();
  EXPECT_EQ(state.result[1], 0);
  EXPECT_EQ(queue[0], 0);
}

DEVICE_TEST(Tracking, APartLeavesTheRestsChangesForLater) {
  State state{};
  state.field.resize(256);
  ferry::mirror m(state, {.device = device, .track_changes = true});
  test::run(device, m.get(), [] HD(State * s) { s->field[10] = s->field[11] = s->field[12] = 1; });
  m.pull(state.field[10]);
  m.push(state.field[11]);
  state.field[10] = state.field[11] = 2;
  EXPECT_EQ(state.field[12], 0);
  m.pull();
  EXPECT_EQ(std::vector(&state.field[10], &state.field[13]), (std::vector<unsigned char>{2, 2, 1}));
}

TEST(Tracking, OnlyWhatComesBackHasASecondCopyAndItIsFreedWithItsBlock) {
  test::counting_memory memory;
  State state{};
  state.field.resize(mebibyte);
  state.table.resize(mebibyte);
  ferry::mirror m(state, {.device = ferry::host, .memory = &memory, .track_changes = true});
  EXPECT_LT(memory.held, 6 * mebibyte + mebibyte / 4);
  for (std::size_t round = 1; round != 12; ++round) {
    state.field = std::vector<unsigned char>(mebibyte + round * 200'000);
    m.push();
    m.pull();
  }
  EXPECT_LT(memory.held, 6 * mebibyte + 5 * state.field.size());
  m = {};
  EXPECT_EQ(memory.held, 0U);
}

TEST(Tracking, NoRoomForTheSecondCopyNamesTheOption) {
  const test::lazy_device device;
  State state{};
  device->fail(test::lazy_backend::operation::allocate, 1);
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "track_changes", test::message_of([&] {
                        ferry::mirror(state, {.device = ferry::host, .track_changes = true}).pull();
                      }));
  EXPECT_EQ(device->held().images, 0U);
}
