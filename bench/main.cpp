// ferry_bench [--json=FILE] [--profile] [--unified-memory] [--model=FILE] [--source-dir=DIR] [--benchmark_filter=REGEX]
#include <ferry/device.hpp>

#include "harness.hpp"

#include <benchmark/benchmark.h>

#include <cstdio>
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
  bench::add_flat_arrays();
  bench::add_process_costs();
  benchmark::RunSpecifiedBenchmarks();
  std::printf("%d targets missed\n", bench::print_targets());
  return bench::any_failed() ? 1 : 0;
}
