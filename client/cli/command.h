// What every subcommand has in common.

#pragma once

#include <functional>
#include <stop_token>
#include <string>
#include <string_view>

#include "CLI/CLI.hpp"
#include "absl/status/statusor.h"
#include "client/cli/connection_flags.h"

namespace tandem {

enum class Exit { kFine = 0, kJobFailed = 1, kBadInput = 2, kServiceFailed = 3 };

struct Command {
  CLI::App* parser;
  // Called once the parser has filled in its flags. `stop` fires on Ctrl-C.
  std::function<absl::StatusOr<Exit>(const std::stop_token& stop)> run;
};

// Each is defined in commands/.
Command AddRun(CLI::App& app);
Command AddSubmit(CLI::App& app);
Command AddStatus(CLI::App& app);
Command AddWait(CLI::App& app);
Command AddCancel(CLI::App& app);
Command AddLogs(CLI::App& app);
Command AddExplain(CLI::App& app);
Command AddArtifacts(CLI::App& app);
Command AddReproduce(CLI::App& app);
Command AddList(CLI::App& app);
Command AddHistory(CLI::App& app);
Command AddCalibrate(CLI::App& app);
Command AddWorkers(CLI::App& app);
Command AddServer(CLI::App& app);
Command AddWorker(CLI::App& app);

// `examples` has one to a line.
CLI::App& AddParser(CLI::App& app, const std::string& name, const std::string& summary,
                    std::string_view examples);

void AddConnectionFlags(CLI::App& parser, ConnectionFlags& flags);
void AddBatchId(CLI::App& parser, std::string& batch_id);
void AddJobId(CLI::App& parser, std::string& job_id);

// Accepts a number within the bounds. Unlike CLI::Range, it refuses "nan".
CLI::Validator Between(double least, double most);

// Refuses what Protobuf could not carry.
CLI::Validator Utf8();

}  // namespace tandem
