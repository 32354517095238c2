# Plans a run, publishes its kickoff, runs a job for each provider, regrades, and times the verify command.
# Given models, or on the nightly schedule, it holds a night of trials instead, and publishes that.
name: Benchmark

on:
  schedule:
    - cron: "17 3 * * 0"
    # Tries the candidates, if the variable MERLIN_NIGHTLY is "true". To move it, change the hour on this line alone.
    - cron: "43 21 * * *"
  push:
    branches: [main]
    paths: [fledge.toml, scripts/merlin, "**/suites/**", "!merlin_site/**", "!tests/**"]
  workflow_dispatch:
    inputs:
      model:
        description: Models to try for the roles, comma-separated, such as qwen3:4b,gemma3:4b
      candidates:
        description: Try every candidate of fledge.toml that has no verdict
        type: boolean
        default: false
      roles:
        description: The roles to try them for, comma-separated. Leave it empty for all.
      campaign:
        description: A campaign from fledge.toml. With every field empty, the run is the weekly one.
      gate:
        description: The gate's evidence
        type: boolean
        default: false
      providers:
        description: Providers, comma-separated
      suites:
        description: Suites, comma-separated
      speed:
        description: Measure speed at these sizes of context, such as 2k,8k,32k
      resume:
        description: A run to finish, named as its folder in the results
      max_minutes:
        description: Stop the trials, or each provider, after this many minutes (330 by default, and up to 7170 on your own runner)

permissions: {}

jobs:
  trial:
    name: Trial
    # Only merged code reaches the GPU machine.
    if: >-
      github.ref == 'refs/heads/main' && (inputs.model || inputs.candidates
      || endsWith(github.event.schedule, '* * *') && vars.MERLIN_NIGHTLY == 'true')
    runs-on: ${{ vars.MERLIN_RUNNER || 'self-hosted' }}
    timeout-minutes: ${{ inputs.max_minutes > 330 && 7185 || 345 }} # The steps that always run still upload after this.
    permissions:
      contents: read
    outputs:
      run: ${{ steps.pack.outputs.run }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          ref: main
          persist-credentials: false
      - name: Run
        run: exec scripts/merlin actions trial
        env:
          INPUTS: ${{ toJSON(inputs) }}
      - id: pack
        if: always()
        run: scripts/merlin actions pack --trial "$RUNNER_TEMP/upload" >>"$GITHUB_OUTPUT"
      - if: always()
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: trial
          path: ${{ runner.temp }}/upload
          if-no-files-found: ignore
          overwrite: true

  verdict:
    name: Verdict
    needs: trial
    # However the night ends, what it has is published, and the next goes on from there.
    if: always() && needs.trial.result != 'skipped' && needs.trial.outputs.run != ''
    permissions:
      contents: write # Pushes the trials.
      pages: write # Deploys the site.
      id-token: write # Proves to Pages where the deployment comes from.
    uses: ./.github/workflows/record.yml
    with:
      artifact: trial
      run: ${{ needs.trial.outputs.run }}
    secrets:
      RESULTS_DEPLOY_KEY: ${{ secrets.RESULTS_DEPLOY_KEY }}

  plan:
    name: Plan
    if: github.ref == 'refs/heads/main' && !(inputs.model || inputs.candidates || endsWith(github.event.schedule, '* * *'))
    runs-on: ${{ vars.MERLIN_RUNNER || 'self-hosted' }}
    permissions:
      contents: read
    outputs:
      run: ${{ steps.plan.outputs.run }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          ref: main
          persist-credentials: false
      - id: plan
        run: scripts/merlin actions plan "$RUNNER_TEMP/upload" >>"$GITHUB_OUTPUT"
        env:
          INPUTS: ${{ toJSON(inputs) }}
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: plan
          path: ${{ runner.temp }}/upload
          if-no-files-found: ignore
          overwrite: true

  kickoff:
    name: Kickoff
    needs: plan
    if: needs.plan.outputs.run != ''
    permissions:
      contents: write # Pushes the plan.
      pages: write # Deploys the site.
      id-token: write # Proves to Pages where the deployment comes from.
    uses: ./.github/workflows/record.yml
    with:
      artifact: plan
      run: ${{ needs.plan.outputs.run }}
    secrets:
      RESULTS_DEPLOY_KEY: ${{ secrets.RESULTS_DEPLOY_KEY }}

  # On a hosted machine, so that the GPU machine cannot choose its labels or name a secret.
  matrix:
    name: List the providers
    needs: [plan, kickoff]
    # A site that fails to deploy stops no benchmark.
    if: ${{ !cancelled() && needs.plan.result != 'skipped' && needs.plan.outputs.run != '' }}
    runs-on: ubuntu-latest
    permissions:
      contents: read
    outputs:
      providers: ${{ steps.matrix.outputs.providers }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          ref: main
          persist-credentials: false
      - id: matrix
        run: scripts/merlin actions matrix --run "$RUN" --runner "$LABEL" >>"$GITHUB_OUTPUT"
        env:
          RUN: ${{ needs.plan.outputs.run }}
          LABEL: ${{ vars.MERLIN_RUNNER || 'self-hosted' }}

  provider:
    name: ${{ matrix.provider.name }}
    needs: [plan, matrix]
    if: ${{ !cancelled() && needs.matrix.result == 'success' && needs.matrix.outputs.providers != '' }}
    strategy:
      fail-fast: false
      matrix:
        provider: ${{ fromJSON(needs.matrix.result == 'success' && needs.matrix.outputs.providers || '[{}]') }}
    permissions:
      contents: write # Pushes the results, from a hosted job.
      pages: write # Deploys the site.
      id-token: write # Proves to Pages where the deployment comes from.
    uses: ./.github/workflows/provider.yml
    with:
      run: ${{ needs.plan.outputs.run }}
      provider: ${{ matrix.provider.name }}
      artifact: ${{ matrix.provider.artifact }}
      runner: ${{ toJSON(matrix.provider.runner) }}
      key_name: ${{ matrix.provider.key_name }}
      max_minutes: ${{ matrix.provider.hosted && inputs.max_minutes > 330 && '330' || inputs.max_minutes || '330' }}
    secrets:
      # GitHub resolves this itself, so the called workflow's machines get this one key.
      provider_key: ${{ secrets[matrix.provider.key_name] }} # zizmor: ignore[overprovisioned-secrets]
      RESULTS_DEPLOY_KEY: ${{ secrets.RESULTS_DEPLOY_KEY }}

  verify:
    name: Regrade and time the verify command
    needs: [plan, provider]
    if: ${{ !cancelled() && needs.plan.result == 'success' }}
    runs-on: ${{ vars.MERLIN_RUNNER || 'self-hosted' }}
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          ref: main
          persist-credentials: false
      - run: scripts/merlin regrade # A test whose checks alone changed needs no new answer.
        continue-on-error: true
      - run: scripts/merlin verify
      - run: scripts/merlin actions pack "$RUNNER_TEMP/upload"
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: timings
          path: ${{ runner.temp }}/upload
          if-no-files-found: error
          overwrite: true

  timings:
    name: Timings
    needs: verify
    if: ${{ !cancelled() && needs.verify.result == 'success' }}
    permissions:
      contents: write # Pushes the timings.
      pages: write # Deploys the site.
      id-token: write # Proves to Pages where the deployment comes from.
    uses: ./.github/workflows/record.yml
    with:
      artifact: timings
    secrets:
      RESULTS_DEPLOY_KEY: ${{ secrets.RESULTS_DEPLOY_KEY }}
