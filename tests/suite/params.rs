//! A run's hyperparameters, from its log and the files beside it, and which bags are trials.

use serde_json::{Value, json};
use stopwatch_tui::store::Param;

use crate::support::writers::{self, Row, message};
use crate::support::{Folder, LOG, assert_has, assert_says, frames, rows};

fn curve() -> String {
    rows(1, &[0.9, 0.8, 0.7])
}

fn start(params: Value) -> String {
    format!("{}\n", json!({"event": "start", "params": params}))
}

/// A curve whose rows all have these members too.
fn curve_with(members: &str) -> String {
    curve().replace('{', &format!("{{{members}, "))
}

fn params_of_runs(log: &str) -> Value {
    let report = Folder::with(LOG, log).check(LOG);
    report["runs"].as_array().unwrap().iter().map(|run| run["params"].clone()).collect()
}

fn trials(log: &str) -> Vec<bool> {
    let folder = Folder::with(LOG, log);
    let watcher = folder.watcher(LOG, 3);
    let log = watcher.status().log();
    log.runs().iter().map(|run| log.is_trial(run)).collect()
}

#[test]
fn a_start_row_s_params_are_flat_and_plain() {
    let given = json!({
        "lr": "1e-3", "optim": {"name": "adamw", "betas": [0.9, 0.999]}, "hidden": [64], "amp": true, "clip": null,
        "tag": "007", "note": "a\u{1b}[2Jb", "layers": [{"width": 8}], "epochs": 30, "prose": "word ".repeat(60),
    });
    let report = Folder::with(LOG, start(given) + &curve()).check(LOG);
    let expected = json!({
        "amp": true, "epochs": 30, "hidden": "[64]", "layers.0.width": 8, "lr": 0.001, "note": "a\u{fffd}[2Jb",
        "optim.betas": "[0.9, 0.999]", "optim.name": "adamw", "tag": "007",
    });
    assert_eq!((&report["params"], &report["runs"][0]["params"]), (&expected, &expected));
    assert_eq!(report["series"], json!(["loss", "val_loss"]));
    assert_eq!(params_of_runs(&curve()), json!([{}]));
}

#[test]
fn each_run_in_a_log_has_its_own() {
    let log = start(json!({"lr": 0.1})) + &curve() + &start(json!({"lr": 0.2})) + &rows(1, &[0.95, 0.85]);
    assert_eq!(params_of_runs(&log), json!([{"lr": 0.1}, {"lr": 0.2}]));
}

#[test]
fn a_trial_s_params_lie_over_the_job_s() {
    let job = start(json!({"lr": 0.5, "data": "cifar"}));
    let own = "{\"event\": \"start\", \"bag\": 1, \"params\": {\"lr\": 0.01}}\n";
    let plain = "{\"event\": \"start\", \"bag\": 2}\n";
    let log = [&job, own, &curve_with("\"bag\": 1"), plain, &curve_with("\"bag\": 2")].concat();
    // The job is resumed, and its trials do not say their params again.
    for log in [log.clone(), log + &job] {
        assert_eq!(params_of_runs(&log), json!([{"data": "cifar", "lr": 0.01}, {"data": "cifar", "lr": 0.5}]));
        assert_eq!(trials(&log), [true, false]);
    }
}

#[test]
fn a_bag_is_a_trial_by_its_field_s_name() {
    let in_turn = |field: &str| [1, 2].map(|bag| curve_with(&format!("\"{field}\": {bag}")));
    for (field, is_trial) in [("trial", true), ("trial_number", true), ("trialIdx", true), ("fold", false)] {
        assert_eq!(trials(&in_turn(field).concat()), [is_trial; 2], "{field}");
    }
    let together = |field| {
        let [first, second] = in_turn(field);
        first.lines().zip(second.lines()).map(|(first, second)| format!("{first}\n{second}\n")).collect::<String>()
    };
    assert_eq!(trials(&together("trial_id")), [true; 2]);
    assert_eq!(trials(&together("run_id")), [false; 2]);
    assert_eq!(trials(&in_turn("trial_id").concat()), [false; 2]);
    assert_eq!(trials(&curve_with("\"n_trials\": 20")), [false]);
}

#[test]
fn secrets_are_neither_params_nor_series() {
    let given = json!({
        "api_key": "hunter2", "db": {"password": 271828}, "hf_token": "271828", "credentials": {"user": "hunter2"},
        "uri": "postgres://me:hunter2@db/x", "data": "https://host/x?sig=hunter2", "argv": ["--api-key", "hunter2"],
        "hooks": [{"auth": "hunter2"}], "extra": "{'token': 'hunter2'}",
        "db_pass": "hunter2", "chat": "https://discord.com/api/webhooks/1/hunter2", "hub": format!("hf_{}", "hunter2".repeat(5)),
        "headers": ["Authorization: Bearer hunter2"], "env": [{"name": "HF_TOKEN", "value": "hunter2"}],
        "max_tokens": 512, "tokenizer": "bpe", "author": "me", "num_key_value_heads": "8",
    });
    let folder = Folder::with(LOG, start(given) + &curve_with("\"api_key\": \"271828\", \"secret_psnr\": 30"));
    let kept = json!({"author": "me", "max_tokens": 512, "num_key_value_heads": 8, "tokenizer": "bpe"});
    let report = folder.check(LOG);
    assert_eq!((&report["params"], &report["series"]), (&kept, &json!(["secret_psnr", "loss", "val_loss"])));
    for command in ["check", "check --json", "export"] {
        let text = folder.run(&format!("{command} {LOG}")).1;
        assert!(!text.contains("hunter2") && !text.contains("271828"), "{text}");
    }
}

#[test]
fn optuna_s_line_about_a_finished_trial_heads_no_bag() {
    let epochs = "Epoch 1 loss: 0.9 val loss: 0.95\nEpoch 2 loss: 0.7 val loss: 0.8\n";
    let finished = "[I 2026-05-01 10:00:00,123] Trial 0 finished with value: 0.8 and parameters: {'lr': 0.1}. \
        Best is trial 0 with value: 0.8.\n";
    let log = [epochs, finished, epochs, "[I 2026-05-01 10:00:01,123] Trial 1 pruned.\n", epochs].concat();
    assert_eq!(trials(&log), [false; 3]);
    assert_eq!(trials(&format!("Trial 0\n{epochs}Trial 1\n{epochs}")), [true; 2]);
}

#[test]
fn an_object_of_settings_heads_the_runs_after_it() {
    let heading = |object: &str, params: Value| format!("{}\n", json!({object: params}));
    let (sgd, adam) = (json!({"lr": 0.1, "momentum": 0.9}), json!({"lr": 0.2, "widths": "[64, 64]"}));
    for object in ["config", "hparams", "params", "hyperparameters", "args"] {
        let again = heading(object, json!({"lr": 0.2, "widths": [64, 64]})) + &rows(1, &[0.95, 0.85]);
        let log = heading(object, sgd.clone()) + &curve() + &again;
        assert_eq!(params_of_runs(&log), json!([sgd, adam]), "{object}");
        assert_eq!(Folder::with(LOG, log).check(LOG)["series"], json!(["loss", "val_loss"]));
    }
    for log in [
        heading("config", json!({"lr": 0.1})) + &heading("args", json!({"momentum": 0.9})) + &curve(),
        curve() + &heading("config", sgd.clone()),
        "{\"event\": \"start\", \"resume\": false}\n".to_owned() + &heading("config", sgd.clone()) + &curve(),
        start(json!({"lr": 0.1})) + &heading("config", json!({"lr": 7, "momentum": 0.9})) + &curve(),
        format!("{}\n", json!({"event": "config", "run_name": "a", "config": sgd})) + &curve(),
        "{'seed': 1, 'args': {'lr': 0.1, 'momentum': 0.9, 'resume': None}}\n".to_owned() + &curve(),
    ] {
        assert_eq!(params_of_runs(&log), json!([sgd]), "{log}");
    }
}

#[test]
fn a_row_that_is_labelled_config_holds_settings() {
    let row = |lr| format!("{}\n", json!({"event": "config", "time": 1.8e9, "lr": lr, "batch": 32, "dataset": "wiki"}));
    let log = row(0.1) + &curve() + &row(0.2) + &rows(1, &[0.95, 0.85]);
    assert_eq!(params_of_runs(&log), json!([0.1, 0.2].map(|lr| json!({"batch": 32, "dataset": "wiki", "lr": lr}))));
}

#[test]
fn a_heading_that_names_a_bag_is_that_bag_s() {
    let of = |trial: usize, params: Value| format!("{}\n", json!({"trial": trial, "params": params}));
    let [first, second] = [1, 2].map(|trial| curve_with(&format!("\"trial\": {trial}")));
    let (sgd, adam) = (of(1, json!({"momentum": 0.9})), of(2, json!({"beta": 0.99})));
    for log in [[&sgd, &adam, &first, &second], [&first, &sgd, &second, &adam]] {
        let log = "{\"config\": {\"lr\": 1}}\n".to_owned() + &log.map(String::as_str).concat();
        assert_eq!(params_of_runs(&log), json!([{"lr": 1, "momentum": 0.9}, {"beta": 0.99, "lr": 1}]), "{log}");
    }
}

#[test]
fn settings_on_every_row_count_unless_they_change() {
    let row = |step| {
        format!(
            "{{\"step\": {step}, \"val_loss\": 0.{}, \"params\": {{\"norm\": 3.{step}}}, \"config\": {{\"lr\": 0.1}}}}\n",
            9 - step
        )
    };
    assert_eq!(params_of_runs(&(1..6).map(row).collect::<String>()), json!([{"lr": 0.1}]));
    let table = "epoch,val_loss,config/lr,config/amp,config/act\n1,0.9,0.1,True,relu\n2,0.8,0.1,True,relu\n";
    assert_eq!(params_of_runs(table), json!([{"act": "relu", "amp": true, "lr": 0.1}]));
}

#[test]
fn a_document_s_settings_are_no_rows_of_it() {
    let config = json!({"lr": 0.1, "epochs": 10, "milestones": [3, 6, 9], "stages": [{"loss": 2}]});
    let rows = json!([{"epoch": 1, "val_loss": 0.9}, {"epoch": 2, "val_loss": 0.8}]);
    for document in [json!({"config": config, "val_loss": [0.9, 0.8]}), json!({"history": rows, "hparams": config})] {
        let report = Folder::with("run.json", format!("{document:#}")).check("run.json");
        assert_eq!(report["params"], json!({"epochs": 10, "lr": 0.1, "milestones": "[3, 6, 9]", "stages.0.loss": 2}));
        assert_has(&report, json!({"series": ["val_loss"], "evaluations": 2, "plan.epochs": 10}));
    }
}

fn evaluations() -> Vec<Row> {
    (1..4).map(|step| Row { step, values: vec![("val_loss".to_owned(), 1.0 / step as f64)] }).collect()
}

/// An event of TensorBoard's hparams plugin.
fn hparams_event(lr: f64) -> Vec<u8> {
    let entry = |name: &str, value: &[u8]| message(1, &[message(1, name.as_bytes()), message(2, value)].concat());
    let number = [&[0x11][..], &lr.to_le_bytes()].concat();
    let entries = [entry("lr", &number), entry("optim/name", &message(3, b"sgd")), entry("amp", &[0x20, 0])];
    let metadata = [3, 2, 1, 9].into_iter().fold(entries.concat(), |inner, number| message(number, &inner));
    frames::tfrecord(&message(5, &message(1, &[message(1, b"_hparams_/session_start_info"), metadata].concat())))
}

#[test]
fn tensorboard_s_hparams_are_read_from_its_events() {
    let events = [hparams_event(0.1), writers::events(&evaluations(), 1.7e9)].concat();
    let report = Folder::with("run/events.out.tfevents.1.host", events).check("run");
    assert_eq!(report["params"], json!({"amp": false, "lr": 0.1, "optim.name": "sgd"}));
    assert_has(&report, json!({"series": ["val_loss"], "evaluations": 3}));
}

#[test]
fn wandb_s_config_is_read_from_its_records() {
    let item =
        |name: &str, json: &str| message(1, &[message(1, name.as_bytes()), message(16, json.as_bytes())].concat());
    let first = [item("lr", "0.1"), item("net", r#"{"widths": [8, 8]}"#), item("_wandb", r#"{"t": 1}"#)].concat();
    let mut file = frames::WANDB_HEADER.to_vec();
    for record in [
        message(17, &message(4, &first)),
        message(2, &[item("_step", "0"), item("val_loss", "0.9")].concat()),
        message(2, &[item("_step", "1"), item("val_loss", "0.8")].concat()),
        message(5, &[item("lr", "0.2"), item("num_train_epochs", "3")].concat()),
    ] {
        frames::append_wandb(&mut file, &record);
    }
    let report = Folder::with("run.wandb", file).check("run.wandb");
    assert_eq!(report["params"], json!({"lr": 0.2, "net.widths": "[8, 8]", "num_train_epochs": 3}));
    assert_has(&report, json!({"series": ["val_loss"], "evaluations": 2, "plan": null}));
}

fn beside(name: &str, content: impl AsRef<[u8]>) -> Value {
    let folder = Folder::with(LOG, curve());
    folder.write(name, content);
    folder.check(LOG)
}

#[test]
fn files_of_settings_are_read_as_people_save_them() {
    let json = "{\n  \"lr\": 1e-3,\n  \"clip\": Infinity,\n  \"net\": {\"act\": \"gelu\", \"bias\": true}\n}\n";
    let yaml = "---\nlr: 1e-3  # tuned\nclip: .inf\nresume: ~\nnet:\n  act: 'gelu'\n  bias: yes\n";
    let expected = json!({"clip": "inf", "lr": 0.001, "net.act": "gelu", "net.bias": true});
    for name in ["config.json", "params.json", "run.config.json", "hparams.yaml", "opt.yaml", "config.yaml", "run.yaml"]
    {
        let text = if name.ends_with("json") { json } else { yaml };
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let wide = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for content in [text.into(), windows.into_bytes(), wide] {
            assert_eq!(beside(name, content)["params"], expected, "{name}");
        }
    }
}

#[test]
fn a_log_s_word_beats_its_own_file_and_that_a_shared_one() {
    let folder = Folder::with("runs/config.json", r#"{"lr": 1, "depth": 1, "seed": 1}"#);
    folder.write("runs/a.yaml", "lr: 2\ndepth: 2\n");
    folder.write("runs/a.jsonl", start(json!({"lr": 3})) + &curve());
    folder.write("runs/b.jsonl", curve());
    assert_eq!(folder.check("runs/a.jsonl")["params"], json!({"depth": 2, "lr": 3, "seed": 1}));
    assert_eq!(folder.check("runs/b.jsonl")["params"], json!({"depth": 1, "lr": 1, "seed": 1}));
}

#[test]
fn files_of_settings_are_not_taken_for_logs() {
    let folder = Folder::with("runs/a.jsonl", curve());
    for name in ["hparams.json", "params.json", "args.json", "a.config.json"] {
        folder.write(&format!("runs/{name}"), "{\n\"loss\": [1, 0.5, 0.25],\n\"epoch\": [10, 20, 30]\n}");
    }
    assert_eq!(folder.run("check --json runs").1.lines().count(), 1);
}

#[test]
fn pickled_objects_and_aliases_in_yaml_are_resolved() {
    let yaml = "\
base: &base {lr: 0.1, decay: 0}
tuned:
  <<: *base
  lr: 0.2
args: &id001 !!python/object:argparse.Namespace
  itself: *id001
  widths: !!python/tuple
  - 64
  - 32
optimizer: !!python/name:torch.optim.adam.Adam ''
root: !!python/object/apply:pathlib.PosixPath
- /
- data
head: !!python/object:torch.nn.modules.activation.ReLU
  _modules: {}
  training: true
rate: !!python/object/apply:numpy._core.multiarray.scalar
- !!python/object/apply:numpy.dtype
  args: [f8, false, true]
  state: !!python/tuple [3, <, null]
- !!binary |
  AAAAAAAA4D8=
";
    let expected = json!({
        "args.widths": "[64, 32]", "base.decay": 0, "base.lr": 0.1, "head": "torch.nn.modules.activation.ReLU",
        "optimizer": "torch.optim.adam.Adam", "rate": 0.5, "root": "/data", "tuned.decay": 0, "tuned.lr": 0.2,
    });
    assert_eq!(beside("hparams.yaml", yaml)["params"], expected);
}

#[test]
fn hydra_s_config_is_found_from_two_folders_below() {
    let folder = Folder::with("0/.hydra/config.yaml", "optim:\n  lr: 0.1\n");
    folder.write("0/.hydra/overrides.yaml", "- optim=adam\n- optim.lr=0.1\n- +widths=[8,8]\n- ~dropout=0\n");
    for log in ["0/train.log", "0/lightning_logs/version_0/metrics.jsonl"] {
        folder.write(log, curve());
        assert_eq!(folder.check(log)["params"], json!({"optim": "adam", "optim.lr": 0.1, "widths": "[8, 8]"}));
    }
}

#[test]
fn each_tracker_s_own_place_for_settings_is_read() {
    let folder = Folder::with("wandb/run-1.wandb", writers::wandb(&evaluations()));
    let config =
        "wandb_version: 1\n_wandb:\n  value: {m: []}\nlr:\n  desc: null\n  value: 0.1\nnet:\n  value: {depth: 3}\n";
    folder.write("wandb/files/config.yaml", config);
    assert_eq!(folder.check("wandb/run-1.wandb")["params"], json!({"lr": 0.1, "net.depth": 3}));

    folder.write("flow/meta.yaml", "status: 3\n");
    folder.write("flow/metrics/val_loss", writers::mlflow(&evaluations(), "val_loss"));
    for (name, value) in [("lr", "1e-05"), ("net/widths", "(8, 8)"), ("amp", "True"), ("clip", "None"), ("token", "x")]
    {
        folder.write(&format!("flow/params/{name}"), value);
    }
    assert_eq!(folder.check("flow")["params"], json!({"amp": true, "lr": 1e-5, "net.widths": "[8, 8]"}));

    folder.write("board/events.out.tfevents.1.host", writers::events(&evaluations(), 1.7e9));
    // `add_hparams` writes a final score there too, which makes no run of its own.
    let added = [hparams_event(0.3), writers::events(&evaluations()[..1], 1.8e9)].concat();
    folder.write("board/1700000009.25/events.out.tfevents.2.host", added);
    assert_eq!(folder.run("check --json board").1.lines().count(), 1);
    assert_has(&folder.check("board"), json!({"params.lr": 0.3, "evaluations": 3}));
}

#[test]
fn a_broken_file_of_settings_costs_only_its_own() {
    let bomb: String = (1..40).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}, *a{0}]\n", n - 1)).collect();
    let chain: String = (1..300).map(|n| format!("a{n}: &a{n} [*a{}]\n", n - 1)).collect();
    let assert_costs_itself = |folder: &Folder, words: &str| {
        folder.write(LOG, curve());
        folder.write("args.yaml", "seed: 1\n");
        let report = folder.check(LOG);
        assert_has(&report, json!({"params": {"seed": 1}, "evaluations": 3, "diagnostics.length": 1}));
        assert_has(&report, json!({"diagnostics.0.code": "unread-settings"}));
        assert_says(&folder.run("check run.jsonl").1, words);
    };
    for (name, content, words) in [
        ("config.json", "{\n\"lr\": 0.1,\n\"dep".to_owned(), "config.json is not valid JSON (line 3)"),
        ("config.json", "[".repeat(100_000), "not valid JSON"),
        ("config.json", "[1, 2]".to_owned(), "does not map names"),
        ("config.json", format!("{{\"lr\": 0.1}}{}", " ".repeat(5 << 20)), "over the limit of 4 MiB"),
        ("config.yaml", "lr: 0.1\nwidths: [1, 2\n".to_owned(), "not valid YAML"),
        ("config.yaml", format!("a0: &a0 x\n{bomb}"), "unfolds"),
        ("config.yaml", format!("a0: &a0 x\n{chain}"), "nested over"),
        ("config.yaml", "- ".repeat(100_000), "config.yaml is "),
        ("config.yaml/inner", String::new(), "not a regular file"),
    ] {
        assert_costs_itself(&Folder::with(name, content), words);
    }
    #[cfg(unix)]
    {
        let folder = Folder::new();
        nix::unistd::mkfifo(&folder.path("config.json"), nix::sys::stat::Mode::S_IRWXU).unwrap();
        assert_costs_itself(&folder, "not a regular file");
    }
}

#[test]
fn settings_that_come_or_change_while_watching_are_picked_up() {
    let folder = Folder::with(LOG, curve());
    let mut watcher = folder.watcher(LOG, 3);
    assert!(watcher.status().params(0).is_empty());
    for (epoch, lr) in [(4, 0.1), (5, 0.2)] {
        folder.write("config.json", json!({"lr": lr}).to_string());
        folder.append(LOG, rows(epoch, &[0.6]));
        watcher.poll();
        assert_eq!(watcher.status().params(0).get("lr"), Some(&Param::Number(lr)));
    }
    folder.append(LOG, start(json!({"lr": 0.3})));
    watcher.poll();
    assert_eq!(watcher.status().params(0).get("lr"), Some(&Param::Number(0.3)));
}

#[test]
fn files_of_settings_are_not_read_until_they_are_asked_for() {
    let folder = Folder::with(LOG, curve());
    folder.write("config.json", r#"{"lr": 0.1}"#);
    let watcher = folder.watcher(LOG, 3);
    folder.write("config.json", r#"{"lr": 0.2}"#);
    assert_eq!(watcher.status().params(0).get("lr"), Some(&Param::Number(0.2)));
}

#[test]
fn printed_arguments_are_settings() {
    let arguments =
        "10:00 INFO Namespace(lr=1e-05, dataset='a, b', layers=[64, 64], resume=None, api_key='x', epochs=9)\n";
    let report =
        Folder::with("job.out", format!("{arguments}epoch 1 val loss 0.9\nepoch 2 val loss 0.8\n")).check("job.out");
    assert_eq!(report["params"], json!({"dataset": "a, b", "epochs": 9, "layers": "[64, 64]", "lr": 1e-5}));
    assert_eq!(report["series"], json!(["val loss"]));
}
