// The field of p = φ² − φ + 1, where φ = 2^32, and its cubic extension.
//
// A word is an element in Montgomery form, as `twenty-first` keeps it: the element times φ²,
// reduced below p, with the low half first. Every function takes and returns such words. The
// hasher's module has these operations too, but for any 64-bit input, which costs it a second
// reduction.

alias Word = vec2<u32>;

const ZERO = Word(0u, 0u);
const ONE = Word(0xffffffffu, 0u);
const P = Word(1u, 0xffffffffu);

// a − b, where b may also be p. A borrow adds φ² = p + (φ − 1) where only p is wanted, so φ − 1 is
// then taken away. That cannot borrow again.
fn subtract(a: Word, b: Word) -> Word {
    return minus(minus(a, b), Word(select(0u, 0xffffffffu, is_less(a, b)), 0u));
}

fn add(a: Word, b: Word) -> Word {
    return subtract(a, minus(P, b));
}

// With a·b = z + φ²·top, the result is top + z / φ², and top is below p.
// z / φ² ≡ z1 − φ·(z0 + z1). Let t be z0 + z1 with its carry added back in at the bottom, which
// cannot carry again. Then that is −(φ·(z0 + z1 mod φ) + z0 − t), and the bracket is in [0, p).
fn multiply(a: Word, b: Word) -> Word {
    let z = product(a, b);
    let sum = carried_sum(z.x, z.y);
    return subtract(z.zw, minus(minus(Word(z.x, sum.x), Word(sum.x, 0u)), Word(sum.y, 0u)));
}

// base^exponent. The exponent is a plain number, (low, high), and not in Montgomery form.
fn power(base: Word, exponent: vec2<u32>) -> Word {
    var result = ONE;
    var square = base;
    var rest = exponent;
    while (rest.x | rest.y) != 0u {
        if (rest.x & 1u) != 0u {
            result = multiply(result, square);
        }
        square = multiply(square, square);
        rest = vec2((rest.x >> 1u) | (rest.y << 31u), rest.y >> 1u);
    }
    return result;
}

// a + b·x + c·x², modulo x³ − x + 1.
struct Cubic {
    a: Word,
    b: Word,
    c: Word,
}

fn add_cubic(u: Cubic, v: Cubic) -> Cubic {
    return Cubic(add(u.a, v.a), add(u.b, v.b), add(u.c, v.c));
}

fn subtract_cubic(u: Cubic, v: Cubic) -> Cubic {
    return Cubic(subtract(u.a, v.a), subtract(u.b, v.b), subtract(u.c, v.c));
}

fn scale_cubic(u: Cubic, factor: Word) -> Cubic {
    return Cubic(multiply(u.a, factor), multiply(u.b, factor), multiply(u.c, factor));
}

// u times 1, x and x² are (a, b, c), (−c, a + c, b) and (−b, b − c, a + c). The product is the sum
// of those three, weighted by the coefficients of v.
fn multiply_cubic(u: Cubic, v: Cubic) -> Cubic {
    let sum = add(u.a, u.c);
    return Cubic(
        subtract(multiply(u.a, v.a), add(multiply(u.c, v.b), multiply(u.b, v.c))),
        add(multiply(u.b, v.a), add(multiply(sum, v.b), multiply(subtract(u.b, u.c), v.c))),
        add(multiply(u.c, v.a), add(multiply(u.b, v.b), multiply(sum, v.c))),
    );
}

// Solves u·v = 1 by Cramer's rule, on the matrix whose columns are u times 1, x and x². The
// determinant is inverted as its power p − 2, so zero gives zero.
fn inverse_cubic(u: Cubic) -> Cubic {
    let sum = add(u.a, u.c);
    let difference = subtract(u.b, u.c);
    let v = Cubic(
        subtract(multiply(sum, sum), multiply(difference, u.b)),
        subtract(multiply(difference, u.c), multiply(u.b, sum)),
        subtract(multiply(u.b, u.b), multiply(sum, u.c)),
    );
    let determinant = subtract(multiply(u.a, v.a), add(multiply(u.c, v.b), multiply(u.b, v.c)));
    let p_less_two = vec2(0xffffffffu, 0xfffffffeu);
    return scale_cubic(v, power(determinant, p_less_two));
}
