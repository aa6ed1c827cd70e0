//! `/history`: the last day's rates, and the newest found blocks with their totals.

use crate::mining::blocks::accounts;
use serde_json::{Value, json};
use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tip5_gpu::miner::{FoundBlock, History};

const INTERVAL: Duration = Duration::from_secs(1);
const MAX_BLOCKS: usize = 10;

/// The blocks in the state folder. A thread of its own reads them, so that no request waits for the disk.
#[derive(Default)]
pub struct RecordedBlocks(Arc<Mutex<Arc<[FoundBlock]>>>);

impl RecordedBlocks {
    /// Starts the thread, which reads the blocks again whenever the folder has changed.
    pub fn watch(state_dir: PathBuf) -> Self {
        let recorded = Self::default();
        let shared = Arc::clone(&recorded.0);
        std::thread::spawn(move || {
            let mut last_read = None;
            loop {
                let changed = FoundBlock::last_change(&state_dir);
                if changed != last_read
                    && let Ok(blocks) = FoundBlock::all(&state_dir)
                {
                    *shared.lock().expect("nothing panics under it") = blocks.into();
                    last_read = changed;
                }
                std::thread::sleep(INTERVAL);
            }
        });
        recorded
    }

    /// Builds the reply to `/history`, from the folder's blocks and the running miner's. Where both
    /// have a block the miner's record wins, as the folder may be behind.
    pub fn reply(&self, history: &History) -> Value {
        let recorded = Arc::clone(&self.0.lock().expect("nothing panics under it"));
        let on_disk: HashMap<_, _> = recorded.iter().map(|block| (block.hash, block)).collect();
        let mut in_memory = history.blocks.clone();
        // A rig behind a relay does not learn the composer's part. If the two share a folder, the
        // relay has recorded it there.
        for block in &mut in_memory {
            let recorded_part = on_disk.get(&block.hash).and_then(|it| it.composer_reward);
            block.composer_reward = block.composer_reward.or(recorded_part);
        }
        let mut by_hash = on_disk.clone();
        by_hash.extend(in_memory.iter().map(|block| (block.hash, block)));
        let mut blocks = Vec::from_iter(by_hash.into_values());
        blocks.sort_by_key(|block| (block.time, block.height, block.hash));

        let object = |block: &&FoundBlock| {
            let mut object = accounts::object(block);
            object["is_saved"] = json!(on_disk.contains_key(&block.hash));
            object
        };
        let totals = accounts::by_network(blocks.iter().copied());
        json!({
            "rates": history.rates,
            "blocks": Vec::from_iter(blocks.iter().rev().take(MAX_BLOCKS).map(object)),
            "block_count": blocks.len(),
            "earned": accounts::earned(&totals),
            "totals": totals,
        })
    }
}
