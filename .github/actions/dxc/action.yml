name: DXC
description: Puts Microsoft's dxcompiler.dll and its licences in a folder, so that DX12 has 64-bit integers.
inputs:
  folder:
    description: The folder of tip5-gpu.exe, or one that is put on the PATH.
    required: true
runs:
  using: composite
  steps:
    - shell: bash
      run: |
        gh release download v1.8.2502 --repo microsoft/DirectXShaderCompiler \
          --pattern 'dxc_*.zip' --output "$RUNNER_TEMP/dxc.zip"
        7z e "$RUNNER_TEMP/dxc.zip" "-o$FOLDER" bin/x64/dxcompiler.dll
        7z e "$RUNNER_TEMP/dxc.zip" "-o$FOLDER/dxc-licences" 'LICENSE*'
        test -s "$FOLDER/dxcompiler.dll"
      env:
        FOLDER: ${{ inputs.folder }}
        GH_TOKEN: ${{ github.token }}
