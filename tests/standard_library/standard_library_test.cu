// Runs the table of standard operations. It uses no test framework, so that tests/packaging can build it by hand.
//
//   standard_library_tests host   compares the host device with the host, which checks the table itself
//   standard_library_tests gpu    compares kernels with the host
//   standard_library_tests stops  checks that each operation which must stop a kernel does, with its message
#include <unistd.h>

#include <cstdio>
#include <string>
#include <string_view>

#include "algorithms.cuh"
#include "containers.cuh"
#include "non_literal.cuh"
#include "stops.cuh"

namespace {

constexpr int skipped = 77;

/// Runs this program again. A kernel's fault ends a process's use of the GPU.
std::FILE* start_child(const std::string& arguments, const char* pipe_mode) {
  return popen(("/proc/" + std::to_string(getpid()) + "/exe " + arguments).c_str(), pipe_mode);
}

Data result_on(ferry::device device, const Operation& operation) {
  Data data;
  ferry::mirror mirror(data, {.device = device});
  if (device.is_host()) {
    operation.on_host(mirror.get());
  } else {
    operation.kernel<<<1, 1>>>(mirror.get());
  }
  mirror.pull();
  return data;
}

/// Compares the operations from `first` on. Returns 0 if all agree.
int compare_from(std::size_t first, ferry::device device) {
  int compared = 0;
  int right = 0;
  for (std::size_t index = first; index != table.size(); ++index) {
    const Operation& operation = table[index];
    if (operation.message != nullptr) continue;
    ++compared;
    Data expected;
    operation.on_host(&expected);
    try {
      const Data found = result_on(device, operation);
      const bool agrees = found.answer == expected.answer && static_cast<const Values&>(found) == expected;
      if (!agrees)
        std::printf("%s differs: it gave %ld, and the host %ld\n", operation.name, found.answer, expected.answer);
      right += agrees;
    } catch (const ferry::error& error) {
      std::printf("%s failed: %s\n", operation.name, error.what());
      if (error.code() != ferry::errc::cuda) continue;
      pclose(start_child("gpu " + std::to_string(index + 1), "w"));
      break;
    }
  }
  std::printf("%d of %d operations agree with the host\n", right, compared);
  return right == compared ? 0 : 1;
}

/// Succeeds if the kernel faults.
int stop_one(std::string_view name) try {
  result_on(ferry::gpu(0), *std::ranges::find(table, name, &Operation::name));
  return 1;
} catch (const ferry::error& error) {
  return error.code() == ferry::errc::cuda ? 0 : 1;
}

int stop_all() {
  std::vector<std::pair<Operation, std::FILE*>> children;
  for (const Operation& operation : table) {
    if (operation.message == nullptr) continue;
    children.emplace_back(operation, start_child(std::string("stop ") + operation.name, "r"));
  }
  std::size_t right = 0;
  for (const auto& [operation, child] : children) {
    std::string output(1024, '\0');
    output.resize(std::fread(output.data(), 1, output.size(), child));
    if (pclose(child) == 0 && output.starts_with(std::string("ferry: a kernel ") + operation.message)) {
      ++right;
    } else {
      std::printf("%s did not stop with its message. It printed: %s\n", operation.name, output.c_str());
    }
  }
  std::printf("%zu of %zu operations stop the kernel\n", right, children.size());
  return right == children.size() ? 0 : 1;
}

}  // namespace

int main(int argc, char** argv) {
  const std::string_view mode = argc > 1 ? argv[1] : "gpu";
  if (mode == "host") return compare_from(0, ferry::host);
  if (ferry::gpu_count() == 0) return skipped;
  if (mode == "stop" && argc > 2) return stop_one(argv[2]);
  return mode == "stops" ? stop_all() : compare_from(argc > 2 ? std::stoul(argv[2]) : 0, ferry::gpu(0));
}
