name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      # Lints and instruction budgets depend on the compiler.
      - name: Install Rust
        run: |
          rustup toolchain install 1.95.0 --no-self-update --profile minimal --component clippy,rustfmt
          rustup default 1.95.0
      - run: .ci/run
