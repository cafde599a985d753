name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, windows-2025]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    defaults:
      run:
        shell: bash
    env:
      RUSTUP_TOOLCHAIN: "1.95"
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: python -m pip install --requirement scripts/dist-requirements.txt
      - run: cargo test --locked --no-fail-fast
      - run: python scripts/make_dist.py
      - run: python scripts/try_dist.py
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.os }}
          path: dist

  draft:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
      - name: Draft a release with each system's files and one source distribution
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        # The last name also holds the tag to the version that was built.
        run: >
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --notes "See CHANGELOG.md."
          ./*/*.whl ./*/stopwatch-tui-*.tar.gz "ubuntu-24.04/stopwatch_tui-${GITHUB_REF_NAME#v}.tar.gz"
