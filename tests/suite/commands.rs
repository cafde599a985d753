//! `check`, `whatif`, `plot`, `export`, the settings file, and what they say of bad input.

use serde_json::{Value, json};

use crate::support::{Folder, LOG, WORKED_EXAMPLE, assert_has, assert_says, project, rows};

fn worked() -> Folder {
    Folder::with(LOG, rows(1, &WORKED_EXAMPLE))
}

#[test]
fn the_demo_logs_show_what_their_readme_says() {
    let folder = Folder::new();
    let check = |log: &str, flags: &str| folder.check(&format!("{} {flags}", json!(project("demo_logs").join(log))));
    assert_has(
        &check("worked_example.jsonl", "-p 3"),
        json!({"stop.epoch": 8, "stop.best.epoch": 5, "stop.saved": 0.2}),
    );
    assert_has(&check("worked_example.jsonl", "-p 1"), json!({"stop.epoch": 6}));
    assert_has(&check("noisy_example.jsonl", "-p 1"), json!({"stop.epoch": 6, "best.epoch": 7}));
    assert_has(&check("noisy_example.jsonl", "-p 3"), json!({"stop.best.epoch": 7}));
    assert_has(&check("overfitting.jsonl", "-p 10"), json!({"tripped": true}));
    assert_has(&check("still_improving.jsonl", "-p 3"), json!({"stop": null, "wait": 0}));
    assert_has(&check("diverging.jsonl", "--diverge 5"), json!({"stop.reason": "diverged"}));
}

#[test]
fn without_a_terminal_the_screen_prints_what_check_does() {
    let folder = worked();
    let (_, table, _) = folder.run("check run.jsonl -p 3");
    assert_eq!(folder.run("run.jsonl -p 3").1, table);
    [
        "val_loss, lower is better",
        "at epoch 8 (patience ran out), keeping 0.5000 at epoch 5; would save 20%",
        "overfitting",
        "0.1900 (38%) worse",
    ]
    .into_iter()
    .for_each(|words| assert_says(&table, words));
    assert_eq!(folder.names(), [LOG]);
}

#[test]
fn the_exit_code_says_tripped_only_of_a_real_rule() {
    let folder = worked();
    assert_eq!(
        ["-p 3", "-p 6", ""].map(|flags| folder.run(&format!("check run.jsonl --exit-code {flags}")).0),
        [3, 0, 0]
    );
}

#[test]
fn advice_comes_from_the_run_s_own_data() {
    let folder = Folder::with(LOG, rows(1, &[0.9, 1.0, 1.0, 0.5]));
    assert_says(
        &folder.run("check run.jsonl -p 2").1,
        "after 2 evaluations with no new best; patience 2 stops before that, 3 would not",
    );
    assert_says(&folder.run("check run.jsonl --metric loss").1, "looks like a training series");
    assert_says(&folder.run("check run.jsonl --mode max").1, "against the name");
}

#[test]
fn thresholds_baselines_and_resets_under_the_classic_rule() {
    let folder = worked();
    assert_has(&folder.check("run.jsonl --target 0.52"), json!({"stop.reason": "target", "stop.epoch": 4}));
    assert_has(&folder.check("run.jsonl --target 0.52 --min-delta 0.2"), json!({"stop.best.epoch": 4}));
    assert_has(
        &folder.check("run.jsonl --diverge 0.6 --start-from 3"),
        json!({"stop.reason": "diverged", "stop.epoch": 9}),
    );
    assert_has(
        &folder.check("run.jsonl --baseline 0.4 -p 3"),
        json!({"stop.epoch": 3, "best": null, "optimum.epoch": 5, "to_beat": 0.4}),
    );
    assert_has(
        &folder.check("run.jsonl --early-stopping 0.5 --adaptive-floor 1"),
        json!({"patience": 3, "rule.patience": 500}),
    );
    assert_has(
        &folder.check("run.jsonl --rule t-boost"),
        json!({"patience": 50, "rule.adaptive": 1.5, "rule.min_delta_rel": 0.0001}),
    );
    assert_has(
        &Folder::with(LOG, rows(1, &[0.5, f64::NAN, 0.4, f64::NAN, f64::NAN])).check("run.jsonl --diverge 9"),
        json!({"stop.epoch": 5}),
    );
    folder.append(LOG, "{\"event\": \"reset\"}\n");
    assert_has(&folder.check("run.jsonl -p 3"), json!({"wait": 0, "tripped": false, "best.epoch": 5}));
}

#[test]
fn values_out_of_range_are_usage_errors_that_give_the_range() {
    for (flags, words) in [
        ("--patience 0", "at least 1"),
        ("--patience -1 --rule keras", "at least 0"),
        ("--min-delta -1", "at least 0"),
        ("--min-delta nan", "finite"),
        ("--min-delta-rel 1", "[0, 1)"),
        ("--min-delta 0.1 --min-delta-rel 0.1", "not both"),
        ("--min-delta 0.1 --rule catboost", "no minimum delta"),
        ("--adaptive 0", "above 0"),
        ("--early-stopping 3 --patience 4", "--patience"),
        ("--early-stopping 1.5 --adaptive off", "--adaptive"),
        ("--pattern 'loss (.*)'", "named groups"),
    ] {
        let (status, _, error) = worked().run(&format!("check run.jsonl {flags}"));
        assert_eq!(status, 2, "{flags}");
        assert_says(&error, words);
    }
}

#[test]
fn flags_win_over_the_settings_file_which_takes_no_paths_or_commands() {
    let folder = worked();
    folder.write("stopwatch.toml", "\u{feff}Patience = 2\r\nmin-delta = 0.5\r\nmode = \"MIN\"\r\nversion = 1\r\n");
    assert_has(&folder.check(LOG), json!({"rule.patience": 2, "rule.min_delta": 0.5}));
    assert_has(
        &folder.check("run.jsonl --early-stopping 4 --min-delta-rel 0.1"),
        json!({"rule.patience": 4, "rule.min_delta": 0}),
    );
    for setting in [
        "on-stop = \"touch x\"",
        "stop_file = \"../x\"",
        "patiense = 3",
        "patience = \"many\"",
        "patience = 0",
        "patience =",
        "version = 2",
    ] {
        folder.write("stopwatch.toml", setting);
        let (status, _, error) = folder.run("guard run.jsonl");
        assert_eq!(status, 2, "{setting}");
        assert_says(&error, "stopwatch.toml");
    }
}

#[test]
fn bad_input_gets_one_message_that_names_the_cause() {
    let folder = worked();
    let files: [(&str, &[u8]); 6] = [
        ("empty", b""),
        ("prose", b"hello\nworld\n"),
        ("binary", b"\x7fELF\0\0\x01"),
        ("zipped", b"\x1f\x8b\x08\0\0\0\0\0\0\x03\xff\xff\xff\xff"),
        ("half", b"{\"log_history\": [{\"a\""),
        ("folder/notes.md", b""),
    ];
    files.into_iter().for_each(|(name, content)| folder.write(name, content));
    folder.write("commented", format!("// a note\n{{\n{}}}", "  \"val_loss\": 1,\n".repeat(9)));
    for (arguments, words) in [
        ("commented", "not valid JSON"),
        ("missing", "does not exist"),
        ("empty", "is empty"),
        ("prose", "--pattern"),
        ("binary", "binary file"),
        ("zipped", "zcat"),
        ("half", "half-way"),
        ("folder", "no logs"),
        ("run.jsonl --metric vall_loss", "nearest names are val_loss"),
        ("run.jsonl --by seed", "--by"),
    ] {
        let (status, out, error) = folder.run(&format!("check {arguments}"));
        assert_eq!((status, out.as_str(), error.lines().count()), (1, "", 1), "{arguments}: {error}");
        assert_says(&error, words);
    }
    let (status, out, _) = folder.run("check empty run.jsonl --json");
    assert_eq!((status, out.lines().count()), (1, 1));
}

fn sweep() -> Folder {
    let folder = Folder::with("runs/a/log.jsonl", rows(1, &[0.9, 0.4, 0.41]));
    folder.write("runs/b/log.jsonl", rows(1, &[0.9, 0.35, 0.5, 0.6, 0.3, 0.8]));
    folder.write("runs/b/hparams.json", "{\"lr\": 0.1}");
    folder
}

#[test]
fn a_sweep_is_ranked_by_best_value_not_last() {
    let (_, table, _) = sweep().run("check runs");
    assert_eq!(table.lines().skip(1).take(2).map(|line| &line[5..6]).collect::<Vec<_>>(), ["b", "a"]);
}

#[test]
fn whatif_names_the_smallest_patience_that_suits_every_run() {
    let folder = sweep();
    let study =
        |flags: &str| serde_json::from_str::<Value>(&folder.run(&format!("whatif runs --json {flags}")).1).unwrap();
    assert_has(
        &study(""),
        json!({"recommended_patience": 3, "runs.1.outcomes.0.lost": 0.05, "runs.1.outcomes.0.saved": 0.5}),
    );
    assert_has(&study("--tolerance 0.06"), json!({"recommended_patience": 1}));
    assert_says(&folder.run("whatif runs").1, "hindsight on 2 runs");
    let timed: String = rows(1, &WORKED_EXAMPLE)
        .lines()
        .zip(10..)
        .map(|(row, hour)| row.replace('}', &format!(", \"time\": \"2027-01-01T{hour}:00:00Z\"}}\n")))
        .collect();
    assert_says(&Folder::with(LOG, timed).run("whatif run.jsonl").1, "20%    2 h");
}

#[test]
fn plots_are_labelled_and_escaped_and_never_overwrite_the_log() {
    let folder = Folder::with("log.svg", rows(1, &WORKED_EXAMPLE).replace("val_loss", "val_loss</text><script>&"));
    assert_eq!(
        ["a.svg", "a.png", "a.pdf", "log.svg"].map(|output| folder.run(&format!("plot log.svg -p 3 -o {output}")).0),
        [0, 0, 2, 2]
    );
    let svg = folder.read("a.svg");
    [">epoch<", ">best 0.5000<", ">would stop<", "val_loss&lt;/text&gt;&lt;script&gt;&amp;"]
        .into_iter()
        .for_each(|words| assert_says(&svg, words));
    assert!(resvg::tiny_skia::Pixmap::load_png(folder.path("a.png")).unwrap().width() > 1000);
}

#[test]
fn the_export_is_cleaned_exact_and_no_formula() {
    let log = r#"{"step": 1, "loss": 0.1, "=cmd;@x": -2}
{"step": 2, "loss": 9}
{"step": 3, "loss": 9}
{"step": 2, "loss": 0.30000000000000004}
{"step": 1, "val_loss": NaN}
"#;
    assert_eq!(
        Folder::with(LOG, log).run("export run.jsonl").1,
        "step,loss,'=cmd;'@x,val_loss\n1,0.1,-2,NaN\n2,0.30000000000000004,,\n"
    );
}

#[test]
fn an_export_never_overwrites_its_log_under_another_name() {
    let folder = worked();
    std::fs::hard_link(folder.path(LOG), folder.path("link.csv")).unwrap();
    assert_eq!(folder.run("export run.jsonl -o link.csv").0, 2);
    assert_eq!(folder.read(LOG), rows(1, &WORKED_EXAMPLE));
}

#[test]
fn an_export_reads_back_to_the_same_verdict() {
    let folder = Folder::new();
    for log in ["wandb/run-demo.wandb", "lightning-tensorboard/version_0", "t-boost-jsonl/bag1.jsonl"] {
        let log = json!(project("tests/data/logs").join(log));
        assert_eq!(folder.run(&format!("export {log} -o out.csv")).0, 0);
        // A table does not say that its run has ended, which is what makes a forecast certain.
        // Nor does it hold the run's settings.
        let verdicts = |log: &str| {
            let mut runs = folder.check(log)["runs"].take();
            runs.as_array_mut()
                .unwrap()
                .iter_mut()
                .for_each(|run| drop((run["forecast"].take(), run["params"].take())));
            runs
        };
        assert_eq!(verdicts("out.csv"), verdicts(&log.to_string()), "{log}");
    }
}

#[test]
fn completions_and_the_man_page_come_from_the_flags() {
    assert_says(&Folder::new().run("completions bash").1, "--min-delta-rel");
    assert_says(&Folder::new().run("man").1, "patience");
}

#[test]
fn a_mistyped_command_gets_did_you_mean_and_a_likely_log_does_not() {
    let folder = Folder::with("plat", rows(1, &WORKED_EXAMPLE));
    for (typed, meant) in
        [("chek plat --json", "check"), ("gaurd", "guard"), ("what-if plat", "whatif"), ("rnu -- true", "run")]
    {
        let (status, _, error) = folder.run(typed);
        assert_eq!(status, 2);
        assert_says(&error, &format!("did you mean {meant}?"));
    }
    for typed in ["plat", "runs", "runs -p 3", "plots", "gan", "./chek", "check2", "chek.jsonl"] {
        assert!(!folder.run(typed).2.contains("did you mean"), "{typed}");
    }
}
