#include "server/server.h"

#include <memory>

#include "absl/log/log.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "base/address.h"
#include "base/stop_signal.h"
#include "client/cli/command.h"
#include "client/cli/daemon_log.h"
#include "client/cli/private_socket.h"

namespace tandem {
namespace {

struct Flags {
  std::string database;
  std::string listen = "127.0.0.1:7070";
  double lease_seconds = absl::ToDoubleSeconds(CoordinatorOptions().lease_duration);
};

absl::StatusOr<DatabaseFile> Acquire(const std::string& path, const std::stop_token& stop) {
  // A passing query may have it for a moment.
  for (const Stopwatch waited; waited.Elapsed() < absl::Seconds(1);) {
    absl::StatusOr<std::optional<DatabaseFile>> file = DatabaseFile::TryAcquire(path);
    if (!file.ok())
      return absl::InvalidArgumentError(absl::StrCat("--db: ", file.status().message()));
    if (file->has_value()) return **std::move(file);
    if (!SleepUnlessStopped(stop, absl::Milliseconds(50))) break;
  }
  return absl::FailedPreconditionError(
      absl::StrCat(path, " is already in use by another tandem coordinator; left untouched"));
}

absl::StatusOr<Exit> Serve(const Flags& flags, const std::stop_token& stop) {
  ABSL_RETURN_IF_ERROR(CheckAddress(flags.listen));
  ABSL_ASSIGN_OR_RETURN(DatabaseFile file, Acquire(flags.database, stop));
  const auto socket = PrivateSocketOf(flags.database);
  ABSL_ASSIGN_OR_RETURN(const auto server, Server::Start(std::move(file), {.coordinator = {.lease_duration = absl::Seconds(flags.lease_seconds)}, .listen = flags.listen, .private_address = socket.ok() ? "unix:" + socket->string() : ""}));
  DaemonLog().Start();
  LOG_IF(WARNING, !socket.ok()) << "clients cannot attach with --db: " << socket.status().message();
  LOG(INFO) << "listening on "
            << (flags.listen.starts_with("unix:")
                    ? flags.listen
                    : absl::StrCat(flags.listen.substr(0, flags.listen.rfind(':') + 1),
                                   server->port()));
  SleepUnlessStopped(stop, absl::InfiniteDuration());
  return Exit::kFine;
}

}  // namespace

Command AddServer(CLI::App& app) {
  CLI::App& parser = AddParser(app, "server", "Run the coordinator",
                               "tandem server --db history.db --listen 127.0.0.1:7070");
  const auto flags = std::make_shared<Flags>();
  parser.add_option("--db", flags->database, "Created if it is missing; must be on a local disk")
      ->type_name("FILE")
      ->required();
  parser
      .add_option("--listen", flags->listen,
                  "Whoever can reach it can run code on the workers. Port 0 picks a free one")
      ->type_name("HOST:PORT")
      ->capture_default_str();
  parser
      .add_option("--lease-seconds", flags->lease_seconds,
                  "A silent worker's job is queued again after this long")
      ->type_name("N")
      ->check(Between(1, 86400))
      ->capture_default_str();
  return {&parser, [flags](const std::stop_token& stop) { return Serve(*flags, stop); }};
}

}  // namespace tandem
