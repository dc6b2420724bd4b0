// A job's id and status, from the columns that hold them.

#pragma once

#include <cstdint>
#include <string>

#include "absl/strings/ascii.h"
#include "core/job/job_id.h"
#include "server/store/database/sqlite.h"
#include "tandem/v1/result.pb.h"

namespace tandem::store {

// `column` is batches.public_id, and the next is jobs.position.
inline std::string JobIdAt(const Row& row, int column) {
  return JobId{row.Text(column), static_cast<uint32_t>(row.Int(column + 1))}.ToString();
}

// UNSPECIFIED for an unknown word.
inline v1::JobStatus StatusAt(const Row& row, int column) {
  v1::JobStatus status = v1::JOB_STATUS_UNSPECIFIED;
  const bool known =
      v1::JobStatus_Parse("JOB_STATUS_" + absl::AsciiStrToUpper(row.Text(column)), &status);
  return known ? status : v1::JOB_STATUS_UNSPECIFIED;
}

}  // namespace tandem::store
