// The round of kernel `u64-f32` in CUDA, for Nsight Compute, which cannot see Vulkan. The WGSL files
// of the same names say why each step is exact. Prints its permutations a second.
//
//   nvcc -O3 -std=c++17 -arch=native twin.cu -o twin
//   ncu --clock-control none --launch-count 1 --set full ./twin
#define PORTED_PARTS_ONLY
#include "ported.cu"

DEVICE constexpr u32 half_sum(int i) { return (mds(i) + mds(i + 8)) / 2; }
DEVICE constexpr u32 half_sum_less_b(int i) { return half_sum(i) - mds(i + 8); }

template <u32 (*DIAGONAL)(int)> DEVICE void toeplitz(const u32* x, u32 start, u32* y) {
    UNROLL for (int i = 0; i < 4; i++) {
        u32 both = start;
        UNROLL for (int j = 0; j < 4; j++) both += DIAGONAL(i - j) * (x[j] + x[j + 4]);
        UNROLL for (int k = 0; k < 8; k += 4) {
            y[i + k] = both;
            UNROLL for (int j = 0; j < 4; j++) y[i + k] += (DIAGONAL(i - j + 2 * k - 4) - DIAGONAL(i - j)) * x[j + 4 - k];
        }
    }
}

DEVICE void convolve_wrapping(const u32* x, u32* y) {
    u32 sum[8], difference[8], h[8], n[8], first = 0, both = 0;
    UNROLL for (int i = 0; i < 8; i++) sum[i] = x[i] + x[i + 8], difference[i] = x[i] - x[i + 8], first += x[i];
    UNROLL for (int i = 0; i < 4; i++) both += sum[i] + sum[i + 4];
    toeplitz<half_sum>(sum, 0, h);
    toeplitz<half_sum_less_b>(difference, first, n);
    UNROLL for (int i = 0; i < 8; i++) y[i] = h[i] + n[i] - x[(i + 5) % 8], y[i + 8] = h[i] - n[i] - x[8 + (i + 5) % 8] + both;
}

DEVICE constexpr float cyclic4(int i) { return (mds(i) + mds(i + 4) + mds(i + 8) + mds(i + 12)) / 4.0f; }
DEVICE constexpr float nega4(int i) { return (mds(i) - mds(i + 4) + mds(i + 8) - mds(i + 12)) / 4.0f; }

DEVICE u32 to_integer(float shifted) { return __float_as_int(shifted) - 0x4b400000; }
DEVICE u32 corrected_high(u32 wrapped, u32 estimate) { return (estimate - (wrapped >> 26)) >> 6; }

DEVICE void convolve_f32(const u32* lanes, u32* lo, u32* hi) {
    constexpr float UNIT = 0x1p-26f, ORIGIN = 0x1.8p23f;
    float sum[4], alternating[4], d[8];
    u32 total = 0;
    UNROLL for (int i = 0; i < 4; i++) {
        float x0 = lanes[i], x1 = lanes[i + 4], x2 = lanes[i + 8], x3 = lanes[i + 12];
        sum[i] = (x0 + x2) + (x1 + x3), alternating[i] = (x0 + x2) - (x1 + x3), d[i] = x0 - x2, d[i + 4] = x1 - x3;
        total += (lanes[i] + lanes[i + 8]) + (lanes[i + 4] + lanes[i + 12]);
    }
    u32 top = corrected_high(total, to_integer(fmaf(sum[0] + sum[1] + sum[2] + sum[3], UNIT, ORIGIN + 32)));
    u32 common = (top << 21) + (total >> 11) + 32;
    convolve_wrapping(lanes, lo);
    UNROLL for (int i = 0; i < 4; i++) {
        float c = ORIGIN, n = ORIGIN, both = ORIGIN;
        UNROLL for (int j = 0; j < 4; j++) {
            c = fmaf((cyclic4(i - j) - 0x1p15f) * UNIT, sum[j], c);
            n = fmaf(nega4(i - j) * UNIT / 2, alternating[j], n);
            both = fmaf((float)nega8(i - j) * UNIT, d[j] + d[j + 4], both);
        }
        float m[2] = {both, both};
        UNROLL for (int j = 0; j < 8; j++) {
            int half = j / 4, k = i - j % 4;
            m[half] = fmaf((float)(nega8(k + 8 * half - 4) - nega8(k)) * UNIT, d[(j + 4) % 8], m[half]);
        }
        UNROLL for (int q = 0; q < 4; q++) {
            u32 estimate = to_integer(c) + common + (q % 2 ? -2 : 2) * to_integer(n) + (q / 2 ? -1 : 1) * to_integer(m[q % 2]);
            hi[i + 4 * q] = corrected_high(lo[i + 4 * q], estimate);
        }
    }
}

DEVICE void mix_f32(u64* s) {
    u32 x[2][16], lo[2][16], hi[2][16];
    UNROLL for (int i = 0; i < 16; i++) x[0][i] = s[i], x[1][i] = s[i] >> 32;
    UNROLL for (int h = 0; h < 2; h++) convolve_f32(x[h], lo[h], hi[h]);
    UNROLL for (int i = 0; i < 16; i++) {
        u64 sum = join(lo[0][i], hi[0][i] + hi[1][i] + lo[1][i]) - hi[1][i];
        s[i] = sum + ((u32)(sum >> 32) < lo[1][i] ? ~0u : 0);
    }
}

__global__ __launch_bounds__(GROUP, 2) void twin_permutations(u64* out) {
    UNROLL for (int i = 0; i < 4; i++) SHIFTED[i][threadIdx.x] = cube_map(threadIdx.x) << 8 * i;
    u32 id = start();
    u64 s[16], result = 0;
    UNROLL for (int i = 0; i < 16; i++) s[i] = join(id, i + 1);
    _Pragma("unroll 1") for (int n = 0; n < 50; n++) substitute_plus<false, 0, 16>(s, KEYS[n % 5], true), mix_f32(s);
    UNROLL for (int i = 0; i < 16; i++) result ^= canonical(s[i]);
    finish(out, id, result);
}

int main() {
    State keys[5];
    for (int round = 0; round < 5; round++) {
        keys[round] = unmix(ROUND_CONSTANTS + 16 * round);
        for (int i = 4; i < 16; i++) keys[round][i] = ((u128)keys[round][i] + MINUS_RADIX) % P;
    }
    check(cudaMemcpyToSymbol(KEYS, keys, sizeof keys));
    printf("%.0f\n", 10 * rate(twin_permutations, [](u32 id) {
        State s;
        u64 result = 0;
        for (int i = 0; i < 16; i++) s[i] = (u64)(i + 1) << 32 | id;
        for (int n = 0; n < 10; n++) s = host_permute(s);
        for (u64 word : s) result ^= word;
        return result;
    }));
}
