fn main() -> std::process::ExitCode {
    stopwatch_tui::cli::main().into()
}
