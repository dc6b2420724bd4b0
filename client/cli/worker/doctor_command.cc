#include <algorithm>
#include <memory>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/files.h"
#include "base/process.h"
#include "base/rpc.h"
#include "client/cli/command.h"
#include "client/cli/output/json.h"
#include "client/cli/output/output.h"
#include "client/cli/worker/host_flags.h"
#include "tandem/v1/client.grpc.pb.h"
#include "worker/device/host_check.h"

namespace tandem {
namespace {

using Level = Diagnosis::Level;

struct DoctorArgs {
  HostFlags host;
  std::string state_folder;
  bool build_native = false;
  ConnectionFlags connection;
};

const char* WordFor(Level level) {
  if (level == Level::kOk) return "ok";
  return level == Level::kWarning ? "warning" : "problem";
}

absl::Status CheckCoordinator(const std::string& address, const CredentialFlags& flags,
                              const std::stop_token& stop, HostCheck& check) {
  const std::string topic = "coordinator";
  ABSL_RETURN_IF_ERROR(CheckAddress(address));
  const absl::StatusOr<Credentials> credentials = flags.Read();
  const absl::StatusOr<Endpoint> endpoint =
      credentials.ok() ? Endpoint::Open(address, *credentials) : credentials.status();
  if (!endpoint.ok()) {
    check.Fail("credentials", std::string(endpoint.status().message()),
               "correct --token-file or the --tls flags; see docs/security.md");
    return absl::OkStatus();
  }
  const auto info = endpoint->Call(&v1::ClientService::Stub::GetServerInfo,
                                   v1::GetServerInfoRequest(), absl::Seconds(10), stop);
  if (absl::IsUnauthenticated(info.status()) || absl::IsPermissionDenied(info.status())) {
    check.Fail("credentials",
               absl::StrCat(address, " refuses the credentials: ", info.status().message()),
               "have an admin run tandem token create, and give the token with --token-file");
  } else if (!info.ok()) {
    check.Fail(topic, absl::StrCat(address, " cannot be reached: ", info.status().message()),
               "check that tandem server runs there, and the --tls flags; see docs/security.md");
  } else if (info->version() == Version()) {
    check.Ok(topic, absl::StrCat(address, " runs tandem ", info->version()));
  } else {
    check.Warn(topic,
               absl::StrCat(address, " runs tandem ", info->version(), ", and this is ", Version()),
               "upgrade the older of the two");
  }
  if (!info.ok() || info->role().empty()) return absl::OkStatus();
  const std::string standing =
      absl::StrCat("you are ", info->caller(), ", with the role ", info->role());
  if (info->role() == "worker" || info->role() == "admin") {
    check.Ok("credentials", standing);
  } else {
    check.Warn("credentials", standing, "a worker needs a token with the role worker");
  }
  return absl::OkStatus();
}

Json Document(const HostCheck& check, bool healthy) {
  Json findings = Json::array();
  for (const Diagnosis& diagnosis : check.diagnoses()) {
    findings.push_back({{"level", WordFor(diagnosis.level)},
                        {"subject", diagnosis.topic},
                        {"message", diagnosis.message},
                        {"fix", Text(diagnosis.fix)}});
  }
  Json gpus = Json::array();
  for (const LocalDevice& gpu : check.gpus()) {
    const v1::Device& device = gpu.device;
    gpus.push_back({{"device", gpu.address},
                    {"kind", device.kind()},
                    {"model", Text(device.model())},
                    {"name", device.name()},
                    {"id", device.id()},
                    {"partition", Text(device.partition())},
                    {"pci_address", Text(device.pci_address())},
                    {"memory_bytes", If(device.memory_bytes() > 0, device.memory_bytes())},
                    {"driver", Text(gpu.driver_version)}});
  }
  return {{"ok", healthy}, {"findings", findings}, {"gpus", gpus}};
}

std::string Report(const HostCheck& check) {
  std::string text;
  for (const Diagnosis& diagnosis : check.diagnoses()) {
    absl::StrAppendFormat(&text, "%-8s %s: %s\n", WordFor(diagnosis.level),
                          Printable(diagnosis.topic), Printable(diagnosis.message));
    if (diagnosis.fix.empty()) continue;
    absl::StrAppendFormat(&text, "%-8s fix: %s\n", "", Printable(diagnosis.fix));
  }
  return text;
}

absl::StatusOr<Exit> Examine(const DoctorArgs& flags, const std::stop_token& stop) {
  ABSL_RETURN_IF_ERROR(flags.host.NamedInterpreters().status());
  HostCheck check;
  check.CheckCpu();
  check.CheckGpus();
  check.CheckLocks();
  check.CheckFolders(flags.state_folder.empty() ? UserFolder("XDG_STATE_HOME", ".local/state")
                                                : fs::path(flags.state_folder),
                     WorkerCacheFolder());
  HostOptions host = flags.host;
  if (!check.gpus().empty()) {
    ABSL_ASSIGN_OR_RETURN(host,
                          WithPythonFor(check.gpus().front(), flags.host, PrintMessage, stop));
  }
  if (const absl::StatusOr<Interpreters> interpreters = host.AllInterpreters(); interpreters.ok()) {
    check.CheckEnvironments(*interpreters, WorkerCacheFolder(), flags.build_native, stop);
  } else {
    check.Fail("python", std::string(interpreters.status().message()),
               "install Python with PyTorch 2.8 or later");
  }
  const ConnectionFlags& connection = flags.connection;
  const std::string server = connection.server.empty() && connection.database.empty()
                                 ? GetEnv("TANDEM_SERVER")
                                 : connection.server;
  if (!server.empty()) {
    ABSL_RETURN_IF_ERROR(CheckCoordinator(server, connection.credentials, stop, check));
  }
  if (stop.stop_requested()) return absl::CancelledError("interrupted");
  const bool healthy =
      std::ranges::count(check.diagnoses(), Level::kProblem, &Diagnosis::level) == 0;
  Print(connection.json ? Dump(Document(check, healthy)) : Report(check));
  return healthy ? Exit::kSuccess : Exit::kJobFailed;
}

}  // namespace

Command AddDoctor(CLI::App& app) {
  CLI::App& parser = AddParser(app, "doctor", "Say what is wrong with this host, and how to fix it",
                               "tandem doctor --python default=/opt/torch/bin/python\n"
                               "tandem doctor --build-native\n"
                               "tandem doctor --server bench:7070 --token-file worker.token --tls");
  const auto flags = std::make_shared<DoctorArgs>();
  flags->host.AddPythonTo(parser);
  AddOption(parser, "--state-dir", flags->state_folder, "DIR",
            "The --state-dir that a worker on this host would use");
  parser.add_flag("--build-native", flags->build_native,
                  "Compile the native runner for each PyTorch that lacks one; takes minutes");
  return MakeClientCommand(parser, flags, Examine);
}

}  // namespace tandem
