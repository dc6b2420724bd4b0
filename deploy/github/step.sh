#!/usr/bin/env bash
# Usage: step.sh submit|gate|cancel
#
# Runs one step of action.yml, which passes its inputs as environment variables.
set -euo pipefail

# Without a server, tandem would use an empty local database and judge the change by that.
: "${TANDEM_SERVER:?is empty. Set the server input; a run for a fork gets no variables or secrets}"

arguments=()

# Adds each line of $2 that is not blank, after the prefix $1.
add_lines() {
  local line
  while IFS=$' \t\r' read -r line; do
    if [[ -n $line ]]; then arguments+=("$1$line"); fi
  done <<<"$2"
}

output() { echo "$1=$2" >>"$GITHUB_OUTPUT"; }

submit() {
  local use submitted
  # The key leaves out the attempt number, so that a retry resumes the same batch. The digest tells
  # apart the legs of a matrix, and the commits of a job that checks out a branch.
  use=$(printf '%s\0' "$GITHUB_JOB" "$NAME" "$BATCH" "$FLAGS" "$(git rev-parse HEAD 2>&1)" | sha256sum)
  arguments=("--idempotency-key=github:$GITHUB_REPOSITORY:$GITHUB_RUN_ID:${use:0:16}" --resume)
  if [[ -n $PULL_REQUEST ]]; then
    arguments+=(--pull-request "--branch=pull/$PULL_REQUEST")
  elif [[ $GITHUB_EVENT_NAME == merge_group ]]; then
    arguments+=(--pull-request "--branch=$GITHUB_REF_NAME")
  elif [[ $GITHUB_REF_TYPE == branch ]]; then
    arguments+=("--branch=$GITHUB_REF_NAME")
  fi
  if [[ -z $PULL_REQUEST && $GITHUB_REF_TYPE == branch && $GITHUB_REF_NAME == "$TRUNK" ]]; then
    # A merge queue lands a commit already seen as a pull request. Syncing adds it to the trunk.
    "$TANDEM" commits sync "--trunk=$TRUNK" ${PROJECT:+"--project=$PROJECT"}
  fi
  add_lines --project= "$PROJECT"
  add_lines "" "$FLAGS"
  submitted=$("$TANDEM" submit "$BATCH" "${arguments[@]}")
  output batch-id "$submitted"
}

gate() {
  local reports base=$QUEUE_BASE status=0 outcome=error
  reports=$(mktemp -d "$RUNNER_TEMP/tandem.XXXXXX")
  arguments=(--wait --github-annotations --github-summary "--json-file=$reports/gate.json"
    "--markdown=$reports/gate.md" "--junit=$reports/junit.xml")
  if [[ -n $PULL_REQUEST ]]; then
    if [[ $COMMENT == true ]]; then arguments+=(--github-comment "--pull-request=$PULL_REQUEST"); fi
    base=$(git merge-base HEAD "origin/$GITHUB_BASE_REF" 2>/dev/null) ||
      echo "::warning::git does not know the merge base; check out with fetch-depth: 0"
  fi
  if [[ $FLAGS != *--merge-base* ]]; then add_lines --merge-base= "$base"; fi
  add_lines --project= "$PROJECT"
  add_lines --report-name= "$NAME"
  add_lines --expected= "$EXPECTED"
  add_lines "" "$FLAGS"
  "$TANDEM" gate "$BATCH_ID" "${arguments[@]}" || status=$?
  if [[ -f $reports/gate.json ]]; then
    case $status in
      0) outcome=passed ;;
      1) outcome=blocked ;;
      3) outcome=incomplete ;;
    esac
  fi
  output reports "$reports"
  output outcome "$outcome"
  return "$status"
}

case ${1-} in
  submit) submit ;;
  gate) gate ;;
  cancel) "$TANDEM" cancel "$BATCH_ID" ;;
  *) echo "usage: step.sh submit|gate|cancel" >&2 && exit 2 ;;
esac
