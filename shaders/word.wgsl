// What every kernel shares: words, lanes, and arithmetic that needs no multiplier.
//
// Throughout, φ = 2^32 and p = φ² − φ + 1. So φ² ≡ φ − 1 and φ³ ≡ −1 (mod p).
// A word is any number below 2^64, and stands for its residue. A reduced word is below p.
// Code works on four lanes at once. Compilers split the vectors and drop the unused lanes.

// Four words: lo + φ·hi.
struct Quad {
    lo: vec4<u32>,
    hi: vec4<u32>,
}

// A state is the sixteen lanes of the permutation. `Lanes` has one 32-bit number for each lane.
alias State = array<Quad, 4>;
alias Lanes = array<vec4<u32>, 4>;

const ZEROS = vec4<u32>(0u);
const ONES = vec4<u32>(0xffffffffu);

// −φ² mod p. As the addend of a product, it cancels the extra φ² that a reduction may add.
const MINUS_RADIX = Quad(vec4(2u), vec4(0xfffffffeu));

fn flag(condition: vec4<bool>) -> vec4<u32> {
    return select(ZEROS, vec4(1u), condition);
}

// Makes a quad of four words that are as a buffer holds them: each is (low, high).
fn quad_of(a: vec2<u32>, b: vec2<u32>, c: vec2<u32>, d: vec2<u32>) -> Quad {
    return Quad(vec4(a.x, b.x, c.x, d.x), vec4(a.y, b.y, c.y, d.y));
}

fn lows(s: State) -> Lanes {
    return Lanes(s[0].lo, s[1].lo, s[2].lo, s[3].lo);
}

fn highs(s: State) -> Lanes {
    return Lanes(s[0].hi, s[1].hi, s[2].hi, s[3].hi);
}

// Each lane of `yes` where the condition holds, else of `no`.
fn choose(no: Quad, yes: Quad, condition: vec4<bool>) -> Quad {
    return Quad(select(no.lo, yes.lo, condition), select(no.hi, yes.hi, condition));
}

// Takes any words, and returns them reduced. A word is p or more only if hi = φ − 1 and lo > 0.
fn reduced(x: Quad) -> Quad {
    return choose(x, Quad(x.lo - 1u, ZEROS), (x.hi == ONES) & (x.lo != ZEROS));
}

// Takes any words, and returns the canonical values of those Montgomery words: x / φ², below p.
//
// x / φ² ≡ lo·(−φ) + hi·(1 − φ) = hi − φ·(lo + hi). Let t be lo + hi with its carry e added back in
// at the bottom, which cannot carry again. Then the result is −(φ·t − hi − e), and that bracket
// is b = φ·(lo + hi mod φ) + lo − t, in [0, p). So p − b is in (0, p], and reducing it finishes.
fn canonical(x: Quad) -> Quad {
    let sum = x.lo + x.hi;
    let t = sum + flag(sum < x.lo);
    let b = Quad(x.lo - t, sum - flag(x.lo < t));
    return reduced(Quad(1u - b.lo, ONES - b.hi - flag(b.lo > vec4(1u))));
}

// Takes any numbers below 2^64, and returns their reduced Montgomery words, since φ^−4 ≡ φ².
fn montgomery(x: Quad) -> Quad {
    return canonical(canonical(x));
}

// Lanes 0–4 as a digest lies in a buffer: five reduced words.
fn digest_words(s: State) -> array<vec2<u32>, 5> {
    let a = reduced(s[0]);
    let b = reduced(s[1]);
    return array(
        vec2(a.lo.x, a.hi.x),
        vec2(a.lo.y, a.hi.y),
        vec2(a.lo.z, a.hi.z),
        vec2(a.lo.w, a.hi.w),
        vec2(b.lo.x, b.hi.x),
    );
}
