// The baselines that make a call, or a list entry, for each row. They run on the first rows only, and their times are
// scaled to the whole.
#pragma once

#include "shapes.cuh"

#include <algorithm>
#include <vector>

namespace bench {

/// The first rows of a shape, and their counterparts on the device.
class row_sample {
 public:
  row_sample(row_shape& shape, std::size_t most)
      : host_{shape.root().rows, std::min(shape.root().count, most)},
        scale_(static_cast<double>(shape.root().count) / static_cast<double>(host_.count)),
        table_(host_.rows, host_.rows + host_.count) {}

  [[nodiscard]] std::size_t count() const { return host_.count; }
  [[nodiscard]] word* on_host(std::size_t row) const { return host_.rows[row].values; }
  word*& on_device(std::size_t row) { return table_[row].values; }
  [[nodiscard]] std::size_t bytes(std::size_t row) const { return host_.rows[row].size * sizeof(word); }
  [[nodiscard]] std::size_t table_bytes() const { return sizeof(Rows) + count() * sizeof(Row); }
  [[nodiscard]] double scaled(double seconds) const { return seconds * scale_; }

  /// The root and the table go at the start of the device buffer.
  void send_table() const {
    const Rows root{reinterpret_cast<Row*>(device_buffer() + sizeof(Rows)), count()};
    check(cudaMemcpyAsync(device_buffer(), &root, sizeof root, cudaMemcpyHostToDevice, stream()));
    check(cudaMemcpyAsync(root.rows, table_.data(), count() * sizeof(Row), cudaMemcpyHostToDevice, stream()));
  }

  void verify_equal() const {
    const std::size_t probes = count() * probes_per_row;
    verify(device_checksum<row_shape>(device_buffer(), probes) == host_checksum<row_shape>(host_, probes),
           "a row differs");
  }

 private:
  Rows host_;
  double scale_;
  std::vector<Row> table_;
};

/// An allocation and a copy for each row.
class by_hand_rows : public row_sample {
 public:
  explicit by_hand_rows(row_shape& shape, std::size_t most = 10'000) : row_sample(shape, most) {
    upload_seconds = scaled(seconds_for([&] {
      for (std::size_t row = 0; row != count(); ++row) {
        check(cudaMalloc(&on_device(row), bytes(row)));
        check(cudaMemcpyAsync(on_device(row), on_host(row), bytes(row), cudaMemcpyHostToDevice, stream()));
      }
      send_table(), wait();
    }));
    verify_equal();
  }
  by_hand_rows(const by_hand_rows&) = delete;
  ~by_hand_rows() {
    for (std::size_t row = 0; row != count(); ++row) cudaFree(on_device(row));
  }

  double download_seconds() {
    const double seconds = seconds_for([&] {
      for (std::size_t row = 0; row != count(); ++row) {
        check(cudaMemcpyAsync(on_host(row), on_device(row), bytes(row), cudaMemcpyDeviceToHost, stream()));
      }
      wait();
    });
    verify_equal();
    return scaled(seconds);
  }

  double upload_seconds = 0;
};

#if CUDART_VERSION >= 13000
/// One allocation, made beforehand, and one call of cudaMemcpyBatchAsync.
inline double time_batch(row_shape& shape, bool down) {
  row_sample sample(shape, 10'000);
  std::vector<void*> host(sample.count());
  std::vector<void*> device(sample.count());
  std::vector<std::size_t> sizes(sample.count());
  const auto copy = [&](bool to_host) {
    std::byte* next = device_buffer() + sample.table_bytes();
    for (std::size_t row = 0; row != sample.count(); next += sizes[row++]) {
      host[row] = sample.on_host(row);
      device[row] = sample.on_device(row) = reinterpret_cast<word*>(next);
      sizes[row] = sample.bytes(row);
    }
    cudaMemcpyAttributes any_order{};
    any_order.srcAccessOrder = cudaMemcpySrcAccessOrderAny;
    std::size_t from_first = 0;
    check(cudaMemcpyBatchAsync((to_host ? host : device).data(), (to_host ? device : host).data(), sizes.data(),
                               sizes.size(), &any_order, &from_first, 1, stream()));
    if (!to_host) sample.send_table();
  };
  if (down) copy(false), wait(), shape.scramble();
  const double seconds = median_time([&] { copy(down); });
  sample.verify_equal();
  return sample.scaled(seconds);
}
#endif

/// The rows live in one managed allocation. The time is that of prefetching it after the host has written it.
inline double time_unified_memory(row_shape& shape) {
  void* managed = nullptr;
  check(cudaMallocManaged(&managed, shape.bytes));
  auto* bytes = static_cast<std::byte*>(managed);
  const double seconds = median_of([&] {
    shape.flatten(bytes, bytes);
    return seconds_for([&] {
#if CUDART_VERSION >= 13000
      check(cudaMemPrefetchAsync(managed, shape.bytes, {cudaMemLocationTypeDevice, 0}, 0, stream()));
#else
      check(cudaMemPrefetchAsync(managed, shape.bytes, 0, stream()));
#endif
      wait();
    });
  });
  verify_on_device(shape, managed);
  check(cudaFree(managed));
  return seconds;
}

}  // namespace bench
