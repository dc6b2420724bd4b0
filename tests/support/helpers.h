// Small helpers that all the C++ tests share.

#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "base/files.h"
#include "base/ids.h"
#include "gmock/gmock.h"
#include "google/protobuf/text_format.h"
#include "gtest/gtest.h"

#define ASSERT_OK(status) ASSERT_EQ((status), absl::OkStatus())

namespace tandem {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// Parses a message from Protobuf's text format.
template <typename Message>
Message Proto(std::string_view text) {
  Message message;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &message)) << text;
  return message;
}

template <typename Value>
std::string ErrorText(const absl::StatusOr<Value>& outcome) {
  return std::string(outcome.status().message());
}

inline ScopedFolder TemporaryFolder() {
  const fs::path path = fs::path(testing::TempDir()) / ("tandem-test-" + RandomId(10));
  EXPECT_EQ(MakeFolders(path), absl::OkStatus());
  return ScopedFolder(path);
}

}  // namespace tandem
