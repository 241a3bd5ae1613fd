// The words that have been taken for pointers by their values alone. Two 32-bit numbers may spell an address too, and a
// rule may read either, so a guess is taken back once the walk has shown that no pointer lies there.
#pragma once

#include "core/object_graph.hpp"
#include "support/function_ref.hpp"

#include <algorithm>
#include <vector>

namespace ferry::detail {

class guessed_words {
 public:
  void add(address word) { standing_.push_back(word); }
  [[nodiscard]] bool is_refuted(address word) const noexcept { return std::ranges::binary_search(refuted_, word); }

  /// Returns the guesses that the graph newly refutes. In the frames for which `is_unfinished` is true, and in arrays
  /// of bytes or words, a pointer may lie where the graph has none.
  std::vector<address> refute_by(const object_graph& walked, function_ref<bool(const frame&)> is_unfinished);

 private:
  std::vector<address> standing_;
  std::vector<address> refuted_;  // in order
};

}  // namespace ferry::detail
