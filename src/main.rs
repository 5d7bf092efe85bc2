fn main() -> std::process::ExitCode {
    clinch::main()
}
