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
    let flags = var("CARGO_ENCODED_RUSTFLAGS").unwrap_or_default();
    let has_own_linker = var("RUSTC_LINKER").is_ok() || flags.contains("link");
    if is("PROFILE", "release")
        && is("TARGET", "x86_64-unknown-linux-gnu")
        && !has_own_linker
        && let Some(folder) = lld_folder()
    {
        let script = format!("-T{}/{ORDER}", env!("CARGO_MANIFEST_DIR"));
        for argument in [format!("-B{}", folder.display()), "-fuse-ld=lld".to_owned(), script] {
            println!("cargo::rustc-link-arg-bins={argument}");
        }
    }
}

/// Where the toolchain has its own lld. GNU ld takes many minutes over the script.
fn lld_folder() -> Option<PathBuf> {
    let printed = Command::new(var("RUSTC").ok()?).args(["--print", "target-libdir"]).output().ok()?.stdout;
    let folder = PathBuf::from(String::from_utf8(printed).ok()?.trim()).with_file_name("bin/gcc-ld");
    folder.join("ld.lld").is_file().then_some(folder)
}
