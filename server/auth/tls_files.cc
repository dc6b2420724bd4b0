#include "server/auth/tls_files.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include <cstring>
#include <memory>

#include "absl/strings/str_cat.h"

namespace tandem {
namespace {

absl::Status Unusable(std::string_view flag, const std::string& path) {
  const auto code = ERR_get_error();
  ERR_clear_error();
  const char* reason = ERR_SYSTEM_ERROR(code) ? strerrordesc_np(ERR_GET_REASON(code))
                                              : ERR_reason_error_string(code);
  return absl::InvalidArgumentError(
      absl::StrCat(flag, ": cannot use ", path, ": ", reason == nullptr ? "not PEM" : reason));
}

}  // namespace

absl::Status TlsFiles::Check() const {
  if (!enabled()) return absl::OkStatus();
  const std::unique_ptr<SSL_CTX, decltype(&SSL_CTX_free)> owner(SSL_CTX_new(TLS_server_method()),
                                                                SSL_CTX_free);
  SSL_CTX* const context = owner.get();
  // Otherwise OpenSSL would ask the terminal for the password of an encrypted key.
  SSL_CTX_set_default_passwd_cb(context, [](char*, int, int, void*) { return 0; });
  if (SSL_CTX_use_certificate_chain_file(context, certificate.c_str()) != 1) {
    return Unusable("--tls-cert", certificate);
  }
  if (SSL_CTX_use_PrivateKey_file(context, key.c_str(), SSL_FILETYPE_PEM) != 1 ||
      SSL_CTX_check_private_key(context) != 1) {
    return Unusable("--tls-key", key);
  }
  if (!client_authority.empty() &&
      SSL_CTX_load_verify_file(context, client_authority.c_str()) != 1) {
    return Unusable("--tls-client-ca", client_authority);
  }
  return absl::OkStatus();
}

}  // namespace tandem
