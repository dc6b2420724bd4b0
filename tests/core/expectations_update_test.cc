#include <random>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "core/expectations/files.h"
#include "tests/support/judged_jobs.h"
#include "tests/support/updated_file.h"

namespace tandem {
namespace {

std::set<std::string> IdsOf(const std::vector<v1::Job>& jobs) {
  std::set<std::string> ids;
  for (const v1::Job& job : jobs) ids.insert(job.id());
  return ids;
}

std::string Updated(std::string_view text, const std::vector<v1::Job>& jobs,
                    const std::string& file_name = "e.yaml") {
  const auto updated = UpdatedFile(text, file_name, jobs, IdsOf(jobs));
  EXPECT_EQ(updated.status(), absl::OkStatus()) << text;
  return updated.value_or("");
}

TEST(UpdateExpectationsTest, ChangesOnlyWhatItMust) {
  constexpr std::string_view kBefore = R"(# Ours, ünïcode.
expectations:
    - fails: yes
      error_kinds:
      - timeout
      graph_breaks:   "2"  # Print.
      match: {model: 'm/b'}

    # Mended soon.
    - match: {model: m/a}
      fails: true
      reason: >
        Two lines
        of it.

    - match: {model: m/c, backend: inductor}
      min_speedup: 1.50
    - {match: {model: m/d}, error_kinds: [accuracy], fails: true, instructions: 7}
)";
  constexpr std::string_view kAfter = R"(# Ours, ünïcode.
expectations:
    - graph_breaks:   "3"  # Print.
      match: {model: 'm/b'}

    # Mended soon.

    - match: {model: m/c, backend: inductor}
      min_speedup: 1.50
      fails: true
      error_kinds: [crash]
    - {match: {model: m/d}, error_kinds: [crash], fails: true, instructions: 7}
    - match: {model: "file:e.py:f", backend: inductor, dtype: float32, mode: inference, device: cpu}
      fails: true
      error_kinds: [accuracy]
)";
  const std::vector<v1::Job> jobs = {
      Passed("m/a"),         Passed("m/b", "graph_breaks: 3"), Failed("m/c", kCrash),
      Failed("m/d", kCrash), Failed("file:e.py:f", kWrong),    Passed("m/new", "graph_breaks: 9")};
  EXPECT_EQ(Updated(kBefore, jobs), kAfter);

  const auto from_windows = [](std::string_view text) {
    return "\xef\xbb\xbf" + absl::StrReplaceAll(text.substr(0, text.size() - 1), {{"\n", "\r\n"}});
  };
  EXPECT_EQ(Updated(from_windows(kBefore), jobs), from_windows(kAfter));
}

TEST(UpdateExpectationsTest, LeavesAnEntryThatOtherJobsNeed) {
  const std::string own =
      "- match: {model: m/a, backend: inductor, dtype: float32, mode: inference, device: cpu}\n"
      "  fails: false\n";
  const std::string glob = "- {match: {model: m/*}, fails: true}\n";
  EXPECT_EQ(Updated(glob, {Passed("m/a")}), glob + own);
  const std::string shared = "- {match: {model: m/a}, fails: true}\n";
  EXPECT_EQ(Updated(shared, {Passed("m/a"), Failed("m/a export", kCrash)}), shared + own);
  EXPECT_EQ(Updated(shared, {Passed("m/a"), Failed("m/a export", v1::ERROR_KIND_INFRA)}),
            shared + own);
  EXPECT_EQ(Updated(glob + shared, {Passed("m/a")}),
            glob + "- {match: {model: m/a}, fails: false}\n");
}

TEST(UpdateExpectationsTest, LeavesAnAnchorForItsAliases) {
  const std::string text =
      "- {match: {model: m/a}, graph_breaks: &few 1}\n- {match: {model: m/b}, graph_breaks: "
      "*few}\n";
  const std::string updated = Updated(text, {Passed("m/a", "graph_breaks: 2")});
  EXPECT_THAT(updated, testing::StartsWith(text));
  EXPECT_THAT(DeviationLines(Expecting(updated), Passed("m/a", "graph_breaks: 2")), IsEmpty());
}

TEST(UpdateExpectationsTest, ReadsAFileWithASurrogatePairButDoesNotEditIt) {
  constexpr std::string_view kText =
      R"([{"fails": true, "match": {"model": "m/a"}, "reason": "\ud83d\ude00"}])";
  ASSERT_EQ(ReadExpectations(kText, "e.json").value().size(), 1);
  const v1::Job passed = Passed("m/a", "graph_breaks: 0");
  EXPECT_THAT(UpdatedFile(kText, "e.json", {passed}, {}).status().message(),
              HasSubstr("must be strict YAML"));
}

TEST(UpdateExpectationsTest, JsonStaysJson) {
  EXPECT_EQ(Updated(R"({"expectations": [
  {
    "match": {"model": "m/a"},
    "graph_breaks": 1,
    "fails": true
  },
  {"match": {"model": "m/b"}, "fails": true}
]}
)",
                    {Passed("m/a"), Passed("m/b"), Failed("m/c", kCrash)}, "e.json"),
            R"({"expectations": [
  {
    "match": {"model": "m/a"},
    "graph_breaks": 1
  },
  {"match": {"model": "m/c", "backend": "inductor", "dtype": "float32", "mode": "inference", "device": "cpu"}, "fails": true, "error_kinds": ["crash"]}
]}
)");
}

TEST(UpdateExpectationsTest, StartsAFileWithTheCountsAsTheyAre) {
  const std::vector<v1::Job> jobs = {Passed("timm/b", "graph_breaks: 2 speedup {low: 1 high: 2}"),
                                     Failed("timm/a", kCrash)};
  EXPECT_EQ(Updated("", jobs), R"(expectations:
  - match: {model: timm/a, backend: inductor, dtype: float32, mode: inference, device: cpu}
    fails: true
    error_kinds: [crash]
  - match: {model: timm/b, backend: inductor, dtype: float32, mode: inference, device: cpu}
    graph_breaks: 2
)");
  EXPECT_EQ(Updated("", jobs, "inductor_timm_inference.csv"),
            "name,accuracy,graph_breaks\na,fail_to_run,\nb,pass,2\n");
  EXPECT_EQ(Updated("", {Passed("file:add.py:build", "instructions {call {steady: 70}}")}, "n.csv"),
            "add_inductor,instruction_count,70,0.02\n");
}

TEST(UpdateExpectationsTest, ChangesCellsAndAddsRowsInOrder) {
  EXPECT_EQ(
      Updated("name,accuracy,graph_breaks\r\n\r\na, \"fail_to_run\", 0\r\n\r\nc,pass,1\r\n",
              {Passed("timm/a", "graph_breaks: 4"), Failed("timm/b", kWrong, "graph_breaks: 2"),
               Failed("timm/d", v1::ERROR_KIND_TIMEOUT), Failed("timm/c export", kCrash)},
              "inductor_timm_inference.csv"),
      "name,accuracy,graph_breaks\r\n\r\na, \"pass\", 4\r\n\r\nb,fail_accuracy,2\r\n\r\n"
      "c,pass,1\r\n\r\nd,timeout,\r\n");
  EXPECT_EQ(Updated("a_inductor;instruction_count;100;0,1\n\nb;instruction_count;100;0,1",
                    {Passed("m/a", "instructions {call {steady: 80}}"),
                     Passed("m/b", "instructions {call {steady: 109}}")},
                    "e.csv"),
            "a_inductor;instruction_count;80;0,1\n\nb;instruction_count;100;0,1");
}

TEST(UpdateExpectationsTest, FindsKeysHoweverTheyAreSpelled) {
  EXPECT_EQ(Updated("Expectation:\n- Match: {model: m/a}\n  Graph-Breaks: 2\n",
                    {Passed("m/a", "graph_breaks: 3")}),
            "Expectation:\n- Match: {model: m/a}\n  Graph-Breaks: 3\n");
}

TEST(UpdateExpectationsTest, FillsAndEmptiesAFileThatNamesASchema) {
  for (const char* text : {"$schema: s\n", R"({"$schema": "s"})", "$schema: s\nEXPECTATIONS:\n"}) {
    const std::string filled = Updated(text, {Failed("m/a", kCrash)});
    EXPECT_EQ(ReadExpectations(filled, "e.yaml").value().size(), 1) << filled;
    const std::string emptied = Updated(filled, {Passed("m/a")});
    EXPECT_TRUE(ReadExpectations(emptied, "e.yaml").value().empty()) << emptied;
    EXPECT_THAT(emptied, HasSubstr("$schema"));
  }
}

TEST(UpdateExpectationsTest, DeclinesAListThatComesByAMerge) {
  EXPECT_THAT(ErrorText(UpdatedFile("<<: {expectations: [{fails: true, match: {model: m/a}}]}",
                                    "e.yaml", {Passed("m/a")}, {})),
              HasSubstr("cannot be updated safely"));
}

TEST(UpdateExpectationsTest, AddsARowAfterACellThatSpansLines) {
  const std::string text = "name,accuracy,note\na,pass,\"one\ntwo\"\n";
  EXPECT_EQ(Updated(text, {Failed("b", kCrash)}, "e.csv"), text + "b,fail_to_run,\n");
}

TEST(UpdateExpectationsTest, KeepsUtf16) {
  const auto wide = [](std::string_view text) {
    std::string bytes = "\xff\xfe";
    for (const char letter : text) bytes += {letter, '\0'};
    return bytes;
  };
  EXPECT_EQ(Updated(wide("name\taccuracy\r\na\tOOM\r\n"), {Passed("m/a")}, "e.csv"),
            wide("name\taccuracy\r\na\tpass\r\n"));
}

TEST(UpdateExpectationsTest, RecordsOnlyTheNamedFailures) {
  const std::string text = "- {match: {model: m/a}, fails: true, error_kinds: timeout}\n";
  EXPECT_EQ(
      UpdatedFile(text, "e.yaml", {Failed("m/a", kCrash), Failed("m/b", kCrash)}, {}).value_or(""),
      text);
}

TEST(UpdateExpectationsTest, MendsEachOfSeveralFilesAndSaysWhatItCouldNot) {
  const std::vector<v1::Job> jobs = {
      Failed("timm/a", kCrash), Failed("m/b", kCrash), Passed("timm/c", "graph_breaks: 1"),
      Passed("timm/c inductor amp", "graph_breaks: 2"), Passed("m/d", "graph_breaks: 5")};
  const auto updated = UpdateExpectationFiles(
      {{"e.yaml", "- {match: {model: m/d}, graph_breaks: 4}\n"},
       {"inductor_timm_inference.csv", "name,accuracy,graph_breaks\nc,pass,1\n"}},
      jobs, IdsOf(jobs));
  ASSERT_OK(updated.status());
  EXPECT_EQ(updated->files[0].text, R"(- {match: {model: m/d}, graph_breaks: 5}
- match: {model: m/b, backend: inductor, dtype: float32, mode: inference, device: cpu}
  fails: true
  error_kinds: [crash]
)");
  EXPECT_EQ(updated->files[1].text, "name,accuracy,graph_breaks\na,fail_to_run,\nc,pass,1\n");
  EXPECT_THAT(updated->left_out,
              ElementsAre(HasSubstr("inference.csv:3 was not updated, because the jobs")));
}

// Generates random files in many layouts, and jobs that disagree with those files.
class RandomFiles {
 public:
  explicit RandomFiles(int seed) : random_(seed) {}

  int Below(int limit) { return static_cast<int>(random_() % limit); }
  std::string Of(const std::vector<std::string>& choices) { return choices[Below(choices.size())]; }

  v1::Job Job(const std::string& cell) {
    const std::string figures =
        absl::StrCat("graph_breaks: ", Below(3), " speedup {low: 1.", Below(5), " high: 1.",
                     5 + Below(4), "} instructions {call {steady: ", 90 + Below(30),
                     "} compile {steady: ", 90 + Below(30), "}}");
    if (Below(2) == 0) return Passed(cell, figures);
    return Failed(
        cell,
        std::vector{kWrong, kCrash, v1::ERROR_KIND_TIMEOUT, v1::ERROR_KIND_NOT_FOUND}[Below(4)],
        figures);
  }

  std::string Yaml() {
    const int style = Below(4);
    std::vector<std::string> entries(Below(6));
    for (std::string& entry : entries) {
      const std::vector<std::string> members = Members();
      entry = style < 2 && Below(3) > 0
                  ? absl::StrJoin(members, Of({"\n  ", " # x\n  "}))
                  : absl::StrCat("{", absl::StrJoin(members, Of({", ", ",\n    "})), "}");
    }
    if (style == 2) return absl::StrCat("[", absl::StrJoin(entries, ", "), "]");
    if (style == 3) {
      return absl::StrCat("expectations: [\n  ", absl::StrJoin(entries, ", # x\n  "),
                          entries.empty() ? "" : Of({"", ","}), "\n]\n");
    }
    std::string text = style == 0 ? "# Ours.\n" : "---\nexpectations:\n";
    for (const std::string& entry : entries)
      absl::StrAppend(&text, Of({"- ", "\n- ", "-\n  "}), entry, "\n");
    return text + Of({"", "# End.\n", "...\n"});
  }

  std::string Table(bool of_counts) {
    std::string text = of_counts ? "z,instruction_count,1,0\n" : "name,accuracy,graph_breaks\n";
    for (const char* name : {"a", "b", "c"}) {
      if (Below(4) == 0) continue;
      absl::StrAppend(&text, Of({"", "\n\n"}), name, Of({",", " , "}),
                      of_counts ? Of({"instruction_count", "compile_time_instruction_count"})
                                : Of({"pass", "\"fail_accuracy\"", "OOM", "pass_due_to_skip"}),
                      ",", of_counts ? "100,0.05" : Of({"0", "1", ""}), Of({"\n", "\r\n"}));
    }
    return text;
  }

 private:
  std::vector<std::string> Members() {
    std::vector<std::string> members = {
        absl::StrCat("match: {model: ", Of({"m/a", "m/b", "'m/c'", "\"m/*\""}),
                     Of({"", ", backend: export", ", backend: inductor, device: cuda"}), "}"),
        Of({"fails: true", "fails: false", "graph_breaks: 1", "min_speedup: 1.7",
            "instructions: 100"})};
    if (members[1] == "fails: true" && Below(2) == 0) members.emplace_back("error_kinds: [crash]");
    if (Below(3) == 0) members.emplace_back("compile_instructions: 100");
    if (Below(3) == 0)
      members.push_back("reason: " + Of({"it's so", "'it''s, #so'", R"("\"so\\")"}));
    std::ranges::rotate(members, members.begin() + Below(members.size()));
    return members;
  }

  std::mt19937 random_;
};

void ExpectSettled(const std::string& text, const std::string& file_name,
                   const std::vector<v1::Job>& jobs, bool holds_failures) {
  const std::string updated = Updated(text, jobs, file_name);
  SCOPED_TRACE(absl::StrCat(text, "\nbecame\n", updated));
  const Expectations all = Expecting(updated, file_name);
  std::vector<v1::Job> silent = jobs;
  for (size_t i = 0; i < jobs.size(); ++i) {
    EXPECT_THAT(DeviationLines(all, jobs[i]), IsEmpty()) << jobs[i].id();
    EXPECT_EQ(ExpectedFailure(all, jobs[i]) != nullptr,
              holds_failures && jobs[i].result().has_error());
    *silent[i].mutable_result() =
        i % 2 == 0 ? v1::Result() : ResultOfError(v1::ERROR_KIND_INFRA, "lost");
  }
  EXPECT_EQ(Updated(updated, jobs, file_name), updated);
  EXPECT_EQ(Updated(text, silent, file_name), text);
}

TEST(UpdateExpectationsTest, AfterwardsNothingStrays) {
  for (int seed = 0; seed < 300 && !HasFailure(); ++seed) {
    RandomFiles generator(seed);
    std::vector<v1::Job> jobs;
    for (const char* model : {"m/a", "m/b", "m/c"}) {
      for (const char* rest :
           {" export", " inductor amp training h100", " inductor amp training cuda"}) {
        if (generator.Below(3) == 0) jobs.push_back(generator.Job(absl::StrCat(model, rest)));
      }
    }
    const std::string text = generator.Yaml();
    ExpectSettled(text, "e.yaml", jobs, true);
    const v1::Job bystander = generator.Job("m/other export");
    EXPECT_EQ(Deviations(Expecting(Updated(text, jobs)), bystander).size(),
              Deviations(Expecting(text), bystander).size());

    jobs = {generator.Job("m/a"), generator.Job("m/b"), generator.Job("m/c")};
    ExpectSettled(generator.Table(false), "e.csv", jobs, true);
    ExpectSettled(generator.Table(true), "e.csv", jobs, false);
  }
}

TEST(UpdateExpectationsTest, EditsInPlaceWhateverTheLayout) {
  for (int seed = 0; seed < 300 && !HasFailure(); ++seed) {
    RandomFiles generator(seed);
    const std::string text = absl::StrReplaceAll(generator.Yaml(), {{"m/*", "m/b"}});
    std::vector<v1::Job> jobs = {generator.Job("m/a export"), generator.Job("m/b export"),
                                 generator.Job("m/c export")};
    for (v1::Job& job : jobs) {
      job.mutable_result()->clear_error();
      job.mutable_result()->set_status(v1::JOB_STATUS_OK);
    }
    EXPECT_THAT(Updated(text, jobs), testing::Not(HasSubstr("dtype"))) << text;
  }
}

}  // namespace
}  // namespace tandem
