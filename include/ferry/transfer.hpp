#pragma once

#include <utility>

namespace ferry {
namespace detail {

class started_transfer;

}  // namespace detail

/// A push or a pull that runs beside the caller and its kernels. Until `wait()` returns, neither side may touch what
/// it moves. It may outlive its mirror.
class [[nodiscard]] transfer {
 public:
  /// One that has ended.
  transfer() noexcept = default;
  /// Takes ownership.
  explicit transfer(detail::started_transfer* started) noexcept : started_(started) {}
  transfer(transfer&& other) noexcept : started_(std::exchange(other.started_, nullptr)) {}
  /// Ends the old one as the destructor does. It returns nothing, since nvcc would warn that the result is discarded.
  // NOLINTNEXTLINE(misc-unconventional-assign-operator)
  void operator=(transfer other) noexcept { std::swap(started_, other.started_); }
  /// Waits, and leaves an error for the mirror's next call to throw. If there is none, it is printed on stderr.
  ~transfer();

  /// Whether `wait()` would return, or throw, at once.
  [[nodiscard]] bool ready() const noexcept;

  /// Afterwards the host, and later work on any stream, see the data. Throws what the blocking call would, once.
  void wait();

 private:
  detail::started_transfer* started_ = nullptr;
};

}  // namespace ferry
