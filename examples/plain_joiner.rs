//! `WindowJoiner` on plain values. It needs no feature, and no Arrow.

use datafusion_timejoin::WindowJoiner;

fn main() {
    let mut joiner = WindowJoiner::new(5).keep_dropped();
    joiner.push_a("shoes", 10, "first view");
    joiner.push_a("shoes", 13, "second view");
    if let Some(pair) = joiner.push_b("shoes", 14, "click") {
        println!("{pair}");
    }
    joiner.advance_to(60);
    for event in joiner.take_dropped() {
        println!("{:?} at {} is {}", event.value, event.t, event.status);
    }
}
