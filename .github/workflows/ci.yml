# Tests merlin itself. `merlin init` copies every workflow but this one.
name: CI

on:
  pull_request:
  merge_group:
  push:
    branches: [main]
    paths-ignore: ["results/**"]

permissions: {}

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: true

jobs:
  check:
    name: check (Python ${{ matrix.python }})
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.x"] # The oldest that merlin supports, and the newest release.
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: ${{ matrix.python }}
      - name: Allow the namespaces in which the tests run act and bubblewrap
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - name: Install bubblewrap, beside the runner's own Rust and Node
        run: sudo apt-get update -qq && sudo apt-get install -y -qq bubblewrap
      - run: scripts/check
