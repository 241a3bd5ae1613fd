// What must hold for every container.
#pragma once

#include "containers/every_container.hpp"
#include "support/distant_device.hpp"
#include "support/tiny_limits.hpp"

namespace every {

constexpr int sizes[] = {0, 1, 2, 700};

inline void change_on_device(ferry::device device, All* on_device) {
  test::run(device, on_device, [] HD(All * all) { all->results[0] = visit_all(*all); });
}

inline void change_on_host(All& all) { all.results[0] = visit_all(all); }

inline void flip_bit(ferry::device device, const void* on_device) {
  test::run(device, static_cast<char*>(const_cast<void*>(on_device)), [] HD(char* byte) { *byte ^= 8; });
}

DEVICE_TEST(Adapters, MakeTheRoundTrip) {
  for (const int size : sizes) {
    const test::tiny_limits limits;
    const auto all = make(size), expected = make(size);
    change_on_host(*expected);
    ferry::mirror m(*all, {.device = device});
    change_on_host(*all);  // a pointer that was left aimed at the host would see this
    change_on_device(device, m.get());
    m.pull();
    EXPECT_EQ(differences(*all, *expected), "") << size;
    // The host's containers still work, and own their memory.
    fill(*all, size, size + 50);
    fill(*expected, size, size + 50);
    EXPECT_EQ(differences(*all, *expected), "") << size;
  }
}

TEST(Adapters, ItemsAreInTheHostsOrder) {
  const auto all = make(700);
  for_each_container(std::as_const(*all), [](const char* name, const auto& container) {
    if constexpr (requires { &*container.begin(); }) {
      const auto items = ferry::items(container);
      auto item = items.begin();
      std::size_t matches = 0;
      for (const auto& element : container) matches += &*item++ == &element;
      EXPECT_TRUE(item == items.end() && matches == 700 && items.size() == 700 && !items.empty()) << name;
    }
  });
  static_assert(std::forward_iterator<decltype(ferry::items(all->map).begin())>);
}

inline void erase_some(All& all) {
  all.vector.pop_back();
  all.bits.pop_back();
  all.list.pop_back();
  all.list.reverse();
  all.forward_list.pop_front();
  all.deque.erase(all.deque.begin(), all.deque.begin() + 150);
  all.deque_of_rows.erase(all.deque_of_rows.begin(), all.deque_of_rows.begin() + 30);
  all.deque_of_rows.pop_back();
  all.queue.pop();
  for (int n = 0; n < 200; n += 3) {
    all.map.erase(text_for(n));
    all.multimap.erase(n);
    all.set.erase(n);
    all.table.erase(text_for(n));
    all.multitable.erase(n);
    all.hashed_set.erase(n);
  }
}

DEVICE_TEST(Adapters, TheHostMayEraseInsertAndRehash) {
  const auto all = make(300), expected = make(300);
  ferry::mirror m(*all, {.device = device});
  const auto check = [&] {
    change_on_device(device, m.get());
    change_on_host(*expected);
    m.pull();
    EXPECT_EQ(differences(*all, *expected), "");
  };
  erase_some(*all);
  erase_some(*expected);
  EXPECT_FERRY_CODE(shape_changed, m.pull());
  m.push();
  check();
  for (All* each : {all.get(), expected.get()}) {
    fill(*each, 300, 900);
    each->table.rehash(5000);
  }
  m.rebuild();
  check();
}

DEVICE_TEST(Adapters, EachTravelsAsAPart) {
  const auto all = make(100), expected = make(100);
  ferry::mirror m(*all, {.device = device});
  change_on_host(*all);
  for_each_container(*all, [&](const char*, auto& container) { m.push(container); });
  change_on_device(device, m.get());
  m.pull(all->results);
  change_on_host(*expected);
  const std::string one_value = expected->map.at("1x").front();
  change_on_host(*expected);

  m.pull(all->map.at("2xx"));
  EXPECT_EQ(all->map.at("2xx"), expected->map.at("2xx"));
  EXPECT_EQ(all->map.at("1x").front(), one_value);
  for_each_container(*all, [&](const char*, auto& container) { m.pull(container); });
  EXPECT_EQ(differences(*all, *expected), "");
}

DEVICE_TEST(Adapters, AreFetchedAndAudited) {
  for (const int size : sizes) {
    const auto all = make(size);
    const ferry::mirror m(*all, {.device = device});
    change_on_device(device, m.get());
    change_on_host(*all);
    EXPECT_TRUE(ferry::audit(m.get(), {.device = device}).empty()) << size;
    EXPECT_EQ(differences(*all, *ferry::fetch(m.get(), {.device = device})), "") << size;
  }
}

TEST(Adapters, AreFetchedFromMemoryThatTheHostCannotRead) {
  for (const int size : sizes) {
    const test::tiny_limits limits;
    test::distant_device distant;
    const auto all = make(size);
    const ferry::mirror m(*all, {.device = ferry::host});
    EXPECT_TRUE(ferry::audit(m.get(), {.device = ferry::host}).empty()) << size;
    EXPECT_EQ(differences(*all, *ferry::fetch(m.get(), {.device = ferry::host})), "") << size;

    // Copied as bytes, each container that points anywhere is one finding.
    void* const shallow = distant.allocate(sizeof(All));
    distant.write(shallow, all.get(), sizeof(All));
    std::set<std::string> paths;
    for (const ferry::finding& found : ferry::audit(static_cast<All*>(shallow), {.device = ferry::host}))
      EXPECT_TRUE(found.code == ferry::errc::host_pointer && paths.insert(found.path).second) << found.message;
    EXPECT_TRUE(paths.contains("every::All.list") && paths.contains("every::All.map")) << size;
    EXPECT_EQ(paths.contains("every::All.valarray"), size != 0);
  }
}

DEVICE_TEST(Adapters, ConstOnesAndThoseThatGoInDoNotComeBack) {
  const auto all = make(100), before = make(100);
  ferry::mirror constant(std::as_const(*all), {.device = device});
  ferry::mirror sent(all.get(), ferry::one().in(), {.device = device});
  change_on_device(device, const_cast<All*>(constant.get()));
  change_on_device(device, sent.get());
  sent.pull();
  constant.pull();
  // What a const shared_ptr points to is not const.
  for (auto& entry : before->table) *entry.second ^= 1;
  EXPECT_EQ(differences(*all, *before), "");
}

DEVICE_TEST(Adapters, NoChangeToTheirOwnWordsReachesTheHost) {
  for (const int size : {0, 60}) {
    const auto all = make(size), before = make(size);
    ferry::mirror m(*all, {.device = device});
    const auto try_each_word = [&](const std::string& name, const void* first, std::size_t bytes) {
      int refusals = 0;
      for (std::size_t at = 0; at != bytes; at += 8) {
        const auto* word = static_cast<const char*>(first) + at;
        const std::string old(word, 8);
        flip_bit(device, m.translate(word));
        const std::optional<ferry::error> failure = test::error_of([&] { m.pull(); });
        if (failure) {
          ++refusals;
          EXPECT_EQ(failure->code(), ferry::errc::shape_changed) << failure->what();
          EXPECT_TRUE(failure->path().starts_with("every::All." + name)) << failure->what();
        }
        flip_bit(device, m.translate(word));
        if (std::string(word, 8) != old) return ADD_FAILURE() << name << " changed at " << at;
      }
      EXPECT_NE(refusals, 0) << name;
    };
    for_each_container(*all, [&](const char* name, auto& container) {
      // The state of a comparison or a hash is data, and an empty comparison still takes a word.
      constexpr bool is_hashed = requires { container.bucket_count(); };
      const std::size_t data = std::string(name) == "multimap"                                              ? 16
                               : requires { container.key_comp(); } || (is_hashed && sizeof container > 56) ? 8
                                                                                                            : 0;
      try_each_word(name, reinterpret_cast<const char*>(&container) + data, sizeof container - data);
    });
    if (size == 0) continue;
    const auto before_value = [](const auto& value, int words) {
      return reinterpret_cast<const long*>(&value) - words;
    };
    try_each_word("list", before_value(*++all->list.begin(), 2), 16);
    try_each_word("forward_list", before_value(all->forward_list.front(), 1), 8);
    try_each_word("set", before_value(*all->set.find(8), 4), 40);
    try_each_word("hashed_set", before_value(*all->hashed_set.find(8), 1), 16);
    EXPECT_EQ(differences(*all, *before), "");
  }
}

DEVICE_TEST(Adapters, AMillionEntriesCostNoStack) {
  All all;
  all.list.resize(1000000);
  for (int n = 0; n != 1000000; ++n) all.set.insert(all.set.end(), n);
  ferry::mirror m(all, {.device = device});
  test::run(device, m.get(), [] HD(All * a) { a->results[0] = *ferry::find(a->set, 999999); });
  m.pull();
  EXPECT_EQ(all.results[0], 999999);
}

DEVICE_TEST(Adapters, AnAllocatorsAlignmentIsKept) {
  struct Aligning final : std::pmr::memory_resource {
    std::pmr::monotonic_buffer_resource arena;
    void* do_allocate(std::size_t size, std::size_t) override { return arena.allocate(size, 128); }
    void do_deallocate(void*, std::size_t, std::size_t) override {}
    bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }
  } resource;
  std::pmr::memory_resource* const usual = std::pmr::set_default_resource(&resource);
  const auto all = make(100);
  std::pmr::set_default_resource(usual);
  ferry::mirror m(*all, {.device = device});
  const auto keeps = [&](const auto& element) {
    return test::address(m.translate(&element)) % 128 == test::address(&element) % 128;
  };
  EXPECT_TRUE(keeps(all->vector[0]) && keeps(all->vector[22][0]));
  for (const auto& row : all->deque_of_rows) EXPECT_TRUE(keeps(row));
  for (const auto& entry : all->multimap) EXPECT_TRUE(keeps(entry));
  m.pull();
  EXPECT_EQ(all->vector.get_allocator().resource(), &resource);
  EXPECT_EQ(all->multitable.get_allocator().resource(), &resource);
}

}  // namespace every
