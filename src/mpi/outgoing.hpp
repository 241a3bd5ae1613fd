// Makes a message of a host structure, with the planner that a mirror uses.
#pragma once

#include "mpi/wire.hpp"
#include "plan/layout.hpp"
#include "plan/plan.hpp"

#include <optional>

namespace ferry::detail {

class outgoing {
 public:
  /// Plans the message and writes all of it but the image. Throws what a mirror's constructor would.
  outgoing(const roots& from, const wire_type& type, const options& settings);

  /// A message that makes its receiver throw.
  outgoing(errc code, const std::string& path, const std::string& problem);

  /// Copies the structure into the image. It is a step of its own so that receivers can get ready meanwhile.
  void fill();

  [[nodiscard]] const envelope& label() const noexcept { return label_; }
  [[nodiscard]] std::byte* data() const noexcept { return memory_.data(); }

  /// The filled image, as a clone.
  cloned keep() && noexcept;

 private:
  envelope label_;
  clone_memory memory_;
  std::optional<layout> layout_;
  std::optional<plan> plan_;
};

}  // namespace ferry::detail
