#include "base/http_client.h"

#include <curl/curl.h>

#include <algorithm>
#include <cstdint>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/address.h"
#include "base/files.h"
#include "base/process.h"

namespace tandem {
namespace {

constexpr size_t kMaxResponseBytes = size_t{32} << 20;

// Returns one part of a parsed URL, or "" if the URL lacks that part.
std::string UrlPart(const CURLU* url, CURLUPart part, unsigned flags = 0) {
  char* text = nullptr;
  curl_url_get(url, part, &text, flags);
  const absl::Cleanup release = [&] { curl_free(text); };
  return text != nullptr ? text : "";
}

// Trusts $SSL_CERT_FILE and $SSL_CERT_DIR, or else the system's certificates. libcurl's own default
// is a file in the build environment, which an installed tandem does not have.
void SetTrustedCertificates(CURL* curl) {
  std::string file = GetEnv("SSL_CERT_FILE");
  const std::string folder = GetEnv("SSL_CERT_DIR");
  for (const char* bundle :
       {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
        "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
    if (file.empty() && folder.empty() && Exists(bundle)) file = bundle;
  }
  for (const CURLoption option : {CURLOPT_CAINFO, CURLOPT_PROXY_CAINFO}) {
    curl_easy_setopt(curl, option, file.empty() ? nullptr : file.c_str());
  }
  for (const CURLoption option : {CURLOPT_CAPATH, CURLOPT_PROXY_CAPATH}) {
    curl_easy_setopt(curl, option, folder.empty() ? nullptr : folder.c_str());
  }
}

size_t AppendToBody(char* data, size_t /*always_one*/, size_t size, void* body) {
  const size_t total = static_cast<std::string*>(body)->append(data, size).size();
  return total > kMaxResponseBytes ? CURL_WRITEFUNC_ERROR : size;
}

// Runs a transfer like curl_easy_perform, but returns at once on a request to stop.
CURLcode Perform(CURL* curl, const std::stop_token& stop) {
  CURLM* const multi = curl_multi_init();
  const absl::Cleanup release = [&] {
    curl_multi_remove_handle(multi, curl);
    curl_multi_cleanup(multi);
  };
  const std::stop_callback wake(stop, [&] { curl_multi_wakeup(multi); });
  curl_multi_add_handle(multi, curl);
  for (int count = 0; !stop.stop_requested(); curl_multi_poll(multi, nullptr, 0, 1000, nullptr)) {
    if (curl_multi_perform(multi, &count) != CURLM_OK) return CURLE_FAILED_INIT;
    if (const CURLMsg* done = curl_multi_info_read(multi, &count)) return done->data.result;
  }
  return CURLE_ABORTED_BY_CALLBACK;
}

// Uses fixed texts, because libcurl's detailed messages can quote a proxy's password.
absl::Status TransferStatus(CURLcode code, absl::Duration timeout) {
  switch (code) {
    case CURLE_OK:
      return absl::OkStatus();
    case CURLE_ABORTED_BY_CALLBACK:
      return absl::CancelledError("interrupted");
    case CURLE_OPERATION_TIMEDOUT:
      return absl::DeadlineExceededError("no answer within " + absl::FormatDuration(timeout));
    case CURLE_WRITE_ERROR:
      return absl::UnavailableError("the answer is larger than 32 MiB");
    case CURLE_PEER_FAILED_VERIFICATION:
      return absl::UnavailableError(
          "certificate verification failed; to trust a private authority, set SSL_CERT_FILE");
    default:
      return absl::UnavailableError(curl_easy_strerror(code));
  }
}

}  // namespace

absl::StatusOr<Url> Url::Parse(std::string_view text) {
  const std::string lower = absl::AsciiStrToLower(text);
  const bool tls = lower.starts_with("https://");
  if (!tls && !lower.starts_with("http://")) {
    return absl::InvalidArgumentError("the URL must start with https:// or http://");
  }
  if (!std::ranges::all_of(text, absl::ascii_isgraph)) {
    return absl::InvalidArgumentError("the URL holds a space or a character that is not ASCII");
  }
  CURLU* const parsed = curl_url();
  const absl::Cleanup release = [&] { curl_url_cleanup(parsed); };
  CURLUcode code = curl_url_set(parsed, CURLUPART_URL, std::string(text).c_str(),
                                CURLU_DISALLOW_USER | CURLU_PATH_AS_IS);
  // libcurl would take the first word of the path in http:///PATH for the host.
  if (text.substr(text.find("//")).starts_with("///")) code = CURLUE_NO_HOST;
  const std::string port = UrlPart(parsed, CURLUPART_PORT, CURLU_NO_DEFAULT_PORT);
  if (port == "0") code = CURLUE_BAD_PORT_NUMBER;
  if (code == CURLUE_USER_NOT_ALLOWED) {
    return absl::InvalidArgumentError("the URL must not hold a user name or a password");
  }
  if (code != CURLUE_OK) {
    return absl::InvalidArgumentError(
        absl::StrCat("the URL is not valid: ", curl_url_strerror(code)));
  }
  const std::string host = absl::AsciiStrToLower(UrlPart(parsed, CURLUPART_HOST));
  const std::string query = UrlPart(parsed, CURLUPART_QUERY);
  return Url{
      .tls = tls,
      .address = absl::StrCat(host, ":", UrlPart(parsed, CURLUPART_PORT, CURLU_DEFAULT_PORT)),
      .origin = absl::StrCat(tls ? "https://" : "http://", host, port.empty() ? "" : ":", port),
      .target = absl::StrCat(UrlPart(parsed, CURLUPART_PATH), query.empty() ? "" : "?", query)};
}

std::string HttpResponse::Header(const std::string& name) const {
  const auto header = headers.find(name);
  return header == headers.end() ? "" : header->second;
}

absl::StatusOr<HttpResponse> SendHttp(const HttpRequest& request, const std::stop_token& stop) {
  ABSL_ASSIGN_OR_RETURN(const Url url, Url::Parse(request.url));
  CURL* const curl = curl_easy_init();
  if (curl == nullptr) return absl::UnavailableError("cannot start libcurl");
  curl_slist* headers = nullptr;
  const absl::Cleanup release = [&] {
    curl_easy_cleanup(curl);
    curl_slist_free_all(headers);
  };
  for (const auto& [name, value] : request.headers) {
    headers = curl_slist_append(headers, absl::StrCat(name, ": ", value).c_str());
  }
  HttpResponse response;
  curl_easy_setopt(curl, CURLOPT_URL, (url.origin + url.target).c_str());
  curl_easy_setopt(curl, CURLOPT_PATH_AS_IS, 1L);
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request.method.c_str());
  curl_easy_setopt(curl, CURLOPT_USERAGENT, absl::StrCat("tandem/", Version()).c_str());
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
  if (request.method != "GET") {
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request.body.data());
    curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE, std::ssize(request.body));
  }
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, &AppendToBody);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &response.body);
  // To libcurl, a timeout of 0 means no limit.
  curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS,
                   std::max(1L, absl::ToInt64Milliseconds(request.timeout)));
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  if (IsLoopback(url.address)) curl_easy_setopt(curl, CURLOPT_PROXY, "");
  SetTrustedCertificates(curl);

  ABSL_RETURN_IF_ERROR(TransferStatus(Perform(curl, stop), request.timeout)).SetPrepend()
      << url.origin << ": ";
  int64_t status = 0;
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
  response.status = static_cast<int>(status);
  for (curl_header* h = nullptr; (h = curl_easy_nextheader(curl, CURLH_HEADER, -1, h));) {
    std::string& joined = response.headers[absl::AsciiStrToLower(h->name)];
    absl::StrAppend(&joined, joined.empty() ? "" : ", ", h->value);
  }
  return response;
}

}  // namespace tandem
