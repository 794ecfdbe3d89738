//! The `counterfoil` command.

fn main() -> std::process::ExitCode {
    counterfoil::main()
}
