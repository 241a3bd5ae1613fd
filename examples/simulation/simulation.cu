// simulation [--host] [--agents=N] [--long]
//
// Runs the world of world.hpp, which changes shape at every step, and checks it against the same steps on the CPU. With
// --long it runs 10,000 steps, and compares the time and the memory of the first thousand with those of the last.
#include <ferry/ferry.hpp>

#include "either_device.hpp"
#include "measures.hpp"
#include "world.hpp"

#include <charconv>
#include <cstdio>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

// The agents and their vectors need no entry. These three say only what ferry could not know.
FERRY_DESCRIBE(grazing::World, (events, nested().capacity(self.most_agents)),  // kernels append to it
               (grass, nested().in()),                                         // it never comes back
               (snapshots, nested().out()));                                   // they are never sent

namespace grazing {

HOST_DEVICE void advance_agent(std::size_t index, World* world, std::uint32_t step) {
  if (const auto event = live(*world, static_cast<std::uint32_t>(index), step)) ferry::push_back(world->events, *event);
}

namespace {

/// Stands for what a real program would do with a snapshot, such as drawing it.
std::uint64_t digest_of(std::span<const Place> snapshot) {
  std::uint64_t digest = 0;
  for (const Place place : snapshot) digest = digest * 31 + std::uint64_t{place.y} * side + place.x;
  return digest;
}

void wait_for_kernel([[maybe_unused]] const ferry::mirror<World>& m) {
#ifdef __CUDACC__
  if (!m.device().is_host()) ferry::sync(m.stream());
#endif
}

/// Returns the digest of the snapshot that the step before this one made.
std::uint64_t step_on_device(World& world, ferry::mirror<World>& m, std::uint32_t step, StepRecord& record) {
  Stopwatch watch;
  std::vector<Place>& last_snapshot = world.snapshots[(step + 1) % 2];
  ferry::transfer coming = m.start_pull(last_snapshot);
  example::for_each<advance_agent>(m.device(), world.agents.size(), m.get(), step);
  record.milliseconds[launching] = watch.lap();

  coming.wait();
  const std::uint64_t digest = digest_of(last_snapshot);
  record.milliseconds[output] = watch.lap();

  wait_for_kernel(m);  // pull would wait too; this only keeps the two times apart
  record.milliseconds[waiting] = watch.lap();

  m.pull(ferry::parts(world.agents, world.events));
  record.milliseconds[pulling] = watch.lap();

  handle_events(world);
  record.milliseconds[births_and_deaths] = watch.lap();

  m.push(ferry::parts(world.agents, world.events));
  record.milliseconds[pushing] = watch.lap();
  return digest;
}

std::uint64_t step_on_cpu(World& world, std::uint32_t step) {
  for (std::uint32_t index = 0; index != world.agents.size(); ++index) {
    if (const auto event = live(world, index, step)) world.events.push_back(*event);
  }
  handle_events(world);
  return digest_of(world.snapshots[(step + 1) % 2]);
}

struct Settings {
  ferry::device device = example::best_device();
  std::uint32_t agents = 200'000;
  bool is_long = false;
};

std::optional<Settings> parse(std::span<char*> arguments) {
  Settings settings;
  for (const std::string_view argument : arguments) {
    if (argument == "--host") {
      settings.device = ferry::host;
    } else if (argument == "--long") {
      settings.is_long = true;
    } else if (constexpr std::string_view prefix = "--agents="; argument.starts_with(prefix)) {
      const char* const end = argument.data() + argument.size();
      const auto [stop, failure] = std::from_chars(argument.data() + prefix.size(), end, settings.agents);
      if (failure != std::errc{} || stop != end || settings.agents == 0 || settings.agents > 100'000'000) return {};
    } else {
      return {};
    }
  }
  return settings;
}

bool run(const Settings& settings) {
  World world = make_world(settings.agents);
  World expected = world;
  ferry::mirror m(world, {.device = settings.device});

  std::vector<StepRecord> records(settings.is_long ? 10'000 : 50);
  bool same = true;
  for (std::uint32_t step = 0; step != records.size(); ++step) {
    StepRecord& record = records[step];
    same &= step_on_device(world, m, step, record) == step_on_cpu(expected, step);
    record.live_bytes = live_bytes(world);
    record.device_bytes = static_cast<double>(m.stats().bytes - world.grass.size());
    record.host_bytes = resident_bytes();
  }
  m.pull(world.snapshots);  // a whole pull would overwrite next_id, which only the host keeps up to date
  same &= world.agents == expected.agents && world.snapshots == expected.snapshots;

  std::printf("Ran %zu steps on %s: %u births, %zu deaths, %zu agents left.\nThe result %s the CPU's.\n",
              records.size(), settings.device.is_host() ? "the host device" : example::name_of(settings.device).c_str(),
              world.next_id - settings.agents, world.next_id - world.agents.size(), world.agents.size(),
              same ? "equals" : "DIFFERS FROM");
  print_phases(records);
  if (settings.is_long) {
    print_steadiness("First 1,000 steps", std::span(records).first(1000));
    print_steadiness("Last 1,000 steps ", std::span(records).last(1000));
    print_steadiness("All steps        ", records);
  }
  return same;
}

}  // namespace
}  // namespace grazing

int main(int argc, char** argv) try {
  const auto settings = grazing::parse({argv + 1, argv + argc});
  if (!settings) {
    std::fprintf(stderr, "usage: simulation [--host] [--agents=N] [--long], where N is from 1 to 100000000\n");
    return 2;
  }
  return grazing::run(*settings) ? 0 : 1;
} catch (const std::exception& failure) {
  std::fprintf(stderr, "%s\n", failure.what());
  return 1;
}
