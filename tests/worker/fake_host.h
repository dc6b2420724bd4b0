#pragma once

#include <cstdlib>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/process.h"
#include "tests/support/helpers.h"
#include "worker/device/gpus.h"

namespace tandem {

// A host whose /sys, /proc, /dev, vendors' tools and variables are the test's own.
class FakeHost : public testing::Test {
 protected:
  FakeHost() {
    Set("PATH", (root() / "bin").string());
    for (const char* name :
         {"CUDA_VISIBLE_DEVICES", "NVIDIA_VISIBLE_DEVICES", "SLURM_JOB_ID", "ROCR_VISIBLE_DEVICES",
          "HIP_VISIBLE_DEVICES", "ZE_AFFINITY_MASK", "ZE_FLAT_DEVICE_HIERARCHY"}) {
      Set(name, std::nullopt);
    }
  }
  ~FakeHost() override {
    for (const auto& [name, value] : EnvChanges(original_)) Set(name, value);
  }

  const fs::path& root() const { return folder_.path(); }

  void Set(const std::string& name, const std::optional<std::string>& value) {
    const char* old = std::getenv(name.c_str());
    original_.emplace(name, old != nullptr ? std::optional<std::string>(old) : std::nullopt);
    if (value) {
      setenv(name.c_str(), value->c_str(), 1);
    } else {
      unsetenv(name.c_str());
    }
  }

  void Write(const std::string& file, std::string_view text) {
    ASSERT_OK(WriteFile(root() / file, text));
  }
  std::string Read(const fs::path& file) const { return ReadFile(root() / file).value_or(""); }

  // `cases` is the inside of a shell's `case "$*" in`, which runs in root(). Any other call fails.
  // Every call is added to the file "calls".
  void Tool(const std::string& name, std::string_view cases) {
    Write("bin/" + name, absl::StrCat("#!/bin/sh\nPATH=/usr/bin:/bin\ncd '", root().string(),
                                      "'\necho \"$*\" >>calls\ncase \"$*\" in\n", cases,
                                      "\n*) echo 'not valid'; exit 2;;\nesac\n"));
    fs::permissions(root() / "bin" / name, fs::perms::owner_all);
  }

  std::vector<LocalDevice> Gpus(const Vendor& vendor) const {
    return GpusOf(vendor, root()).value_or(std::vector<LocalDevice>());
  }
  std::vector<std::string> Ids(const Vendor& vendor) const {
    std::vector<std::string> ids;
    for (const LocalDevice& gpu : Gpus(vendor)) ids.push_back(gpu.device.id());
    return ids;
  }

  // Answers queries from the file "gpus.csv", which is as nvidia-smi prints with a header.
  void NvidiaTool() {
    Write("query.awk", R"(
      BEGIN { FS = ", "; n = split(fields, asked, ",") }
      NR == 1 { for (i = 1; i <= NF; i++) { sub(/ \[.*/, "", $i); column[$i] = i }; next }
      card != "" && $column["uuid"] != card { next }
      {
        for (i = 1; i <= n; i++) {
          if (!(asked[i] in column) && asked[i] ~ /reasons|recovery/) exit 2
          cell[i] = asked[i] in column ? $column[asked[i]] : "[N/A]"
        }
        for (i = 1; i <= n; i++) printf "%s%s", cell[i], (i < n ? ", " : "\n")
      })");
    Tool("nvidia-smi", R"(
      -L) cat list.txt;;
      --query-gpu*) awk -v "fields=${1#*=}" -f query.awk gpus.csv;;
      *--query-gpu*) awk -v "card=$2" -v "fields=${3#*=}" -f query.awk gpus.csv;;
      *compute-apps=pid*) awk -F ', ' 'NR > 1 { print $6 }' apps.csv;;
      *gc*) ;;)");
  }

 private:
  ScopedFolder folder_ = TemporaryFolder();
  EnvChanges original_;
};

}  // namespace tandem
