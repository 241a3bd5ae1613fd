// Runs a mirror's started transfers, one after another, on a thread that it makes when first needed.
#pragma once

#include <ferry/transfer.hpp>

#include <atomic>
#include <functional>
#include <memory>

namespace ferry::detail {

/// Its members are for the thread that uses the mirror.
class transfer_queue {
 public:
  struct shared_state;

  transfer_queue() = default;
  transfer_queue(const transfer_queue&) = delete;
  transfer_queue& operator=(const transfer_queue&) = delete;
  /// Waits for all.
  ~transfer_queue();

  /// If there is no thread to be had, the work is done before this returns.
  transfer start(std::function<void()> work, bool is_whole);

  [[nodiscard]] bool is_idle() const noexcept;
  void wait_for_all() const noexcept;
  /// Waits for those that cover the whole structure.
  void wait_for_whole() const noexcept;
  /// Throws the first error of a transfer that was destroyed without `wait`, and forgets it.
  void throw_left_error() const;

 private:
  std::shared_ptr<shared_state> state_;
};

}  // namespace ferry::detail
