// What webhooks are told of alerts and searches.

#pragma once

#include <string>

#include "core/automation/announcement.h"
#include "tandem/v1/bisect.pb.h"
#include "tandem/v1/history.pb.h"

namespace tandem {

Announcement AnnouncementOf(const v1::Bisection& ended);

// The alert's changes have their series, and none is for the better.
Announcement AnnouncementOf(const std::string& project, const v1::Alert& alert);

}  // namespace tandem
