// A graph's blocks and bytes, totalled by member. It reads no host memory.
#pragma once

#include "core/object_graph.hpp"

#include <cstddef>
#include <set>
#include <string>
#include <vector>

namespace ferry::detail {

struct member_total {
  std::string owner;              ///< the type that has the member; empty for a root
  std::string member;             ///< with a "[]" for each table on the way
  std::set<std::string> targets;  ///< the types that it leads to
  std::set<std::string> holders;  ///< the types that have its owner as a member or a base
  std::size_t blocks = 0;
  std::size_t bytes = 0;  ///< where blocks overlap, a byte counts for the first
  std::size_t links = 0;
  std::size_t skipped = 0;
  flow flows = flow::none;
  bool scratch = false;

  [[nodiscard]] std::string name() const { return owner.empty() ? member : owner + "." + member; }
  [[nodiscard]] const char* direction() const noexcept;
};

struct summary {
  std::vector<member_total> members;  ///< the largest first
  std::set<std::string> trusted;      ///< types whose descriptions the compiler could not check
  std::set<std::string> suspects;     ///< words in those that hold host addresses
  std::size_t merged = 0;             ///< blocks that lie wholly in others
  std::size_t bytes = 0;
};

summary summarise(const object_graph& walked);

/// Such as "Cell.w (3.0 GiB), Mesh.cells (24.0 MiB)".
std::string largest_members(const summary& totals);

}  // namespace ferry::detail
