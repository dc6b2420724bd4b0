# Include this in .gitlab-ci.yml, and set TANDEM_SERVER and a masked TANDEM_TOKEN in the project's
# variables. The runner needs tandem and git, and no GPU.
tandem:
  stage: test
  interruptible: true
  timeout: 3h
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    # Run on the trunk too, because a change is compared with the trunk's results.
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  variables:
    GIT_DEPTH: "0"
    TANDEM_TLS: "1"
    BATCH: ci/batch.yaml
    EXPECTED: ci/expected.yaml
  script:
    # Without a server, tandem would use an empty local database and judge the change by that.
    - |
      : "${TANDEM_SERVER:?is empty. Set it in the variables of the project}"
    # A retried job keeps its pipeline and its name, so it resumes the same batch.
    - |
      key="gitlab:$CI_PROJECT_ID:$CI_PIPELINE_ID:$CI_JOB_NAME"
      if [ -n "${CI_MERGE_REQUEST_IID-}" ]; then
        set -- --pull-request --branch "merge-requests/$CI_MERGE_REQUEST_IID"
      else
        # A fast-forward lands a commit already seen in a merge request. Sync it into the trunk.
        tandem commits sync --trunk "$CI_DEFAULT_BRANCH"
        set -- --branch "$CI_COMMIT_BRANCH"
      fi
      tandem submit "$BATCH" --idempotency-key "$key" --resume "$@" >tandem-batch-id
    # GitLab sets TARGET_BRANCH_SHA if the pipeline runs on the merged result. The gate stops
    # waiting ten minutes before the job's limit, so that there is always a report.
    - |
      base="${CI_MERGE_REQUEST_TARGET_BRANCH_SHA:-${CI_MERGE_REQUEST_DIFF_BASE_SHA-}}"
      tandem gate "$(cat tandem-batch-id)" --wait --timeout 10200 --expected "$EXPECTED" \
        ${base:+--merge-base "$base"} --junit tandem-junit.xml --markdown tandem-gate.md
  after_script:
    - if [ "$CI_JOB_STATUS" = canceled ]; then tandem cancel "$(cat tandem-batch-id)"; fi
  artifacts:
    when: always
    expose_as: tandem report
    paths: [tandem-gate.md]
    reports:
      junit: tandem-junit.xml
