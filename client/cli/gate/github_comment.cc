#include "client/cli/gate/github_comment.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/address.h"
#include "base/files.h"
#include "base/ids.h"
#include "base/process.h"
#include "base/stop_signal.h"
#include "client/cli/gate/github_api.h"
#include "client/cli/output/output.h"

namespace tandem {
namespace {

constexpr int kMaxPages = 200;
constexpr int kMaxPostTries = 3;

std::string VariableOr(const char* name, const std::string& otherwise) {
  const std::string value(absl::StripAsciiWhitespace(GetEnv(name)));
  return value.empty() ? otherwise : value;
}

// Returns the value at a JSON pointer, or null if there is none.
Json At(const Json& object, const char* pointer) {
  const Json::json_pointer path(pointer);
  return object.contains(path) ? object[path] : Json();
}

std::string TextAt(const Json& object, const char* pointer) {
  const Json text = At(object, pointer);
  return text.is_string() ? text.get<std::string>() : "";
}

// Returns the number of the workflow run's pull request, or 0 if the run has none.
int PullRequestOfRun() {
  const std::vector<std::string> ref = absl::StrSplit(GetEnv("GITHUB_REF"), '/');
  if (int number = 0; ref.size() == 4 && ref[1] == "pull" && absl::SimpleAtoi(ref[2], &number)) {
    return number;
  }
  const Json number = At(Json::parse(ReadFile(GetEnv("GITHUB_EVENT_PATH")).value_or(""), nullptr,
                                     /*allow_exceptions=*/false),
                         "/pull_request/number");
  return number.is_number_integer() ? number.get<int>() : 0;
}

bool IsRepository(const std::string& name) {
  const std::vector<std::string_view> parts = absl::StrSplit(name, '/');
  return parts.size() == 2 && std::ranges::all_of(parts, [](std::string_view part) {
           return part.find_first_not_of('.') != std::string_view::npos &&
                  std::ranges::all_of(part, [](char letter) {
                    return absl::ascii_isalnum(letter) || absl::StrContains("-_.", letter);
                  });
         });
}

class Commenter {
 public:
  Commenter(const PullRequest& pull, const std::string& key, const std::stop_token& stop)
      : pull_(pull),
        api_(pull.api, pull.token, stop),
        marker_(absl::StrCat("<!-- tandem gate ", Digest({key}).substr(0, 16), " -->")),
        issues_(absl::StrCat("/repos/", pull.repository, "/issues/")) {}

  absl::Status Post(const std::string& markdown) {
    ABSL_ASSIGN_OR_RETURN(const std::string login, Login());
    ABSL_ASSIGN_OR_RETURN(const Json earlier, FindOwn(login));
    const std::string text = absl::StrCat(marker_, "\n", markdown);
    const Json body = {{"body", text}};
    if (!earlier.is_null()) {
      if (TextAt(earlier, "/body") == text) return absl::OkStatus();
      const absl::Status replaced =
          api_.Call("PATCH", absl::StrCat(issues_, "comments/", earlier["id"].get<int64_t>()), body)
              .status();
      // Add a new comment if the earlier one has just been deleted.
      if (!absl::IsNotFound(replaced)) return replaced;
    }
    ABSL_ASSIGN_OR_RETURN(
        const auto added,
        api_.Call("POST", absl::StrCat(issues_, pull_.number, "/comments"), body));
    if (const std::string author = TextAt(added.body, "/user/login");
        !author.empty() && !absl::EqualsIgnoreCase(author, login)) {
      PrintMessage(
          absl::StrCat("warning: set TANDEM_GITHUB_LOGIN to '", author,
                       "', or the next run will add a comment instead of updating this one"));
    }
    return absl::OkStatus();
  }

 private:
  absl::StatusOr<std::string> Login() {
    const auto user = api_.Call("GET", "/user");
    if (absl::IsPermissionDenied(user.status()) || absl::IsNotFound(user.status())) {
      return pull_.app_login;
    }
    ABSL_RETURN_IF_ERROR(user.status());
    return TextAt(user->body, "/login");
  }

  // Returns this gate's earlier comment, or null. Anybody can copy the marker, so the author must
  // match too.
  absl::StatusOr<Json> FindOwn(const std::string& login) {
    std::string next = absl::StrCat(issues_, pull_.number, "/comments?per_page=100");
    for (int i = 0; i < kMaxPages && !next.empty(); ++i) {
      ABSL_ASSIGN_OR_RETURN(const GitHubApi::Answer page, api_.Call("GET", next));
      if (!page.body.is_array()) return absl::UnavailableError("GitHub's answer is not a list");
      for (const Json& comment : page.body) {
        if (TextAt(comment, "/body").starts_with(marker_) &&
            At(comment, "/id").is_number_integer() &&
            absl::EqualsIgnoreCase(TextAt(comment, "/user/login"), login)) {
          return absl::StatusOr<Json>(std::in_place, comment);
        }
      }
      next = page.next;
    }
    if (!next.empty()) return absl::OutOfRangeError("the pull request has too many comments");
    return absl::StatusOr<Json>(std::in_place, nullptr);
  }

  const PullRequest& pull_;
  GitHubApi api_;
  std::string marker_;
  std::string issues_;
};

}  // namespace

absl::StatusOr<PullRequest> PullRequest::FromEnvironment(int number) {
  PullRequest pull{.token = VariableOr("GITHUB_TOKEN", VariableOr("GH_TOKEN", "")),
                   .repository = GetEnv("GITHUB_REPOSITORY"),
                   .number = number > 0 ? number : PullRequestOfRun(),
                   .app_login = VariableOr("TANDEM_GITHUB_LOGIN", "github-actions[bot]")};
  ABSL_ASSIGN_OR_RETURN(pull.api,
                        Url::Parse(VariableOr("GITHUB_API_URL", "https://api.github.com")),
                        _.SetPrepend() << "GITHUB_API_URL: ");
  if (!pull.api.tls && !IsLoopback(pull.api.address)) {
    return absl::InvalidArgumentError(
        "GITHUB_API_URL must start with https://, to protect the token");
  }
  if (pull.token.empty() || !std::ranges::all_of(pull.token, absl::ascii_isgraph)) {
    return absl::InvalidArgumentError("GITHUB_TOKEN must hold a token");
  }
  if (!IsRepository(pull.repository)) {
    return absl::InvalidArgumentError("GITHUB_REPOSITORY must be OWNER/NAME");
  }
  if (pull.number <= 0) {
    return absl::InvalidArgumentError(
        "this run is not for a pull request; name one with --pull-request");
  }
  return pull;
}

absl::Status PostComment(const PullRequest& pull, const std::string& key,
                         const std::string& markdown, const std::stop_token& stop) {
  Commenter commenter(pull, key, stop);
  // Each try searches again, since a request that got no answer may still have added the comment.
  for (int tries = 1;; ++tries) {
    absl::Status posted = commenter.Post(markdown);
    const bool transient = absl::IsUnavailable(posted) || absl::IsDeadlineExceeded(posted);
    if (!transient || tries == kMaxPostTries || !SleepUnlessStopped(stop, absl::Seconds(tries)))
      return posted;
  }
}

}  // namespace tandem
