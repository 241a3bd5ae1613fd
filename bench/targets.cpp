// The closing table: each ratio beside its target. A row whose measurements were filtered out is left out.
#include "harness.hpp"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <limits>

namespace bench {
namespace {

constexpr double unknown = std::numeric_limits<double>::quiet_NaN();

double seconds(const std::string& name) { return result_of(name).value_or(result{unknown}).seconds; }
double bytes(const std::string& name) { return result_of(name).value_or(result{0, unknown}).bytes; }

class table {
 public:
  void at_least(const std::string& what, double value, double target, const char* unit) {
    row(what, value, ">=", target, unit, value >= target);
  }
  void at_most(const std::string& what, double value, double target, const char* unit) {
    row(what, value, "<=", target, unit, value <= target);
  }

  /// A figure that has no target.
  static void note(const std::string& what, double value, const char* unit) {
    if (!std::isnan(value)) std::printf("%-62s %9.2f %s\n", what.c_str(), value, unit);
  }

  void within(const std::string& name, const std::string& baseline, double times) {
    at_most(name + " over " + baseline, seconds(name) / seconds(baseline), times, "x");
  }
  void share_of_link(const std::string& name, const std::string& link, double percent) {
    at_least(name + " as a share of the link", 100 * seconds(link) / seconds(name), percent, "%");
  }
  void faster(const std::string& name, const std::string& baseline, double times) {
    at_least(name + " faster than " + baseline, seconds(baseline) / seconds(name), times, "x");
  }

  void return_trip(const std::string& shape, double most) {
    const auto time = [&](const char* method) { return seconds(shape + "/" + method); };
    at_most(shape + "/pull_same over push_same", time("pull_same") / time("push_same"), most, "x");
    at_most(shape + "/push over first + push_same", time("push") / (time("first") + time("push_same")), 1, "x");
    at_most(shape + "/pull over first + pull_same", time("pull") / (time("first") + time("pull_same")), 1, "x");
  }

  [[nodiscard]] int missed() const { return missed_; }

 private:
  void row(const std::string& what, double value, const char* relation, double target, const char* unit, bool met) {
    if (std::isnan(value)) return;
    std::printf("%-62s %9.2f %-3s %s %-7.4g %s\n", what.c_str(), value, unit, relation, target, met ? "met" : "MISSED");
    missed_ += met ? 0 : 1;
  }

  int missed_ = 0;
};

void large_shapes(table& targets) {
  const auto near_link = [&](const std::string& shape, const std::string& link, double first, double again) {
    targets.share_of_link(shape + "/first", link, first);
    targets.share_of_link(shape + "/push_same", link, again);
    targets.return_trip(shape, 1.3);
  };
  near_link("flat_1GiB", "pinned_1GiB/memcpy_up", 85, 85);
  near_link("pinned_1GiB", "pinned_1GiB/memcpy_up", 95, 95);
  for (const std::string kind : {"rows", "vectors"}) {
    near_link(kind + "_1MiB", kind + "_1MiB/link_up", kind == "rows" ? 90 : 80, 85);
    near_link(kind + "_4KiB", kind + "_4KiB/link_up", 78, 75);
    targets.faster(kind + "_64B/first", "rows_64B/flatten_up", kind == "rows" ? 4.5 : 3.5);
    targets.share_of_link(kind + "_64B/push_same", kind + "_64B/link_up", 35);
    targets.return_trip(kind + "_64B", 3);
  }
  for (const std::string shape : {"tree", "list"}) {
    targets.faster(shape + "/first", shape + "/flatten_up", shape == "tree" ? 3 : 0.95);
    targets.faster(shape + "/push_same", shape + "/flatten_up", shape == "tree" ? 4 : 20);
    targets.return_trip(shape, 3);
  }
  targets.within("graph/first", "tree/first", 2);
  targets.within("map/first", "tree/first", 2);
  targets.faster("fetch/tree", "tree/flatten_down", 1);
}

/// `push()` and `pull()` as users call them, against `push(same_shape)`.
void default_calls(table& targets) {
  const auto within_same = [&](const std::string& shape, const char* method, double times) {
    targets.within(shape + "/" + method, shape + "/push_same", times);
  };
  for (const std::string shape : {"rows_64B", "tree"}) within_same(shape, "push", 1.5), within_same(shape, "pull", 2);
  for (const std::string shape : {"fan_out", "assimp"}) within_same(shape, "pull", 2.5);
  for (const char* method : {"push", "pull"}) within_same("list", method, 10);
}

void variations(table& targets) {
  for (const auto& [shape, plain] : {std::pair<std::string, std::string>{"virtual_tree", "tree"},
                                     {"mixed_strings", "long_strings"},
                                     {"relinked_tree", "tree"},
                                     {"grown_tree", "tree"},
                                     {"relinked_rows", "rows_64B"},
                                     {"grown_rows", "rows_64B"}}) {
    for (const std::string method : {"/first", "/push", "/pull", "/push_same", "/pull_same", "/fetch"}) {
      targets.within(shape + method, plain + method, 1.5);
    }
    table::note(shape + "/push_change over " + plain + "/first",
                seconds(shape + "/push_change") / seconds(plain + "/first"), "x");
  }
}

void simulation_steps(table& targets) {
  targets.within("agents/push_births", "agents/first", 1);
  targets.within("agents/push_selected", "agents/push_one", 10);
  for (const std::string runs : {"64B", "4KiB"}) {
    targets.within("tracked/pull_1pct_" + runs, "tracked/link_down", 0.1);
    targets.within("tracked/pull_10pct_" + runs, "tracked/link_down", 0.35);
  }
  targets.within("tracked/pull_all", "tracked/untracked", 1.25);
  for (const std::string name : {"beside_push/", "beside_pull/"}) {
    targets.at_most(name + "start", 1e3 * seconds(name + "start"), 0.1, "ms");
    const double blocking = seconds(name + "blocking");
    const double kernel = seconds(name + "kernel");
    if (std::isnan(blocking + kernel)) continue;
    targets.at_most(name + "both over the longer alone", seconds(name + "both") / std::max(blocking, kernel), 1.15,
                    "x");
  }
  targets.within("append/push_back", "append/by_hand", 2);
}

void four_cores() {
  for (const std::string shape : {"rows_64B", "rows_4KiB", "rows_1MiB", "tree", "fan_out"}) {
    for (const auto& [method, flatten] :
         {std::pair{"/first", "/flatten_up"}, {"/push", "/flatten_up"}, {"/pull", "/flatten_down"}}) {
      const std::string name = shape + method + "_4cores";
      table::note(name + " over all cores", seconds(name) / seconds(shape + method), "x");
      table::note(name + " faster than " + shape + flatten, seconds(shape + flatten) / seconds(name), "x");
    }
  }
  for (const auto& [name, link] : {std::pair<std::string, std::string>{"cores4_1GiB/push", "pinned_1GiB/memcpy_up"},
                                   {"cores4_1GiB/pull", "pinned_1GiB/memcpy_down"}}) {
    table::note(name + " as a share of the link", 100 * seconds(link) / seconds(name), "%");
  }
}

/// The worst size for each number of cores, as a share of the time allowed: cudaMemcpy's, and 10% or 5 µs more.
void flat_sizes(table& targets) {
  for (const int cores : {1, 2, 16}) {
    for (const auto& [method, baseline] : {std::pair{"push", "memcpy_up"}, std::pair{"pull", "memcpy_down"}}) {
      std::pair<double, std::string> worst{0, ""};
      for (std::size_t size = 4 * kib; size <= gib; size *= 4) {
        const std::string name = "cores" + std::to_string(cores) + "_" + size_name(size) + "/";
        const double plain = seconds(name + baseline);
        const double ratio = seconds(name + method) / std::max(1.1 * plain, plain + 5e-6);
        if (ratio > worst.first) worst = {ratio, name + method};
      }
      if (worst.first != 0) targets.at_most(worst.second + " over cudaMemcpy's allowance (worst)", worst.first, 1, "x");
    }
  }
}

void other_costs(table& targets) {
  targets.faster("tiny/first", "tiny/by_hand_alone", 5);
  targets.at_most("a first mirror in a fresh process", 1e3 * seconds("cold/first"), 2, "ms");
  targets.at_most("a launch over <<<>>>", 1e6 * (seconds("launch/checked") - seconds("launch/chevrons")), 1, "us");
  targets.at_most("compiling a description", seconds("compile/described") - seconds("compile/empty"), 1.5, "s");
  targets.at_most("compiling ten inferred aggregates", seconds("compile/inferred") - seconds("compile/empty"), 2, "s");
  targets.faster("fetch/tree", "fetch/by_hand", 50);
  targets.at_most("ten times the rows", seconds("rows_64B/first") / seconds("tenth_64B/first"), 12, "x");
  for (const std::string method : {"/push_part", "/pull_part"}) {
    targets.at_most("rows_64B" + method + " over that of 1,000 rows",
                    seconds("rows_64B" + method) / seconds("few_rows" + method), 2, "x");
  }
  for (const std::string shape : {"kernel_64B", "kernel_4KiB"}) {
    targets.at_most(shape + " on the image over by hand", seconds(shape + "/on_image") / seconds(shape + "/on_by_hand"),
                    1, "x");
  }
  // 64 MiB, 96 bytes for each block and each pointer, and one copy of the objects with pointers.
  const auto memory = [&](const std::string& shape, double blocks_and_pointers, double object_bytes) {
    const double used = bytes("memory/" + shape);
    targets.at_most("host memory for " + shape, used / mib, 64 + (96 * blocks_and_pointers + object_bytes) / mib,
                    "MiB");
  };
  memory("rows_64B", 2e6, 16e6);
  memory("rows_1MiB", 2e3, 16e3);
  targets.at_most("host memory for a node of the tree", bytes("memory/tree") / 1e6, 96, "B");
}

}  // namespace

int print_targets() {
  std::printf("\n%-62s %13s %s\n", "target", "measured", "wanted");
  table targets;
  large_shapes(targets);
  default_calls(targets);
  variations(targets);
  simulation_steps(targets);
  flat_sizes(targets);
  other_costs(targets);
  four_cores();
  return targets.missed();
}

}  // namespace bench
