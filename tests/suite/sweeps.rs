//! `check`, `whatif`, `plot` and `export` on a sweep.

use serde_json::{Value, json};

use crate::support::sweeps::{EPOCHS, LOSER, Trial, finished_sweep};
use crate::support::{Folder, assert_has, assert_says};

fn sweep() -> Folder {
    finished_sweep(|trial| {
        let (is_low, name) = (trial.level() < 0.35, format!("out/{}", trial.level()));
        trial.with("net", json!({"width": if is_low { 64 } else { 8 }})).with("output_dir", name)
    })
}

/// The first word of each row.
fn listed(folder: &Folder, flags: &str) -> String {
    let (_, table, error) = folder.run(&format!("check runs {flags}"));
    let rows = table.lines().filter_map(|line| line.strip_prefix("runs/")?.split('.').next());
    rows.collect::<Vec<_>>().join(" ") + &error
}

fn study(folder: &Folder, flags: &str) -> Value {
    serde_json::from_str(&folder.run(&format!("whatif runs --json {flags}")).1).unwrap()
}

#[test]
fn the_table_shows_the_settings_that_differ_and_names_the_winner() {
    let table = sweep().run("check runs").1;
    assert!(
        table.lines().next().unwrap().split_whitespace().collect::<Vec<_>>().ends_with(&["stop", "lr", "width"]),
        "{table}"
    );
    assert_says(&table, "winner: runs/05.jsonl, val_loss 0.1303 at epoch 30, with lr=0.1 width=64");
}

#[test]
fn seeds_have_no_winner() {
    let folder = finished_sweep(|trial| {
        let seed = trial.level() * 10.0;
        trial.with("lr", 0.1).with("seed", seed)
    });
    assert!(!folder.run("check runs").1.contains("winner"));
    assert_says(
        &folder.run("check runs --prune").1,
        "and 11 others, as the others differ from it in no known setting but the seed",
    );
}

#[test]
fn runs_are_chosen_and_sorted_by_their_settings() {
    let folder = sweep();
    for (flags, expected) in [
        ("--where width=64", "05 08 02"),
        ("--where 'LR > 1' --where optimizer=ADAM", "07 03"),
        ("--where learning_rate<=2e-1", "05 08"),
        ("--where lr<abc", ""),
        ("--where net.width!=8 --where 08", "08"),
        ("--where lr<0.55 --sort width", "10 06 05 08 02"),
    ] {
        assert_eq!(listed(&folder, flags), expected, "{flags}");
    }
    assert_says(&listed(&folder, "--sort depth"), "no run has a setting depth; they differ in lr, net.width");
    assert_has(&folder.check("runs --where lr=0.3"), json!({"log": "runs/02.jsonl"}));
}

#[test]
fn other_metrics_get_a_table_of_their_own_and_stay_off_the_plot() {
    let folder = sweep();
    folder.write("runs/00.jsonl", Trial::new(0.001).metric("val_error").whole());
    let table = folder.run("check runs").1;
    assert_eq!((table.matches("evaluations").count(), table.matches("winner: runs/05").count()), (2, 1), "{table}");
    assert_says(&folder.run("plot runs -o all.svg").2, "left out: 1 run judged by val_error");
    assert_says(&folder.read("all.svg"), "12 runs");
    assert_has(
        &study(&folder, ""),
        json!({"sweeps.count": 2, "sweeps.0.metric": "val_loss", "sweeps.0.winner": "05.jsonl"}),
    );
}

#[test]
fn each_data_set_has_its_own_winner() {
    let folder = finished_sweep(|trial| {
        let name = if trial.level() < 0.65 { "easy" } else { "hard" };
        trial.with("dataset", name)
    });
    assert_eq!(folder.run("check runs").1.matches("winner: ").count(), 2);
    assert_has(&study(&folder, ""), json!({"sweeps.0.winner": "05.jsonl", "sweeps.1.winner": "01.jsonl"}));
}

#[test]
fn a_log_of_trials_is_summed_up_by_its_winner() {
    let trials =
        [0.5, 0.1, 0.9].into_iter().zip(0..).map(|(level, number)| Trial::new(level).bag("bag", number).whole());
    let folder = Folder::with("log.jsonl", trials.collect::<String>());
    let summary = folder.run("check log.jsonl").1;
    assert!(summary.starts_with("log.jsonl trial 1\n"), "{summary}");
    let rows: Vec<_> = summary.lines().filter_map(|line| line.strip_prefix("trial ")?.get(..1)).collect();
    assert_eq!(rows, ["1", "0", "2"]);
    assert_has(&folder.check("log.jsonl"), json!({"winner": "1", "trial": true}));
}

#[test]
fn a_sweep_whose_last_trial_was_pruned_has_finished() {
    let last = Trial::new(LOSER).bag("trial", 1).rows()[..5].concat();
    let ends = "{\"event\": \"stopped\", \"trial\": 1}\n{\"event\": \"end\"}\n";
    let folder = Folder::with("log.jsonl", Trial::new(0.1).bag("trial", 0).whole() + &last + ends);
    assert_has(&folder.check("log.jsonl"), json!({"ended.how": "finished"}));
}

#[test]
fn the_export_has_a_row_for_each_run_and_no_formula() {
    let folder = sweep();
    folder.write("runs/=x.jsonl", Trial::new(-1.5).with("optimizer", "=cmd()").with("api_key", "abc").whole());
    let export = folder.run("export runs --runs --where lr<0.15").1;
    let expected = "\
log,run,metric,mode,best,best_epoch,best_step,last,evaluations,progress,stop,params.lr,params.net.width,params.optimizer,params.output_dir
runs/=x.jsonl,,val_loss,min,-1.4696969696969697,30,,-1.4696969696969697,30,1,,-1.5,,'=cmd(),
runs/05.jsonl,,val_loss,min,0.1303030303030303,30,,0.1303030303030303,30,1,,0.1,64,adam,out/0.1
";
    assert_eq!(export, expected);
    assert_says(&folder.run("export runs").2, "or pass --runs");
}

#[test]
fn check_says_what_pruning_would_do_now() {
    let folder = sweep();
    folder.write("runs/new.jsonl", Trial::new(LOSER).rows()[..=EPOCHS / 2].concat());
    let report = folder.check("runs --prune --where new");
    assert_has(&report, json!({"decision": "stop", "standing.place": 13, "standing.of": 13}));
    assert_has(&folder.check("runs --where new"), json!({"decision": "continue", "standing": null}));
}

#[test]
fn whatif_gives_one_table_for_a_sweep() {
    let folder = sweep();
    // A dip that a short patience takes for the end.
    let slow = [0.9, 0.5, 0.6, 0.7, 0.8, 0.3, 0.01].into_iter().zip(1..);
    folder.write(
        "runs/slow.jsonl",
        slow.map(|(value, epoch)| format!("{}\n", json!({"epoch": epoch, "val_loss": value}))).collect::<String>(),
    );
    let table = folder.run("whatif runs").1;
    let row =
        |rule: &str| table.lines().find(|line| line.trim_start().starts_with(rule)).unwrap_or_default().to_owned();
    assert_eq!(table.matches("saves  worst loss").count(), 1, "{table}");
    assert!(row("patience 2").contains("0.4900") && row("patience 2").ends_with("lost"), "{table}");
    assert!(row("patience 4").ends_with("survives") && !row("prune").is_empty(), "{table}");
}

#[test]
fn a_tolerance_may_be_a_percentage() {
    let rows = [20.0, 10.0, 11.0, 12.0, 9.9].into_iter().zip(1..);
    let log = rows.map(|(value, epoch)| format!("{}\n", json!({"epoch": epoch, "val_loss": value})));
    let folder = Folder::with("runs/log.jsonl", log.collect::<String>());
    for (tolerance, patience) in [("0.5%", 3), ("2%", 1), ("0.5", 1)] {
        assert_has(&study(&folder, &format!("--tolerance {tolerance}")), json!({"recommended_patience": patience}));
    }
    assert_eq!(folder.run("whatif runs --tolerance -1%").0, 2);
}

#[test]
fn a_replay_prunes_by_the_past_alone_and_keeps_the_winner() {
    let folder = sweep();
    folder.write("runs/13.jsonl", Trial::new(f64::NAN).whole());
    let stops = |workers: usize| {
        let study = study(&folder, &format!("--prune --workers {workers}"));
        assert_has(&study, json!({"sweeps.0.rules.0.rule": "prune", "sweeps.0.rules.0.winner_survives": true}));
        study["runs"].as_array().unwrap().iter().map(|run| run["stop"].as_u64()).collect::<Vec<_>>()
    };
    // Alone, the first has no rival yet. All at once, it is seventh.
    let (in_turn, at_once) = (stops(1), stops(13));
    assert_eq!((in_turn[0], at_once[0].is_some()), (None, true));
    assert!([in_turn, at_once].iter().all(|stops| stops[4].is_none() && stops[12].is_some()));
}
