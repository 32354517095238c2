# Validates what a GPU machine uploaded, pushes it, and has the site deployed. No other job can write to the repository.
name: Record

on:
  workflow_call:
    inputs:
      artifact: { type: string, required: true }
      run: { type: string, description: "One run, or several with commas. Empty for regrades and verify timings" }
    secrets:
      RESULTS_DEPLOY_KEY: { required: false }

permissions: {}

jobs:
  record:
    name: Record
    runs-on: ubuntu-latest
    timeout-minutes: 30
    # Holds the deploy key, for this job alone. The callers pass its name only because GitHub otherwise hides it.
    environment: results
    outputs:
      has_key: ${{ secrets.RESULTS_DEPLOY_KEY != '' }}
    permissions:
      contents: write # Pushes with the token while there is no deploy key.
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          ref: main
          ssh-key: ${{ secrets.RESULTS_DEPLOY_KEY }}
          persist-credentials: true
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: ${{ inputs.artifact }} # Unlike a name, a pattern may match nothing.
          merge-multiple: true
          path: ${{ runner.temp }}/download
      - run: scripts/merlin actions accept --run "$RUN" "$RUNNER_TEMP/download"
        env:
          RUN: ${{ inputs.run }}
      - if: always() # A file that was refused costs no other.
        run: scripts/merlin publish
        env:
          GIT_AUTHOR_NAME: github-actions[bot]
          GIT_AUTHOR_EMAIL: 41898282+github-actions[bot]@users.noreply.github.com
          GIT_COMMITTER_NAME: github-actions[bot]
          GIT_COMMITTER_EMAIL: 41898282+github-actions[bot]@users.noreply.github.com

  # A deploy key's push starts site.yml by itself, as a run of the new commit. The token's push starts nothing.
  site:
    name: Site
    needs: record
    if: always() && needs.record.outputs.has_key != 'true'
    permissions:
      contents: read
      pages: write # Deploys the site.
      id-token: write # Proves to Pages where the deployment comes from.
    uses: ./.github/workflows/site.yml
    with:
      artifact: site-${{ inputs.artifact }}
