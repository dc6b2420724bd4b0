# Copy this to .github/workflows/, and action.yml and step.sh to .github/actions/tandem/.
name: benchmarks

on:
  pull_request:
  merge_group:
  # Run on the trunk too, because a change is compared with the trunk's results.
  push:
    branches: [main]

permissions:
  contents: read
  pull-requests: write

# A new push cancels the pull request's earlier run, whose report would otherwise come last.
concurrency:
  group: benchmarks-${{ github.event.pull_request.number || github.sha }}
  cancel-in-progress: true

jobs:
  gate:
    # The runner needs tandem on its PATH and a route to the coordinator. It needs no GPU.
    runs-on: self-hosted
    timeout-minutes: 180
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - id: tandem
        uses: ./.github/actions/tandem
        env:
          TANDEM_TLS: "1"
        with:
          server: ${{ vars.TANDEM_SERVER }}
          token: ${{ secrets.TANDEM_TOKEN }}
          batch: ci/batch.yaml
          expected: ci/expected.yaml
          # Ten minutes below the job's limit, so that there is always a report.
          gate-flags: --timeout=10200
      - if: always() && steps.tandem.outputs.reports
        uses: actions/upload-artifact@v4
        with:
          name: tandem-${{ github.run_attempt }}
          path: ${{ steps.tandem.outputs.reports }}
