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

bool agrees(ferry::device device, const Operation& operation) try {
  Data expected;
  operation.on_host(&expected);
  const Data found = result_on(device, operation);
  if (found.answer == expected.answer && static_cast<const Values&>(found) == expected) return true;
  std::printf("%s differs: it gave %ld, and %ld on the host\n", operation.name, found.answer, expected.answer);
  return false;
} catch (const ferry::error& error) {
  std::printf("%s failed: %s\n", operation.name, error.what());
  return false;
}

int compare_all(ferry::device device) {
  int compared = 0;
  int right = 0;
  for (const Operation& operation : table) {
    if (operation.message != nullptr) continue;
    ++compared;
    right += agrees(device, operation);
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

/// A fault ends a process's use of the GPU, so each operation gets a process of its own.
int stop_all() {
  std::vector<std::pair<Operation, std::FILE*>> children;
  for (const Operation& operation : table) {
    if (operation.message == nullptr) continue;
    const std::string command = "/proc/" + std::to_string(getpid()) + "/exe stop " + operation.name;
    children.emplace_back(operation, popen(command.c_str(), "r"));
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
  if (mode == "host") return compare_all(ferry::host);
  if (ferry::gpu_count() == 0) return skipped;
  if (mode == "stop" && argc > 2) return stop_one(argv[2]);
  return mode == "stops" ? stop_all() : compare_all(ferry::gpu(0));
}
