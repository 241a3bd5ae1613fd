#include "mirror/report.hpp"

#include "support/text.hpp"

#include <algorithm>
#include <iomanip>
#include <locale>
#include <map>
#include <set>
#include <sstream>
#include <vector>

namespace ferry::detail {
namespace {

constexpr std::size_t most_rows = 24;
constexpr std::size_t most_listed = 12;

std::string plural(std::size_t number, const std::string& noun) {
  return std::to_string(number) + " " + noun + (number == 1 ? "" : "s");
}

std::string percent_text(std::size_t part, std::size_t whole) {
  const std::size_t tenths = (1000 * part + whole / 2) / std::max<std::size_t>(whole, 1);
  return std::to_string(tenths / 10) + "." + std::to_string(tenths % 10) + "%";
}

void write_list(std::ostream& out, const char* heading, const std::vector<std::string>& items) {
  if (items.empty()) return;
  out << heading << ": ";
  for (std::size_t index = 0; index != std::min(items.size(), most_listed); ++index)
    out << (index == 0 ? "" : ", ") << items[index];
  if (items.size() > most_listed) out << ", and " << items.size() - most_listed << " more";
  out << '\n';
}

std::vector<member_total> rows_of(const summary& totals) {
  std::vector<member_total> rows;
  std::ranges::copy_if(totals.members, std::back_inserter(rows),
                       [](const member_total& m) { return *m.direction() != '\0'; });
  if (rows.size() <= most_rows) return rows;
  member_total rest;
  rest.member = "(" + std::to_string(rows.size() - most_rows + 1) + " smaller members)";
  for (; rows.size() >= most_rows; rows.pop_back()) {
    rest.blocks += rows.back().blocks;
    rest.bytes += rows.back().bytes;
  }
  rows.push_back(rest);
  return rows;
}

/// Inside double quotes, Graphviz gives a meaning to a backslash, a quote, and the ampersand of an entity.
std::string dot_escaped(const std::string& text) {
  std::string escaped;
  for (const char letter : text) {
    switch (letter) {
      case '"': escaped += "\\\""; break;
      case '\\': escaped += "\\\\"; break;
      case '&': escaped += "&amp;"; break;
      case '\n': escaped += "\\n"; break;
      default: escaped += letter;
    }
  }
  return escaped;
}

}  // namespace

std::string report_text(const summary& totals, const statistics& figures, device where) {
  std::ostringstream out;
  out.imbue(std::locale::classic());
  out << size_text(figures.bytes) << " on "
      << (where.is_host() ? "the host device" : "GPU " + std::to_string(where.index())) << ": "
      << plural(figures.blocks, "block") << ", " << plural(figures.pointers, "pointer") << '\n';

  const std::vector<member_total> rows = rows_of(totals);
  if (rows.empty()) return out.str();
  out << '\n';
  std::size_t width = 6;
  for (const member_total& row : rows) width = std::max(width, row.name().size());
  const auto write_row = [&](const std::string& name, const auto& blocks, const std::string& bytes,
                             const std::string& share, const std::string& direction) {
    out << std::left << std::setw(static_cast<int>(width)) << name << std::right << std::setw(11) << blocks
        << std::setw(12) << bytes << std::setw(8) << share << (direction.empty() ? "" : "  ") << direction << '\n';
  };
  write_row("member", "blocks", "bytes", "share", "direction");
  for (const member_total& row : rows) {
    write_row(row.name(), row.blocks, size_text(row.bytes), percent_text(row.bytes, totals.bytes), row.direction());
  }

  std::vector<std::string> links;
  std::vector<std::string> skipped;
  for (const member_total& member : totals.members) {
    if (member.links != 0) links.push_back(member.name());
    if (member.skipped != 0) skipped.push_back(member.name());
  }
  const std::size_t unused = figures.bytes - std::min(figures.bytes, totals.bytes);
  const bool has_much_unused = unused > figures.bytes / 4 + 4 * kib;
  if (has_much_unused || totals.merged != 0 || !links.empty() || !skipped.empty() || !totals.trusted.empty())
    out << '\n';
  if (has_much_unused)
    out << "unused: " << size_text(unused) << " of padding, and of holes that rebuild() would close\n";
  if (totals.merged != 0) out << "merged: " << plural(totals.merged, "block") << " shared with, or inside, another\n";
  write_list(out, "linked", links);
  write_list(out, "skipped", skipped);
  write_list(out, "trusted (not checked for completeness)", {totals.trusted.begin(), totals.trusted.end()});
  write_list(out, "suspects (unlisted words that hold a host address)",
             {totals.suspects.begin(), totals.suspects.end()});
  return out.str();
}

/// A type with members is one node. Each array of plain elements has a node of its own, so `float` is not a hub.
std::string dot_text(const summary& totals) {
  std::map<std::string, std::string> nodes;
  std::map<std::string, std::string> notes;
  std::set<std::pair<std::string, std::string>> holdings;
  for (const member_total& member : totals.members) {
    if (!member.owner.empty()) nodes.emplace(member.owner, "n" + std::to_string(nodes.size()));
    for (const std::string& holder : member.holders) {
      nodes.emplace(holder, "n" + std::to_string(nodes.size()));
      holdings.emplace(holder, member.owner);
    }
    if (member.links != 0) notes[member.owner] += "\\n" + dot_escaped(member.member) + ": link";
    if (member.skipped != 0) notes[member.owner] += "\\n" + dot_escaped(member.member) + ": skipped";
  }
  std::string text =
      "digraph ferry {\n  rankdir=LR;\n  node [shape=box, style=rounded, fontname=Helvetica];\n"
      "  edge [fontname=Helvetica, fontsize=10];\n  root [shape=point];\n";
  for (const auto& [type, id] : nodes) text += "  " + id + " [label=\"" + dot_escaped(type) + notes[type] + "\"];\n";
  for (const auto& [holder, held] : holdings) {
    text += "  " + nodes[holder] + " -> " + nodes[held] + " [style=dashed, label=\"holds\"];\n";
  }

  std::size_t leaves = 0;
  for (const member_total& member : totals.members) {
    if (*member.direction() == '\0') continue;
    const bool is_table = std::ranges::any_of(totals.members, [&](const member_total& other) {
      return other.owner == member.owner && other.member == member.member + "[]" && *other.direction() != '\0';
    });
    if (is_table) continue;  // the edge for its rows stands for it
    std::string label = dot_escaped(member.member) + "\\n" + plural(member.blocks, "block") + ", " +
                        size_text(member.bytes) + "\\n" + member.direction();
    for (const std::string& target : member.targets) {
      std::string id = nodes.contains(target) ? nodes[target] : "leaf" + std::to_string(leaves++);
      if (!nodes.contains(target)) text += "  " + id + " [shape=plaintext, label=\"" + dot_escaped(target) + "\"];\n";
      text += "  " + (member.owner.empty() ? "root" : nodes[member.owner]) + " -> " + id + " [label=\"" +
              std::exchange(label, {}) + "\"];\n";
    }
  }
  return text + "}\n";
}

}  // namespace ferry::detail
