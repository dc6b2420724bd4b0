name: tandem gate
description: Runs a batch of benchmarks, and fails only for what the change caused.

inputs:
  batch:
    description: The batch file.
    required: true
  server:
    description: The coordinator, as HOST:PORT.
    required: true
  token:
    description: A submitter's token.
    default: ""
  expected:
    description: Files of expectations, one to a line.
    default: ""
  project:
    description: Keeps unrelated histories apart.
    default: ""
  name:
    description: Tells this gate from others. Each name has its own batch and its own comment.
    default: ""
  comment:
    description: Whether to keep the report in a comment on the pull request.
    default: "true"
  github-token:
    description: Posts the comment.
    default: ${{ github.token }}
  submit-flags:
    description: More arguments for `tandem submit`, one to a line.
    default: ""
  gate-flags:
    description: More arguments for `tandem gate`, one to a line.
    default: ""
  tandem:
    description: The program to run.
    default: tandem

outputs:
  batch-id:
    description: The batch.
    value: ${{ steps.submit.outputs.batch-id }}
  outcome:
    description: passed, blocked, incomplete, or error if there was no verdict.
    value: ${{ steps.gate.outputs.outcome }}
  reports:
    description: A folder with gate.json, gate.md and junit.xml.
    value: ${{ steps.gate.outputs.reports }}

# Inputs reach the script as variables, so that no shell ever parses them.
runs:
  using: composite
  steps:
    - id: submit
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/step.sh" submit
      env:
        TANDEM: ${{ inputs.tandem }}
        TANDEM_SERVER: ${{ inputs.server }}
        TANDEM_TOKEN: ${{ inputs.token }}
        PROJECT: ${{ inputs.project }}
        NAME: ${{ inputs.name }}
        BATCH: ${{ inputs.batch }}
        FLAGS: ${{ inputs.submit-flags }}
        TRUNK: ${{ github.event.repository.default_branch }}
        PULL_REQUEST: ${{ github.event.pull_request.number }}
    - id: gate
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/step.sh" gate
      env:
        TANDEM: ${{ inputs.tandem }}
        TANDEM_SERVER: ${{ inputs.server }}
        TANDEM_TOKEN: ${{ inputs.token }}
        PROJECT: ${{ inputs.project }}
        NAME: ${{ inputs.name }}
        BATCH_ID: ${{ steps.submit.outputs.batch-id }}
        EXPECTED: ${{ inputs.expected }}
        FLAGS: ${{ inputs.gate-flags }}
        COMMENT: ${{ inputs.comment }}
        GITHUB_TOKEN: ${{ inputs.github-token }}
        PULL_REQUEST: ${{ github.event.pull_request.number }}
        QUEUE_BASE: ${{ github.event.merge_group.base_sha }}
    - id: cancel
      if: cancelled() && steps.submit.outputs.batch-id
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/step.sh" cancel
      env:
        TANDEM: ${{ inputs.tandem }}
        TANDEM_SERVER: ${{ inputs.server }}
        TANDEM_TOKEN: ${{ inputs.token }}
        BATCH_ID: ${{ steps.submit.outputs.batch-id }}
