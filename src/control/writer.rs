//! Who wrote a file, and whether they could have written a stop file too.

use std::fs::Metadata;
use std::path::Path;

#[derive(Clone, Copy, Debug, Default)]
#[cfg_attr(not(unix), expect(dead_code))]
pub struct Writer {
    user: u32,
    group: u32,
}

#[cfg(unix)]
impl Writer {
    pub fn of(file: &Metadata) -> Self {
        use std::os::unix::fs::MetadataExt;
        Self { user: file.uid(), group: file.gid() }
    }

    /// Given that they did write `written`.
    pub fn could_write(self, path: &Path, written: &Path) -> bool {
        use std::os::unix::fs::MetadataExt;
        let folder = super::file::folder(path);
        let is_same_folder = || same_file::is_same_file(folder, super::file::folder(written)).unwrap_or(false);
        let is_let_in = |folder: Metadata| self.is_let_in(Self::of(&folder), folder.mode());
        let nearest = || folder.ancestors().find_map(|folder| folder.metadata().ok());
        self.user == nix::unistd::geteuid().as_raw() || is_same_folder() || nearest().is_some_and(is_let_in)
    }

    fn is_let_in(self, owner: Self, mode: u32) -> bool {
        self.user == 0 || self.user == owner.user || mode & if self.group == owner.group { 0o020 } else { 0o002 } != 0
    }
}

#[cfg(not(unix))]
impl Writer {
    pub fn of(_: &Metadata) -> Self {
        Self::default()
    }

    /// With no owners to go by, only a file in the same folder shows it.
    pub fn could_write(self, path: &Path, written: &Path) -> bool {
        path.starts_with(super::file::folder(written))
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::Writer;

    #[test]
    fn a_folder_lets_in_its_owner_and_whom_its_mode_names() {
        let owner = Writer { user: 1000, group: 50 };
        for (user, group, mode, wanted) in [
            (1000, 1, 0o700, true),
            (0, 0, 0o700, true),
            (1001, 50, 0o775, true),
            (1001, 50, 0o755, false),
            (1001, 51, 0o775, false),
            (1001, 51, 0o1777, true),
        ] {
            assert_eq!(Writer { user, group }.is_let_in(owner, mode), wanted, "{user}:{group} in {mode:o}");
        }
    }
}
