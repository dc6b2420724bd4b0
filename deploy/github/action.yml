name: tandem gate
description: Runs a batch of benchmarks, and fails only if the change caused a regression or failure.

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
    description: Expectation files, one per line.
    default: ""
  project:
    description: The project whose history the batch joins and is compared with.
    default: ""
  name:
    description: A name for this gate, if a workflow has several. Each gets its own batch and comment.
    default: ""
  comment:
    description: Whether to keep the report in a comment on the pull request.
    default: "true"
  github-token:
    description: The token that posts the comment.
    default: ${{ github.token }}
  submit-flags:
    description: More arguments for `tandem submit`, one per line.
    default: ""
  gate-flags:
    description: More arguments for `tandem gate`, one per line.
    default: ""
  tandem:
    description: The program to run.
    default: tandem

outputs:
  batch-id:
    description: The id of the submitted batch.
    value: ${{ steps.submit.outputs.batch-id }}
  outcome:
    description: passed, blocked, incomplete, or error if the gate could not run.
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
