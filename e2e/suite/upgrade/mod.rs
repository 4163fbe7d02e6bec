//! From NFD, and from one release to another.

pub mod from_nfd;
pub mod recording;
pub mod released;
pub mod skew;

pub fn trials() -> Vec<libtest_mimic::Trial> {
    [from_nfd::trials(), released::trials(), skew::trials()].into_iter().flatten().collect()
}
