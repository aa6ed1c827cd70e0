//! The numbers that define Tip5. The CPU reference and every kernel take them from here.

/// The first column of the circulant MDS matrix: the SHA-256 of `Tip5`, as 16-bit numbers.
pub(crate) const MDS_COLUMN: [u32; 16] = [
    61402, 1108, 28750, 33823, 7454, 43244, 53865, 12034, 56951, 27521, 41351, 40901, 12021, 59689,
    26798, 17845,
];

/// The map that the first four lanes apply to each byte of their Montgomery word.
pub(crate) const fn byte_map(byte: u8) -> u8 {
    // (byte + 1)^3 is at most 2^24, and 257 is prime, so the remainder is in 1..=256.
    ((byte as u32 + 1).pow(3) % 257 - 1) as u8
}

/// [`byte_map`] as a table.
pub(crate) static BYTE_MAP: [u8; 256] = {
    let mut table = [0; 256];
    let mut byte = 0;
    while byte < 256 {
        table[byte] = byte_map(byte as u8);
        byte += 1;
    }
    table
};

/// Neptune's round constants, as canonical values.
#[rustfmt::skip]
pub(super) const NEPTUNE: [[u64; 16]; 5] = [
    [
        0xbd2a3deb61ab60de, 0xea7df21ad9547ed2, 0x900b3677a1de063f, 0x1b46887e876c8677,
        0xd364d977889cfb97, 0xdc8dfac843699f02, 0x375c405d7190db58, 0x27924006d2b0d4b1,
        0x78dd1172d483cd38, 0x3346c66244882a56, 0xb0249b279f498aa5, 0x94cd51be79338d4d,
        0xb0e0dc7052c5b218, 0xf8dcc4d248adad95, 0x68e3c635fec868b7, 0xd7d06b3ffb6b0d8c,
    ],
    [
        0xf3500dea20ef032a, 0x4865bf175bba5803, 0xd5f7fe3027287a27, 0xa57333f44e193412,
        0x8726e153a977eae2, 0x3014a98463fc191b, 0xba145461af39b212, 0x03ab70105933202f,
        0x3d90b7eebfcf71e5, 0x386322b1cc520bfd, 0x27c2c8daf774f675, 0x4fcb83f50309bc6a,
        0x5e6d5ce8275f3cb3, 0xecc2f6592c8f905c, 0x837f532461e609b4, 0xb2b1f6b95c92c93c,
    ],
    [
        0xc0027af556411dc1, 0x16e18c885fc2a26c, 0x8880ef183d9f2bf3, 0xb2930bdb5ca88c45,
        0x9c2ec8322e1c1553, 0xe5b05eaf3220a674, 0xa49cc6ae4b861c4e, 0x11708e0aeb86ebd7,
        0xc09de92bbc3902e0, 0x929b3c79516bcbc1, 0xe006e5bf738f27d1, 0x2d9e1ec0eac8ea38,
        0x0984d8d94bf937c5, 0x4959273c220e6747, 0xfe1d934207e796fa, 0x2b9b9298f2f6dd73,
    ],
    [
        0x07a1f5a67d6e3a41, 0x4407593ee73743d9, 0x9f054720ef802e59, 0x78d4b711336e6aa6,
        0xadc638aef3c8b228, 0xa4d6d3e86afb2114, 0x9d4808e725531968, 0x369804df3866d0ef,
        0xe6dbd9a9d2215024, 0x8ed22ca212ee85b2, 0x397bb882fcd23eb6, 0xeb8f8786d7277531,
        0x9999d4cdaff543b5, 0xf382a61217f192d6, 0x49c37260b026adc1, 0x3ff8918ce35c1019,
    ],
    [
        0x2e7df8b76080bd07, 0xf5dbac250b8a28b9, 0x853c3727ae9da4cc, 0xb2f1f5f3d9e5a26d,
        0x3fce22012d337847, 0x6b5a3e6db7eee347, 0x171582cd59dde50d, 0xc0c0b3095ee62a8a,
        0x665b25c6f6a203d2, 0x3099aed93b6ae69f, 0x801df6092be69c38, 0x8066ad0cdfff43cd,
        0x8af9d44a5f4fdc6b, 0xd80219cd97c0d762, 0x10c9ceba14148ebb, 0x539bd4c3f2f24474,
    ],
];

/// Nockchain's round constants, as canonical values.
#[rustfmt::skip]
pub(super) const NOCKCHAIN: [[u64; 16]; 7] = [
    [
        0x127e9e925e8caa08, 0xe67a2a43845e2b1d, 0xb0e4cdaf72b98fd2, 0xd3809aca8ea94dcb,
        0x8f67c0bedfef38a2, 0x0db2141aa2125ec2, 0x02215bfffc427969, 0x09c1dd7d763a4f58,
        0x764675c7d409acfa, 0x17f870a04dc91170, 0x02c4bd5d2d53725e, 0x2934a0deeb9af8d6,
        0x164f1e0307fcb48f, 0xeb86ef0ac2667fc0, 0xd5bc7828eb428317, 0xc4c5dd24947d63ed,
    ],
    [
        0x287b22ede1da01db, 0x4bf88149e1e423e7, 0x4a405333d7d22e83, 0x67334e04f61d69fc,
        0xae5aa19b9395d903, 0xaa3729dac5647bf4, 0x5a8c35b98a1b2265, 0x134369f1ba1bbf76,
        0x2a5296dfd72a3d0b, 0x48836e66db1bc1d4, 0x905266846494083b, 0x5b452e88d7bdf273,
        0xb3370dfb64b7350e, 0x8ef0a1cc2488f27f, 0xb424fe994be59c83, 0x083d24802f4c4b4a,
    ],
    [
        0xa916b81558ec16d7, 0x124107ff922ae5b9, 0x7e6342648a422b87, 0x3c6d04dad0204133,
        0x7a76c5b073d7894a, 0xcd8d53d61976334e, 0x6bd074607bc71ada, 0x26f6ba38f924c6ec,
        0x83ab180f90afbced, 0xbab12637318ef6f7, 0xcbdb8b8c9b6293e4, 0xe00b55f0f777e9bd,
        0xd6b74f7c668089ad, 0xf0058ac400aee9ab, 0xd0eba396dac2be26, 0x4f3a48c861bbddc3,
    ],
    [
        0x852be6d5cf22318a, 0xe545da9c4fa0fe6d, 0x7625ee6654d270c7, 0x7601e2016270c5c2,
        0x827c554eb37dfa76, 0x778df9cb0ba9d02e, 0x6b7b2a5d23fdf8a4, 0xc81c04490b2dd3f9,
        0x704817550932a800, 0xd7c464bb0f062477, 0xf04a35131f5faab6, 0x8ae4f50efc0bba11,
        0xc8f428a79eb57016, 0xbc4f76ef7f130727, 0x92bcad85bdff0c21, 0xd1d6bf92e44c031b,
    ],
    [
        0x30c8537e2fc820bb, 0x0f33948bbb87aa93, 0x49e0305db1280a46, 0xc520ac51e9f229d6,
        0xacc2edf23d1d8170, 0xc1d7bf90e2981604, 0xcdec30ad85919156, 0xbe613dd8a3bb714f,
        0xd09e669f42b358cb, 0xbf188657bf5db430, 0xecf45fd16fb10ee8, 0xeaf74d5cd5a40eca,
        0x7910468e4ab01061, 0x083318383f19325b, 0xe6f57f5befe4ca3a, 0x949d0376eb0ac220,
    ],
    [
        0xb12d30ed99988bd5, 0xa37e20a14d1b2a13, 0x01921b9935a735e8, 0x7d2d1e771e8b8e9a,
        0x2dcce58096012c54, 0xb1ab3241813e5d8f, 0x0c5db1c5f10c6f41, 0xdd32dd78b3c4623b,
        0x2cf795d2e5e081bf, 0x38b8b9f954e4040c, 0x986273b021074700, 0xfc9315a98966248c,
        0x637a3c9ac64de786, 0xe9fbbd8da7ff5554, 0xb5a2a29dc3dd6727, 0x41655d2dba88b74d,
    ],
    [
        0xe2bc5b6e73d5a465, 0x14313dd1b5ee5042, 0x45b909eee148d4a2, 0x80e9baff339570a2,
        0x827773cd37e66a90, 0xa56a9081eaef8d64, 0x39ea075606c07a57, 0xd92798d1f6474603,
        0xd913d3483aba48c4, 0x137fbc059e39b345, 0x2a747001a6987c90, 0x1646269f1a17f218,
        0x63042cc1682d5c83, 0x50730f7d16fcda80, 0x64a30a8f6b66c06d, 0x3f5d2e0af90a9d17,
    ],
];
