// Const objects that a kernel changes through a mutable member.
#include "support/on_device.hpp"

#include <array>
#include <deque>
#include <list>
#include <map>
#include <mutex>
#include <optional>
#include <unordered_map>
#include <vector>

namespace mutables {

// clang-format off
struct Counter { int limit = 0; mutable int hits = 0; };
struct Bits { int limit : 8; mutable int hits : 8; };
struct Memo { mutable std::vector<int> values; };
struct Holder { Counter counters[2]; std::optional<Counter> spare; };
struct Extended : Counter { int more = 0; };
struct Counters { std::vector<Counter> vector; std::list<Counter> list; std::deque<Counter> deque; std::map<int, Counter> map; int fixed; };
struct WithConst { const Memo memo; };
struct Input { const Counter* counter; };
class Listed { public: Listed() {} mutable int hits = 0; std::vector<int> values; };  // NOLINT(modernize-use-equals-default)
struct Guarded { mutable std::mutex mutex; mutable int hits = 0; };
struct Dotted { Guarded guarded; };
struct Base { int first = 0; };
struct WithBase : Base { mutable long skipped = 0; Counter counter; };

struct Working { mutable float* work; mutable std::vector<int> cache; int value = 0; };
struct Locked { mutable std::mutex mutex; mutable int skipped = 0; int value = 0; };
struct RestSkipped { mutable std::vector<int> cache; int value = 0; };
struct Indexed { std::unordered_map<int, int> index; int& reference; int value = 0; };
// clang-format on

}  // namespace mutables

FERRY_DESCRIBE(mutables::Input, (counter, one().in()));
FERRY_DESCRIBE(mutables::Listed, hits, values);
FERRY_DESCRIBE(mutables::Dotted, (guarded.mutex, skip()));
FERRY_DESCRIBE(mutables::WithBase, (skipped, skip()));
FERRY_DESCRIBE(mutables::Working, (work, array(1).scratch().aligned(64)), (cache, nested().in()));
FERRY_DESCRIBE(mutables::Locked, (mutex, skip()), (skipped, skip()));
FERRY_DESCRIBE(mutables::RestSkipped, FERRY_SKIP_REST);
FERRY_DESCRIBE(mutables::Indexed, (reference, skip()));

namespace mutables {

template <class T, class Kernel>
void run_on_const(ferry::device device, const T& object, Kernel kernel) {
  ferry::mirror m(object, {.device = device});
  test::run(device, m.get(), kernel);
  m.pull();
}

DEVICE_TEST(Mutable, AMemberOfAConstObjectComesBack) {
  const Counter counter;
  run_on_const(device, counter, [] HD(const Counter* c) { c->hits = 1; });
  EXPECT_EQ(counter.hits, 1);

  const Bits bits{};
  run_on_const(device, bits, [] HD(const Bits* b) { b->hits = 2; });
  EXPECT_EQ(bits.hits, 2);

  const Memo memo{{0}};
  run_on_const(device, memo, [] HD(const Memo* m) { m->values[0] = 3; });
  EXPECT_EQ(memo.values[0], 3);

  const Holder holder{};
  run_on_const(device, holder, [] HD(const Holder* h) { h->counters[1].hits = 4; });
  EXPECT_EQ(holder.counters[1].hits, 4);

  const Extended extended;
  run_on_const(device, extended, [] HD(const Extended* e) { e->hits = 5; });
  EXPECT_EQ(extended.hits, 5);

  const Listed listed;
  run_on_const(device, listed, [] HD(const Listed* l) { l->hits = 6; });
  EXPECT_EQ(listed.hits, 6);

  const WithConst with_const{{{0}}};
  run_on_const(device, with_const, [] HD(const WithConst* w) { w->memo.values[0] = 7; });
  EXPECT_EQ(with_const.memo.values[0], 7);
}

DEVICE_TEST(Mutable, OneThatIsSkippedHidesNoOther) {
  const Dotted dotted{};
  run_on_const(device, dotted, [] HD(const Dotted* d) { d->guarded.hits = 1; });
  EXPECT_EQ(dotted.guarded.hits, 1);

  const WithBase with_base{};
  run_on_const(device, with_base, [] HD(const WithBase* w) { w->counter.hits = 2; });
  EXPECT_EQ(with_base.counter.hits, 2);
}

DEVICE_TEST(Mutable, OnlySuchElementsOfAConstObjectComeBack) {
  Counters all{std::vector<Counter>(2), std::list<Counter>(2), std::deque<Counter>(300), {{1, {}}}, 0};
  ferry::mirror m(std::as_const(all), {.device = device});
  test::run(device, m.get(), [] HD(const Counters* c) {
    c->vector[1].hits = 1;
    for (const Counter& one : ferry::items(c->list)) one.hits = 2;
    ferry::at(c->deque, 150).hits = 3;
    ferry::find(c->map, 1)->hits = 4;
  });
  all.fixed = 5;
  m.pull();
  EXPECT_EQ((std::array{all.vector[1].hits, all.list.back().hits, all.deque[150].hits, all.map[1].hits, all.fixed}),
            (std::array{1, 2, 3, 4, 5}));
}

/// Whether a pull leaves alone what the host has since put in `value`, which `root` leads to.
template <class T>
bool stays_const(const T& root, int& value) {
  ferry::mirror m(root, {.device = ferry::host});
  value = 9;
  m.pull();
  return value == 9;
}

TEST(Mutable, AnObjectStaysConstUnlessSuchAMemberTravelsBack) {
  Counter counter;
  EXPECT_TRUE(stays_const(Input{&counter}, counter.limit));
  Working working{};
  EXPECT_TRUE(stays_const(working, working.value));
  Locked locked;
  EXPECT_TRUE(stays_const(locked, locked.value));
  RestSkipped skipped;
  EXPECT_TRUE(stays_const(skipped, skipped.value));
  Indexed indexed{{}, counter.limit};
  EXPECT_TRUE(stays_const(indexed, indexed.value));
}

}  // namespace mutables
