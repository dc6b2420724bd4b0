// What a webhook is told.

#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace tandem {

inline constexpr std::string_view kAlertEvent = "alert";
inline constexpr std::string_view kBatchEvent = "batch";
inline constexpr std::string_view kBisectionEvent = "bisection";
inline constexpr std::array kWebhookEvents = {kAlertEvent, kBatchEvent, kBisectionEvent};

struct Announcement {
  std::string_view event;
  std::string project;
  // For people: plain text, the headline first. Only the first 20 are sent.
  std::vector<std::string> lines;
  // For programs, such as "commit" or "batch_id".
  std::map<std::string, std::variant<std::string, int64_t, double>> facts;
};

// JSON as Slack's incoming webhooks take it, in which no text is markup or a mention. `id` lets a
// receiver know a message that comes twice.
std::string WebhookBody(const Announcement& announcement, std::string_view id);

}  // namespace tandem
