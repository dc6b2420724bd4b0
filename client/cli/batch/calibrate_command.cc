#include <memory>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "client/cli/batch/batch_flags.h"
#include "client/cli/batch/calibration.h"
#include "client/cli/batch/follow.h"
#include "client/cli/batch/report.h"
#include "client/cli/output/output.h"

namespace tandem {
namespace {

constexpr uint32_t kDefaultRepeats = 20;

struct CalibrateArgs {
  BatchFlags batch;
  ConnectionFlags connection;
  HostFlags host;
  bool separate_servers = false;
};

void MakeCalibration(v1::BatchSpec& spec, bool separate_servers) {
  spec.set_calibration(true);
  spec.clear_baseline();
  spec.mutable_baseline()->set_own_server(separate_servers);
  if (!spec.has_repeats()) spec.set_repeats(kDefaultRepeats);
  if (spec.backends().empty()) spec.add_backends()->set_backend("eager");
  if (!spec.models().empty() || !spec.suite().empty()) return;
  spec.add_models("timm/mobilenetv2_100");
  if (spec.batch_size().empty()) spec.add_batch_size(1);
}

absl::StatusOr<Exit> Calibrate(const CalibrateArgs& flags, const std::stop_token& stop) {
  ABSL_RETURN_IF_ERROR(flags.host.NamedInterpreters().status());
  ABSL_ASSIGN_OR_RETURN(BatchFile batch, flags.batch.Read());
  MakeCalibration(batch.spec, flags.separate_servers);
  ABSL_ASSIGN_OR_RETURN((auto [request, files]),
                        flags.batch.MakeSubmission(batch, flags.connection.project));
  ABSL_ASSIGN_OR_RETURN(const auto connection,
                        Connection::Open(flags.connection, stop, IfMissing::kCreate));
  ABSL_RETURN_IF_ERROR(files.Send(TreeSender(*connection), request));
  ABSL_ASSIGN_OR_RETURN(const std::vector<v1::Job> jobs,
                        SubmitAndFollow(*connection, request, flags.host));
  const std::string& id = jobs.front().batch_id();

  const std::vector<NoiseFloor> floors = FindNoiseFloors(jobs);
  Print(
      flags.connection.json
          ? Dump({{"batch_id", id}, {"calibrations", ToJson(floors)}, {"jobs", ToJson(jobs)}})
          : absl::StrCat(NoiseReport(floors), "\n", DescribeProblems(jobs), DescribeBuilds(jobs)));
  return ExitAfter(jobs);
}

}  // namespace

Command AddCalibrate(CLI::App& app) {
  CLI::App& parser = AddParser(
      app, "calibrate",
      "Compare a program with itself, to find a device's noise and check its intervals",
      "tandem calibrate    # 20 jobs of timm/mobilenetv2_100, eager, batch 1\n"
      "tandem calibrate --model huggingface/bert-tiny --threads 1 --repeats 40 --separate-servers");
  const auto flags = std::make_shared<CalibrateArgs>();
  parser.add_flag("--separate-servers", flags->separate_servers,
                  "Fork the sides from separately started servers, as for two builds of PyTorch");
  flags->host.AddTo(parser);
  flags->batch.AddMatrixTo(parser);
  return MakeClientCommand(parser, flags, Calibrate);
}

}  // namespace tandem
