fn main() -> std::process::ExitCode {
    nodesmith::run()
}
