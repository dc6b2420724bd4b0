// What people read.

#pragma once

#include <string>
#include <vector>

#include "client/cli/output/table.h"
#include "core/text/display.h"
#include "tandem/v1/job.pb.h"

namespace tandem {

// Any sweeps' curves, a table of the jobs, then each error and warning, then what really ran.
std::string BatchReport(const std::string& batch_id, const std::vector<v1::Job>& jobs);

struct ExtraColumn {
  std::string title;
  // One for each result.
  std::vector<std::string> cells;
};

// That table for results from any number of batches, with their commits.
Table HistoryTable(const std::vector<v1::Job>& results, const std::vector<ExtraColumn>& extras);

// The jobs that a batch would queue.
std::string PlanReport(const std::vector<v1::Job>& jobs);

// Errors, warnings and reasons for waiting, each under its job's id.
std::string NotesOn(const std::vector<v1::Job>& jobs);

// The builds of PyTorch and the devices, a line for each combination.
std::string WhatRan(const std::vector<v1::Job>& jobs);

// With a blank line between each two that are not empty.
std::string Paragraphs(std::initializer_list<std::string> paragraphs);

}  // namespace tandem
