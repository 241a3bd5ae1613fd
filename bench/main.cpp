// ferry_bench [--json=FILE] [--benchmark_filter=REGEX] [--seconds=S] [--profile] [--unified-memory] [--model=FILE]
//             [--source-dir=DIR]
//
// Each row is repeated for about S seconds, 0.06 unless given. A longer time gives steadier medians.
#include <ferry/device.hpp>

#include "harness.hpp"

#include <benchmark/benchmark.h>

#include <cstdio>
#include <cstdlib>
#include <vector>

int main(int argc, char** argv) {
  bench::settings& options = bench::options();
  options.source_dir = FERRY_SOURCE_DIR;
  std::vector<std::string> passed_on;
  for (const std::string& argument : std::vector<std::string>(argv, argv + argc)) {
    const std::string value = argument.substr(argument.find('=') + 1);
    if (argument.starts_with("--child=")) return bench::run_child(value);
    if (argument == "--profile") {
      options.profile = true;
    } else if (argument == "--unified-memory") {
      options.unified_memory = true;
    } else if (argument.starts_with("--seconds=")) {
      options.seconds = std::atof(value.c_str());
      if (!(options.seconds > 0 && options.seconds <= 60)) {
        std::fprintf(stderr, "--seconds takes a time above 0 and up to 60, not \"%s\".\n", value.c_str());
        return 2;
      }
    } else if (argument.starts_with("--model=")) {
      options.model = value;
    } else if (argument.starts_with("--source-dir=")) {
      options.source_dir = value;
    } else {
      passed_on.push_back(argument.starts_with("--json=") ? "--benchmark_out=" + value : argument);
    }
  }
  std::vector<char*> arguments;
  for (std::string& argument : passed_on) arguments.push_back(argument.data());
  argc = static_cast<int>(arguments.size());
  benchmark::Initialize(&argc, arguments.data());
  if (benchmark::ReportUnrecognizedArguments(argc, arguments.data())) return 2;
  if (ferry::gpu_count() == 0) {
    std::fprintf(stderr, "The benchmark needs an NVIDIA GPU, and there is none.\n");
    return 77;
  }

  cudaDeviceProp gpu{};
  bench::check(cudaGetDeviceProperties(&gpu, 0));
  benchmark::AddCustomContext("gpu", gpu.name);
  bench::add_small_calls();
  bench::add_structures();
  bench::add_variations();
  bench::add_simulation_steps();
  bench::add_flat_arrays();
  bench::add_process_costs();
  const double seconds = bench::seconds_for([] { benchmark::RunSpecifiedBenchmarks(); });
  std::printf("%d targets missed, in a run of %.0f s\n", bench::print_targets(), seconds);
  return bench::any_failed() ? 1 : 0;
}
