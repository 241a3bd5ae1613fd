// Makes an archive of a host structure, with the planner that a mirror uses.
#pragma once

#include <ferry/clone.hpp>
#include <ferry/detail/bridge/image.hpp>
#include <ferry/detail/bridge/type_fingerprint.hpp>

#include "archive/format.hpp"
#include "plan/layout.hpp"
#include "plan/plan.hpp"

#include <optional>
#include <string>

namespace ferry::detail {

class archive_writer {
 public:
  /// Plans the archive and writes all of it but the image. Throws what a mirror's constructor would.
  archive_writer(const roots& from, const type_fingerprint& type, const options& settings);

  /// An archive that makes its reader throw.
  archive_writer(errc code, const std::string& path, const std::string& problem);

  /// Copies the structure into the image. It is a step of its own so that readers can get ready meanwhile.
  void fill();

  [[nodiscard]] const archive_trailer& trailer() const noexcept { return trailer_; }
  [[nodiscard]] std::byte* data() const noexcept { return memory_.data(); }

  /// The filled image, as a clone.
  cloned keep() && noexcept;

 private:
  archive_trailer trailer_;
  clone_memory memory_;
  std::optional<layout> layout_;
  std::optional<plan> plan_;
};

}  // namespace ferry::detail
