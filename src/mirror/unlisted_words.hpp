// The bytes of classes that their descriptions do not cover, and that the compiler cannot see into.
//
// A word among them that holds a host address is a suspect. It may be a forgotten pointer, or only uninitialised. It
// may also belong to a container that the host goes on changing, so a pull must not put its old value back.
#pragma once

#include "mirror/transfer_history.hpp"
#include "plan/plan.hpp"
#include "support/mappings.hpp"

#include <memory>
#include <set>
#include <string>
#include <vector>

namespace ferry::detail {

class future_host;

class unlisted_words {
 public:
  /// What a pull changes in the record.
  class update {
   public:
    /// Call it once the host has been written.
    void apply() const noexcept;

   private:
    friend unlisted_words;
    std::vector<std::pair<range, std::byte*>> changed_;
  };

  /// Records the values that a push of `next` is about to send. Throws for a word that is certainly a mistake.
  void note_sent(const shared_plan& next, const mapping_probe& mappings, const path_context& names);

  /// In each object that had a suspect or has one now, keeps the host's value of the words that no kernel changed.
  [[nodiscard]] update protect(future_host& future, const mapping_probe& mappings);

  /// Such as "Grid at offset 8".
  [[nodiscard]] std::set<std::string> suspects() const;
  /// The classes whose descriptions the compiler could not check.
  [[nodiscard]] std::set<std::string> trusted() const;

 private:
  struct object {
    address first;
    const unlisted_bytes* bytes;
    std::size_t position;  ///< of its pieces' values, one after another
    bool had_suspect = false;

    [[nodiscard]] range piece(const unlisted_bytes::piece& p) const noexcept {
      return {first + p.offset, first + p.offset + p.size};
    }
  };

  void add_objects_of(const plan& next, const context& objects);
  [[nodiscard]] bool has_host_changed(const object& sent) const noexcept;
  void scan(object& sent, const plan& next, const mapping_probe& mappings, const path_context& names);

  std::weak_ptr<const plan> listed_;  // the whole plan whose objects these are
  std::vector<object> objects_;       // in the order of their addresses
  std::size_t longest_ = 0;
  std::vector<std::byte> values_;
  std::set<std::pair<const type_tag*, std::size_t>> suspects_;
  std::set<const type_tag*> trusted_;
};

}  // namespace ferry::detail
