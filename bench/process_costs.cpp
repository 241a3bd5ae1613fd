// What only a fresh process can show: the first call, peak memory, and compile time.
#include "harness.hpp"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <vector>

namespace bench {
namespace {

/// Runs a program, with no shell, and returns the start of what it prints.
std::string output_of(std::vector<std::string> command) {
  std::vector<char*> arguments;
  for (std::string& argument : command) arguments.push_back(argument.data());
  arguments.push_back(nullptr);
  std::array<int, 2> ends{};
  verify(pipe(ends.data()) == 0, "no pipe");
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  pid_t child = 0;
  int status = posix_spawnp(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  std::array<char, 64> text{};
  const bool was_read = read(ends[0], text.data(), text.size() - 1) >= 0;
  if (status == 0) waitpid(child, &status, 0);
  close(ends[0]);
  verify(was_read && status == 0, "a child process failed");
  return text.data();
}

double from_child(const std::string& what) { return std::stod(output_of({"/proc/self/exe", "--child=" + what})); }

}  // namespace

void add_process_costs() {
  for (const std::string how : {"first", "by_hand"}) {
    add("cold/" + how, [=] {
      std::array<double, 3> times{};
      std::ranges::generate(times, [&] { return from_child(how); });
      std::ranges::sort(times);
      return result{times[1]};
    });
  }
  for (const std::string shape : {"rows_64B", "rows_1MiB", "tree"}) {
    add("memory/" + shape, [=] { return result{0, from_child(shape)}; });
  }
  for (const std::string file : {"empty", "described", "inferred"}) {
    add("compile/" + file, [=] {
      const std::string& source = options().source_dir;
      return result{median_of([&] {
        return seconds_for([&] {
          output_of({"c++", "-std=c++20", "-O2", "-c", "-o", "/dev/null", "-I" + source + "/include",
                     source + "/bench/compile_time/" + file + ".cpp"});
        });
      })};
    });
  }
}

int run_child(const std::string& what) {
  const bool cold = what == "first" || what == "by_hand";
  std::printf("%.9g\n", cold ? cold_first_seconds(what == "by_hand") : static_cast<double>(peak_growth_of(what)));
  return 0;
}

}  // namespace bench
