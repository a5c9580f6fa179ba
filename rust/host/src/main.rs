//! The `hypex` binary: Neovim's front end to the agent.

mod editor;
mod rpc;
mod serve;
mod view;

use std::process::ExitCode;

use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

fn main() -> ExitCode {
    let serve = clap::Command::new("serve").about("Speaks msgpack-RPC with the Neovim that started it");
    let model = clap::Command::new("model").about("Prints the provider and model that the settings file leads to");
    let arguments = clap::Command::new("hypex")
        .version(env!("CARGO_PKG_VERSION"))
        .about("The host of the Hypex plugin. Open it from Neovim with :Hypex.")
        .subcommands([serve, model])
        .arg_required_else_help(true)
        .get_matches();

    // The plugin keeps this output for :HypexLog.
    let log = tracing_subscriber::fmt().with_writer(std::io::stderr).with_target(false).finish();
    log.with(Targets::new().with_target("hypex", tracing::Level::INFO)).init();
    // A panic in one task would leave the rest waiting for it. After an exit the plugin restarts the host.
    std::panic::set_hook(Box::new(|panic| {
        eprintln!("{panic}");
        std::process::exit(101);
    }));

    // One thread: a token goes from the socket to the screen without waking another.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().expect("a runtime can start");
    let served = match arguments.subcommand_name() {
        Some("model") => runtime.block_on(print_model()),
        _ => runtime.block_on(serve::serve()),
    };
    runtime.shutdown_background();
    served.map_or_else(
        |error| {
            eprintln!("{error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

async fn print_model() -> Result<(), Box<dyn std::error::Error>> {
    println!("{}", hypex_agent::describe_model(&hypex_agent::UserFolders::from_environment()?).await?);
    Ok(())
}
