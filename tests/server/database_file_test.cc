#include "server/store/database/database_file.h"

#include "tests/support/helpers.h"

namespace tandem {
namespace {

class DatabaseFileTest : public testing::Test {
 protected:
  DatabaseFile Acquire() const { return DatabaseFile::TryAcquire(path_).value().value(); }

  void ExpectRefusedUntouched(std::string_view why) const {
    const std::string before = ReadFile(path_).value();
    EXPECT_THAT(ErrorText(Acquire().OpenForWriting()), HasSubstr(why));
    EXPECT_EQ(ReadFile(path_).value(), before);
  }

  static std::vector<EmbeddedFile> MigrationsPlus(std::string_view sql) {
    std::vector<EmbeddedFile> migrations(MigrationFiles().begin(), MigrationFiles().end());
    migrations.push_back({"next.sql", sql});
    return migrations;
  }

  ScopedFolder folder_ = TemporaryFolder();
  fs::path path_ = folder_.path() / "history.db";
};

TEST_F(DatabaseFileTest, ANewOneIsDurableAndStrict) {
  const DatabaseFile file = Acquire();
  Database database = file.OpenForWriting().value();
  EXPECT_EQ(database.GetInt("PRAGMA synchronous").value(), 2);
  EXPECT_EQ(database.GetInt("SELECT journal_mode = 'wal' FROM pragma_journal_mode").value(), 1);
  EXPECT_EQ(database
                .GetInt("SELECT min(strict) FROM pragma_table_list WHERE type = 'table' AND name "
                        "NOT LIKE 'sqlite%'")
                .value(),
            1);
}

TEST_F(DatabaseFileTest, HasOneCoordinatorAtATime) {
  const DatabaseFile first = Acquire();
  EXPECT_FALSE(DatabaseFile::TryAcquire(path_).value().has_value());
}

TEST_F(DatabaseFileTest, RefusesAFileThatIsNotADatabase) {
  ASSERT_OK(WriteFile(path_, "name,speedup\n"));
  ExpectRefusedUntouched("not an SQLite file");
}

TEST_F(DatabaseFileTest, RefusesAnotherProgramsDatabase) {
  ASSERT_OK(WriteFile(path_, ""));
  ASSERT_OK(Database::Open(path_).value().RunScript("CREATE TABLE theirs (x)"));
  ExpectRefusedUntouched("belongs to another program");
}

TEST_F(DatabaseFileTest, RefusesANewerVersion) {
  ASSERT_OK(Acquire().OpenForWriting(MigrationsPlus("CREATE TABLE more (x)")).status());
  ExpectRefusedUntouched("newer tandem");
}

TEST_F(DatabaseFileTest, RefusesANewerVersionThatOnlyTheLogKnowsOf) {
  {
    const DatabaseFile file = Acquire();
    Database database = file.OpenForWriting().value();
    database.SetCheckpointOnClose(false);
    ASSERT_OK(database.RunScript("PRAGMA user_version = 99"));
  }
  ExpectRefusedUntouched("newer tandem");
}

TEST_F(DatabaseFileTest, TheFirstSchemaOpensWhole) {
  const DatabaseFile file = Acquire();
  ASSERT_OK(file.OpenForWriting(MigrationFiles().first(1)).value().RunScript(R"(
      INSERT INTO commits VALUES (1, 'p', 'abc', NULL, NULL, 0);
      INSERT INTO series VALUES (7, 'p', 'm', 'amp', 'inference', 4, 'cpu', 2, 'turns', '{}', 'b', '{}', 'e', 'main');
      INSERT INTO results (series_id, commit_id, counted, purpose, record_time, status, verdict, speedup, detail)
      VALUES (7, 1, 1, 'benchmark', 0, 'ok', 'pass', 1.5, x''))"));
  Database database = file.OpenForWriting().value();
  EXPECT_EQ(database
                .GetInt(R"(SELECT count(*) FROM results r JOIN series s ON s.id = r.series_id
                               WHERE (speedup, case_number, model, threads, branch, shape) = (1.5, 0, 'm', 2, 'main', ''))")
                .value(),
            1);
  EXPECT_FALSE(database.Run("DELETE FROM series").ok()) << "results still refer to their series";
}

TEST_F(DatabaseFileTest, AFailedMigrationLeavesTheOldVersionWhole) {
  const DatabaseFile file = Acquire();
  EXPECT_THAT(ErrorText(file.OpenForWriting(MigrationsPlus("DROP TABLE results; NONSENSE"))),
              HasSubstr("migration next.sql failed"));
  EXPECT_EQ(file.OpenForWriting().value().GetInt("SELECT count(*) FROM results").value(), 0);
}

}  // namespace
}  // namespace tandem
