#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/embedded_file.h"
#include "server/http/message.h"

namespace tandem::http {

// The dashboard's files, by their paths. "/" is index.html.
class Assets {
 public:
  explicit Assets(std::span<const EmbeddedFile> files);

  // Empty if there is no such file.
  std::optional<Response> Answer(const Request& request) const;

 private:
  struct Asset {
    std::string_view content;
    // Empty if it could not be made.
    std::string gzipped;
    std::string tag;
    std::string type;
  };

  std::map<std::string, Asset> assets_;
};

}  // namespace tandem::http
