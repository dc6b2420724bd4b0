#include "core/expectations/update.h"

#include <algorithm>
#include <span>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "core/expectations/draft.h"
#include "core/expectations/fields.h"
#include "core/expectations/observation.h"
#include "core/expectations/read.h"
#include "core/expectations/table_file.h"
#include "core/expectations/table_update.h"
#include "core/expectations/yaml_edit.h"
#include "core/expectations/yaml_plan.h"
#include "core/text/text.h"

namespace tandem {
namespace expectations {
namespace {

absl::StatusOr<Expectations> Read(const ExpectationsText& file) {
  ABSL_ASSIGN_OR_RETURN(const auto entries, ReadExpectations(file.text, file.file_name));
  return Expectations(entries.begin(), entries.end());
}

Expectations Joined(std::span<const Expectations> files) {
  Expectations all;
  for (const Expectations& file : files) all.MergeFrom(file);
  return all;
}

// With no fields yet.
std::vector<Observation> Observe(const Expectations& all, const std::vector<v1::Job>& jobs,
                                 const std::set<std::string>& to_record) {
  std::vector<Observation> seen;
  seen.reserve(jobs.size());
  for (const v1::Job& job : jobs) {
    const bool recordable = job.result().status() == v1::JOB_STATUS_FAILED &&
                            CanBeExpected(job.result().error().kind());
    seen.push_back({&job, recordable && (to_record.contains(job.id()) ||
                                         ExpectedFailure(all, job) != nullptr)});
  }
  return seen;
}

// What one of several files answers for.
class Share {
 public:
  Share(std::span<const Expectations> files, size_t index, bool is_new,
        const std::set<std::string>& to_count)
      : all_(Joined(files)),
        later_(Joined(files.subspan(index + 1))),
        own_(files[index]),
        is_new_(is_new),
        to_count_(to_count) {}

  bool Includes(const Observation& one, std::string_view field) const {
    const v1::Job& job = *one.job;
    const bool shown = field == kFails ? one.to_fail || job.result().status() == v1::JOB_STATUS_OK
                                       : FiguresCount(job, one.to_fail) && FigureOf(job, field);
    if (!shown || Holder(later_, job, field) != nullptr) return false;
    if (Holder(own_, job, field) != nullptr) return true;
    if (field == kFails) {
      // A job that passes must not come under an entry that is added for another.
      return one.to_fail ? ExpectedFailure(all_, job) == nullptr : !DeviationIn(all_, job, field);
    }
    if (Holder(all_, job, field) != nullptr) return false;
    if (IsCompilerCount(field) && FigureOf(job, field) > 0 && to_count_.contains(job.id())) {
      return true;
    }
    // A new file starts with the counts as they are. A floor is for a person to choose.
    return is_new_ && field != kMinSpeedup && (field != kRecompiles || FigureOf(job, field) > 0);
  }

 private:
  Expectations all_;
  Expectations later_;
  const Expectations& own_;
  bool is_new_;
  const std::set<std::string>& to_count_;
};

absl::StatusOr<std::string> Update(const ExpectationsText& file, const Expectations& entries,
                                   std::span<const Observation> seen) {
  const std::string name = ToValidUtf8(file.file_name);
  if (std::ranges::all_of(seen, [](const Observation& one) { return one.fields.empty(); })) {
    return file.text;
  }
  if (IsTable(name)) return UpdateTable(file.text, name, seen);
  absl::StatusOr<std::string> edited =
      EditYaml(file.text, name, entries, PlanEntries(entries, name, seen, /*may_change=*/true));
  if (edited.ok()) return edited;
  return EditYaml(file.text, name, entries, PlanEntries(entries, name, seen, /*may_change=*/false));
}

std::vector<std::string> LeftOut(const Expectations& all, std::span<const Observation> seen) {
  std::vector<std::string> sentences;
  for (const Observation& one : seen) {
    const v1::Job& job = *one.job;
    const std::string subject = absl::StrCat("job ", job.id(), " (", job.spec().model(), ")");
    if (one.to_fail && ExpectedFailure(all, job) == nullptr) {
      sentences.push_back(absl::StrCat("the failure of ", subject,
                                       " was not recorded: no file is for that job, or none can "
                                       "tell it from a job that ended otherwise"));
    }
    if (!FiguresCount(job, one.to_fail)) continue;
    for (const v1::Deviation& deviation : Deviations(all, job)) {
      if (one.to_fail && deviation.field() == kFails) continue;
      const bool has_figure = deviation.field() == kFails || FigureOf(job, deviation.field());
      sentences.push_back(absl::StrCat(
          deviation.file(), ":", deviation.line(), " stays, as ",
          has_figure ? "the jobs that it is for disagree; " : "there is no figure to record; ",
          subject, ": ", deviation.message()));
    }
  }
  return sentences;
}

absl::StatusOr<UpdatedExpectations> UpdateAll(std::vector<ExpectationsText> files,
                                              const std::vector<v1::Job>& jobs,
                                              const std::set<std::string>& to_record,
                                              const std::set<std::string>& to_count) {
  std::vector<Expectations> entries(files.size());
  for (size_t i = 0; i < files.size(); ++i) {
    ABSL_ASSIGN_OR_RETURN(entries[i], Read(files[i]));
  }
  std::vector<Observation> seen = Observe(Joined(entries), jobs, to_record);
  // From the last, as an entry that goes may uncover one of an earlier file.
  for (size_t i = files.size(); i-- > 0;) {
    const Share share(entries, i, absl::StripAsciiWhitespace(Draft(files[i].text).text()).empty(),
                      to_count);
    for (Observation& one : seen) {
      one.fields.clear();
      for (const std::string_view field : kFields) {
        if (share.Includes(one, field)) one.fields.insert(field);
      }
    }
    ABSL_ASSIGN_OR_RETURN(files[i].text, Update(files[i], entries[i], seen));
    ABSL_ASSIGN_OR_RETURN(entries[i], Read(files[i]));
  }
  return UpdatedExpectations{std::move(files), LeftOut(Joined(entries), seen)};
}

}  // namespace
}  // namespace expectations

absl::StatusOr<UpdatedExpectations> UpdateExpectationFiles(
    std::vector<ExpectationsText> files, const std::vector<v1::Job>& jobs,
    const std::set<std::string>& job_ids_whose_failure_to_record,
    const std::set<std::string>& job_ids_whose_counts_to_record) {
  return expectations::UpdateAll(std::move(files), jobs, job_ids_whose_failure_to_record,
                                 job_ids_whose_counts_to_record);
}

}  // namespace tandem
