// The MDS matrix is a cyclic convolution of length 16 with the column COLUMN_0..COLUMN_3.
// Every MDS file defines `mds`, which takes any sixteen words and returns words ≡ their product.
//
// The convolution splits into three shorter ones. With the lanes in quads x0..x3,
//     c  = CYCLIC4 ⊛ (x0 + x1 + x2 + x3)            cyclic
//     n  = NEGA4 ⊛ (x0 − x1 + x2 − x3)              negacyclic
//     m  = (NEGA8_0, NEGA8_1) ⊛ (x0 − x2, x1 − x3)  negacyclic, of length 8
// and the output quads are c + n + m0, c − n + m1, c + n − m0 and c − n − m1.
// These constants are multiples of 1/4. Their magnitudes sum to 131,189.25, 57,147.25 and 52,216.5.

const CYCLIC4 = (COLUMN_0 + COLUMN_1 + COLUMN_2 + COLUMN_3) * 0.25;
const NEGA4 = (COLUMN_0 - COLUMN_1 + COLUMN_2 - COLUMN_3) * 0.25;
const NEGA8_0 = (COLUMN_0 - COLUMN_2) * 0.5;
const NEGA8_1 = (COLUMN_1 - COLUMN_3) * 0.5;
