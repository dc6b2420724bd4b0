#include "core/batch/device_names.h"

#include "core/batch/overrides.h"
#include "core/batch/vocabulary.h"
#include "core/scheduling/placement.h"
#include "tests/support/helpers.h"

namespace tandem {
namespace {

TEST(DeviceNames, ACardIsKnownByTheNameThatItsVendorReports) {
  struct Card {
    const char* kind;
    const char* name;
    const char* model;
  };
  for (const auto& [kind, name, model] : std::initializer_list<Card>{
           {"cuda", "NVIDIA H100 80GB HBM3", "h100"},
           {"cuda", "NVIDIA H100L-94C", "h100"},
           {"cuda", "NVIDIA H200 NVL", "h200"},
           {"cuda", "NVIDIA GH200 480GB", "gh200"},
           {"cuda", "NVIDIA A100-SXM4-80GB", "a100"},
           {"cuda", "NVIDIA L40S", "l40s"},
           {"cuda", "Tesla T4", "t4"},
           {"cuda", "NVIDIA GeForce RTX 2080 SUPER", "rtx2080"},
           {"cuda", "NVIDIA RTX PRO 6000 Blackwell Server Edition", "rtxpro6000"},
           {"cuda", "NVIDIA Z9000", "z9000"},
           {"rocm", "AMD Instinct MI300X HF", "mi300"},
           {"rocm", "MI308X", "mi300"},
           {"rocm", "Aqua Vanjaram [Instinct MI300A]", "mi300"},
           {"rocm", "AMD Instinct MI355X OAM", "mi355"},
           {"rocm", "AMD Radeon RX 7900 XTX", "radeonrx7900"},
           {"rocm", "AMD Z9000", "amdz9000"},
           {"xpu", "Intel(R) Data Center GPU Max 1550", "pvc"},
           {"xpu", "Intel(R) Arc(TM) B580 Graphics", "arcb580"},
           {"xpu", "Intel(R) Z9000", "intelz9000"}}) {
    EXPECT_EQ(ModelOfGpu(kind, name), model);
    EXPECT_EQ(ParseDevice(model).value_or("refused"), model);
    EXPECT_EQ(KindOfDevice(model), kind) << model;
  }
}

TEST(DeviceNames, ANameWithoutAModelNumberGivesNoModel) {
  for (const char* name : {"NVIDIA TITAN V", "NVIDIA Graphics Device", "[N/A]", "0x74a5", ""}) {
    EXPECT_EQ(ModelOfGpu("cuda", name), "") << name;
  }
}

TEST(DeviceNames, ABatchMayAskForAnyModelButNotForANumberedDevice) {
  EXPECT_EQ(*ParseDevice("H200"), "h200");
  EXPECT_EQ(*ParseDevice("MI300X"), "mi300");
  EXPECT_EQ(*ParseDevice("MI325X"), "mi325");
  for (const char* word : {"cuda0", "cuda:0", "gpu", "gpu1", "tpu", "h 200", "200"}) {
    EXPECT_THAT(ErrorText(ParseDevice(word)), HasSubstr("unknown device")) << word;
  }
}

TEST(DeviceNames, AnOverrideForAModelMayApplyToItsKindAndTheReverse) {
  const auto may_apply = [](const char* glob, const char* wanted) {
    v1::Override::Match match;
    match.set_device(glob);
    v1::JobSpec job;
    job.set_device(wanted);
    return MayApply(match, job);
  };
  EXPECT_TRUE(may_apply("h200", "cuda"));
  EXPECT_TRUE(may_apply("b*", "cuda"));
  EXPECT_TRUE(may_apply("rocm", "mi355"));
  EXPECT_FALSE(may_apply("h200", "rocm"));
  EXPECT_FALSE(may_apply("h200", "h100"));
  EXPECT_FALSE(may_apply("h*", "cpu"));
}

TEST(DeviceNames, EveryDeviceButTheCpuIsAGpu) {
  EXPECT_TRUE(DeviceMatches("gpu", Proto<v1::Device>("kind: 'xpu'")));
  EXPECT_FALSE(DeviceMatches("gpu", Proto<v1::Device>("kind: 'cpu'")));
}

}  // namespace
}  // namespace tandem
