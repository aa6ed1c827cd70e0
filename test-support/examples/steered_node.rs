//! A scripted node and a scripted prover's service, for `scripts/check-pages` and
//! `scripts/check-monitoring`.
//!
//! It prints the node's address and the service's folder. It then takes one order from each line of
//! its input, until that ends.

#[cfg(unix)]
fn main() -> std::io::Result<()> {
    use test_support::script::{COIN, EASY, IMPOSSIBLE, Mood, Script, Service, Wording};
    const MAINNET_DIFFICULTY: u64 = 19_500_000_000_000;

    let node = Script::absent(MAINNET_DIFFICULTY);
    let service = Service::start(63);
    node.world().pays_newest = true;
    node.world().reward = COIN / 10_000 * 639_612;
    node.listen();
    println!("{} {}", node.place, service.folder().display());
    for order in std::io::stdin().lines() {
        let mut world = node.world();
        match order?.as_str() {
            "stop" => world.mood = Mood::Down,
            "hang" => world.mood = Mood::Hung,
            "return" => world.mood = Mood::Normal,
            "be mainnet" => world.network = "Main",
            "change the rules" => world.wording = Wording::FieldAdded,
            "compose" => world.compose(),
            "end the block" => {
                world.rival();
                world.proposal = None;
            }
            "allow one block" => {
                world.difficulty = IMPOSSIBLE;
                world.set_present_difficulty(EASY);
            }
            other => panic!("there is no order {other:?}"),
        }
    }
    Ok(())
}

#[cfg(not(unix))]
fn main() {
    eprintln!("the scripted prover's service needs Unix");
}
