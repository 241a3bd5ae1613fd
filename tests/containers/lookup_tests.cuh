// `ferry::find` and `ferry::at`.
#pragma once

#include "containers/every_container.hpp"

namespace lookup {

struct Material {
  float drag;
};
struct Agent {
  std::string material;
  float speed;
};
struct World {
  std::vector<Agent> agents;
  std::map<std::string, std::shared_ptr<Material>> materials;
};

enum class Colour { red, green };

struct ByLength {
  HD bool operator()(std::string_view a, std::string_view b) const { return a.size() < b.size(); }
};

struct Keys {
  std::unordered_set<double> reals;
  std::unordered_map<Colour, int> only_bucket;
  std::set<std::u16string, std::greater<>> wide;
  std::multiset<std::string, ByLength> by_length;
  std::map<int*, int> by_address;
  std::unordered_multiset<std::shared_ptr<int>> owners;
  std::vector<int> numbers;
};

struct Ranked {
  int rank;
};
HD inline bool operator<(const std::shared_ptr<Ranked>& a, const std::shared_ptr<Ranked>& b) {
  return ferry::get(a)->rank < ferry::get(b)->rank;
}
struct Ranking {
  std::set<std::shared_ptr<Ranked>> by_rank;
  std::set<std::unique_ptr<int>> by_address;
  std::shared_ptr<Ranked> sought;
  int found;
};

}  // namespace lookup

FERRY_DESCRIBE(lookup::Agent, material);
FERRY_DESCRIBE(lookup::World, agents, materials);
FERRY_DESCRIBE(lookup::Keys, reals, only_bucket, wide, by_length, (by_address, each(one())), owners, numbers);

namespace lookup {

HD void slow_down(World* world) {
  for (Agent& agent : world->agents) {
    if (auto* material = ferry::find(world->materials, agent.material)) agent.speed -= ferry::get(*material)->drag;
  }
  for (auto& [name, material] : ferry::items(world->materials)) ferry::get(material)->drag *= 2;
}

DEVICE_TEST(Lookup, AKernelSearchesAMapOfSharedValues) {
  World world{{{"steel", 10}, {"wood", 10}}, {{"steel", std::make_shared<Material>(Material{3})}}};
  world.materials["iron"] = world.materials["steel"];
  ferry::mirror m(world, {.device = device});
  test::run(device, m.get(), [] HD(World * w) { slow_down(w); });
  m.pull();
  EXPECT_EQ(world.agents[0].speed, 7);
  EXPECT_EQ(world.agents[1].speed, 10);
  EXPECT_EQ(world.materials["iron"]->drag, 12);
  EXPECT_EQ(world.materials["iron"].use_count(), 2);
}

/// How many searches go wrong, in containers that were filled up to `size`.
HD int wrong_answers(const every::All& all, int size) {
  int wrong = 0;
  for (int n = -3; n != 2 * size + 3; ++n) {
    const bool is_doubled = n >= 0 && n < 2 * size && n % 2 == 0;
    const int* ordered = ferry::find(all.set, n);
    const int* hashed = ferry::find(all.hashed_set, static_cast<long>(n));
    wrong += is_doubled ? !ordered || !hashed || *ordered != n || *hashed != n : ordered || hashed;
    const bool is_halved = n >= 0 && 2 * n < size;
    const auto* first = ferry::find(all.multimap, n);
    wrong += is_halved ? !first || std::get<2>(*first) != 2 * n : first != nullptr;
    wrong += is_halved != (ferry::find(all.multitable, n) != nullptr);
  }
  int n = 0;
  for (const std::string& text : ferry::items(all.list)) {
    const auto* shared = ferry::find(all.table, text);
    wrong += !shared || *ferry::get(*shared) != n || ferry::find(all.table, std::string_view(all.vector[n])) != shared;
    const auto* copies = ferry::find(all.map, std::string_view(text));
    wrong += !copies || ferry::items(*copies).size() != static_cast<std::size_t>(n++ % 4);
  }
  wrong += (size > 1) != (ferry::find(all.map, "1x") && ferry::find(all.table, "1x"));
  wrong += ferry::find(all.map, "1") || ferry::find(all.table, "1xx") || ferry::find(all.map, "\xFF");
  std::size_t index = 0;
  for (const every::Ints& row : ferry::items(all.deque_of_rows)) {
    wrong += &ferry::at(all.deque_of_rows, index) != &row || ferry::at(all.deque, index) != row[0];
    wrong += ferry::at(all.valarray, index++) != 0;
  }
  return wrong;
}

DEVICE_TEST(Lookup, FindsAllThatIsThereAndNothingElse) {
  for (const int size : {0, 1, 400}) {
    const auto all = every::make(size);
    all->results[0] = -1;
    EXPECT_EQ(wrong_answers(*all, size), 0);
    ferry::mirror m(*all, {.device = device});
    test::run(device, m.get(), [size] HD(every::All * a) { a->results[0] = wrong_answers(*a, size); });
    m.pull();
    EXPECT_EQ(all->results[0], 0) << size;
    EXPECT_THROW(static_cast<void>(ferry::at(all->deque, all->deque.size())), std::out_of_range);
  }
}

HD void search(Keys* k) {
  int* out = k->numbers.data();
  *out++ = ferry::find(k->reals, -0.0) && ferry::find(k->reals, 2.5) && !ferry::find(k->reals, 3);
  *out++ = *ferry::find(k->only_bucket, Colour::green) == 4 && !ferry::find(k->only_bucket, Colour::red);
  *out++ = ferry::find(k->wide, u"a") && ferry::find(k->wide, u"c") && !ferry::find(k->wide, u"d");
  *out++ = (*ferry::find(k->by_length, "xy"))[0] == 'a' && !ferry::find(k->by_length, "xyz");
  *out = 1;
  for (auto& [address, value] : ferry::items(k->by_address)) *out &= ferry::find(k->by_address, address) == &value;
  for (auto& owner : ferry::items(k->owners)) *out &= ferry::find(k->owners, owner) == &owner;
}

DEVICE_TEST(Lookup, KeysOfEveryKind) {
  Keys keys{{0.0, 2.5, 7}, {}, {u"a", u"b", u"c"}, {"ab", "cd", "e"}, {}, {}, std::vector<int>(5)};
  keys.only_bucket.max_load_factor(100);
  keys.only_bucket[Colour::green] = 4;
  ASSERT_EQ(keys.only_bucket.bucket_count(), 1U);
  for (int n = 0; n != 50; ++n) keys.by_address[keys.owners.insert(std::make_shared<int>(n))->get()] = n;
  ferry::mirror m(keys, {.device = device});
  test::run(device, m.get(), [] HD(Keys * k) { search(k); });
  m.pull();
  EXPECT_EQ(keys.numbers, std::vector<int>(5, 1));
}

DEVICE_TEST(Lookup, SmartPointersKeepTheOrderThatAProgramGaveThem) {
  Ranking ranking{{}, {}, std::make_shared<Ranked>(Ranked{2}), 0};
  for (const int rank : {3, 1, 2}) {
    ranking.by_rank.insert(std::make_shared<Ranked>(Ranked{rank}));
    ranking.by_address.insert(std::make_unique<int>());
  }
  ferry::mirror m(ranking, {.device = device});
  test::run(device, m.get(), [] HD(Ranking * r) {
    if (const auto* same = ferry::find(r->by_rank, r->sought)) r->found = 10 * ferry::get(*same)->rank;
    for (const auto& owner : ferry::items(r->by_address)) r->found += ferry::find(r->by_address, owner) == &owner;
  });
  m.pull();
  EXPECT_EQ(ranking.found, 23);
}

}  // namespace lookup
