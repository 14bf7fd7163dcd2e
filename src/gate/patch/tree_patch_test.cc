#include "gate/patch/tree_patch.h"

#include <gmock/gmock.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <map>
#include <random>

#include "base/escape.h"
#include "base/git_names.h"
#include "base/testing.h"
#include "base/text.h"
#include "gate/patch/file_patch.h"
#include "gate/patch/line_diff.h"
#include "gate/tree_walk.h"
#include "model/units.h"

namespace bulkhead {
namespace {

using namespace std::string_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

// By path: '-', 'x' or 'l' for the kind, and then the content.
using Tree = std::map<std::string, std::string>;

const std::atomic<bool> kGoOn = false;

void Plant(const TempDir& folder, const Tree& tree) {
  for (const auto& [path, entry] : tree) {
    if (entry[0] == 'l') {
      folder.Symlink(path, entry.substr(1));
    } else {
      folder.Write(path, entry.substr(1), entry[0] == 'x' ? 0755 : 0644);
    }
  }
}

Tree Survey(const TempDir& folder) {
  Tree tree;
  const auto visit = [&](const TreeEntry& entry) -> Result<Descend> {
    if (entry.path == ".git") return Descend::kNo;
    if (S_ISLNK(entry.info.st_mode)) {
      tree[entry.path] = "l" + Must(entry.parent.ReadLink(entry.name));
    } else if (!entry.is_folder()) {
      tree[entry.path] =
          ((entry.info.st_mode & S_IXUSR) != 0 ? "x" : "-") + folder.Read(entry.path);
    }
    return Descend::kYes;
  };
  Must(WalkTree(folder.dir(), {visit}, kGoOn));
  return tree;
}

bool Git(const TempDir& folder, std::vector<std::string> words) {
  words.insert(words.begin(), {"git", "-C", folder.path(), "-c", "core.protectHFS=true"});
  const std::vector<std::string> variables{"GIT_CONFIG_NOSYSTEM=1",
                                           "GIT_CEILING_DIRECTORIES=" + ::testing::TempDir()};
  pid_t child = 0;
  CHECK(posix_spawnp(&child, "git", nullptr, nullptr, ExecList(words).data(),
                     ExecList(variables).data()) == 0);
  int status = 0;
  return waitpid(child, &status, 0) == child && status == 0;
}

struct Trees {
  Trees(const Tree& old_tree, const Tree& new_tree) {
    Plant(before, old_tree);
    Plant(after, new_tree);
  }

  Result<PatchResult> Write(uint64_t max_output = kGiB, uint64_t max_files = 10'000) const {
    const Fd out = Must(work.dir().OpenBeneath("patch", O_WRONLY | O_CREAT | O_TRUNC));
    return WritePatch({before.dir(), after.dir(), max_output, max_files}, out, kGoOn);
  }

  // Patches `before`, and gives "path reason" for all that was left out.
  std::vector<std::string> Apply(uint64_t max_output = kGiB) const {
    const PatchResult result = Must(Write(max_output));
    EXPECT_EQ(result.sha256, Sha256Hex(text()));
    EXPECT_TRUE(result.size == 0 ||
                Git(before, {"apply", "--whitespace=nowarn", work.path() + "/patch"}));
    std::vector<std::string> rejected;
    rejected.reserve(result.rejected.size());
    for (const auto& [path, reason] : result.rejected) {
      rejected.push_back(fmt::format("{} {}", path, reason));
    }
    return rejected;
  }

  std::string text() const { return work.Read("patch"); }

  TempDir before;
  TempDir after;
  TempDir work;
};

class Gardener {
 public:
  explicit Gardener(uint32_t seed) : random_(seed) {}

  Tree Grow() {
    Tree tree;
    for (size_t left = Below(12); left > 0; --left) {
      Put(tree, Path(), Below(8) == 0 ? Pick({"l/nowhere", "lnowhere", "ltwo\nlines"}) : File());
    }
    return tree;
  }

  Tree Change(Tree tree) {
    for (const auto& [path, entry] : Tree(tree)) {
      const size_t choice = Below(8);
      if (choice == 0) tree.erase(path);
      if (choice == 1) Put(tree, path + "/" + Path(), File());
      if (choice == 2) Put(tree, path.substr(0, path.find('/')), File());
      if (entry[0] == 'l') continue;
      if (choice == 3) Put(tree, path, (entry[0] == 'x' ? "-" : "x") + entry.substr(1));
      if (choice >= 4 && choice <= 6) Put(tree, path, entry[0] + Edit(entry.substr(1)));
    }
    for (size_t left = Below(4); left > 0; --left) Put(tree, Path(), File());
    return tree;
  }

 private:
  size_t Below(size_t bound) { return random_() % bound; }
  std::string Pick(const std::vector<std::string>& choices) {
    return choices[Below(choices.size())];
  }

  static void Put(Tree& tree, const std::string& path, std::string entry) {
    std::erase_if(tree, [&](const auto& other) {
      return other.first.starts_with(path + "/") || path.starts_with(other.first + "/");
    });
    tree[path] = std::move(entry);
  }

  std::string Path() {
    const std::string name = Pick({"a",
                                   "b",
                                   "dev",
                                   "null",
                                   "a b",
                                   " ",
                                   "x ",
                                   " b",
                                   "a b b",
                                   "t\tab",
                                   "new\nline",
                                   "cr\r",
                                   "\"q\"",
                                   "back\\slash",
                                   "r\xc3\xa9sum\xc3\xa9",
                                   "\xff",
                                   "-n",
                                   "*",
                                   ".gitx",
                                   "...",
                                   "a 2020-01-01 00:00:00.000000000 +0000",
                                   std::string(255, 'n')});
    return Below(3) == 0 && name.size() < 255 ? name + "/" + Path() : name;
  }

  std::string Content(size_t most_lines) {
    std::string content;
    const bool binary = Below(6) == 0;
    for (size_t left = Below(most_lines); left > 0; --left) {
      content += Pick({"", "a", "b", " ", "-- a/x", "++ b/x", "@@ -1 +1 @@", "diff --git a/x b/x",
                       "\\ No newline at end of file", "\xfe\x1b", std::to_string(Below(50))});
      content += Pick({"\n", "\n", "\n", "\r\n", "\r", ""});
      for (size_t n = binary ? Below(600) : 0; n > 0; --n) content += static_cast<char>(Below(256));
    }
    return content;
  }

  std::string File() {
    const std::string kind = Pick({"-", "-", "x"});
    return kind + Content(Below(4) == 0 ? 2 : 90);
  }

  std::string Edit(std::string content) {
    for (size_t left = 1 + Below(4); left > 0; --left) {
      const size_t at = Below(4) == 0 ? content.size() : Below(content.size() + 1);
      const std::string piece = Content(3);
      content.replace(at, Below(2) == 0 ? piece.size() : Below(20), piece);
    }
    return content;
  }

  std::mt19937 random_;
};

TEST(TreePatchTest, GitTurnsAnyOldTreeIntoTheNewOne) {
  for (uint32_t seed = 0; seed < 400 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Gardener gardener(seed);
    const Tree old_tree = gardener.Grow();
    const Tree new_tree = gardener.Change(old_tree);
    const Trees trees(old_tree, new_tree);
    if (seed % 8 == 0) {
      ASSERT_TRUE(Git(trees.before, {"init", "-q"}) && Git(trees.before, {"add", "-A"}));
    }
    EXPECT_THAT(trees.Apply(), IsEmpty());
    EXPECT_TRUE(Survey(trees.before) == new_tree);
  }
}

TEST(TreePatchTest, ShowsAnEditAsGitDoes) {
  const Trees trees({{"f", "-1\n2\n3\n4\n5\n"}, {"same", "-s"}},
                    {{"f", "-1\n2\n3\n4\nfive"}, {"same", "-s"}});
  trees.Apply();
  EXPECT_THAT(trees.text(),
              ::testing::EndsWith("--- a/f\n+++ b/f\n@@ -2,4 +2,4 @@\n 2\n 3\n 4\n-5\n"
                                  "+five\n\\ No newline at end of file\n"));
  EXPECT_THAT(trees.text(), Not(HasSubstr("same")));
}

TEST(TreePatchTest, NeverTouchesAGitFolderHoweverItIsSpelt) {
  for (const std::string name : {".git", ".GIT", ".Git. .", "git~1", "GIT~1 ", ".git::$DATA",
                                 "a\\.git", ".g\xe2\x80\x8cit", "\xef\xbb\xbf.git", ".git\xff"}) {
    SCOPED_TRACE(EscapeLine(name));
    const Tree old_tree{{"a/" + name + "/config", "-old"}, {"a/" + name + "/gone", "-old"}};
    const Trees trees(old_tree, {{"a/" + name + "/config", "-new"},
                                 {name + "/hooks/pre-commit", "xnew"},
                                 {"b/" + name, "-new"},
                                 {".github/ok", "-new"}});
    EXPECT_EQ(trees.Apply().size(), name == ".git" ? 0U : 4U);
    Tree expected = old_tree;
    expected[".github/ok"] = "-new";
    EXPECT_EQ(Survey(trees.before), expected);
    EXPECT_FALSE(trees.before.Has(name));

    // The control: git does refuse this name.
    const std::string path = name + "/x";
    trees.work.Write("bad", fmt::format("diff --git {} {}\nnew file mode 100644\n",
                                        QuoteForGit("a/", path), QuoteForGit("b/", path)));
    EXPECT_FALSE(Git(trees.before, {"apply", "-q", trees.work.path() + "/bad"}));
  }
}

TEST(TreePatchTest, LeavesOutLinksAndSpecialFilesAndWhatTheyReplaced) {
  const Tree kept{
      {"changed", "la"}, {"same", "la"}, {"file", "-1"}, {"dir/f", "-2"}, {".gitmodules", "la"}};
  Tree old_tree = kept;
  old_tree["removed"] = "la";
  const Trees trees(old_tree, {{"changed", "lb"},
                               {"same", "la"},
                               {"file", "l/etc/passwd"},
                               {"dir", "l/etc"},
                               {".gitmodules/x", "-3"},
                               {"new", "l.."},
                               {"ok", "-4"}});
  ASSERT_EQ(mkfifoat(trees.after.dir().get(), "pipe", 0600), 0);
  EXPECT_THAT(trees.Apply(), ElementsAre(".gitmodules git_name", "changed symlink", "dir symlink",
                                         "file symlink", "new symlink", "pipe fifo"));
  Tree expected = kept;
  expected["ok"] = "-4";
  EXPECT_EQ(Survey(trees.before), expected);
}

TEST(TreePatchTest, PutsNoFileWhereGitCannotRemoveTheFolder) {
  const Trees trees({{"repo/.git/HEAD", "-1"}, {"hollow/f", "-2"}, {"plain/d/f", "-3"}},
                    {{"repo", "-4"}, {"hollow", "-5"}, {"plain", "-6"}, {"empty", "-7"}});
  Must(trees.before.dir().MakeDirs("hollow/empty"));
  Must(trees.before.dir().MakeDirs("empty"));
  EXPECT_THAT(trees.Apply(), ElementsAre("hollow blocked", "repo blocked"));
  EXPECT_EQ(Survey(trees.before),
            (Tree{{"repo/.git/HEAD", "-1"}, {"plain", "-6"}, {"empty", "-7"}}));
}

TEST(TreePatchTest, ADeepTreeIsOneRejectedEntry) {
  std::string deep;
  for (int level = 0; level < 400; ++level) deep += "d/";
  const Trees trees({}, {{deep + "f", "-1"}, {"d/ok", "-2"}});
  EXPECT_THAT(trees.Apply(), ElementsAre(deep.substr(0, 129) + " too_deep"));
  EXPECT_EQ(Survey(trees.before), (Tree{{"d/ok", "-2"}}));
}

TEST(TreePatchTest, SmallChangesToLargeFilesMakeASmallPatch) {
  std::mt19937_64 random(1);
  std::string large = "-";
  while (large.size() < 2 * kMaxTextBytes + kMiB) large += std::to_string(random());
  std::string poked = large;
  poked[1] = poked[kMaxTextBytes] = '!';
  const Tree new_tree{{"longer", large + "end"},
                      {"poked", poked},
                      {"shifted", std::string(large).insert(5000, "more")}};
  const Trees trees({{"longer", large}, {"poked", large}, {"shifted", large}, {"gone", large}},
                    new_tree);
  EXPECT_THAT(trees.Apply(32 * kKiB), IsEmpty());
  EXPECT_TRUE(Survey(trees.before) == new_tree);
}

TEST(TreePatchTest, StopsAtItsLimits) {
  const Trees trees({}, {{"a", "-1\n"}, {"b", "-\0"s}, {"c", "lx"}});
  const uint64_t size = Must(trees.Write()).size;
  EXPECT_TRUE(trees.Write(size, 3));
  EXPECT_THAT(ErrorOf(trees.Write(size - 1, 3)), HasSubstr("--max-output"));
  EXPECT_THAT(ErrorOf(trees.Write(size, 2)), HasSubstr("--max-files 2"));
}

TEST(TreePatchTest, AHoleCountsInFullAndIsRefusedUnread) {
  const Trees trees({{"a", "-"}}, {{"a", "-"}, {"b", "-"}});
  const auto stretch = [&](const char* name, uint64_t size) {
    ASSERT_EQ(truncate((trees.after.path() + "/" + name).c_str(), static_cast<off_t>(size)), 0);
  };
  stretch("a", 600 * kKiB);
  EXPECT_TRUE(trees.Write(kMiB));
  stretch("b", 600 * kKiB);
  EXPECT_THAT(ErrorOf(trees.Write(kMiB)), HasSubstr("--max-output"));
  stretch("a", 8 * kTiB);
  EXPECT_THAT(ErrorOf(trees.Write(kMiB)), HasSubstr("--max-output"));
}

TEST(TreePatchTest, ThousandsOfEditsStayShortAndNoiseStillApplies) {
  std::mt19937 random(1);
  Tree old_tree{{"edited", "-"}, {"noise", "-"}};
  Tree new_tree = old_tree;
  for (int line = 0; line < 60'000; ++line) {
    old_tree["edited"] += fmt::format("line {}\n", line);
    new_tree["edited"] += fmt::format("{} {}\n", line % 20 == 0 ? "LINE" : "line", line);
    for (Tree* tree : {&old_tree, &new_tree}) (*tree)["noise"] += random() % 2 == 0 ? "a\n" : "b\n";
  }
  const Trees trees(old_tree, new_tree);
  trees.Apply();
  EXPECT_TRUE(Survey(trees.before) == new_tree);
  EXPECT_THAT(trees.text(), HasSubstr(" line 30019\n-line 30020\n+LINE 30020\n line 30021\n"));
}

TEST(LineDiffTest, WithoutEffortItReplacesAllBetweenTheCommonEnds) {
  int64_t effort = 1000;
  EXPECT_EQ(UnifiedHunks("0\na\n1\nb\n", "0\nA\n1\nB\n", effort),
            "@@ -1,4 +1,4 @@\n 0\n-a\n+A\n 1\n-b\n+B\n");
  EXPECT_LT(effort, 1000);
  effort = 0;
  EXPECT_EQ(UnifiedHunks("0\na\n1\nb\n", "0\nA\n1\nB\n", effort),
            "@@ -1,4 +1,4 @@\n 0\n-a\n-1\n-b\n+A\n+1\n+B\n");
}

}  // namespace
}  // namespace bulkhead
