//! Sets of CPUs, and the ways to write them.

use std::collections::BTreeSet;

/// The most that Linux can be built for.
const MAX_CPUS: usize = 8192;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Malformed {
    #[error("{0:?} is not a CPU list such as 1-3,7, with numbers below {MAX_CPUS}")]
    List(String),
    #[error("{0:?} is not a CPU mask such as 0000ff00")]
    Mask(String),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CpuList(pub BTreeSet<u32>);

impl CpuList {
    /// Reads `1-3,7`, where `^4` or `!4-5` excludes. A mask `0x...` runs to the next empty item.
    pub fn parse(text: &str) -> Result<Self, Malformed> {
        let malformed = || Malformed::List(text.into());
        let (mut included, mut excluded) = (vec![false; MAX_CPUS], vec![false; MAX_CPUS]);
        let mut end = 0;
        let mut items = text.trim().trim_matches(['"', '\'']).split(',').map(str::trim);
        while let Some(item) = items.next() {
            if item.starts_with("0x") || item.starts_with("0X") {
                let groups = items.by_ref().take_while(|group| !group.is_empty());
                let mask = Self::from_mask(&String::from_iter([item].into_iter().chain(groups)))?;
                end = end.max(mask.0.last().map_or(0, |last| *last as usize + 1));
                mask.0.into_iter().for_each(|cpu| included[cpu as usize] = true);
            } else if !item.is_empty() {
                let (range, set) = match item.strip_prefix(['^', '!']) {
                    Some(range) => (range, &mut excluded),
                    None => (item, &mut included),
                };
                let (first, last) = range.split_once('-').unwrap_or((range, range));
                let bounds = first.trim().parse::<usize>().ok().zip(last.trim().parse().ok());
                let (first, last) =
                    bounds.filter(|(first, last)| first <= last).ok_or_else(malformed)?;
                set.get_mut(first..=last).ok_or_else(malformed)?.fill(true);
                end = end.max(last + 1);
            }
        }
        Ok((0..end).filter(|cpu| included[*cpu] && !excluded[*cpu]).map(|cpu| cpu as u32).collect())
    }

    pub fn from_mask(text: &str) -> Result<Self, Malformed> {
        let digits = text.trim().to_lowercase().replace(',', "");
        let digits = digits.strip_prefix("0x").unwrap_or(&digits);
        let values: Option<Vec<_>> = digits.chars().rev().map(|digit| digit.to_digit(16)).collect();
        let values = values.filter(|values| (1..=MAX_CPUS / 4).contains(&values.len()));
        let values = values.ok_or_else(|| Malformed::Mask(text.into()))?;
        Ok((0..4 * values.len() as u32)
            .filter(|cpu| values[*cpu as usize / 4] >> (cpu % 4) & 1 == 1)
            .collect())
    }

    /// `1-3,7`
    pub fn packed(&self) -> String {
        let cpus = Vec::from_iter(&self.0);
        join(cpus.chunk_by(|a, b| **a + 1 == **b).map(|run| match run {
            [first, .., last] => format!("{first}-{last}"),
            single => single[0].to_string(),
        }))
    }

    /// `1,2,3,7`
    pub fn unpacked(&self) -> String {
        join(&self.0)
    }

    /// Groups of eight hex digits, the highest first.
    pub fn mask(&self) -> String {
        let mut groups = vec![0u32; self.0.last().map_or(1, |last| *last as usize / 32 + 1)];
        self.0.iter().for_each(|cpu| groups[*cpu as usize / 32] |= 1 << (cpu % 32));
        join(groups.iter().rev().map(|group| format!("{group:08x}")))
    }

    pub fn within(&self, other: &Self) -> Self {
        Self(&self.0 & &other.0)
    }

    pub fn without(&self, other: &Self) -> Self {
        Self(&self.0 - &other.0)
    }
}

pub fn join(items: impl IntoIterator<Item: ToString>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(",")
}

impl FromIterator<u32> for CpuList {
    fn from_iter<I: IntoIterator<Item = u32>>(cpus: I) -> Self {
        Self(cpus.into_iter().collect())
    }
}
