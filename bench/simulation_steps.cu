// What a simulation does at every step: births and deaths, sparse transfers, transfers beside a kernel, and appends.
#include "agent_shape.cuh"
#include "methods.cuh"

namespace bench {

struct Event {
  word source;
  word value;
};
struct EventLog {
  std::vector<Event> events;
};
inline constexpr unsigned appending_threads = 1 << 20;

}  // namespace bench

FERRY_DESCRIBE(bench::EventLog, (events, nested().capacity(bench::appending_threads)));

namespace bench {
namespace {

/// `step(m, shape)` changes the agents and returns the seconds that it took to push them.
template <class Step>
void add_agent_step(const std::string& method, Step step) {
  add("agents/" + method, [=] {
    agent_shape& shape = fixture<agent_shape>("agents");
    World& world = shape.world();
    ferry::mirror m(world, {.stream = stream()});
    wait();
    const double seconds = median_of([&] { return step(m, shape); });
    verify_on_device(shape, m.translate(&world.agents));
    word last = 0;
    check(cudaMemcpy(&last, m.translate(&world.table.back()), sizeof last, cudaMemcpyDeviceToHost));
    verify(last == world.table.back(), "the table is lost");
    return result{seconds};
  });
}

void add_agents() {
  method_adder<agent_shape>("agents")("first", [](agent_shape& shape) { return time_first(shape); });
  add_agent_step("push_one", [](ferry::mirror<World>& m, agent_shape& shape) {
    Agent& agent = shape.root()[shape.any_index()];
    shape.scramble(agent);
    return seconds_for([&] { m.push(agent), wait(); });
  });
  add_agent_step("push_selected", [](ferry::mirror<World>& m, agent_shape& shape) {
    std::vector<std::size_t> chosen(1000);
    for (std::size_t& index : chosen) index = shape.any_index(), shape.scramble(shape.root()[index]);
    return seconds_for([&] { m.push(ferry::select(shape.root(), chosen)), wait(); });
  });
  add_agent_step("push_births", [](ferry::mirror<World>& m, agent_shape& shape) {
    shape.replace_agents(50);
    return seconds_for([&] { m.push(shape.root()), wait(); });
  });
}

/// One array in pageable memory.
class flat_shape {
 public:
  using root_type = std::vector<word>;

  explicit flat_shape(std::size_t size) : bytes(size), words_(size / sizeof(word)) { scramble(); }

  root_type& root() { return words_; }
  [[nodiscard]] std::size_t probes() const { return words_.size(); }
  __host__ __device__ static std::uint64_t probe(const root_type* words, std::size_t index) {
    return (*words)[index] * (2 * index + 1);
  }

  void scramble() {
    const std::uint64_t seed = ++generation_ << 48;
#pragma omp parallel for schedule(static)
    for (std::size_t first = 0; first < words_.size(); first += kib) fill_random(&words_[first], kib, seed + first);
  }

  std::size_t bytes;

 private:
  root_type words_;
  std::uint64_t generation_ = 0;
};

/// Changes that share of the runs of `run_words` words, chosen at random by `seed`.
__global__ void change_runs(flat_shape::root_type* words, std::size_t run_words, unsigned percent, std::uint64_t seed) {
  const std::size_t threads = std::size_t{gridDim.x} * blockDim.x;
  for (std::size_t index = blockIdx.x * blockDim.x + threadIdx.x; index < words->size(); index += threads) {
    if ((mixed(seed + index / run_words) >> 32) % 100 < percent) (*words)[index] += 0x01010101;
  }
}

/// The pull of a flat GiB after a kernel has changed some of it.
double time_pull_of_changes(flat_shape& shape, const ferry::options& settings, std::size_t run_bytes,
                            unsigned percent) {
  ferry::mirror m(shape.root(), settings);
  const std::uint64_t before = host_checksum(shape);
  std::uint64_t round = 0;
  const double seconds = median_of([&] {
    change_runs<<<2048, 256, 0, stream()>>>(m.get(), run_bytes / sizeof(word), percent, ++round << 32);
    check(cudaGetLastError()), wait();
    return seconds_for([&] { m.pull(); });
  });
  verify(host_checksum(shape) != before, "nothing came back");
  verify_on_device(shape, m.get());
  return seconds;
}

void add_tracked_pulls() {
  const auto method = method_adder<flat_shape>("tracked", gib);
  const auto add_pull = [&](const std::string& name, bool tracks, std::size_t run_bytes, unsigned percent) {
    method(name, [=](flat_shape& shape) {
      return time_pull_of_changes(shape, {.stream = stream(), .track_changes = tracks}, run_bytes, percent);
    });
  };
  method("link_down", [](flat_shape& shape) { return time_copy(pinned_buffer(), device_buffer(), shape.bytes); });
  for (const std::size_t run_bytes : {std::size_t{64}, 4 * kib}) {
    for (const unsigned percent : {1, 10}) {
      add_pull("pull_" + std::to_string(percent) + "pct_" + size_name(run_bytes), true, run_bytes, percent);
    }
  }
  add_pull("pull_all", true, 64, 100);
  add_pull("untracked", false, 64, 100);
}

__device__ std::uint64_t nanoseconds_now() {
  std::uint64_t now = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

__global__ void stay_busy(std::uint64_t nanoseconds) {
  const std::uint64_t start = nanoseconds_now();
  while (nanoseconds_now() - start < nanoseconds) continue;
}

enum class direction { push, pull };

/// A transfer of 512 MiB, and a kernel that fills the GPU for as long as that takes.
class overlap {
 public:
  explicit overlap(direction way) : way_(way), mirror_(shape_.root(), {.stream = stream()}) {
    cudaDeviceProp gpu{};
    check(cudaGetDeviceProperties(&gpu, 0));
    check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks_, stay_busy, threads, 0));
    blocks_ *= gpu.multiProcessorCount;
    blocking_seconds = verified(
        [&] { return seconds_for([&] { way_ == direction::push ? mirror_.push() : mirror_.pull(), wait(); }); });
  }

  double kernel_seconds() {
    return median_time([&] { launch_kernel(); });
  }
  double start_seconds() {
    return verified([&] { return run_both().start; });
  }
  double both_seconds() {
    return verified([&] { return run_both().both; });
  }

  double blocking_seconds = 0;

 private:
  static constexpr int threads = 256;

  struct times {
    double start;
    double both;
  };

  void launch_kernel() {
    stay_busy<<<blocks_, threads, 0, stream()>>>(static_cast<std::uint64_t>(blocking_seconds * 1e9));
    check(cudaGetLastError());
  }

  times run_both() {
    const auto before = std::chrono::steady_clock::now();
    ferry::transfer moving = way_ == direction::push ? mirror_.start_push() : mirror_.start_pull();
    const double start = std::chrono::duration<double>(std::chrono::steady_clock::now() - before).count();
    return {start, start + seconds_for([&] { launch_kernel(), moving.wait(), wait(); })};
  }

  /// The median of `run`, which must make the two sides agree again. A run is long even if what it times is short, so
  /// the number of runs is fixed.
  double verified(const std::function<double()>& run) {
    const std::uint64_t on_device = device_checksum<flat_shape>(mirror_.get(), shape_.probes());
    shape_.scramble();
    const std::uint64_t expected = way_ == direction::push ? host_checksum(shape_) : on_device;
    run();
    std::vector<double> seconds(11);
    std::ranges::generate(seconds, run);
    std::ranges::sort(seconds);
    verify(host_checksum(shape_) == expected, "the host's data is wrong");
    verify_on_device(shape_, mirror_.get());
    return seconds[seconds.size() / 2];
  }

  direction way_;
  flat_shape shape_{512 * mib};
  ferry::mirror<flat_shape::root_type> mirror_;
  int blocks_ = 0;
};

void add_overlap(const std::string& name, direction way) {
  const auto method = [&](const std::string& what, auto measure) {
    add(name + "/" + what, [=] { return result{std::invoke(measure, fixture<overlap>(name, way))}; });
  };
  method("blocking", &overlap::blocking_seconds);
  method("kernel", &overlap::kernel_seconds);
  method("start", &overlap::start_seconds);
  method("both", &overlap::both_seconds);
}

__device__ Event own_event() {
  const word thread = blockIdx.x * blockDim.x + threadIdx.x;
  return {thread, ~thread};
}

__global__ void append_by_ferry(EventLog* log) { ferry::push_back(log->events, own_event()); }
__global__ void clear_log(EventLog* log) { ferry::shrink(log->events, 0); }

__global__ void append_by_hand(Event* events, unsigned* size, unsigned room) {
  const unsigned place = atomicAdd(size, 1);
  if (place < room) events[place] = own_event();
}

void verify_events(const std::vector<Event>& events) {
  verify(events.size() == appending_threads, "an append was lost");
  std::vector<char> seen(appending_threads);
  for (const Event& event : events) {
    verify(event.source < appending_threads && event.value == ~event.source && seen[event.source]++ == 0,
           "an event is wrong");
  }
}

/// The GPU's own time for a kernel in which each thread appends one event.
void add_appends() {
  add("append/by_hand", [] {
    auto* events = reinterpret_cast<Event*>(device_buffer());
    auto* size = reinterpret_cast<unsigned*>(events + appending_threads);
    const double seconds = median_of([&] {
      check(cudaMemsetAsync(size, 0, sizeof *size, stream()));
      return gpu_seconds_for(
          [&] { append_by_hand<<<appending_threads / 256, 256, 0, stream()>>>(events, size, appending_threads); });
    });
    std::vector<Event> appended(appending_threads);
    check(cudaMemcpy(appended.data(), events, appended.size() * sizeof(Event), cudaMemcpyDeviceToHost));
    verify_events(appended);
    return result{seconds};
  });
  add("append/push_back", [] {
    EventLog log;
    ferry::mirror m(log, {.stream = stream()});
    const double seconds = median_of([&] {
      clear_log<<<1, 1, 0, stream()>>>(m.get());
      return gpu_seconds_for([&] { append_by_ferry<<<appending_threads / 256, 256, 0, stream()>>>(m.get()); });
    });
    m.pull();
    verify_events(log.events);
    return result{seconds};
  });
}

}  // namespace

void add_simulation_steps() {
  add_agents();
  add_tracked_pulls();
  add_overlap("beside_push", direction::push);
  add_overlap("beside_pull", direction::pull);
  add_appends();
}

}  // namespace bench
