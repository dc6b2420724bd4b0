// Requests and responses, apart from the library that carries them.

#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace tandem::http {

inline constexpr const char* kJsonType = "application/json";
inline constexpr size_t kMaxBodyBytes = size_t{32} << 20;

// All but the body, which is read only once the request has been let in.
struct Request {
  std::string method;
  // Decoded, and without the query.
  std::string path;
  // The names are in lower case. The values of a repeated header are joined by commas.
  std::map<std::string, std::string, std::less<>> headers;
  // The caller has shown a certificate from the authority that was asked for.
  bool certified = false;

  // Empty if there is none.
  std::string_view Header(std::string_view name) const;
  bool OnlyReads() const { return method == "GET" || method == "HEAD"; }
  bool AcceptsGzip() const;
};

struct Response {
  int status = 200;
  std::string content_type;
  std::string body;
  std::map<std::string, std::string> headers;
  // If set, it takes the place of the body: it waits for the next piece, and is empty at the end.
  std::function<std::optional<std::string>()> next_piece;
};

// {"code": ..., "message": ...}
std::string ErrorJson(const absl::Status& error);

// With the HTTP status that stands for the error's code, or else with the one that is given.
Response Failure(const absl::Status& error);
Response Failure(int status, const absl::Status& error);

}  // namespace tandem::http
