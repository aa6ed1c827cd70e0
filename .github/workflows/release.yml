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

jobs:
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - run: rustup update stable && rustup default stable
      - run: scripts/package-linux dist
      - uses: actions/upload-artifact@v4
        with:
          name: linux
          path: dist/*
          if-no-files-found: error

  archive:
    strategy:
      matrix:
        include:
          - { os: macos-15, target: aarch64-apple-darwin }
          - { os: windows-2025, target: x86_64-pc-windows-msvc }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    env:
      NAME: tip5-gpu-${{ matrix.target }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup update stable && rustup default stable
      - run: |
          cargo install --locked --path . --root built
          cargo install --locked --path prover --root built
          mv built/bin "$NAME"
          cp -r README.md CHANGELOG.md CONTRIBUTING.md LICENSE* docs packaging/samples/* packaging/monitoring "$NAME"
          "$NAME/tip5-gpu" --version
          "$NAME/tip5-prover" --version
      - if: runner.os == 'Windows'
        uses: ./.github/actions/dxc
        with:
          folder: ${{ env.NAME }}
      - if: runner.os == 'Windows'
        run: cp packaging/windows/mine.bat "$NAME" && 7z a "$NAME.zip" "$NAME"
      - if: runner.os != 'Windows'
        run: tar -czf "$NAME.tar.gz" "$NAME"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ env.NAME }}
          path: ${{ env.NAME }}.*
          if-no-files-found: error

  draft:
    if: github.ref_type == 'tag'
    needs: [linux, archive]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: |
          sha256sum tip5-gpu-* > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --generate-notes tip5-gpu-* SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
