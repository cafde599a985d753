//! What tells one job's command from another's.

use std::ffi::OsString;
use std::sync::LazyLock;

use regex::Regex;

/// Arguments that say how a job goes on, and not which job it is.
static RESUMES: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^((-[^=]*)?(resum|restore|continue)[^=./]*|[\w.+]*resum\w*|-r|--(ckpt|checkpoint)([-_]path)?)(=|$)")
        .expect("the pattern is valid")
});
/// Variables by which the jobs of an array or a loop differ.
static VARIES: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(.*_)?(FOLD|SEED|TRIAL|ARRAY_TASK|ARRAY_?INDEX)(_ID)?$").expect("the pattern is valid")
});

/// The same for a command and its resume. It is a hash, since arguments may be secret.
pub fn identity(command: &[OsString]) -> String {
    let text = |word: OsString| word.to_string_lossy().into_owned();
    let directory = text(std::env::current_dir().unwrap_or_default().into());
    let variables = std::env::vars_os().map(|(name, value)| (text(name), text(value)));
    let mut variables: Vec<_> = variables.filter(|(name, _)| VARIES.is_match(name)).collect();
    variables.sort();
    let words = lasting(command.iter().cloned().map(text).collect());
    let bytes = serde_json::to_vec(&(directory, words, variables)).unwrap_or_default();
    format!("{:08x}{:08x}", crc32fast::hash(&bytes), crc32c::crc32c(&bytes))
}

fn lasting(words: Vec<String>) -> Vec<String> {
    let mut takes_value = false;
    let lasts = |word: &String| {
        let (resumes, is_flag) = (RESUMES.is_match(word), word.starts_with('-'));
        let is_value = std::mem::replace(&mut takes_value, resumes && is_flag && !word.contains('=')) && !is_flag;
        !resumes && !is_value
    };
    words.into_iter().filter(lasts).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_resume_is_the_same_job_and_another_setting_is_not() {
        for (command, lasting) in [
            ("python t.py --resume --lr 1", "python t.py --lr 1"),
            ("python t.py --resume_from_checkpoint out/checkpoint-5 --lr 1", "python t.py --lr 1"),
            ("python t.py --ckpt_path=last.ckpt", "python t.py"),
            ("yolo train resume=True lr0=0.1", "yolo train lr0=0.1"),
            ("python t.py trainer.resume=true", "python t.py"),
            ("python restore_images.py --checkpoint-every 5", "python restore_images.py --checkpoint-every 5"),
        ] {
            assert_eq!(super::lasting(command.split(' ').map(str::to_owned).collect()).join(" "), lasting);
        }
    }
}
