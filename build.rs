//! Puts the functions that the screen runs side by side. On a small log most of the resident memory
//! is code, and the kernel maps the neighbours of each page too.

use std::env::var;
use std::path::PathBuf;
use std::process::Command;

const ORDER: &str = "scripts/function-order.ld";

fn main() {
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
