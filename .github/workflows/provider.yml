# One provider's part of a run. However the benchmark ends, what it measured is recorded and deployed.
name: One provider

on:
  workflow_call:
    inputs:
      run: { type: string, required: true }
      provider: { type: string, required: true }
      artifact: { type: string, required: true }
      runner: { type: string, required: true, description: A JSON list of labels }
      key_name: { type: string, description: The variable in which the provider expects its key }
      max_minutes: { type: string, required: true }
    secrets:
      provider_key: { required: false }
      RESULTS_DEPLOY_KEY: { required: false }

permissions: {}

jobs:
  bench:
    name: Benchmark
    runs-on: ${{ fromJSON(inputs.runner) }}
    timeout-minutes: ${{ inputs.max_minutes > 330 && 7185 || 345 }} # The steps that always run still upload after this.
    permissions:
      contents: read
    env:
      RUN: ${{ inputs.run }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          ref: main
          persist-credentials: false
      - name: Set up bubblewrap, for workspaces and agents
        if: runner.environment == 'github-hosted' && runner.os == 'Linux'
        run: |
          sudo sysctl --ignore kernel.apparmor_restrict_unprivileged_userns=0
          sudo apt-get update -qq && sudo apt-get install -y -qq bubblewrap
      - name: Install
        run: scripts/merlin --version
      - name: Run
        run: |
          [ -z "$PROVIDER_KEY" ] || export "$KEY_NAME=$PROVIDER_KEY"
          unset PROVIDER_KEY
          exec scripts/merlin bench --resume="$RUN" --provider="$PROVIDER" --pull --max-minutes="$MAX_MINUTES"
        env:
          PROVIDER: ${{ inputs.provider }}
          MAX_MINUTES: ${{ inputs.max_minutes }}
          KEY_NAME: ${{ inputs.key_name }}
          PROVIDER_KEY: ${{ secrets.provider_key }}
      - if: always()
        run: scripts/merlin actions pack --run "$RUN" "$RUNNER_TEMP/upload"
      - if: always()
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: ${{ inputs.artifact }}
          path: ${{ runner.temp }}/upload
          if-no-files-found: ignore
          overwrite: true

  record:
    name: Results
    needs: bench
    if: always()
    permissions:
      contents: write # Pushes the results.
      pages: write # Deploys the site.
      id-token: write # Proves to Pages where the deployment comes from.
    uses: ./.github/workflows/record.yml
    with:
      artifact: ${{ inputs.artifact }}
      run: ${{ inputs.run }}
    secrets:
      RESULTS_DEPLOY_KEY: ${{ secrets.RESULTS_DEPLOY_KEY }}
