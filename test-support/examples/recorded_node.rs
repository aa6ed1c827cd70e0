//! Serves a recorded proposal at mainnet's difficulty, until it is killed. It prints its address.
//!
//! Its one argument is a file with the result of a node's `FullPowPuzzleExternalKey`.

use test_support::script::{Recorded, Script};

const MAINNET_DIFFICULTY: u64 = 19_500_000_000_000;

fn main() -> std::io::Result<()> {
    let file = std::env::args().nth(1).expect("name the recorded proposal");
    let node = Script::absent(MAINNET_DIFFICULTY);
    node.world().recorded = Some(Recorded::new(&std::fs::read_to_string(file)?));
    node.world().pays_newest = true;
    node.listen();
    println!("{}", node.place);
    loop {
        std::thread::park();
    }
}
