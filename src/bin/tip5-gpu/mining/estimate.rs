//! What a demo's rate would earn, in each of the three ways to mine: *joining* an open relay,
//! *guessing* on other composers' blocks, and *composing* your own. It is a model: only the rate
//! and the power are measured.

use super::solve::difficulty;
use super::words::duration;
use crate::units::rate;
use serde::Serialize;
use std::num::NonZeroU128;
use tip5_gpu::miner::Status;

const MAINNET_DIFFICULTY: f64 = 1.95e13;
const MAINNET_DATE: &str = "mainnet's at block 54,001, in September 2026";
/// A block's new coins, which a miner that also composes keeps whole.
const WHOLE_REWARD: f64 = 128.0;
/// The guesser's part, if the composer keeps its default half.
const USUAL_REWARD: f64 = 64.0;
/// How many times as fast a card guesses with further proofs, their proving included. It is rounded
/// from a measurement on an H200; see `docs/composing.md`.
const FURTHER_PROOFS_GAIN: f64 = 8.0;

#[derive(clap::Args)]
pub struct EstimateArgs {
    /// End the demo with what its rate would earn at this difficulty, such as 19.5T [default: a
    /// recent one of mainnet]
    #[arg(long, value_name = "D", value_parser = difficulty)]
    difficulty: Option<NonZeroU128>,
    /// For the demo's estimate: the price of one coin, in any currency
    #[arg(long, value_name = "MONEY", value_parser = amount)]
    price: Option<f64>,
    /// For the demo's estimate: the cost of one kWh, in the same currency
    #[arg(long, value_name = "MONEY", value_parser = amount)]
    power_cost: Option<f64>,
    /// For the demo's estimate: the whole machine's power [default: what the cards report]
    #[arg(long, value_name = "W", value_parser = amount)]
    watts: Option<f64>,
}

fn amount(text: &str) -> Result<f64, &'static str> {
    let number = text
        .trim()
        .parse()
        .ok()
        .filter(|it| (0.0..=1e12).contains(it));
    number.ok_or("write a number from 0 to 1e12 with no unit, and a point for decimals, as in 0.25")
}

impl EstimateArgs {
    /// The name of the first of these flags that was given, if any was.
    pub fn given(&self) -> Option<&'static str> {
        let flags = [
            ("--difficulty", self.difficulty.is_some()),
            ("--price", self.price.is_some()),
            ("--power-cost", self.power_cost.is_some()),
            ("--watts", self.watts.is_some()),
        ];
        flags
            .into_iter()
            .find_map(|(name, is_given)| is_given.then_some(name))
    }
}

#[derive(Serialize)]
pub struct Estimate {
    difficulty: f64,
    /// This field and the next two repeat those of the way named "guessing".
    reward: f64,
    block_seconds: f64,
    coins_per_day: f64,
    price: Option<f64>,
    power_cost: Option<f64>,
    watts: Option<f64>,
    power_cost_per_day: Option<f64>,
    ways: [WayToMine; 3],
}

#[derive(Serialize)]
struct WayToMine {
    name: &'static str,
    rate: f64,
    reward: f64,
    block_seconds: f64,
    coins_per_day: f64,
    income_per_day: Option<f64>,
    profit_per_day: Option<f64>,
}

impl Estimate {
    /// Makes the estimate from the run's average rate. Returns `None` if nothing was mined.
    pub fn new(status: &Status, args: &EstimateArgs) -> Option<Self> {
        let measured_rate = Some(status.rates.average).filter(|it| *it > 0.0)?;
        let difficulty = args
            .difficulty
            .map_or(MAINNET_DIFFICULTY, |it| it.get() as f64);
        // The sum is unknown unless every card gives its part.
        let cards_watts = status.devices.iter().map(|it| it.reading.watts).sum();
        let watts = args.watts.or(cards_watts);
        let power_cost_per_day = watts
            .zip(args.power_cost)
            .map(|(watts, cost)| watts / 1000.0 * 24.0 * cost);
        let way = |name, gain: f64, reward: f64| {
            let rate = measured_rate * gain;
            let coins_per_day = reward * 86_400.0 * rate / difficulty;
            let income_per_day = args.price.map(|price| price * coins_per_day);
            WayToMine {
                name,
                rate,
                reward,
                block_seconds: difficulty / rate,
                coins_per_day,
                income_per_day,
                profit_per_day: income_per_day
                    .zip(power_cost_per_day)
                    .map(|(income, cost)| income - cost),
            }
        };
        let joining = way("joining", FURTHER_PROOFS_GAIN, USUAL_REWARD);
        let guessing = way("guessing", 1.0, USUAL_REWARD);
        let composing = way("composing", FURTHER_PROOFS_GAIN, WHOLE_REWARD);
        Some(Self {
            difficulty,
            reward: guessing.reward,
            block_seconds: guessing.block_seconds,
            coins_per_day: guessing.coins_per_day,
            price: args.price,
            power_cost: args.power_cost,
            watts,
            power_cost_per_day,
            ways: [joining, guessing, composing],
        })
    }

    /// The estimate as a table with a column for each way, and remarks. A row whose figures are
    /// unknown is left out.
    pub fn lines(&self) -> Vec<String> {
        let date = match self.difficulty == MAINNET_DIFFICULTY {
            true => format!(" ({MAINNET_DATE})"),
            false => String::new(),
        };
        let mut lines = vec![format!(
            "a model of your mean earnings, at difficulty {:.2e}{date}:",
            self.difficulty
        )];
        let money = |amount: Option<f64>| amount.map(|it| format!("{it:.2}"));
        let mut row = |title: &str, cell: &dyn Fn(&WayToMine) -> Option<String>| {
            if let [Some(first), Some(second), Some(third)] = self.ways.each_ref().map(cell) {
                lines.push(format!("  {title:14} {first:>12} {second:>12} {third:>12}"));
            }
        };
        row("", &|way| Some(way.name.to_owned()));
        row("guesses", &|way| Some(rate(way.rate)));
        row("a block every", &|way| Some(duration(way.block_seconds)));
        row("coins a block", &|way| Some(way.reward.to_string()));
        row("coins a day", &|way| {
            Some(format!("{:.4}", way.coins_per_day))
        });
        row("income a day", &|way| money(way.income_per_day));
        row("power a day", &|_| money(self.power_cost_per_day));
        row("profit a day", &|way| money(way.profit_per_day));
        lines.extend(self.remarks());
        lines
    }

    fn remarks(&self) -> Vec<String> {
        let mut remarks = vec![
            "joining: at someone's open relay that composes, and that sets your coins a block".to_owned(),
            "guessing: with your own node, on other composers' blocks".to_owned(),
            "composing: with your own node and tip5-prover, for which `tip5-prover check` tests your card".to_owned(),
            format!(
                "the gain of {FURTHER_PROOFS_GAIN} times was measured on an H200; the pauses between \
                 blocks are left out; half of all coins are locked for three years"
            ),
        ];
        match (self.power_cost, self.watts) {
            (Some(_), Some(watts)) => remarks.push(format!("power is counted at {watts:.0} W")),
            (Some(_), None) => {
                remarks.push("not every device reports its power, so give --watts".to_owned())
            }
            (None, _) => {}
        }
        if self.price.is_none() || self.power_cost.is_none() {
            remarks.push("for the profit, give --price and --power-cost".to_owned());
        }
        remarks
    }
}
