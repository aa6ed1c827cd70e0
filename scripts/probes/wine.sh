# shellcheck shell=bash
# The half of scripts/check-dx12 that runs beside Wine, in the folder of tip5-gpu.exe.
set -euo pipefail
trap 'wineserver --kill' EXIT
wineboot --init 2>/dev/null

fail() {
    echo "error: $*" >&2
    exit 1
}

printf '\n== self-test with FXC\n'
wine tip5-gpu.exe self-test --report --backend dx12 2>&1 | tee self-test.log
grep -q dxcompiler.dll self-test.log || fail "the user is not told about DXC"

printf '\n== solve with FXC\n'
wine tip5-gpu.exe solve --backend dx12 --kernel u32 --difficulty 20000 puzzle.json 2>&1 >solution.json | tee solve.log
grep -q compiling solve.log || fail "the user is not told that it is compiling"
grep -q block_hash solution.json || fail "there is no solution"

printf '\n== CPU time of each compilation\n'
slow=0
for limit in fxc=20000 dxc=5000; do
    compiler=${limit%=*}
    for file in "$compiler"/*.hlsl; do
        # A busy machine can double even CPU time, so a shader gets three tries at the limit.
        for _ in 1 2 3; do
            # A compiler can take hours over one shader, so it is stopped after a minute.
            milliseconds=$(ulimit -t 60 && WINEPATH=Z:/mnt/dxc wine hlsl.exe "$compiler" "$file") ||
                fail "$file does not compile within a minute"
            ((milliseconds > ${limit#*=})) || break
            echo "$compiler took $milliseconds ms over $file" >&2
        done
        printf '%s %-28s %6d ms\n' "$compiler" "$(basename "$file" .hlsl)" "$milliseconds"
        ((milliseconds <= ${limit#*=})) || slow=$((slow + 1))
    done
done
((slow == 0)) || fail "$slow took over 20 s in FXC or 5 s in DXC"
