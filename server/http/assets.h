// Serves the dashboard's static files. The path "/" serves index.html.

#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/embedded_file.h"
#include "server/http/message.h"

namespace tandem::http {

class Assets {
 public:
  explicit Assets(std::span<const EmbeddedFile> files);

  // Returns nullopt if no file has the request's path.
  std::optional<Response> Answer(const Request& request) const;

 private:
  struct Asset {
    std::string_view content;
    // Empty if compression failed.
    std::string gzipped;
    std::string tag;
    std::string type;
  };

  std::map<std::string, Asset> assets_;
};

}  // namespace tandem::http
