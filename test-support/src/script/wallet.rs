//! The scripted node's wallet.

use super::Block;

/// The composer's locked half is released three years and half an hour after its transaction.
const COMPOSERS_LOCK: u64 = 3 * 31_556_736_000 + 1_800_000;

/// The reply to `ListUtxos`, with the two halves of the tip's composer's reward, if there is one.
pub(super) fn wallet(tip: &Block, composer_reward: Option<u128>) -> String {
    let Some(reward) = composer_reward else {
        return "[]".to_owned();
    };
    let height = &tip.header["height"];
    let timestamp = tip.header["timestamp"].as_u64().unwrap();
    let half = |release_date: String| {
        format!(
            r#"{{"received":{{"Confirmed":{{"block_height":{height},"timestamp":{timestamp}}}}},
            "spent":"None","amount":{},"release_date":{release_date}}}"#,
            reward / 2
        )
    };
    let locked = half((timestamp + COMPOSERS_LOCK).to_string());
    format!("[{},{locked}]", half("null".to_owned()))
}
