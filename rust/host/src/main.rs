//! The `hypex` binary: the agent's front ends, for Neovim and for a terminal.

mod editor;
mod rpc;
mod serve;
mod terminal;
mod view;

use std::process::ExitCode;

use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

fn main() -> ExitCode {
    let serve = clap::Command::new("serve").about("Speaks msgpack-RPC with the Neovim that started it");
    let model = clap::Command::new("model").about("Prints the provider and model that the settings file leads to");
    let arguments = clap::Command::new("hypex")
        .version(env!("CARGO_PKG_VERSION"))
        .about("An AI coding agent. Open it from Neovim with :Hypex, or use it here.")
        .subcommands(terminal::arguments::commands())
        .subcommands([serve, model])
        .arg_required_else_help(true)
        .get_matches();

    // A panic in one task would leave the rest waiting for it. After an exit the plugin restarts the host.
    std::panic::set_hook(Box::new(|panic| {
        eprintln!("{panic}");
        std::process::exit(101);
    }));

    // One thread: a token goes from the socket to the screen without waking another.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().expect("a runtime can start");
    let ended = match arguments.subcommand() {
        Some(("run", flags)) => runtime.block_on(terminal::run(flags)),
        Some(("undo", flags)) => runtime.block_on(terminal::undo(flags)),
        Some(("model", _)) => runtime.block_on(print_model()).map(|()| ExitCode::SUCCESS),
        _ => {
            // The plugin keeps this output for :HypexLog.
            let log = tracing_subscriber::fmt().with_writer(std::io::stderr).with_target(false).finish();
            log.with(Targets::new().with_target("hypex", tracing::Level::INFO)).init();
            runtime.block_on(serve::serve()).map(|()| ExitCode::SUCCESS)
        }
    };
    runtime.shutdown_background();
    ended.unwrap_or_else(|error| {
        eprintln!("{error}");
        ExitCode::FAILURE
    })
}

async fn print_model() -> Result<(), Box<dyn std::error::Error>> {
    println!("{}", hypex_agent::describe_model(&hypex_agent::UserFolders::from_environment()?).await?);
    Ok(())
}
