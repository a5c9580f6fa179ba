//! `hypex-hub`: share links, usage counts and an account page, for a person or a team.

mod account;
mod api;
mod database;
mod server;

use std::error::Error;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Arg, ArgMatches, Command, value_parser};
use database::Database;
use etcetera::BaseStrategy;
use server::Limits;

fn main() -> ExitCode {
    run(&command_line().get_matches()).map_or_else(
        |error| {
            eprintln!("hypex-hub: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn command_line() -> Command {
    let option = |name, default, help| Arg::new(name).long(name).default_value(default).help(help);
    let number =
        |name, default, help| option(name, default, help).value_name("N").value_parser(value_parser!(u32).range(1..));
    let serve = Command::new("serve").about("Runs the hub").args([
        option("listen", "127.0.0.1:8787", "For a team, put a proxy with HTTPS in front")
            .value_name("ADDRESS")
            .value_parser(value_parser!(SocketAddr)),
        number("share-days", "30", "How long a share lasts"),
        number("shares-per-hour", "30", "For each user"),
        number("quota-mb", "500", "For all of a user's shares"),
    ]);
    let for_user = |name, about| Command::new(name).about(about).arg(Arg::new("NAME").required(true));
    let admin =
        Command::new("admin").about("Manages users, also while the hub runs").subcommand_required(true).subcommands([
            for_user("create", "Prints a new token for a user, who is added if need be"),
            for_user("revoke", "Ends all of a user's tokens and browser sessions"),
            for_user("remove", "Deletes a user with their shares and usage"),
            Command::new("list").about("Lists the users"),
        ]);
    let data = Arg::new("data").long("data").global(true).value_name("FOLDER").value_parser(value_parser!(PathBuf));
    Command::new("hypex-hub")
        .version(env!("CARGO_PKG_VERSION"))
        .about("The share and account server of Hypex")
        .arg(data.help("Where hub.sqlite is [default: ~/.local/share/hypex-hub]"))
        .subcommands([serve, admin])
        .subcommand_required(true)
        .arg_required_else_help(true)
}

fn run(arguments: &ArgMatches) -> Result<(), Box<dyn Error>> {
    let folder = match arguments.get_one::<PathBuf>("data") {
        Some(folder) => folder.clone(),
        None => etcetera::choose_base_strategy()?.data_dir().join("hypex-hub"),
    };
    let database = Database::open(&folder).map_err(|cause| format!("cannot open {}: {cause}", folder.display()))?;
    match arguments.subcommand().expect("one is required") {
        ("serve", options) => {
            let number = |name| *options.get_one::<u32>(name).expect("it has a default");
            let limits = Limits {
                share_days: number("share-days"),
                shares_per_hour: number("shares-per-hour"),
                quota_mb: number("quota-mb"),
            };
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            runtime.block_on(server::serve(database, limits, *options.get_one("listen").expect("it has a default")))
        }
        (_, options) => administer(&database, options),
    }
}

fn administer(database: &Database, arguments: &ArgMatches) -> Result<(), Box<dyn Error>> {
    let (action, options) = arguments.subcommand().expect("one is required");
    if action == "list" {
        for (name, tokens, shares) in database.users()? {
            println!("{name}\t{tokens} token(s)\t{shares} share(s)");
        }
        return Ok(());
    }
    let name = options.get_one::<String>("NAME").expect("it is required").trim();
    match action {
        "create" if name.is_empty() || name.len() > 60 || name.contains(char::is_control) => {
            Err("a name has 1 to 60 bytes".into())
        }
        "create" => Ok(database.create_token(name).map(|token| println!("{token}"))?),
        "revoke" if database.revoke(name)? => Ok(()),
        "remove" if database.remove(name)? => Ok(()),
        _ => Err(format!("there is no user {name}; hypex-hub admin list names them").into()),
    }
}
