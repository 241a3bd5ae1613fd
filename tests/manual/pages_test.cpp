// Holds README.md, CONTRIBUTING.md and docs/ to the code.
#include <ferry/error.hpp>

#include <gtest/gtest.h>

#include <algorithm>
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
