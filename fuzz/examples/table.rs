#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let starts = [
        "epoch,step,loss,val_loss\n0,0,1.5,1.5\n",
        "epoch;fold;timestamp;val_loss\n0;0;0;1,5\n",
        "iter\tval_acc\n0\t1\n",
        "epoch val_loss\n0 1\n",
        "",
    ];
    let Some((&choice, rest)) = bytes.split_first() else { return };
    stopwatch_tui_fuzz::sniff_and_read(&[starts[usize::from(choice) % starts.len()].as_bytes(), rest].concat(), false);
});
