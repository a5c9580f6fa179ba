//! Mirrors a list of items into a buffer with few, bounded splices. The cost ignores the items that stand still.

use std::collections::BTreeSet;

use super::item::Item;
use super::row::Row;

/// What Neovim takes in a millisecond or two.
const BATCH_ROWS: usize = 400;
const BATCH_BYTES: usize = 64_000;
/// More of an old chat is drawn only on request.
const BACKLOG_ROWS: usize = 100_000;

#[derive(Default)]
pub struct Sheet {
    slots: Vec<Slot>,
    dirty: BTreeSet<usize>,
    /// This many items at the top have never been drawn. A resumed session is drawn from its end.
    backlog: usize,
    backlog_rows_left: usize,
    buffer_rows: usize,
}

/// Replaces buffer rows `first..last`.
#[derive(Debug)]
pub struct Splice {
    pub first: usize,
    pub last: usize,
    pub rows: Vec<Row>,
}

#[derive(Default)]
struct Slot {
    item: Item,
    rows: Vec<Row>,
    top_rows: usize,
    stale: bool,
    /// How many rows the buffer has for this item, and how many of those are still right.
    in_buffer: usize,
    up_to_date: usize,
}

/// What stands on a row of the buffer.
pub struct Hit<'a> {
    pub index: usize,
    pub row: &'a Row,
    pub in_body: bool,
    /// The buffer row on which the item's first visible text stands.
    pub head_row: usize,
}

impl Sheet {
    pub fn len(&self) -> usize {
        self.slots.len()
    }

    pub fn push(&mut self, item: Item) {
        self.dirty.insert(self.slots.len());
        self.slots.push(Slot { item, stale: true, ..Slot::default() });
    }

    pub fn item(&self, index: usize) -> &Item {
        &self.slots[index].item
    }

    pub fn item_mut(&mut self, index: usize) -> &mut Item {
        if index >= self.backlog {
            self.dirty.insert(index);
        }
        self.slots[index].stale = true;
        &mut self.slots[index].item
    }

    /// Leaves everything so far to be drawn bit by bit, from its end.
    pub fn defer_all(&mut self) {
        self.dirty.clear();
        (self.backlog, self.backlog_rows_left) = (self.slots.len(), BACKLOG_ROWS);
    }

    /// Tells whether any was being held back.
    pub fn allow_more_backlog(&mut self) -> bool {
        let is_held_back = self.backlog > 0 && self.backlog_rows_left == 0;
        self.backlog_rows_left += if is_held_back { BACKLOG_ROWS } else { 0 };
        is_held_back
    }

    /// For a sheet that is shown once, and mirrored nowhere.
    pub fn last_rows(self, count: usize) -> Vec<Row> {
        let backwards = self.slots.into_iter().rev().flat_map(|mut slot| {
            slot.render();
            slot.rows.into_iter().rev()
        });
        let mut rows: Vec<_> = backwards.take(count).collect();
        rows.reverse();
        rows
    }

    pub fn forget_buffer(&mut self) {
        self.slots.iter_mut().for_each(|slot| (slot.in_buffer, slot.up_to_date) = (0, 0));
        self.buffer_rows = 0;
        self.defer_all();
    }

    pub fn has_news(&self) -> bool {
        !self.dirty.is_empty()
    }

    pub fn has_backlog(&self) -> bool {
        self.backlog > 0 && self.backlog_rows_left > 0
    }

    pub fn hit(&self, buffer_row: usize) -> Option<Hit<'_>> {
        let mut start = 0;
        for (index, slot) in self.slots.iter().enumerate() {
            if buffer_row < start + slot.in_buffer {
                let (offset, head_row) = (buffer_row - start, start + usize::from(slot.item.spaced));
                return Some(Hit { index, row: slot.rows.get(offset)?, in_body: offset >= slot.top_rows, head_row });
            }
            start += slot.in_buffer;
        }
        None
    }

    pub fn take_splices(&mut self) -> Vec<Splice> {
        let mut backlog_rows = 0;
        // News goes first, but never onto an empty screen: what stands above it comes along.
        let is_catching_up = self.dirty.is_empty() || self.buffer_rows == 0;
        while is_catching_up && self.has_backlog() && backlog_rows < BATCH_ROWS / 2 {
            self.backlog -= 1;
            self.slots[self.backlog].render();
            backlog_rows += self.slots[self.backlog].rows.len();
            self.dirty.insert(self.backlog);
        }
        self.backlog_rows_left = self.backlog_rows_left.saturating_sub(backlog_rows);

        let mut splices: Vec<Splice> = Vec::new();
        let (mut rows_left, mut bytes_left) = (BATCH_ROWS, BATCH_BYTES);
        let Some(&(mut position)) = self.dirty.first() else { return splices };
        // Counted from the end, where the news is, unless nothing is above.
        let mut start = if position == self.backlog { 0 } else { self.buffer_rows - rows_in(&self.slots[position..]) };
        while let Some(index) = self.dirty.pop_first() {
            start += rows_in(&self.slots[position..index]);
            position = index;
            let slot = &mut self.slots[index];
            slot.render();
            let fits = |row: &&Row| {
                let has_room = rows_left > 0 && bytes_left > 0;
                (rows_left, bytes_left) = (rows_left.saturating_sub(1), bytes_left.saturating_sub(row.text().len()));
                has_room
            };
            let rows: Vec<_> = slot.rows[slot.up_to_date..].iter().take_while(fits).cloned().collect();
            let (first, last) = (start + slot.up_to_date, start + slot.in_buffer);
            self.buffer_rows = self.buffer_rows + rows.len() - (last - first);
            slot.up_to_date += rows.len();
            slot.in_buffer = slot.up_to_date;
            match splices.last_mut().filter(|earlier| earlier.first + earlier.rows.len() == first) {
                Some(earlier) => {
                    earlier.last += last - first;
                    earlier.rows.extend(rows);
                }
                None if first < last || !rows.is_empty() => splices.push(Splice { first, last, rows }),
                None => {}
            }
            if slot.up_to_date < slot.rows.len() {
                self.dirty.insert(index);
                break;
            }
        }
        splices
    }
}

fn rows_in(slots: &[Slot]) -> usize {
    slots.iter().map(|slot| slot.in_buffer).sum()
}

impl Slot {
    fn render(&mut self) {
        if !std::mem::take(&mut self.stale) {
            return;
        }
        let top = self.item.top();
        let is_folded = self.item.folded == Some(true);
        if is_folded || top.len() != self.top_rows {
            self.item.body.thaw();
        }
        self.top_rows = top.len();
        let (kept, tail) = if is_folded { (0, Vec::new()) } else { self.item.body.render() };
        let end = self.top_rows + kept + tail.len();
        let changed = top.into_iter().enumerate().chain((self.top_rows + kept..).zip(tail));
        for (index, row) in changed {
            match self.rows.get_mut(index) {
                Some(old) if *old == row => continue,
                Some(old) => *old = row.shrunk(),
                None => self.rows.push(row.shrunk()),
            }
            self.up_to_date = self.up_to_date.min(index);
        }
        self.rows.truncate(end);
        self.up_to_date = self.up_to_date.min(end);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn draw_once(sheet: &mut Sheet, buffer: &mut Vec<Row>) {
        let splices = sheet.take_splices();
        assert!(splices.iter().map(|splice| splice.rows.len()).sum::<usize>() <= BATCH_ROWS);
        splices.into_iter().for_each(|Splice { first, last, rows }| drop(buffer.splice(first..last, rows)));
    }

    #[test]
    fn the_first_batch_has_the_end_of_the_history_above_any_news() {
        let (mut sheet, mut buffer) = (Sheet::default(), Vec::new());
        (0..1000).for_each(|number| sheet.push(Item::of_markdown(format!("old {number}"))));
        sheet.defer_all();
        sheet.push(Item::of_markdown("news"));
        draw_once(&mut sheet, &mut buffer);
        assert_eq!(buffer[buffer.len() - 2..].iter().map(Row::text).collect::<Vec<_>>(), ["old 999", "news"]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, ..ProptestConfig::default() })]

        #[test]
        fn the_buffer_ends_up_as_the_items_are(
            history in 0..6usize,
            steps in prop::collection::vec((0..5u8, any::<prop::sample::Index>(), "a|\n|```\n|(b\n){450}"), 0..25),
        ) {
            let (mut sheet, mut buffer) = (Sheet::default(), Vec::new());
            (0..=history).for_each(|_| sheet.push(Item::of_markdown("old\n".repeat(150))));
            sheet.defer_all();
            for (action, index, text) in steps {
                let index = index.index(sheet.len());
                match action {
                    0 => sheet.push(Item::fold("label", text).spaced(true)),
                    1 => sheet.item_mut(index).body.push(&text),
                    2 => sheet.item_mut(index).folded = sheet.item(index).folded.map(|folded| !folded),
                    3 => sheet.item_mut(index).head = Row::all_of(&text, "Style"),
                    _ => draw_once(&mut sheet, &mut buffer),
                }
            }
            while sheet.has_news() || sheet.has_backlog() {
                draw_once(&mut sheet, &mut buffer);
            }
            let afresh = sheet.slots.into_iter().flat_map(|Slot { mut item, .. }| {
                item.body.thaw();
                [item.top(), if item.folded == Some(true) { Vec::new() } else { item.body.render().1 }].concat()
            });
            prop_assert_eq!(buffer, afresh.collect::<Vec<_>>());
        }
    }
}
