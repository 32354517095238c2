# Builds the site and deploys it to Pages. Give `push` no paths: it is how the deploy key's results get there.
name: Site

on:
  push:
    branches: [main]
  workflow_dispatch:
  workflow_call:
    inputs:
      artifact: { type: string, required: true, description: A name that no other deployment in this run has }

permissions: {}

jobs:
  deploy:
    name: Deploy the site
    runs-on: ubuntu-latest
    timeout-minutes: 30
    # A waiting deployment that gives way to a later one loses nothing: each builds the branch as it then is.
    concurrency: pages
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    permissions:
      contents: read
      pages: write # Deploys the site.
      id-token: write # Proves to Pages where the deployment comes from.
    env:
      ARTIFACT: ${{ inputs.artifact || 'site' }}-${{ github.run_attempt }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          ref: main
          persist-credentials: false
      - name: Build
        run: scripts/merlin site build --out "$RUNNER_TEMP/site"
      - uses: actions/upload-pages-artifact@fc324d3547104276b827a68afc52ff2a11cc49c9 # v5.0.0
        with:
          name: ${{ env.ARTIFACT }}
          path: ${{ runner.temp }}/site
      - id: deploy
        uses: actions/deploy-pages@cd2ce8fcbc39b97be8ca5fce6e763baed58fa128 # v5.0.0
        with:
          artifact_name: ${{ env.ARTIFACT }}
