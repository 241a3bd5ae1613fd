// What two processes must agree on before one reads a structure that the other wrote: the layout of every type that the
// root can reach. Each class has a digest of its own, in which other classes appear by name, so types may be recursive.
#pragma once

#include <ferry/detail/bridge/library_mode.hpp>

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ferry::detail {

/// Collects the facts about one type.
class FERRY_DETAIL_HOLDS_CONTAINERS FERRY_DETAIL_HOLDS_STRINGS layout_notes {
 public:
  using writer = void (*)(layout_notes&);

  /// For messages to people. It is no part of the digest.
  void set_name_once(std::string_view name);
  void add(std::uint64_t number) noexcept;
  void add(std::string_view text) noexcept;
  /// Leaves out a template's arguments and the place of an unnamed class, which files spell differently.
  void add_class_name(std::string_view name);
  /// Another type that belongs in the fingerprint. The order of these calls makes no difference.
  void reach(writer other) { reached_.push_back(other); }

 private:
  friend class type_fingerprint;

  std::string name_;
  std::uint64_t digest_ = 0;
  std::vector<writer> reached_;
};

class type_fingerprint {
 public:
  explicit type_fingerprint(layout_notes::writer root);

  [[nodiscard]] const std::string& name() const noexcept { return types_.front().name_; }
  /// In ascending order.
  [[nodiscard]] std::span<const std::uint64_t> digests() const noexcept { return digests_; }
  /// The name of the type, furthest from the root, whose digest is not among `others`; else the root's.
  [[nodiscard]] const std::string& type_missing_from(std::span<const std::uint64_t> others) const noexcept;

 private:
  std::vector<layout_notes> types_;  // the root first
  std::vector<std::uint64_t> digests_;
};

}  // namespace ferry::detail
