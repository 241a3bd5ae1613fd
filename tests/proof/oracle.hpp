// What the contract says that each call does, worked out byte by byte on two plain twins of a specimen: one for the
// host and one for the device. Pointers hold host addresses in both. It shares no code with ferry.
#pragma once

#include "proof/specimen.hpp"

#include <optional>
#include <set>
#include <span>
#include <vector>

namespace test {

/// What a walk finds.
struct reach {
  /// Of a byte. `spare` is room past a count, and `fillable` is such room in an array that comes back.
  enum : unsigned char { sent = 1, back = 2, live = 4, spare = 8, fillable = 16, held = 32, out = 64 };
  enum : unsigned char { freely = 1, below_in = 2 };  // of a slot

  std::vector<unsigned char> bytes;
  std::vector<unsigned char> slots;
  std::vector<extent> fillable_elements = {};
  /// The starts of the const blocks that come back because a link leads into them.
  std::set<std::size_t> linked_const = {};
  /// Some block is not all in the image.
  bool overruns = false;

  [[nodiscard]] bool is_only_fillable(std::size_t at) const {
    return (bytes[at] & (sent | back | fillable)) == fillable;
  }
};

/// What a pull is to do.
struct pull_outcome {
  enum class verdict { succeeds, either, is_refused };

  memory host;
  verdict refusal = verdict::succeeds;  ///< with `errc::shape_changed`
  /// The contract does not say how far the pull follows: a count is beyond the image, or an object was newly reached
  /// both as const and not. Each byte may then have the host's value or the device's.
  bool is_open = false;
  std::vector<bool> received = {};  ///< for each byte
};

class oracle {
 public:
  /// A part, or nothing for the whole structure.
  using scope = std::optional<extent>;

  oracle(const specimen& subject, bool tracks_changes);

  memory host;
  memory device;

  /// What the host reaches from the root, in the image or regardless of it.
  [[nodiscard]] reach walk_host(scope part = {}) const;
  [[nodiscard]] reach walk_afresh(scope part = {}) const;

  /// Whether the image holds all those bytes, or with a size of zero whether it holds or ends at that address.
  [[nodiscard]] bool holds(word pointer, std::size_t size) const;
  [[nodiscard]] bool holds_byte(std::size_t at) const { return places_[at] != 0; }
  /// The device address of each byte, or 0.
  [[nodiscard]] const std::vector<word>& places() const { return places_; }
  /// The byte's flags as the transfers since the last whole one have found them.
  [[nodiscard]] unsigned recorded(std::size_t at) const { return recorded_[at]; }
  /// Whether the image holds all those bytes, and no push can have dropped any.
  [[nodiscard]] bool keeps(word pointer, std::size_t size) const;

  /// The links that a push is to send, and that may lead to nothing that travels.
  [[nodiscard]] std::vector<const slot*> stray_links(scope part) const;
  /// Whether a pointer with a count of zero has that value.
  [[nodiscard]] bool is_empty_array(const reach& found, word value) const;

  [[nodiscard]] static bool is_on(const slot& s, const memory& in) {
    return s.tag_at == nowhere || load<int>(in, s.tag_at) != 0;
  }
  /// The bytes that a slot with that value needs, capacity included.
  [[nodiscard]] std::size_t room_of(const slot& s, word value, const memory& in) const;

  /// The elements that go with a count of `object` that is pushed alone. Nothing if a kernel has changed that count
  /// too, or the height of the table that they lie in, which leaves them open.
  [[nodiscard]] std::optional<std::vector<extent>> added_by(extent member, extent object) const;
  /// Where a push puts the bytes is for ferry to choose. Returns, for each byte, whether the contract leaves open what
  /// the device now has there. The twin has some value that the caller may write.
  std::vector<bool> push(scope part, std::vector<word> new_places, bool is_rebuild);
  /// `actual` is the host after ferry's pull. It settles only what the contract leaves to ferry.
  [[nodiscard]] pull_outcome foresee_pull(scope part, std::span<const unsigned char> actual) const;
  /// A refusal hides which of the spare elements that kernels rewrote ferry chose to bring, so any of them may cause
  /// it.
  [[nodiscard]] bool may_refuse_pull(scope part) const;
  void finish_pull(scope part, pull_outcome outcome);

 private:
  enum class bounds { none, image };
  /// Whether a push has dropped a byte, so that the host may have freed it.
  enum class standing : unsigned char { kept, doubtful, dropped };
  /// Whether a pull stores a byte only if a kernel has changed it.
  enum class tracking : unsigned char { no, doubtful, yes };
  struct arrivals;

  reach walk(const memory& in, scope part, bounds within, const reach* whole, arrivals* arriving) const;
  void follow(reach& found, const memory& in, scope part, bounds within, const reach* whole, arrivals* arriving) const;
  bool link_const_blocks(reach& found, const memory& in) const;
  void receive(extent block, bool live, arrivals& arriving) const;
  void receive_spare(const reach& found, arrivals& arriving) const;
  [[nodiscard]] bool has_changed_const_object(const memory& before, const memory& after) const;
  [[nodiscard]] pull_outcome::verdict judge_dropped(const reach& after, const arrivals& arrived) const;
  [[nodiscard]] standing standing_of(std::size_t at) const;
  void note_moved(std::size_t at);
  void note_reach(const reach& whole, scope part, const reach& moved);

  const specimen& subject_;
  bool tracks_changes_;
  memory agreed_;  // the device's twin, when each byte last moved
  std::vector<tracking> tracked_;
  std::vector<word> places_;
  std::vector<unsigned char> recorded_;
  std::vector<unsigned char> last_reach_;  // of the whole host, after the last transfer
  std::vector<standing> standings_;
  std::vector<bool> is_pristine_;  // it has been only fillable since it was zeroed
  std::vector<bool> was_named_;    // by a pull since then, which is a use, so a whole push may zero it
  memory after_whole_pull_;        // the device's twin, unless another transfer has followed
  bool moved_parts_ = false;       // since the last whole push
};

}  // namespace test
