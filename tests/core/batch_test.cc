#include "absl/status/status_macros.h"
#include "core/batch_file.h"
#include "core/batch_rules.h"
#include "core/file_reference.h"
#include "core/matrix.h"
#include "core/placement.h"
#include "tests/support/helpers.h"

namespace tandem {
namespace {

absl::StatusOr<std::vector<v1::JobSpec>> JobsOf(std::string_view text) {
  ABSL_ASSIGN_OR_RETURN(const BatchFile file, BatchFile::Parse("b.yaml", text));
  const auto spec = NormalizeBatch(file.spec);
  if (!spec.ok()) return file.Locate(spec.status());
  return ExpandMatrix(*spec);
}

TEST(Batch, AnErrorNamesTheFileTheLineAndTheCause) {
  for (const auto& [text, expected] : std::initializer_list<std::pair<const char*, const char*>>{
           {"", "b.yaml:1: the batch is empty"},
           {"models: [a\nbackends: b", "syntax error"},
           {"models: a\nbakends: b", "b.yaml:2: unknown key 'bakends'; did you mean 'backends'?"},
           {"models: a\ndtypes:\n- amp\n- flaot32",
            "b.yaml:4: dtypes[1]: unknown dtype 'flaot32'; did you mean 'float32'?"},
           {"models: a\nmodes: [infrence]",
            "b.yaml:2: modes[0]: unknown mode 'infrence'; did you mean 'inference'?"},
           {"models: a\nmodels: b", "b.yaml:2: the key 'models' is repeated"},
           {"models: [a, a]", "models[1]: 'a' is listed twice"},
           {"name: x", "b.yaml:1: models: a batch needs at least one model"},
           {"models: a\nthreads: -1", "b.yaml:2: threads: expected a positive whole number"},
           {"models: a\nprecision: nan", "b.yaml:2: precision: must be above 0"},
           {"models: a\nrepeats: 0", "b.yaml:2: repeats: must be above 0"},
           {"models: [a, b]\nrepeats: 99999", "the matrix has 199998 jobs"},
           {"models: file:a.py", "write a file as file:PATH:FUNCTION"},
           {"models: \"a\\e[2J\"", "must be one line of UTF-8 text"},
           {"models: a\n---\nmodels: b", "b.yaml:3: a second document"},
           {"models: a\noverrides:\n- match: {dtpye: amp}",
            "b.yaml:3: overrides[0].match: unknown key 'dtpye'"},
           {"models: a\nbackends: {backend: b, options: &o {k: *o}}", "nested more than"},
       }) {
    EXPECT_THAT(ErrorText(JobsOf(text)), HasSubstr(expected)) << text;
  }
}

TEST(Batch, JsonIsReadLikeYaml) {
  const auto jobs = JobsOf(R"({"models": ["a", "b"], "backends": ["eager", "inductor"],
                               "dtypes": ["FP32", "bf16"], "batch_size": [1, 8]})")
                        .value();
  ASSERT_EQ(jobs.size(), 16);
  EXPECT_EQ(jobs.front().dtype(), "float32");
  EXPECT_EQ(jobs.back().dtype(), "bfloat16");
  EXPECT_EQ(jobs.back().model(), "b");
  EXPECT_EQ(jobs.back().batch_size(), 8);
}

TEST(Batch, OptionsKeepTheirTypes) {
  const auto jobs =
      JobsOf(
          "models: a\nbackends: [{name: v, backend: inductor, options: {n: 2, s: '2', b: true}}]")
          .value();
  const auto& options = jobs[0].candidate().backend().options().fields();
  EXPECT_EQ(options.at("n").number_value(), 2);
  EXPECT_EQ(options.at("s").string_value(), "2");
  EXPECT_TRUE(options.at("b").bool_value());
}

TEST(Matrix, TheBaselineIsEagerUnlessItIsAnotherBuildOrACalibration) {
  const auto baseline_of = [](const std::string& more) {
    return JobsOf("models: a\n" + more).value()[0].baseline();
  };
  EXPECT_EQ(baseline_of("").backend().backend(), "eager");
  EXPECT_EQ(baseline_of("calibration: true").backend().backend(), "inductor");
  EXPECT_EQ(baseline_of("baseline: {environment: old}").backend().backend(), "inductor");
  EXPECT_EQ(baseline_of("baseline: {environment: old}").environment(), "old");
}

TEST(Matrix, DefaultsAndOverridesWaitForTheDevice) {
  const v1::JobSpec job =
      JobsOf("models: timm/a\noverrides: [{match: {model: 'timm/*', dtype: fp16}, tolerance: 0.5}]")
          .value()[0];
  const v1::JobSpec on_gpu = SettleJob(job, Proto<v1::Device>("kind: 'cuda' cores: 4"));
  EXPECT_EQ(on_gpu.dtype(), "float16");
  EXPECT_EQ(on_gpu.tolerance(), 0.5);
  EXPECT_EQ(on_gpu.threads(), 4);
  const v1::JobSpec on_cpu = SettleJob(job, Proto<v1::Device>("kind: 'cpu'"));
  EXPECT_EQ(on_cpu.dtype(), "float32");
  EXPECT_EQ(on_cpu.tolerance(), 1e-4);
}

TEST(Placement, TheWorkerThatComesClosestGivesTheReason) {
  const auto cpu = Proto<v1::Worker>("device {kind: 'cpu'} modes: 'inference' environments: 'new'");
  const auto gpu = Proto<v1::Worker>(
      "device {kind: 'cuda' model: 'h100'} modes: 'inference' environments: 'default'");
  const auto reason = [&](const std::string& more) {
    return WhyNoneCanRun({&cpu, &gpu}, Needs::Of("b", JobsOf("models: a\n" + more).value()[0]));
  };
  EXPECT_EQ(reason("devices: h100"), "");
  EXPECT_EQ(reason("devices: cuda"), "");
  EXPECT_THAT(reason("devices: mi300"), HasSubstr("device 'mi300' (they have: cpu, h100)"));
  EXPECT_THAT(reason("devices: h100\nenvironment: new"),
              HasSubstr("environment 'new' (they have: default)"));
}

TEST(Files, NoneMayLandOutsideItsFolder) {
  for (const char* path : {"/etc/x", "../x", "a/../../x", "", "a//b"})
    EXPECT_FALSE(StaysInsideFolder(path)) << path;
  EXPECT_TRUE(StaysInsideFolder("a/..b.py"));
}

}  // namespace
}  // namespace tandem
