// The untemplated half of describe/specimen.hpp.
#pragma once

#include <ferry/detail/bridge/visitor.hpp>

#include <cstddef>
#include <vector>

namespace ferry::detail {

/// Room for one specimen, and the values of its members.
class specimen_buffer {
 public:
  /// The number of a member whose place is not wanted.
  static constexpr std::size_t unmarked = 0xFFFF;

  /// Returned in place of a member that cannot be copied as bytes. Its constructor notes its address.
  struct stand_in {
    stand_in() noexcept;
    stand_in(const stand_in&) = delete;
    stand_in& operator=(const stand_in&) = delete;
    ~stand_in();
  };
  using make_stand_in = stand_in (*)();

  specimen_buffer(const type_tag& type, std::size_t alignment, std::size_t members);

  /// Calls `make`, which constructs the specimen. Throws `errc::unsupported` if a stand-in would be moved into its
  /// place, as g++ moves a `[[no_unique_address]]` member that has tail padding.
  void fill(void (*make)(specimen_buffer&));

  [[nodiscard]] void* data() const noexcept { return start_; }

  /// The first word of that member's value.
  [[nodiscard]] address marker(std::size_t member) const noexcept;
  /// The value of that member: markers, or zeros if it is `unmarked`. Valid until the next call.
  [[nodiscard]] void* value(std::size_t member, std::size_t size) noexcept;
  /// A function whose next result is taken for that member. One of an empty class may be moved.
  [[nodiscard]] make_stand_in expect(std::size_t member, bool is_empty) noexcept;

  /// Where that member was put. Throws `errc::unsupported` if it left no trace.
  [[nodiscard]] std::size_t offset_of(std::size_t member) const;

 private:
  [[noreturn]] void refuse() const;

  const type_tag& type_;
  address prefix_;
  std::vector<std::byte> specimen_bytes_;
  std::vector<std::byte> value_bytes_;
  std::byte* start_;
  std::byte* value_;
  std::vector<address> stand_ins_;  // the first for each member, and then one for all that are unmarked
};

}  // namespace ferry::detail
