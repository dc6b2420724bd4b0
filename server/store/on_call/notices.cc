#include "server/store/on_call/notices.h"

#include <algorithm>
#include <optional>
#include <string_view>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "core/job/job_description.h"
#include "core/text/display.h"
#include "core/text/text.h"
#include "server/store/admin/audit.h"

namespace tandem::store {
namespace {

absl::StatusOr<std::vector<v1::Incident>> IncidentsWhere(Database& database,
                                                         std::string_view condition,
                                                         Params params) {
  std::vector<v1::Incident> incidents;
  ABSL_RETURN_IF_ERROR(database.ForEach(
      absl::StrCat(R"(SELECT id, title, link, opened_by, open_time, closed_by, close_time
                      FROM incidents WHERE project = ? AND )",
                   condition),
      params, [&](const Row& row) {
        v1::Incident& incident = incidents.emplace_back();
        incident.set_id(row.Int(0));
        incident.set_title(row.Text(1));
        incident.set_link(row.Text(2));
        incident.set_opened_by(row.Text(3));
        incident.set_open_time(row.Int(4));
        incident.set_closed_by(row.Text(5));
        if (!row.IsNull(6)) incident.set_close_time(row.Int(6));
      }));
  std::ranges::sort(incidents, {}, &v1::Incident::id);
  return incidents;
}

absl::StatusOr<std::vector<v1::UnstableMark>> MarksWhere(Database& database,
                                                         std::string_view condition,
                                                         Params params) {
  std::vector<v1::UnstableMark> marks;
  ABSL_RETURN_IF_ERROR(
      database.ForEach(absl::StrCat(R"(SELECT id, reason, marked_by, mark_time, expiry_time, jobs
                                       FROM unstable_marks WHERE project = ? AND )",
                                    condition),
                       params, [&](const Row& row) {
                         v1::UnstableMark& mark = marks.emplace_back();
                         mark.set_id(row.Int(0));
                         mark.set_reason(row.Text(1));
                         mark.set_marked_by(row.Text(2));
                         mark.set_mark_time(row.Int(3));
                         mark.set_expiry_time(row.Int(4));
                         return row.Parse(5, *mark.mutable_match());
                       }));
  std::ranges::sort(marks, {}, &v1::UnstableMark::id);
  return marks;
}

absl::Status NoSuch(std::string_view what, const std::string& project, int64_t id) {
  return absl::NotFoundError(
      absl::StrCat("the project '", Printable(project), "' has no ", what, " ", id));
}

}  // namespace

absl::StatusOr<std::vector<v1::Incident>> OpenIncidents(Database& database,
                                                        const std::string& project) {
  return IncidentsWhere(database, "close_time IS NULL", {project});
}

absl::StatusOr<std::vector<v1::Incident>> RecentIncidents(Database& database,
                                                          const std::string& project) {
  return IncidentsWhere(database, "true ORDER BY close_time IS NULL DESC, id DESC LIMIT 1000",
                        {project});
}

absl::StatusOr<std::vector<v1::UnstableMark>> ActiveUnstableMarks(Database& database,
                                                                  const std::string& project,
                                                                  absl::Time now) {
  return MarksWhere(database, "expiry_time > ?", {project, now});
}

absl::StatusOr<std::vector<v1::UnstableMark>> RecentUnstableMarks(Database& database,
                                                                  const std::string& project) {
  return MarksWhere(database, "true ORDER BY expiry_time DESC LIMIT 1000", {project});
}

absl::StatusOr<v1::Incident> OpenIncident(Database& database, const std::string& project,
                                          const v1::Incident& incident) {
  ABSL_ASSIGN_OR_RETURN(
      const std::optional<int64_t> changed,
      database.FindInt(R"(INSERT INTO incidents (project, title, link, opened_by, open_time)
                          VALUES (?1, ?2, ?3, ?4, ?5)
                          ON CONFLICT DO UPDATE SET link = ?3 WHERE ?3 NOT IN ('', link)
                          RETURNING id)",
                       {project, incident.title(), incident.link(), incident.opened_by(),
                        incident.open_time()}));
  if (changed) {
    ABSL_RETURN_IF_ERROR(Audit(database, incident.opened_by(), "incident_open",
                               absl::StrCat("incident ", *changed),
                               absl::StrCat("in project ", project, ": ", incident.title())));
  }
  ABSL_ASSIGN_OR_RETURN(
      const auto open,
      IncidentsWhere(database, "title = ? AND close_time IS NULL", {project, incident.title()}));
  return open.front();
}

absl::StatusOr<v1::Incident> CloseIncident(Database& database, const std::string& project,
                                           int64_t id, const std::string& actor, absl::Time now) {
  ABSL_ASSIGN_OR_RETURN(auto found, IncidentsWhere(database, "id = ?", {project, id}));
  if (found.empty()) return NoSuch("incident", project, id);
  v1::Incident& incident = found.front();
  if (incident.has_close_time()) return incident;
  incident.set_closed_by(actor);
  incident.set_close_time(absl::ToUnixMicros(now));
  ABSL_RETURN_IF_ERROR(database.Run(
      "UPDATE incidents SET closed_by = ?, close_time = ? WHERE id = ?", {actor, now, id}));
  ABSL_RETURN_IF_ERROR(Audit(database, actor, "incident_close", absl::StrCat("incident ", id),
                             absl::StrCat("in project ", project, ": ", incident.title())));
  return incident;
}

absl::StatusOr<v1::UnstableMark> AddUnstableMark(Database& database, const std::string& project,
                                                 v1::UnstableMark mark) {
  // Reuse the id of an active mark for the same jobs, which replaces that mark.
  // ?1 project, ?2 jobs, ?3 reason, ?4 marked_by, ?5 mark_time, ?6 expiry_time.
  ABSL_ASSIGN_OR_RETURN(const int64_t id,
                        database.GetInt(R"(INSERT OR REPLACE INTO unstable_marks VALUES (
                           (SELECT id FROM unstable_marks
                            WHERE project = ?1 AND jobs = ?2 AND expiry_time > ?5),
                           ?1, ?2, ?3, ?4, ?5, ?6) RETURNING id)",
                                        {project, mark.match(), mark.reason(), mark.marked_by(),
                                         mark.mark_time(), mark.expiry_time()}));
  mark.set_id(id);
  const std::string until = FormatTimestamp(mark.expiry_time());
  ABSL_RETURN_IF_ERROR(Audit(database, mark.marked_by(), "unstable_add", absl::StrCat("mark ", id),
                             absl::StrCat(DescribeMatch(mark.match()), " in project ", project,
                                          " until ", until, ": ", mark.reason())));
  return mark;
}

absl::StatusOr<v1::UnstableMark> RemoveUnstableMark(Database& database, const std::string& project,
                                                    int64_t id, const std::string& actor,
                                                    absl::Time now) {
  ABSL_ASSIGN_OR_RETURN(auto found, MarksWhere(database, "id = ?", {project, id}));
  if (found.empty()) return NoSuch("unstable mark", project, id);
  v1::UnstableMark& mark = found.front();
  if (mark.expiry_time() <= absl::ToUnixMicros(now)) return mark;
  mark.set_expiry_time(absl::ToUnixMicros(now));
  ABSL_RETURN_IF_ERROR(
      database.Run("UPDATE unstable_marks SET expiry_time = ? WHERE id = ?", {now, id}));
  ABSL_RETURN_IF_ERROR(Audit(database, actor, "unstable_remove", absl::StrCat("mark ", id),
                             absl::StrCat(DescribeMatch(mark.match()), " in project ", project)));
  return mark;
}

}  // namespace tandem::store
