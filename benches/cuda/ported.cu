// A second baseline: this project's algorithms in CUDA, so that what WGSL gains from them is not
// mistaken for a gain over CUDA. It makes the yardstick's guesses and is checked the same way.
//
//   nvcc -O3 -std=c++17 -arch=native ported.cu -o ported && ./ported
//
// Ported: keys as the last multiply's addend, the one-sided reduction, Karatsuba in the MDS, and
// the shifted byte maps. Kept from the yardstick: a chain that is built in, and no threshold test.
// It tries three kinds of S-box, a whole or a five-lane last MDS, and two register budgets, and
// takes the best rate. It also times the chain in three parts, to share the first two among 128
// headers through a table as the miner does, and the last step alone over 64 proofs.
#define BASELINE_PARTS_ONLY
#include "yardstick.cu"

constexpr u64 RADIX = 0xffffffff, MINUS_RADIX = P - RADIX;
__constant__ u64 KEYS[15][16];  // The five rounds, then the first round of each step.
__shared__ u32 SHIFTED[4][256];

// x + t modulo P, for t < P.
template <bool PTX> DEVICE u64 add(u64 x, u64 t) {
    u64 sum;
    u32 mask;
    if (PTX) asm("{add.cc.u64 %0, %2, %3; addc.u32 %1, 0, 0; neg.s32 %1, %1;}" : "=l"(sum), "=r"(mask) : "l"(x), "l"(t));
    else sum = x + t, mask = (u32)(sum >> 32) < (u32)(x >> 32) ? ~0u : 0;
    return sum + mask;
}

// a b + c + 2^64 modulo P. shaders/field/u64.wgsl says why.
template <bool PTX> DEVICE u64 multiply_plus(u64 a, u64 b, u64 c) {
    u128 z = (u128)a * b + c;
    u64 lo = z, hi = z >> 64;
    if (!PTX) {
        u32 a0 = a, a1 = a >> 32, b0 = b, b1 = b >> 32;
        u64 bottom = (u64)a0 * b0 + (u32)c, cross = (u64)a0 * b1 + (c >> 32);
        u64 middle = (u64)a1 * b0 + cross + (bottom >> 32);
        lo = join(bottom, middle);
        hi = (u64)a1 * b1 + join(middle >> 32, (u32)(middle >> 32) < (u32)(cross >> 32));
    }
    return add<PTX>(lo, join(~(u32)(hi >> 32), hi) - (u32)hi);
}

template <bool PTX> DEVICE u64 square(u64 a) {
    u32 a0 = a, a1 = a >> 32;
    u64 bottom = (u64)a0 * a0 + 2, cross = (u64)a0 * a1 + 0x7fffffff, middle = cross + (bottom >> 32) + cross;
    u64 hi = (u64)a1 * a1 + join(middle >> 32, (u32)(middle >> 32) < (u32)(cross >> 32));
    return add<PTX>(join(bottom, middle), join(~(u32)(hi >> 32), hi) - (u32)hi);
}

DEVICE u32 map_bytes(u32 x) {
    return SHIFTED[0][x & 255] | SHIFTED[1][x >> 8 & 255] | SHIFTED[2][x >> 16 & 255] | SHIFTED[3][x >> 24];
}

template <bool PTX, int BEGIN, int END> DEVICE void substitute_plus(u64* s, const u64* keys, bool live) {
    if (!live) {
        UNROLL for (int i = BEGIN; i < END; i++) s[i] = keys[i];
        return;
    }
    UNROLL for (int i = BEGIN; i < END; i++) {
        u64 word = canonical(s[i]), x2 = square<PTX>(s[i]);
        if (i < 4) s[i] = add<PTX>(join(map_bytes(word), map_bytes(word >> 32)), keys[i]);
        else s[i] = multiply_plus<PTX>(multiply_plus<PTX>(x2, s[i], MINUS_RADIX), square<PTX>(x2), keys[i]);
    }
}

DEVICE constexpr double nega8(int i) { return (mds(i) - mds(i + 8)) / 2.0; }

DEVICE void convolve_karatsuba(const double* x, double* y) {
    double sum[8], difference[8], half[8];
    UNROLL for (int i = 0; i < 8; i++) sum[i] = x[i] + x[i + 8], difference[i] = x[i] - x[i + 8];
    convolve<8>(sum, half);
    UNROLL for (int i = 0; i < 4; i++) {
        double both = nega8(i) * (difference[0] + difference[4]);
        UNROLL for (int j = 1; j < 4; j++) both = fma(nega8(i - j), difference[j] + difference[j + 4], both);
        UNROLL for (int k = 0; k < 8; k += 4) {
            double m = both;
            UNROLL for (int j = 0; j < 4; j++) m = fma(nega8(i - j + 2 * k - 4) - nega8(i - j), difference[j + 4 - k], m);
            y[i + k] = half[i + k] + m, y[i + k + 8] = half[i + k] - m;
        }
    }
}

// Ours with carries by compare, ours with carries in PTX, or the yardstick's with its constants.
enum SBox { COMPARE, CARRY, YARDSTICK };

template <SBox KIND, int BEGIN, int END> DEVICE void any_substitute(u64* s, int row, bool live) {
    if (KIND == YARDSTICK) substitute<BEGIN, END>(s, live);
    else substitute_plus<KIND == CARRY, BEGIN, END>(s, KEYS[row], live);
}

DEVICE void mix_karatsuba(u64* s, const Offsets& added) {
    double x[2][16], y[2][16];
    split(s, x);
    convolve_karatsuba(x[0], y[0]);
    convolve_karatsuba(x[1], y[1]);
    UNROLL for (int i = 0; i < 16; i++) s[i] = fold(y[0][i] + added.half[i][0], y[1][i] + added.half[i][1]);
}

// Each thread's digest after two steps, and after three or more, a lane at a time.
__device__ u64 SHARED_DIGESTS[2][5][THREADS];

// Steps FIRST to END of the chain. It starts from a table unless FIRST is 0, and fills one unless END is 10.
template <SBox KIND, int FIRST, int END, bool SHORT_LAST, int BLOCKS>
__global__ __launch_bounds__(GROUP, BLOCKS) void ported_guesses(u64* out) {
    UNROLL for (int i = 0; i < 4; i++) SHIFTED[i][threadIdx.x] = cube_map(threadIdx.x) << 8 * i;
    u32 id = start();
    u64 s[16] = {id};
    if constexpr (FIRST > 0) {
        UNROLL for (int i = 0; i < 5; i++) s[i] = SHARED_DIGESTS[FIRST > 2][i][id];
    }
    _Pragma("unroll 1") for (int step = FIRST; step < END; step++) {
        bool right = step == 0 || step == 4;
        UNROLL for (int i = 0; i < 5; i++) s[5 + i] = right ? s[i] : s[5 + i];
        _Pragma("unroll 1") for (int round = 0; round < 5; round++) {
            int row = round > 0 ? round : 5 + step;
            const Offsets& added = OFFSETS[KIND == YARDSTICK ? row : 0];
            any_substitute<KIND, 0, 5>(s, row, round > 0 || (step > 1 && !right));
            any_substitute<KIND, 5, 10>(s, row, round > 0 || right);
            any_substitute<KIND, 10, 16>(s, row, round > 0 || step == 1);
            if (SHORT_LAST && round == 4 && step > 0) {
                mix_digest(s, added);
                break;
            }
            mix_karatsuba(s, added);
        }
    }
    if constexpr (END < 10) {
        UNROLL for (int i = 0; i < 5; i++) SHARED_DIGESTS[END > 2][i][id] = s[i];
    }
    finish(out, id, canonical(s[4]));
}

// What each proof's digest adds to the state after the last step's first round.
constexpr int PROOFS = 64;
__constant__ u64 PROOF_PARTS[PROOFS][16];

// As shaders/mds/screen.wgsl, for a threshold whose top half is zero.
DEVICE bool passes_screen(const u64* s) {
    u32 sum = 0;
    UNROLL for (int j = 0; j < 16; j++) sum += mds(4 - j) * ((u32)s[j] + (u32)(s[j] >> 32));
    return 1 - sum <= 524759;
}

// The last step under each proof, as shaders/entry/siblings.wgsl does it. A checked thread finishes
// every hash, and its result is the exclusive or of their lanes 4.
template <SBox KIND, int BLOCKS> __global__ __launch_bounds__(GROUP, BLOCKS) void ported_last_steps(u64* out) {
    UNROLL for (int i = 0; i < 4; i++) SHIFTED[i][threadIdx.x] = cube_map(threadIdx.x) << 8 * i;
    u32 id = start();
    u64 part[16] = {}, s[16], result = 0;
    UNROLL for (int i = 0; i < 5; i++) part[i] = SHARED_DIGESTS[1][i][id];
    any_substitute<KIND, 0, 5>(part, 14, true);
    any_substitute<KIND, 5, 16>(part, 14, false);
    mix_karatsuba(part, OFFSETS[0]);
    _Pragma("unroll 1") for (int turn = 0; turn < 4 * PROOFS; turn++) {
        int round = 1 + turn % 4;
        if (round == 1) {
            UNROLL for (int i = 0; i < 16; i++) s[i] = add<KIND == CARRY>(part[i], PROOF_PARTS[turn / 4][i]);
        }
        any_substitute<KIND, 0, 16>(s, round, true);
        if (round < 4) {
            mix_karatsuba(s, OFFSETS[0]);
        } else if (id < CHECKED || passes_screen(s)) {
            mix_karatsuba(s, OFFSETS[0]);
            result ^= canonical(s[4]);
        }
    }
    finish(out, id, id < CHECKED ? result : ~result);
}

u64 power(u64 x, u64 exponent) {
    u64 y = 1;
    for (int bit = 63; bit >= 0; bit--) y = (u128)y * y % P * (exponent >> bit & 1 ? x : 1) % P;
    return y;
}

// The state that the MDS takes to y, through the Fourier transform. 2^12 has order 16.
State unmix(const u64* y) {
    State x{};
    for (int k = 0; k < 16; k++) {
        u128 numerator = 0, denominator = 0;
        for (int j = 0; j < 16; j++) {
            u128 root = power(4096, j * k);
            numerator += root * y[j] % P, denominator += root * 16 * mds(j);
        }
        u128 term = numerator % P * power(denominator % P, P - 2) % P;
        for (int j = 0; j < 16; j++) x[j] = (x[j] + term * power(4096, 15 * j * k)) % P;
    }
    return x;
}

// The state after the chain's first steps.
State host_steps(const State* fixed, u64 nonce, int end) {
    State out{nonce};
    for (int step = 0; step < end; step++) {
        State in = fixed[step];
        std::copy_n(&out[step == 1 ? 10 : 0], LANE_COUNT[step], &in[FIRST_LANE[step]]);
        out = host_permute(in);
    }
    return out;
}

// Lowers `least` to the seconds a thread of the fastest variant of these steps.
template <SBox KIND, int FIRST, int END> void time_steps(const State* fixed, double& least) {
    for (auto kernel : {ported_guesses<KIND, FIRST, END, false, 2>, ported_guesses<KIND, FIRST, END, true, 2>,
                        ported_guesses<KIND, FIRST, END, false, 3>, ported_guesses<KIND, FIRST, END, true, 3>})
        least = std::min(least, 1 / rate(kernel, [&](u32 id) { return host_steps(fixed, id, END)[4]; }));
}

struct Seconds {
    double whole = 1, head = 1, last_eight = 1, stem = 1, last_seven = 1, before_proof = 1, all_proofs = 1;
};

// Each part reads the table that the one before it filled.
template <SBox KIND> void time_parts(const State* fixed, Seconds& least) {
    time_steps<KIND, 0, 10>(fixed, least.whole);
    time_steps<KIND, 0, 2>(fixed, least.head);
    time_steps<KIND, 2, 10>(fixed, least.last_eight);
    time_steps<KIND, 2, 3>(fixed, least.stem);
    time_steps<KIND, 3, 10>(fixed, least.last_seven);
}

// The proofs' digests stand in lanes 5 to 9 of the last step.
template <SBox KIND> void time_proofs(const State* fixed, Seconds& least) {
    State last[PROOFS], parts[PROOFS], own = host_round(fixed[9], 0);
    for (int proof = 0; proof < PROOFS; proof++) {
        last[proof] = fixed[9];
        for (int i = 5; i < 10; i++) last[proof][i] = power(fixed[9][i], proof + 1);
        State round = host_round(last[proof], 0);
        for (int i = 0; i < 16; i++) parts[proof][i] = ((u128)round[i] + P - own[i]) % P;
    }
    check(cudaMemcpyToSymbol(PROOF_PARTS, parts, sizeof parts));
    auto reference = [&](u32 id) {
        State left = host_steps(fixed, id, 9);
        u64 result = 0;
        for (State in : last) {
            std::copy_n(left.begin(), 5, in.begin());
            result ^= host_permute(in)[4];
        }
        return result;
    };
    time_steps<KIND, 2, 9>(fixed, least.before_proof);
    for (auto kernel : {ported_last_steps<KIND, 1>, ported_last_steps<KIND, 2>})
        least.all_proofs = std::min(least.all_proofs, 1 / rate(kernel, reference));
}

#ifndef PORTED_PARTS_ONLY
int main() {
    std::mt19937_64 random(std::random_device{}());
    State fixed[10], keys[15];
    Offsets table[15];
    for (int row = 0; row < 15; row++) {
        int step = row - 5, first = 0, count = 16;
        State constants;
        if (step < 0) {
            std::copy_n(ROUND_CONSTANTS + 16 * row, 16, constants.begin());
        } else {
            for (u64& word : fixed[step]) word = random() % P;
            std::fill_n(&fixed[step][first = FIRST_LANE[step]], count = LANE_COUNT[step], 0);
            constants = host_round(fixed[step], 0);
        }
        table[row] = offsets(constants.data());
        keys[row] = unmix(constants.data());
        // The first step's five lanes are live, though only one is not zero.
        for (int i = std::max(first, 4); i < first + std::max(count, 5); i++)
            keys[row][i] = ((u128)keys[row][i] + MINUS_RADIX) % P;
    }
    check(cudaMemcpyToSymbol(OFFSETS, table, sizeof table));
    Seconds least;
    time_parts<YARDSTICK>(fixed, least);

    table[0] = offsets(State{}.data());
    check(cudaMemcpyToSymbol(OFFSETS, table, sizeof table));
    check(cudaMemcpyToSymbol(KEYS, keys, sizeof keys));
    time_parts<COMPARE>(fixed, least);
    time_parts<CARRY>(fixed, least);
    time_proofs<COMPARE>(fixed, least);
    time_proofs<CARRY>(fixed, least);
    double head = least.head / 128;
    printf("{\"guess\": %.0f, \"guess-many\": %.0f, \"guess-proofs\": %.0f, \"guess-plain\": %.0f}\n",
           1 / (head + least.last_eight), 1 / (head + least.stem / 16 + least.last_seven),
           PROOFS / (head + least.before_proof + least.all_proofs), 1 / least.whole);
}
#endif
