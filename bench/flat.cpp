// Flat arrays, pageable and pinned, beside plain cudaMemcpy, on few cores and on many.
#include <ferry/ferry.hpp>

#include "harness.hpp"

#include <cstdint>
#include <cstring>
#include <span>
#include <vector>

namespace bench {
namespace {

struct random_words {
  std::vector<std::uint64_t> words = std::vector<std::uint64_t>(gib / sizeof(std::uint64_t));

  random_words() {
    std::uint64_t state = 1;
    for (std::uint64_t& word : words) word = state = state * 6364136223846793005U + 1442695040888963407U;
  }
};

using words = std::span<std::uint64_t>;

/// Changes a word in each page, so that a transfer which skips one is caught.
void mark(words data) {
  for (std::size_t index = 0; index < data.size(); index += 509) ++data[index];
}

std::uint64_t checksum(words data) {
  std::uint64_t sum = 0;
#pragma omp parallel for reduction(+ : sum) if (data.size() > mib)
  for (std::size_t index = 0; index < data.size(); ++index) sum += data[index] * (2 * index + 1);
  return sum;
}

void verify_on_device(words data, const void* on_device) {
  const words copy(reinterpret_cast<std::uint64_t*>(pinned_buffer()), data.size());
  const std::uint64_t expected = checksum(data);
  mark(copy);
  check(cudaMemcpy(copy.data(), on_device, data.size_bytes(), cudaMemcpyDeviceToHost));
  verify(checksum(copy) == expected, "the device's data is not the host's");
}

enum class method { memcpy_up, memcpy_down, first, push_same, pull_same, push, pull };
constexpr const char* method_names[] = {"memcpy_up", "memcpy_down", "first", "push_same", "pull_same", "push", "pull"};

double time_method(words data, method how, int cores) {
  const auto make = [&] { return ferry::mirror(data.data(), ferry::array(data.size()), {.stream = stream()}); };
  const bool down = how == method::memcpy_down || how == method::pull_same || how == method::pull;
  ferry::mirror<std::uint64_t> m = make();
  wait();
  const std::uint64_t sent = down ? checksum(data) : 0;
  mark(data);
  const auto once = [&] {
    if (how == method::first) m = {}, wait();
    return seconds_for([&] {
      switch (how) {
        case method::memcpy_up:
          check(cudaMemcpy(m.get(), data.data(), data.size_bytes(), cudaMemcpyHostToDevice));
          break;
        case method::memcpy_down:
          check(cudaMemcpy(data.data(), m.get(), data.size_bytes(), cudaMemcpyDeviceToHost));
          break;
        case method::first: m = make(); break;
        case method::push_same: m.push(ferry::same_shape); break;
        case method::pull_same: m.pull(ferry::same_shape); break;
        case method::push: m.push(); break;
        case method::pull: m.pull(); break;
      }
      // A pageable cudaMemcpy returns before its data has arrived, as a push does.
      if (!down) check(cudaStreamSynchronize(how == method::memcpy_up ? nullptr : stream()));
    });
  };
  const double seconds = on_cores(cores, [&] { return median_of(once); });
  down ? verify(checksum(data) == sent, "the data did not come back") : verify_on_device(data, m.get());
  return seconds;
}

void add_flat(const std::string& name, std::size_t bytes, bool pinned, int cores,
              std::initializer_list<method> methods) {
  for (const method how : methods) {
    add(name + "/" + method_names[static_cast<int>(how)], [=] {
      words data = words(fixture<random_words>("flat").words).first(bytes / sizeof(std::uint64_t));
      if (pinned) data = {static_cast<std::uint64_t*>(std::memcpy(pinned_buffer(), data.data(), bytes)), data.size()};
      return result{time_method(data, how, cores), static_cast<double>(bytes)};
    });
  }
}

}  // namespace

void add_flat_arrays() {
  using enum method;
  // From pinned memory, cudaMemcpy is the link.
  add_flat("pinned_1GiB", gib, true, all_cores, {memcpy_up, memcpy_down, first, push_same, pull_same, push, pull});
  add_flat("flat_1GiB", gib, false, all_cores, {memcpy_up, memcpy_down, first, push_same, pull_same, push, pull});
  add_flat("cores4_1GiB", gib, false, 4, {push, pull});
  for (const int cores : {1, 2, 16}) {
    for (std::size_t size = 4 * kib; size <= gib; size *= 4) {
      add_flat("cores" + std::to_string(cores) + "_" + size_name(size), size, false, cores,
               {memcpy_up, memcpy_down, push, pull});
    }
  }
}

}  // namespace bench
