//! SQLite's access to files, less the power to make, change or delete any.
//!
//! A connection that is merely read-only still makes a `-wal` file, which it then cannot remove. If another user's,
//! that file keeps the database's own writer out.

use std::ffi::{CStr, c_char, c_int};
use std::sync::OnceLock;

use rusqlite::ffi::{self, sqlite3_file, sqlite3_vfs};

pub const WITH_LOCKS: &CStr = c"stopwatch";
pub const WITHOUT_LOCKS: &CStr = c"stopwatch-none";

type Open = unsafe extern "C" fn(*mut sqlite3_vfs, *const c_char, *mut sqlite3_file, c_int, *mut c_int) -> c_int;

/// The system's own, which is the same with and without locks.
static OPEN: OnceLock<Option<Open>> = OnceLock::new();

unsafe extern "C" fn open(
    vfs: *mut sqlite3_vfs,
    name: *const c_char,
    file: *mut sqlite3_file,
    flags: c_int,
    granted: *mut c_int,
) -> c_int {
    let Some(Some(open)) = OPEN.get() else { return ffi::SQLITE_CANTOPEN };
    let writing = ffi::SQLITE_OPEN_READWRITE
        | ffi::SQLITE_OPEN_CREATE
        | ffi::SQLITE_OPEN_EXCLUSIVE
        | ffi::SQLITE_OPEN_DELETEONCLOSE;
    // SAFETY: the arguments are SQLite's own, and `vfs` is a copy of one that this function belongs to.
    unsafe { open(vfs, name, file, flags & !writing | ffi::SQLITE_OPEN_READONLY, granted) }
}

extern "C" fn delete(_: *mut sqlite3_vfs, _: *const c_char, _: c_int) -> c_int {
    ffi::SQLITE_READONLY
}

/// Run by root, SQLite gives each file that it opens to the database's owner. That would count as a change.
extern "C" fn change_owner(_: c_int, _: u32, _: u32) -> c_int {
    0
}

/// Call before opening a connection with either name.
pub fn register() {
    let systems = if cfg!(windows) { [c"win32", c"win32-none"] } else { [c"unix", c"unix-none"] };
    let copy = |system: &CStr, name: &'static CStr| {
        // SAFETY: SQLite's own tables are static, and the copy and its name are never freed. It calls a
        // replacement for a system call by that call's own type.
        unsafe {
            let own = *ffi::sqlite3_vfs_find(system.as_ptr()).as_ref()?;
            let ours = sqlite3_vfs { zName: name.as_ptr(), xOpen: Some(open), xDelete: Some(delete), ..own };
            ffi::sqlite3_vfs_register(Box::leak(Box::new(ours)), 0);
            let as_any = std::mem::transmute::<extern "C" fn(c_int, u32, u32) -> c_int, unsafe extern "C" fn()>;
            own.xSetSystemCall?(ffi::sqlite3_vfs_find(name.as_ptr()), c"fchown".as_ptr(), Some(as_any(change_owner)));
            own.xOpen
        }
    };
    OPEN.get_or_init(|| copy(systems[0], WITH_LOCKS).and(copy(systems[1], WITHOUT_LOCKS)));
}
