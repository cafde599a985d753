//! Lists the Python files that the binary carries, and orders its functions.

use std::env::var;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

const ORDER: &str = "scripts/function-order.ld";

/// Each folder, and where `run --inject` puts it.
const PYTHON: [(&str, &str); 3] = [
    ("python/inject", ""),
    ("python/stopwatch_tui", "stopwatch_tui/"),
    ("python/stopwatch_tui/_inject", "stopwatch_tui/_inject/"),
];

fn main() -> std::io::Result<()> {
    order_functions();
    list_python()
}

/// Only the files are watched, as the folders change whenever Python runs. Some known file imports a new one.
fn list_python() -> std::io::Result<()> {
    let mut entries = Vec::new();
    for (folder, place) in PYTHON {
        for file in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(folder))? {
            let (name, path) = file.map(|file| (file.file_name().to_string_lossy().into_owned(), file.path()))?;
            if name.ends_with(".py") {
                println!("cargo::rerun-if-changed={}", path.display());
                entries.push(format!("(\"{place}{name}\", include_str!({path:?}))"));
            }
        }
    }
    entries.sort();
    fs::write(Path::new(&var("OUT_DIR").unwrap_or_default()).join("python.rs"), format!("&[{}]", entries.join(",")))
}

/// Puts those that the screen runs side by side. On a small log most of the resident memory is code, and the
/// kernel maps the neighbours of each page too.
fn order_functions() {
    println!("cargo::rerun-if-changed={ORDER}");
    let is = |name, value| var(name).is_ok_and(|found| found == value);
    if is("PROFILE", "release")
        && is("TARGET", "x86_64-unknown-linux-gnu")
        && let Some(arguments) = arguments_for_lld()
    {
        for argument in arguments.into_iter().chain([format!("-T{}/{ORDER}", env!("CARGO_MANIFEST_DIR"))]) {
            println!("cargo::rustc-link-arg-bins={argument}");
        }
    }
}

/// `None` unless the linker is sure to be lld. GNU ld takes many minutes over the script.
fn arguments_for_lld() -> Option<Vec<String>> {
    if var("CARGO_ENCODED_RUSTFLAGS").is_ok_and(|flags| flags.contains("link")) {
        return None;
    }
    if let Ok(linker) = var("RUSTC_LINKER") {
        // The wrapper of `maturin --zig`. Zig has lld inside.
        return Path::new(&linker).file_name()?.to_str()?.starts_with("zigcc").then(Vec::new);
    }
    let printed = Command::new(var("RUSTC").ok()?).args(["--print", "target-libdir"]).output().ok()?.stdout;
    let folder = PathBuf::from(String::from_utf8(printed).ok()?.trim()).with_file_name("bin/gcc-ld");
    folder.join("ld.lld").is_file().then(|| vec![format!("-B{}", folder.display()), "-fuse-ld=lld".to_owned()])
}
