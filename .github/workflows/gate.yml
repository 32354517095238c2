# The required check. It reads only recorded results, so it works while the GPU machine is off.
# Give it no paths, `if` or `needs`: GitHub leaves a skipped workflow pending, and counts a skipped job as passed.
name: Gate

on:
  pull_request:
  merge_group:

permissions: {}

concurrency:
  group: gate-${{ github.ref }}
  cancel-in-progress: true

jobs:
  performance-gate:
    name: performance-gate
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: read
      pull-requests: write # Keeps one comment up to date.
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 0
          persist-credentials: false
      - run: scripts/merlin check
      - name: Evaluate the gate
        if: ${{ !cancelled() }}
        run: scripts/merlin gate --base "$BASE" --strict-waivers --report "$RUNNER_TEMP/report.md"
        env:
          # A pull request is checked out merged into its base branch, which is the first parent.
          BASE: ${{ github.event.merge_group.base_sha || 'HEAD^1' }}
      - name: Comment
        if: ${{ !cancelled() && github.event_name == 'pull_request' }}
        continue-on-error: true
        run: scripts/merlin actions comment --pull-request "$NUMBER" "$RUNNER_TEMP/report.md"
        env:
          NUMBER: ${{ github.event.pull_request.number }}
          GITHUB_TOKEN: ${{ github.token }}
