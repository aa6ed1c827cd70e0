//! Adjusts one rig's share difficulty, so that the rig finds about one share in five seconds. A
//! relay does this for each of its rigs, and a lone rig for itself. It reads no clock.

/// The mean time between a rig's shares that the difficulty aims at.
const SHARE_SECONDS: f64 = 5.0;
/// This many shares give a rate to within about a third.
const SAMPLE: u32 = 12;
/// Seconds of mining with no share, after which the difficulty is surely too high.
const DROUGHT: f64 = 5.0 * SHARE_SECONDS;
/// The most seconds that a share should take on average, at the speed that a rig claims.
const LONGEST_GAP: f64 = 16.0;
/// For this many seconds of mining after a change, shares at the previous difficulty are still
/// good.
const OVERLAP: f64 = 10.0;

/// The power of two nearest to this many guesses. It is at least 2^4, and at most 2^52 so that JSON
/// holds it exactly.
fn difficulty_of(guesses: f64) -> u64 {
    1 << (guesses.log2().round() as u32).clamp(4, 52)
}

pub(crate) struct ShareDifficulty {
    pub(crate) current: u64,
    previous: u64,
    /// Seconds of mining since `current` last changed.
    age: f64,
    /// The shares of the present sample, and its seconds of mining.
    shares: u32,
    seconds: f64,
}

impl ShareDifficulty {
    /// Starts at the lowest difficulty.
    pub(crate) fn new() -> Self {
        let least = difficulty_of(0.0);
        Self {
            current: least,
            previous: least,
            age: 0.0,
            shares: 0,
            seconds: 0.0,
        }
    }

    /// Whether a share may claim this difficulty.
    pub(crate) fn allows(&self, difficulty: u64) -> bool {
        difficulty == self.current || difficulty == self.previous && self.age < OVERLAP
    }

    /// Adds a share to the sample, if it is at the current difficulty.
    pub(crate) fn count(&mut self, difficulty: u64) {
        self.shares += u32::from(difficulty == self.current);
    }

    /// Adds `seconds` in which the rig mined, and adjusts the difficulty to the rate of its shares.
    ///
    /// `speed` is the rate that the rig claims, and only sets bounds. The lower bound keeps a new
    /// rig from flooding us. The upper one keeps a rig that has slowed from going long without a
    /// share.
    pub(crate) fn advance(&mut self, seconds: f64, speed: f64) {
        self.age += seconds;
        self.seconds += seconds;
        let has_sample =
            self.shares >= SAMPLE || self.seconds >= DROUGHT * f64::from(self.shares + 1);
        let rate = f64::from(self.shares.max(1)) * self.current as f64 / self.seconds.max(1.0);
        let ratio = rate * SHARE_SECONDS / self.current as f64;
        let is_off = has_sample && !(0.55..1.8).contains(&ratio);
        let wanted = if is_off {
            difficulty_of(rate * SHARE_SECONDS)
        } else {
            self.current
        };
        let wanted = if speed > 0.0 {
            wanted.clamp(difficulty_of(speed), difficulty_of(speed * LONGEST_GAP))
        } else {
            wanted
        };
        if has_sample || wanted != self.current {
            self.shares = 0;
            self.seconds = 0.0;
        }
        if wanted != self.current {
            self.previous = self.current;
            self.current = wanted;
            self.age = 0.0;
        }
    }
}

#[test]
fn a_rig_of_any_speed_soon_shows_a_share_and_settles_near_one_in_five_seconds() {
    // The rig in the last case loses most of its cards after five minutes.
    for (early, late) in [
        (50.0, 50.0),
        (4e4, 4e4),
        (4e8, 4e8),
        (1e12, 1e12),
        (4e9, 4e7),
    ] {
        let mut difficulty = ShareDifficulty::new();
        let mut owed = 0.0;
        let mut times = Vec::new();
        for second in 0..2000 {
            let speed = if second < 300 { early } else { late };
            difficulty.advance(1.0, speed);
            owed += speed / difficulty.current as f64;
            while owed >= 1.0 {
                owed -= 1.0;
                times.push(second);
                difficulty.count(difficulty.current);
            }
        }
        let settled = times.iter().filter(|&&second| second >= 1000).count();
        assert!(times.windows(2).all(|it| it[1] - it[0] < 30), "{late}");
        assert!(
            times[0] < 3 && (110..360).contains(&settled),
            "{late}: {settled}"
        );
    }
}
