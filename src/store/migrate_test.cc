#include "store/migrate.h"

#include <gmock/gmock.h>

#include "base/testing.h"

namespace bulkhead {
namespace {

using ::testing::HasSubstr;

constexpr std::string_view kFirst = "CREATE TABLE t (a); INSERT INTO t VALUES ('1')";
constexpr std::string_view kSecond = "UPDATE t SET a = a || '2'";
constexpr std::string_view kThird = "ALTER TABLE t ADD b; UPDATE t SET a = a || '3'";

class MigrateTest : public ::testing::Test {
 public:
  static std::unique_ptr<Database> Open(const std::string& file) {
    return Must(Database::Open(file, Database::Access::kWrite));
  }
  Result<> MigrateTo(const std::vector<std::string_view>& migrations) const {
    return Migrate(*Open(path), migrations);
  }
  // "FORMAT:VALUE".
  static std::string Describe(const std::string& file) {
    return *Must(
        Open(file)->One(FirstText, "SELECT user_version || ':' || a FROM t, pragma_user_version"));
  }
  void ExpectRefusedUnchanged(const std::string& cause) const {
    const std::string before = folder.Read("db");
    EXPECT_THAT(ErrorOf(MigrateTo({kFirst, kSecond})), AllOf(HasSubstr(cause), HasSubstr("/db'")));
    EXPECT_TRUE(folder.Read("db") == before);
  }

  TempDir folder;
  std::string path = folder.path() + "/db";
};

TEST_F(MigrateTest, RunsTheMissingScriptsInOrderAfterABackup) {
  Must(MigrateTo({kFirst}));
  Must(MigrateTo({kFirst}));
  EXPECT_EQ(Must(folder.dir().List()).size(), 1);
  Must(MigrateTo({kFirst, kSecond, kThird}));
  EXPECT_EQ(Describe(path), "3:123");
  EXPECT_EQ(Describe(BackupPath(path, 1)), "1:1");
  EXPECT_TRUE(Migrate(*Open(BackupPath(path, 1)), std::array{kFirst}));
}

TEST_F(MigrateTest, BacksUpWhatIsStillInTheWriteAheadLog) {
  Must(MigrateTo({kFirst}));
  const auto other = Open(path);
  Must(other->RunScript("PRAGMA journal_mode = WAL; UPDATE t SET a = 'logged'"));
  Must(MigrateTo({kFirst, kSecond}));
  EXPECT_EQ(Describe(BackupPath(path, 1)), "1:logged");
}

TEST_F(MigrateTest, UndoesAScriptThatFailsAndCanTryAgain) {
  Must(MigrateTo({kFirst}));
  EXPECT_THAT(ErrorOf(MigrateTo({kFirst, kSecond, "UPDATE t SET a = 'lost'; DROP TABLE absent"})),
              HasSubstr("cannot migrate to format 3"));
  EXPECT_EQ(Describe(path), "2:12");
  Must(MigrateTo({kFirst, kSecond, kThird}));
  EXPECT_EQ(Describe(path), "3:123");
}

TEST_F(MigrateTest, DoesNotMigrateWithoutABackup) {
  Must(MigrateTo({kFirst}));
  Must(Dir::Create(BackupPath(path, 1)));
  EXPECT_THAT(ErrorOf(MigrateTo({kFirst, kSecond})), HasSubstr("cannot back"));
  EXPECT_EQ(Describe(path), "1:1");
}

TEST_F(MigrateTest, RefusesANewerFormat) {
  Must(MigrateTo({kFirst, kSecond, kThird}));
  ExpectRefusedUnchanged("format 3 from a newer version");
}

TEST_F(MigrateTest, RefusesAnotherProgramsFile) {
  Must(Open(path)->RunScript("CREATE TABLE theirs (a)"));
  ExpectRefusedUnchanged("another program's database");
  folder.Write("db", "These are somebody's notes.");
  ExpectRefusedUnchanged("is not a database");
}

TEST_F(MigrateTest, RefusesADamagedFile) {
  Must(MigrateTo({kFirst}));
  const std::string first_page = folder.Read("db").substr(0, 4096);
  folder.Write("db", first_page);
  ExpectRefusedUnchanged("is damaged");
  folder.Write("db", first_page + std::string(4096, 'x'));
  ExpectRefusedUnchanged("is damaged");
}

}  // namespace
}  // namespace bulkhead
