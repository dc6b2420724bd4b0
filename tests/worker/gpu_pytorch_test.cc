#include "worker/device/gpu_pytorch.h"

#include "tests/support/helpers.h"

namespace tandem {
namespace {

LocalDevice Gpu(const char* kind, const char* driver = "", std::optional<double> capability = {}) {
  LocalDevice gpu{.driver_version = driver, .compute_capability = capability};
  gpu.device.set_kind(kind);
  return gpu;
}

TEST(PinnedPyTorch, SuitsTheVendorTheDriverAndTheCard) {
  const auto variant = [](const LocalDevice& gpu) { return PinnedPyTorchFor(gpu).value().variant; };
  EXPECT_EQ(variant(Gpu("cuda", "580.65.06", 9.0)), "cu130");
  EXPECT_EQ(variant(Gpu("cuda")), "cu130");
  EXPECT_EQ(variant(Gpu("cuda", "535.183.01", 9.0)), "cu126");
  EXPECT_EQ(variant(Gpu("cuda", "580.65.06", 7.0)), "cu126");
  EXPECT_EQ(variant(Gpu("cuda", "570.124.04", 10.0)), "cu129");
  EXPECT_EQ(variant(Gpu("rocm")), "rocm7.2");
  EXPECT_EQ(variant(Gpu("xpu")), "xpu");
}

TEST(PinnedPyTorch, TheAdviceEndsInTheCommandThatInstallsIt) {
  EXPECT_THAT(HowToGetPyTorchFor(Gpu("xpu"), "2.13.0"),
              testing::EndsWith(
                  "with: python3 -m venv ~/tandem-xpu"
                  " && export TANDEM_DEFAULT_PYTHON=~/tandem-xpu/bin/python"
                  " && ~/tandem-xpu/bin/python -m pip install uv==0.14.0"
                  " && ~/tandem-xpu/bin/python -m uv pip install --torch-backend=xpu torch==2.13.0"
                  " torchvision==0.28.0 timm==1.0.27 transformers==5.17.0"));
}

TEST(PinnedPyTorch, TheAdviceIsAboutTheDriverWhereInstallingWouldNotHelp) {
  EXPECT_THAT(HowToGetPyTorchFor(Gpu("cuda", "470.82.01", 8.0), ""),
              HasSubstr("upgrade the NVIDIA driver from 470.82.01 to 525"));
  EXPECT_THAT(HowToGetPyTorchFor(Gpu("rocm"), "2.13.0+rocm7.2"), HasSubstr("amdgpu driver"));
}

}  // namespace
}  // namespace tandem
