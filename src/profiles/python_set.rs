//! The order in which Python lists the difference of two sets of small integers.
//!
//! TuneD prints `cpulist_invert` in that order, such as `0,32,1,33`. Any other order would be another
//! kernel argument, and moving over from TuneD would reboot the pool.

use super::CpuList;

pub fn difference(all: &CpuList, removed: &CpuList) -> Vec<u32> {
    let source = Table::grown_from(all.0.iter().copied());
    let is_kept = |cpu: &u32| !removed.0.contains(cpu);
    // Python copies the set when little is removed, and otherwise builds a new one.
    let result = if all.0.len() / 4 > removed.0.len() {
        source.resized(if all.0.len() * 5 >= 7 * 3 { all.0.len() * 2 } else { 0 })
    } else {
        Table::grown_from(source.members().filter(is_kept))
    };
    result.members().filter(is_kept).collect()
}

/// An open-addressed hash table in which a number is its own hash.
struct Table(Vec<Option<u32>>);

impl Table {
    fn larger_than(size: usize) -> Self {
        Self(vec![None; (size + 1).next_power_of_two().max(8)])
    }

    fn grown_from(numbers: impl Iterator<Item = u32>) -> Self {
        let mut table = Self::larger_than(0);
        for (count, number) in (1..).zip(numbers) {
            table.insert(number);
            if count * 5 >= (table.0.len() - 1) * 3 {
                table = table.resized(count * 4);
            }
        }
        table
    }

    fn resized(&self, beyond: usize) -> Self {
        let mut table = Self::larger_than(beyond);
        if table.0.len() == self.0.len() {
            return Self(self.0.clone());
        }
        self.members().for_each(|number| table.insert(number));
        table
    }

    fn insert(&mut self, number: u32) {
        let mask = self.0.len() - 1;
        let (mut start, mut perturbation) = (number as usize & mask, number as usize);
        loop {
            let neighbours = if start + 9 <= mask { 9 } else { 0 };
            if let Some(free) =
                self.0[start..=start + neighbours].iter_mut().find(|slot| slot.is_none())
            {
                *free = Some(number);
                return;
            }
            perturbation >>= 5;
            start = (start * 5 + 1 + perturbation) & mask;
        }
    }

    fn members(&self) -> impl Iterator<Item = u32> {
        self.0.iter().flatten().copied()
    }
}
