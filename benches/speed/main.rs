//! Times each feature through the interface that users call. `cargo bench -- NAME` runs one part:
//! formats, shapes, growth, commands, databases, keys, live or pruning.

#[cfg(unix)]
mod databases;
#[cfg(unix)]
mod inputs;
#[cfg(unix)]
mod interactive;
#[cfg(unix)]
mod pruning;
#[cfg(unix)]
mod reading;
#[cfg(unix)]
#[allow(dead_code)]
#[path = "../../tests/suite/support/mod.rs"]
mod support;

#[cfg(unix)]
fn main() {
    let parts: [(&str, fn()); 8] = [
        ("formats", reading::formats),
        ("shapes", reading::shapes),
        ("growth", reading::growth),
        ("commands", reading::commands),
        ("databases", databases::all),
        ("keys", interactive::keys),
        ("live", interactive::live),
        ("pruning", pruning::all),
    ];
    let wanted: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    for (name, run) in parts.into_iter().filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|word| word == name))
    {
        println!("\n{name}");
        run();
    }
}

#[cfg(not(unix))]
fn main() {
    eprintln!("the benchmarks need a Unix terminal");
}
