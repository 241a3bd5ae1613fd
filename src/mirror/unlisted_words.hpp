// The bytes of classes that their descriptions do not cover, and that the compiler cannot see into.
//
// A word among them that holds a host address is a suspect. It may be a forgotten pointer, or only uninitialised. It
// may also belong to a container that the host goes on changing, so a pull must not put its old value back. To tell
// which words a kernel changed, the values that were sent are saved.
#pragma once

#include "mirror/transfer_history.hpp"
#include "mirror/unlisted_records.hpp"
#include "support/mappings.hpp"

#include <memory>
#include <set>
#include <string>
#include <vector>

namespace ferry::detail {

class future_host;

class unlisted_words {
 public:
  /// What a pull changes in the saved values.
  class update {
   public:
    /// Call it once the host has been written, while the pull's copies last.
    void apply() const noexcept;

   private:
    friend unlisted_words;

    struct change {
      std::byte* saved;
      const std::byte* copy;
      std::size_t size;
    };
    std::vector<std::vector<change>> changes_;  // for each task
  };

  /// Saves the values that a push is about to send, by a whole plan or by those of parts. Throws for a word that is
  /// certainly a mistake, and then saves nothing.
  void note_sent(std::span<const shared_plan> plans, const mapping_probe& mappings, const path_context& names);

  /// In each object that had a suspect or has one now, keeps the host's value of the words that no kernel changed.
  [[nodiscard]] update protect(future_host& future, const mapping_probe& mappings) const;

  /// Such as "Grid at offset 8".
  [[nodiscard]] std::set<std::string> suspects() const;
  [[nodiscard]] std::size_t suspect_count() const noexcept { return suspects_.size(); }
  /// The classes whose descriptions the compiler could not check.
  [[nodiscard]] std::set<std::string> trusted() const;

 private:
  class word_check;
  class protector;
  using suspect_set = std::set<std::pair<const type_tag*, std::size_t>>;

  void note_changes(word_check& check);
  void note_parts(std::span<const shared_plan> parts, const mapping_probe& mappings, const path_context& names);

  std::weak_ptr<const plan> listed_;  // the whole plan that the records were made from
  unlisted_records records_;
  suspect_set suspects_;
};

}  // namespace ferry::detail
