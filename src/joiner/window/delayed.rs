//! Turns bounds that leave out zero into bounds that hold it.
//!
//! With `tB - tA` from 5 to 8, a row of A can do nothing for 5 ticks. It then goes to the rule as if
//! it had that time, with bounds from 0 to 3. The nearer of two partners stays the nearer.

use std::collections::VecDeque;

use crate::joiner::event::{END_OF_TIME, Event, KeyId, RowRef, saturated};
use crate::joiner::merge::BLOCK;
use crate::joiner::outcomes::Outcomes;
use crate::joiner::rule::Rule;
use crate::spec::Side;

#[derive(Debug)]
pub(crate) struct Delayed<R> {
    rule: R,
    side: Side,
    delay: i128,
    line: VecDeque<Event>,
    /// On their way to the rule.
    block: Vec<Event>,
    keys: usize,
}

impl<R: Rule> Delayed<R> {
    pub fn new(rule: R, side: Side, delay: i128) -> Self {
        Self {
            rule,
            side,
            delay,
            line: VecDeque::new(),
            block: Vec::new(),
            keys: 0,
        }
    }

    fn release_until(&mut self, time: i64, out: &mut Outcomes) {
        let delay = self.delay;
        let delayed = |event: &Event| i128::from(event.tick) + delay;
        while let Some(event) = self
            .line
            .pop_front_if(|first| delayed(first) <= time.into())
        {
            self.pass_on(
                Event {
                    tick: delayed(&event) as i64,
                    ..event
                },
                out,
            );
        }
    }

    fn pass_on(&mut self, event: Event, out: &mut Outcomes) {
        self.block.push(event);
        if self.block.len() == BLOCK {
            self.flush(out);
        }
    }

    fn flush(&mut self, out: &mut Outcomes) {
        self.rule.prepare(self.keys, BLOCK, out);
        self.rule.push_all(&self.block, usize::MAX, out);
        self.block.clear();
    }
}

impl<R: Rule> Rule for Delayed<R> {
    fn prepare(&mut self, keys: usize, _events: usize, _out: &mut Outcomes) {
        self.keys = keys;
        if self.line.capacity() > 16 * self.line.len().max(BLOCK) {
            self.line.shrink_to(2 * self.line.len());
        }
    }

    fn push(&mut self, event: Event, out: &mut Outcomes) {
        self.push_all(&[event], usize::MAX, out);
    }

    fn push_all(&mut self, events: &[Event], _enough: usize, out: &mut Outcomes) -> usize {
        for event in events {
            self.release_until(event.tick, out);
            match event.side == self.side {
                true => self.line.push_back(*event),
                false => self.pass_on(*event, out),
            }
        }
        self.flush(out);
        events.len()
    }

    fn advance(&mut self, time: i128, out: &mut Outcomes) {
        self.release_until(saturated(time), out);
        self.flush(out);
        self.rule.advance(time, out);
        if time == END_OF_TIME {
            // Their delays end after the last tick that there is.
            self.line
                .drain(..)
                .for_each(|event| out.expire(event.side, event.row));
        }
    }

    fn was_hasty(&self) -> bool {
        self.rule.was_hasty()
    }

    fn visit(&mut self, visitor: &mut dyn FnMut(Side, KeyId, i64, &mut RowRef)) {
        self.rule.visit(&mut |side, key, tick, row| {
            let delay = if side == self.side { self.delay } else { 0 };
            visitor(side, key, (i128::from(tick) - delay) as i64, row);
        });
        for event in &mut self.line {
            visitor(event.side, event.key, event.tick, &mut event.row);
        }
    }

    fn waiting(&self) -> usize {
        self.line.len() + self.rule.waiting()
    }

    fn heap_bytes(&self) -> usize {
        self.line.capacity() * size_of::<Event>() + self.rule.heap_bytes()
    }
}
