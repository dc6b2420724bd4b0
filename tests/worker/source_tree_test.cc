#include "worker/job/source_tree.h"

#include "absl/status/status_macros.h"
#include "base/ids.h"
#include "tests/support/helpers.h"

namespace tandem {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class SourceTreeTest : public testing::Test {
 public:
  std::string Store(const std::string& chunk) {
    chunks[Digest({chunk})] = chunk;
    return Digest({chunk});
  }
  v1::SourceEntry File(const std::string& content) {
    v1::SourceEntry entry;
    entry.add_chunks(Store(content));
    return entry;
  }
  static v1::SourceEntry Link(const std::string& target) {
    v1::SourceEntry entry;
    entry.set_link(target);
    return entry;
  }
  std::string Encode(const SourceTree& tree) {
    return *EncodeTree(tree, [&](const std::string& chunk) { return Store(chunk); });
  }
  absl::Status Unpack(const std::string& digest, const std::string& name) {
    ABSL_ASSIGN_OR_RETURN(const SourceTree tree, reader.Read(digest));
    return reader.Write(tree, folder.path() / name);
  }

  const ScopedFolder folder = TemporaryFolder();
  std::map<std::string, std::string> chunks;
  int fetched = 0;
  // The fake coordinator answers with one chunk at a time.
  TreeReader reader{folder.path() / "cache", [this](const v1::GetChunksRequest& request) {
                      ++fetched;
                      v1::GetChunksResponse response;
                      response.add_chunks(chunks.at(request.digests(0)));
                      return response;
                    }};
};

TEST_F(SourceTreeTest, FilesArriveAsTheyWereAndAreFetchedOnce) {
  SourceTree tree = {{"a.b", File("1")}, {"a/b/\xff", File("2")}, {"a0", Link("a.b")}, {"e", {}}};
  tree["a.b"].add_chunks(Store("3"));
  tree["a.b"].set_executable(true);
  const std::string digest = Encode(tree);
  ASSERT_OK(Unpack(digest, "one"));
  EXPECT_EQ(*ReadFile(folder.path() / "one/a0"), "13");
  EXPECT_EQ(*ReadFile(folder.path() / "one/a/b/\xff"), "2");
  EXPECT_EQ(*ReadFile(folder.path() / "one/e"), "");
  EXPECT_NE(fs::status(folder.path() / "one/a.b").permissions() & fs::perms::owner_exec,
            fs::perms::none);
  ASSERT_OK(Unpack(digest, "two"));
  EXPECT_EQ(fetched, chunks.size());
  reader.TrimCache(0);
  EXPECT_TRUE(ListFolder(folder.path() / "cache").empty());
}

TEST_F(SourceTreeTest, AChunkThatAJobHasOverwrittenIsFetchedAgain) {
  const std::string digest = Encode({{"model.py", File("honest")}});
  ASSERT_OK(WriteFile(folder.path() / "cache" / Digest({"honest"}), "forged"));
  ASSERT_OK(Unpack(digest, "tree"));
  EXPECT_EQ(*ReadFile(folder.path() / "tree/model.py"), "honest");
}

TEST_F(SourceTreeTest, NoEntryLandsOutsideItsFolder) {
  for (const char* text : {"entries {name: '..'}", "entries {name: 'a/b'}", "entries {name: ''}",
                           "entries {name: 'a' link: '/tmp'} entries {name: 'a' folder: 'f'}",
                           "entries {name: 'a' chunks: '../../outside'}"}) {
    const std::string digest = Store(Proto<v1::SourceFolder>(text).SerializeAsString());
    EXPECT_THAT(Unpack(digest, "tree").message(), HasSubstr("is damaged")) << text;
  }
}

TEST_F(SourceTreeTest, FoldersThatRepeatEachOtherStopAtTheLimit) {
  std::string digest = Encode({{"file", {}}});
  for (int depth = 0; depth < 10; ++depth) {
    v1::SourceFolder parent;
    for (int i = 0; i < 1000; ++i) {
      parent.add_entries()->set_name(absl::StrCat(i));
      parent.mutable_entries(i)->set_folder(digest);
    }
    digest = Store(parent.SerializeAsString());
  }
  EXPECT_THAT(reader.Read(digest).status().message(), HasSubstr("exceed the limit"));
}

TEST_F(SourceTreeTest, ASharedFileNeverReplacesACommitsOwn) {
  SourceTree tree = {{"own", File("own")},
                     {"folder/own", File("own")},
                     {"inner", Link("own")},
                     {"outer", Link("/data")}};
  SourceTree shared;
  for (const char* path : {"own", "own/a", "folder", "folder/new", "inner", "outer/weights"}) {
    shared[path] = File("shared");
  }
  EXPECT_THAT(AddMissingEntries(shared, tree), ElementsAre("folder/new", "outer/weights"));
  EXPECT_FALSE(tree.contains("outer"));
}

}  // namespace
}  // namespace tandem
