use std::time::Duration;

const FIRST_DELAY: Duration = Duration::from_millis(100);

/// Delays that double up to a ceiling. Each is cut by up to half, so that a fleet spreads out.
#[derive(Clone)]
pub struct Backoff {
    next: Duration,
    ceiling: Duration,
}

impl Backoff {
    pub fn up_to(ceiling: Duration) -> Self {
        Self { next: FIRST_DELAY, ceiling }
    }

    pub fn delay(&mut self) -> Duration {
        let delay = self.next.mul_f64(0.5 + fastrand::f64() / 2.0);
        self.next = self.ceiling.min(self.next * 2);
        delay
    }

    pub fn reset(&mut self) {
        self.next = FIRST_DELAY;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delays_grow_to_the_ceiling_and_differ() {
        fastrand::seed(1);
        let mut backoff = Backoff::up_to(Duration::from_secs(1));
        let delays: Vec<_> = (0..8).map(|_| backoff.delay().as_millis()).collect();
        assert!(delays[0] <= 100 && delays[4..].iter().all(|delay| (500..=1000).contains(delay)));
        assert_ne!(delays[6], delays[7]);
        backoff.reset();
        assert!(backoff.delay() <= FIRST_DELAY);
    }
}
