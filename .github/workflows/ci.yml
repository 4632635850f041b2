# actionlint passes this workflow, but it has not been run.
name: CI

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  readme:
    name: The README's commands, with nothing but Rust
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup update stable --no-self-update
      - uses: Swatinem/rust-cache@v2
      - run: .ci/first-example
      - run: cargo test --workspace --locked

  everything:
    name: Lints, and the tests on real clusters
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    container:
      # .ci/run installs Debian's packages, and the tests on a kubelet and on YARN make namespaces of their own.
      image: rust:1.95-bookworm
      options: --privileged
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Let git read a checkout that another user owns
        run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: actions/setup-node@v5
        with:
          node-version: 20
      - uses: mamba-org/setup-micromamba@v2
      - run: rustup target add wasm32-unknown-unknown
      - run: apt-get update && apt-get install --yes python3-venv
      - run: .ci/run --without-shared-data
