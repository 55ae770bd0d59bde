# Builds a wheel and the npm tarballs for each platform, and tries them there. A version tag also gathers them in a
# draft release. Nothing is sent to PyPI, npm or crates.io.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  RUST_VERSION: "1.95.0"

jobs:
  build:
    name: ${{ matrix.platform }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        include:
          - { platform: linux-x64, runner: ubuntu-24.04, target: x86_64-unknown-linux-gnu }
          - { platform: linux-arm64, runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu }
          - { platform: darwin-x64, runner: macos-15-intel, target: x86_64-apple-darwin }
          - { platform: darwin-arm64, runner: macos-15, target: aarch64-apple-darwin }
          - { platform: win32-x64, runner: windows-2025, target: x86_64-pc-windows-msvc }
    env:
      PLATFORM: ${{ matrix.platform }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - uses: actions/setup-node@v5
        with:
          node-version: 24
      - name: Install Rust
        run: rustup toolchain install "$RUST_VERSION" --profile minimal && rustup default "$RUST_VERSION"

      # On Linux this builds in a manylinux container, so that the binary runs with glibc 2.28.
      - name: Build the wheel
        uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          rust-toolchain: ${{ env.RUST_VERSION }}
          manylinux: "2_28"
          args: --release --out wheels

      - name: Pack the wheel's binary for npm
        run: |
          mkdir dist && cp wheels/*.whl dist
          python -m zipfile --extract dist/*.whl unpacked
          node packaging/npm/pack.mjs unpacked/*.data/scripts/toolgate* dist "$PLATFORM"

      - name: Install and run both
        run: |
          python -m pip install --no-index dist/*.whl
          toolgate triage 'git status' | grep '^allow'
          if [[ $GITHUB_REF_TYPE == tag ]]; then
            test "$(toolgate --version)" = "toolgate ${GITHUB_REF_NAME#v}"
          fi
          mkdir "$RUNNER_TEMP/user" && cp dist/*.tgz "$RUNNER_TEMP/user" && cd "$RUNNER_TEMP/user"
          npm install --offline --prefix . ./*.tgz
          node_modules/.bin/toolgate triage 'git status' | grep '^allow'

      # Every platform packs the same launcher, and a release takes one.
      - name: Drop the spare launcher
        if: matrix.platform != 'linux-x64'
        run: rm dist/toolgate-[0-9]*.tgz
      - uses: actions/upload-artifact@v5
        with:
          name: ${{ matrix.platform }}
          path: dist
          if-no-files-found: error

  draft:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v6
        with:
          path: dist
          merge-multiple: true
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          cd dist
          sha256sum -- *.whl *.tgz > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes ./*
