// Holds README.md, CONTRIBUTING.md and docs/ to the code.
#include <ferry/error.hpp>

#include <gtest/gtest.h>

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

namespace {

namespace fs = std::filesystem;
using lines = std::vector<std::string>;

const fs::path root = FERRY_SOURCE_DIR;

std::string text_of(const fs::path& file) {
  std::ostringstream text;
  text << std::ifstream(file).rdbuf();
  return text.str();
}

/// Without indentation or blank lines.
lines lines_of(const fs::path& file) {
  lines result;
  std::ifstream in(file);
  for (std::string line; std::getline(in >> std::ws, line);) result.push_back(line);
  return result;
}

std::vector<fs::path> pages() {
  std::vector<fs::path> found;
  for (const fs::path& folder : {root, root / "docs"}) {
    for (const fs::path& file : fs::directory_iterator(folder)) {
      if (file.extension() == ".md") found.push_back(file);
    }
  }
  return found;
}

std::vector<lines> snippets_of(const lines& page) {
  std::vector<lines> snippets;
  for (auto line = page.begin(); line != page.end(); ++line) {
    if (*line != "```cpp" && *line != "```c++" && *line != "```cuda") continue;
    snippets.emplace_back(line + 1, std::find(line + 1, page.end(), "```"));
  }
  return snippets;
}

/// Headers, and the sources that their folder's CMakeLists.txt names.
std::vector<lines> compiled_files() {
  std::vector<lines> files;
  for (const char* folder : {"bench", "examples", "tests"}) {
    if (!fs::exists(root / folder)) continue;
    for (const fs::path& file : fs::recursive_directory_iterator(root / folder)) {
      const bool header = file.extension() == ".hpp" || file.extension() == ".cuh" || file.extension() == ".h";
      const bool source = file.extension() == ".cpp" || file.extension() == ".cu";
      if (header || (source && text_of(file.parent_path() / "CMakeLists.txt").find(file.stem()) != std::string::npos)) {
        files.push_back(lines_of(file));
      }
    }
  }
  return files;
}

/// A line `// ...` in the snippet stands for any lines of the file.
bool is_excerpt(const lines& snippet, const lines& file) {
  auto position = file.begin();
  for (auto piece = snippet.begin(); piece != snippet.end();) {
    const auto gap = std::find(piece, snippet.end(), "// ...");
    position = std::search(position, file.end(), piece, gap);
    if (position == file.end() && piece != gap) return false;
    position += gap - piece;
    piece = gap == snippet.end() ? gap : gap + 1;
  }
  return true;
}

/// Whether a link to `#anchor` finds a heading, by GitHub's rule.
bool has_heading(const fs::path& page, const std::string& anchor) {
  return std::ranges::any_of(lines_of(page), [&](const std::string& line) {
    if (!line.starts_with('#')) return false;
    std::string name;
    for (const unsigned char letter : line.substr(line.find(' ') + 1)) {
      if (std::isalnum(letter) != 0 || letter == '_') name += static_cast<char>(std::tolower(letter));
      if (letter == ' ' || letter == '-') name += '-';
    }
    return name == anchor;
  });
}

/// The targets of the page's links, except those in code blocks and those to the web.
lines links_of(const fs::path& page) {
  lines targets;
  bool in_code = false;
  for (const std::string& line : lines_of(page)) {
    if (line.starts_with("```")) in_code = !in_code;
    for (std::size_t at = line.find("]("); !in_code && at != std::string::npos; at = line.find("](", at + 1)) {
      const std::string target = line.substr(at + 2, line.find(')', at) - at - 2);
      const bool is_quoted = std::ranges::count(line.substr(0, at), '`') % 2 != 0;
      if (!is_quoted && !target.starts_with("http")) targets.push_back(target);
    }
  }
  return targets;
}

TEST(Manual, AnExcerptKeepsTheFilesOrderAndMarksItsGaps) {
  const lines file{"a", "b", "c", "d"};
  EXPECT_TRUE(is_excerpt({"b", "c"}, file));
  EXPECT_TRUE(is_excerpt({"a", "// ...", "d", "// ..."}, file));
  EXPECT_FALSE(is_excerpt({"a", "c"}, file));
  EXPECT_FALSE(is_excerpt({"c", "// ...", "a"}, file));
  EXPECT_FALSE(is_excerpt({"d", "e"}, file));
}

TEST(Manual, EverySnippetIsAnExcerptOfACompiledFile) {
  const std::vector<lines> files = compiled_files();
  int checked = 0;
  for (const fs::path& page : pages()) {
    for (const lines& snippet : snippets_of(lines_of(page))) {
      EXPECT_TRUE(std::ranges::any_of(files, [&](const lines& file) { return is_excerpt(snippet, file); }))
          << page << " quotes code that no compiled file has: " << testing::PrintToString(snippet);
      ++checked;
    }
  }
  EXPECT_GT(checked, 0);
}

TEST(Manual, EveryLinkLeadsToAFileAndItsHeading) {
  int checked = 0;
  for (const fs::path& page : pages()) {
    for (const std::string& link : links_of(page)) {
      const std::size_t mark = link.find('#');
      const fs::path file = mark == 0 ? page : page.parent_path() / link.substr(0, mark);
      EXPECT_TRUE(fs::exists(file) && (mark == std::string::npos || has_heading(file, link.substr(mark + 1))))
          << page << " links to " << link;
      ++checked;
    }
  }
  EXPECT_GT(checked, 0);
}

TEST(Manual, EveryErrorCodeHasItsCauseAndCure) {
  const std::string page = text_of(root / "docs/errors.md");
  const std::string unknown = ferry::to_string(ferry::errc{});
  int code = 1;
  for (std::string name; (name = ferry::to_string(static_cast<ferry::errc>(code))) != unknown; ++code) {
    EXPECT_NE(page.find("\n| `" + name + "` |"), std::string::npos) << name;
  }
  EXPECT_GT(code, static_cast<int>(ferry::errc::cuda));
}

}  // namespace
