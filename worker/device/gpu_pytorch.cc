#include "worker/device/gpu_pytorch.h"

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "worker/device/vendors/common.h"
#include "worker/device/vendors/vendor.h"

namespace tandem {
namespace {

// These are the versions of environment.yml.
constexpr std::string_view kTorchVersion = "2.13.0";
constexpr std::string_view kLibraries = "torchvision==0.28.0 timm==1.0.27 transformers==5.17.0";
// The other variants are on PyTorch's own indexes, which uv knows by name.
constexpr std::string_view kVariantOnPyPi = "cu130";
constexpr std::string_view kUv = "uv==0.14.0";

absl::StatusOr<std::string> CudaVariantFor(const LocalDevice& gpu) {
  constexpr double kOldestDriverForCuda12 = 525;
  constexpr double kOldestDriverForCuda13 = 580;
  // CUDA 13 has no kernels for cards before Turing, and CUDA 12.6 none for Blackwell.
  constexpr double kTuring = 7.5;
  constexpr double kBlackwell = 10;
  const std::string& version = gpu.driver_version;
  const double driver =
      LeadingNumber(version.substr(0, version.find('.'))).value_or(kOldestDriverForCuda13);
  const double capability = gpu.compute_capability.value_or(kTuring);
  if (driver >= kOldestDriverForCuda13 && capability >= kTuring) return "cu130";
  if (driver >= kOldestDriverForCuda12) return capability >= kBlackwell ? "cu129" : "cu126";
  return absl::FailedPreconditionError(
      absl::StrCat("upgrade the NVIDIA driver from ", version, " to ", kOldestDriverForCuda12,
                   " or later, which PyTorch ", kTorchVersion, " needs"));
}

absl::StatusOr<std::string> VariantFor(const LocalDevice& gpu) {
  if (VendorOf(gpu) == &Nvidia()) return CudaVariantFor(gpu);
  return VendorOf(gpu) == &Amd() ? "rocm7.2" : "xpu";
}

}  // namespace

absl::StatusOr<PinnedPyTorch> PinnedPyTorchFor(const LocalDevice& gpu) {
  ABSL_ASSIGN_OR_RETURN(const std::string variant, VariantFor(gpu));
  const std::string packages = absl::StrCat("torch==", kTorchVersion, " ", kLibraries);
  if (variant == kVariantOnPyPi) return PinnedPyTorch{variant, {"pip install " + packages}};
  return PinnedPyTorch{variant,
                       {absl::StrCat("pip install ", kUv),
                        absl::StrCat("uv pip install --torch-backend=", variant, " ", packages)}};
}

std::string HowToGetPyTorchFor(const LocalDevice& gpu, std::string_view tried_version) {
  const std::string another = "name another interpreter with --python default=PATH, or ";
  const absl::StatusOr<PinnedPyTorch> pinned = PinnedPyTorchFor(gpu);
  if (!pinned.ok()) return absl::StrCat(another, pinned.status().message());
  if (tried_version == absl::StrCat(kTorchVersion, "+", pinned->variant)) {
    return absl::StrCat(another, "check that the GPU is free and that this host has ",
                        VendorOf(gpu)->needs);
  }
  const std::string folder = "~/tandem-" + pinned->variant;
  std::string advice =
      absl::StrCat(another, "install a PyTorch for this GPU with: python3 -m venv ", folder,
                   " && export TANDEM_DEFAULT_PYTHON=", folder, "/bin/python");
  for (const std::string& step : pinned->steps) {
    absl::StrAppend(&advice, " && ", folder, "/bin/python -m ", step);
  }
  return advice;
}

}  // namespace tandem
