// SPDX-License-Identifier: BSD-2-Clause
//
// usage: faults FAULT
//
// Planted faults in unsafe Rust, with marks as in faults_helper.c.

use std::hint::black_box;

fn recurse(depth: u64) -> u64 {
    match black_box(true) {
        true => recurse(depth + 1) + black_box([depth; 64])[0],
        false => 0,
    }
}

fn main() {
    let fault = std::env::args().nth(1).unwrap_or_default();
    let mut numbers = vec![1u64; 4]; /* made */
    let first = black_box(numbers.as_mut_ptr());

    match fault.as_str() {
        "read_after_free" => {
            drop(numbers); /* dropped */
            black_box(unsafe { *first }); /* read */
        }
        "write_past_end" => unsafe { *first.add(4) = 1 }, /* written */
        "double_free" => {
            drop(unsafe { Vec::from_raw_parts(first, 4, 4) }); /* twin */
            drop(numbers); /* dropped again */
        }
        "recurse" => numbers.push(recurse(0)),
        _ => numbers.push(5),
    }
    std::process::exit(7);
}
