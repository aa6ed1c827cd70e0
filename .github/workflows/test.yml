name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-24.04, backend: vulkan }
          - { os: macos-15, backend: metal }
          - { os: windows-2025, backend: dx12 }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    env:
      # Otherwise a program that cannot find DXC goes on with FXC, which has no 64-bit integers.
      WGPU_DX12_COMPILER: dxc
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - run: rustup update stable && rustup default stable
      - uses: Swatinem/rust-cache@v2
      - if: runner.os == 'Linux'
        run: scripts/check-mesa
      - if: runner.os == 'Windows'
        uses: ./.github/actions/dxc
        with:
          folder: ${{ runner.temp }}\dxc
      # Windows looks for dxcompiler.dll beside the program and on the PATH. The programs and tests
      # are built into several folders, so only the PATH serves them all.
      - if: runner.os == 'Windows'
        run: printf '%s\n' "$RUNNER_TEMP\\dxc" >>"$GITHUB_PATH"
      - run: cargo test --locked
      - run: cargo run --locked -- self-test --report --backend ${{ matrix.backend }}
      - run: cargo test --locked --release --package tip5-prover -- --skip the_program_table
      - if: runner.os == 'Windows'
        run: cargo run --locked -- self-test --report --backend dx12
        env:
          WGPU_DX12_COMPILER: fxc
