# Runs the tests on Linux, macOS and Windows. For a tag such as v1.2.3, it then builds `rte` for each
# and attaches the binaries to the tag's release.
#
# This workflow has been linted, by actionlint in .ci/other-platforms, but it has never run.
name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

defaults:
  run:
    shell: bash

env:
  CARGO_INCREMENTAL: "0"
  RUSTUP_TOOLCHAIN: stable

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - run: rustup toolchain install stable --profile minimal --no-self-update
      - if: runner.os == 'Linux'
        run: cargo test --locked --workspace --no-fail-fast
      - if: runner.os != 'Linux'
        run: .github/portable-tests test --no-fail-fast

  build:
    if: github.ref_type == 'tag'
    needs: test
    strategy:
      matrix:
        include:
          # Not the latest Ubuntu: the binary needs a glibc as new as the one that it was built with.
          - { os: ubuntu-24.04, target: x86_64-unknown-linux-gnu }
          - { os: macos-latest, target: aarch64-apple-darwin }
          - { os: windows-latest, target: x86_64-pc-windows-msvc }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - run: rustup toolchain install stable --profile minimal --no-self-update --target "$TARGET"
      - run: cargo build --locked --release -p runtime-events-cli --target "$TARGET"
      - name: Pack the binary with its licences
        run: |
          mkdir dist "rte-$TARGET"
          cp LICENSE-APACHE LICENSE-MIT README.md "rte-$TARGET"
          if [ "$RUNNER_OS" = Windows ]; then
            cp "target/$TARGET/release/rte.exe" "rte-$TARGET"
            7z a "dist/rte-$TARGET.zip" "rte-$TARGET"
          else
            cp "target/$TARGET/release/rte" "rte-$TARGET"
            tar -czf "dist/rte-$TARGET.tar.gz" "rte-$TARGET"
          fi
      - uses: actions/upload-artifact@v7
        with:
          name: rte-${{ matrix.target }}
          path: dist/
          if-no-files-found: error

  # The only job that may write. It runs none of the repository's code.
  release:
    needs: build
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          path: dist
          merge-multiple: true
      - name: Attach the binaries
        working-directory: dist
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}
        run: |
          sha256sum rte-* >SHA256SUMS
          # A tag that was made on the releases page already has its release.
          gh release view "$GITHUB_REF_NAME" >/dev/null ||
            gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes
          gh release upload "$GITHUB_REF_NAME" --clobber rte-* SHA256SUMS
