//! `hypex run` and `hypex undo`: the agent's second front end.

pub mod arguments;
mod no_editor;
mod report;

use std::error::Error;
use std::fs::File;
use std::io::{BufRead, IsTerminal, Read};
use std::process::ExitCode;
use std::sync::Arc;

use bstr::ByteSlice;
use clap::ArgMatches;
use hypex_agent::{
    Answer, Card, Command, Decision, Errand, Event, Excerpt, FrontEnd, Launch, Outcome, RunMode, Submission, Target,
    UserFolders,
};
use hypex_workspace::Workspace;
use report::{Report, remark, remark_on_rest};
use serde_json::{Value, json};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use crate::view::card;

const MAX_PIPED_BYTES: u64 = 2_000_000;
const NOBODY_TO_ASK: &str = "nobody can approve calls in this run";
/// 1 is any failure, and 2 is clap's for bad usage.
const NEEDS_A_DECISION: u8 = 3;
const AT_LIMIT: u8 = 4;
const INTERRUPTED: u8 = 130;

type Failure = Box<dyn Error>;

pub async fn run(flags: &ArgMatches) -> Result<ExitCode, Failure> {
    let submission = Submission { text: arguments::prompt(flags)?.into(), active_editor: None, selection: piped()? };
    let options = arguments::options(flags);
    let front_end = FrontEnd::Terminal {
        resumes: flags.get_flag("continue"),
        names_provider: options["provider"].is_string(),
        model: flags.get_one("model").cloned(),
    };
    let (commands, mut events) = start(options, front_end, arguments::mode(flags)).await?;
    commands.send(Command::Send(submission))?;

    let (mut report, mut commands) = (Report::new(flags.get_flag("json")), Some(commands));
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let (mut ending, mut has_started, mut was_denied_unasked) = (None, false, false);
    loop {
        let event = tokio::select! {
            event = events.recv() => event,
            () = async { tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} } } => {
                commands.iter().for_each(|commands| _ = commands.send(Command::Stop));
                continue;
            }
        };
        let Some(event) = event else { break };
        report.take(&event);
        match event {
            Event::Card(Some(card)) => match (&commands, terminal()) {
                (Some(commands), Some(terminal)) => ask(&card, terminal, commands),
                (Some(commands), None) => {
                    was_denied_unasked = true;
                    let answer = Answer::Deny { reason: Some(NOBODY_TO_ASK.into()) };
                    commands.send(Command::Answer { card: card.id, answer })?;
                }
                (None, _) => {}
            },
            // A command such as /help takes no turn.
            Event::Status(status) if status.received > 0 && !status.busy && !has_started => commands = None,
            Event::Status(status) => has_started |= status.busy,
            Event::TurnEnded { outcome, .. } => (ending, commands) = (Some(outcome), None),
            Event::Closed => break,
            _ => {}
        }
    }
    Ok(ExitCode::from(match ending {
        Some(Outcome::Done) if was_denied_unasked => {
            remark("Calls were denied, as there is no terminal to ask on. Use --mode auto, or auto_approve_tools.");
            NEEDS_A_DECISION
        }
        Some(Outcome::Done) => 0,
        Some(Outcome::Error { .. }) => 1,
        Some(Outcome::Limit { .. }) => AT_LIMIT,
        Some(Outcome::Stopped | Outcome::Interrupted) => INTERRUPTED,
        None => report.has_problem().into(),
    }))
}

pub async fn undo(flags: &ArgMatches) -> Result<ExitCode, Failure> {
    let front_end = FrontEnd::Terminal { resumes: true, names_provider: false, model: None };
    let (commands, mut events) = start(json!({}), front_end, None).await?;
    let target = if flags.get_flag("redo") { Target::Redo } else { Target::Undo };
    let takes_doubtful = flags.get_flag("trust");
    let decision =
        (takes_doubtful || flags.get_flag("partial")).then(|| Decision { takes_doubtful, ..Decision::default() });
    commands.send(Command::Errand(Errand::Restore { target, decision }))?;
    drop(commands);
    let (mut report, mut code) = (Report::new(false), 1);
    while let Some(event) = events.recv().await.filter(|event| !matches!(event, Event::Closed)) {
        report.take(&event);
        match event {
            Event::Restored { files, .. } if files.iter().any(|file| file.needs_attention) => code = NEEDS_A_DECISION,
            Event::Restored { .. } => code = 0,
            Event::Question(question) => {
                question.files.iter().for_each(|diff| remark(&format!("{} {}", diff.file.path, diff.file.note)));
                remark_on_rest(question.more_in_question);
                remark(
                    "Nothing was changed. --partial restores the other files, and --trust also those that may not be the agent's.",
                );
                code = NEEDS_A_DECISION;
            }
            _ => {}
        }
    }
    Ok(code.into())
}

async fn start(
    options: Value,
    front_end: FrontEnd,
    run_mode: Option<RunMode>,
) -> Result<(UnboundedSender<Command>, UnboundedReceiver<Event>), Failure> {
    let needs_history = matches!(front_end, FrontEnd::Terminal { resumes: true, .. });
    let launch = Launch {
        workspace: Workspace::around(&std::env::current_dir()?)?,
        folders: UserFolders::from_environment()?,
        editor: Arc::new(no_editor::NoEditor),
        options,
        session_id: None,
        run_mode,
        front_end,
    };
    let ((commands, command_receiver), (event_sender, mut events)) = (unbounded_channel(), unbounded_channel());
    tokio::spawn(hypex_agent::run(launch, command_receiver, event_sender));
    if !needs_history {
        return Ok((commands, events));
    }
    // The draft ends what a session says as it opens.
    let mut has_history = false;
    while let Some(event) = events.recv().await.filter(|event| !matches!(event, Event::Draft(_))) {
        has_history |= matches!(event, Event::History(records) if !records.is_empty());
    }
    let none = "This workspace has no session, or its latest is empty or open in another Hypex. If so, use it there.";
    has_history.then_some((commands, events)).ok_or(none.into())
}

fn piped() -> Result<Option<Excerpt>, Failure> {
    let mut text = Vec::new();
    if !std::io::stdin().is_terminal() {
        std::io::stdin().take(MAX_PIPED_BYTES + 1).read_to_end(&mut text)?;
    }
    if text.len() as u64 > MAX_PIPED_BYTES {
        return Err("More than 2 MB was piped in. Save it to a file, and name that in the prompt.".into());
    }
    let excerpt =
        Excerpt { path: None, first_line: 1, last_line: text.lines_with_terminator().count(), text: text.into() };
    Ok(Some(excerpt).filter(|excerpt| !excerpt.text.trim().is_empty()))
}

/// The terminal itself, since standard input may be a pipe.
fn terminal() -> Option<File> {
    File::open("/dev/tty").ok().filter(|_| std::io::stderr().is_terminal())
}

fn ask(card: &Card, terminal: File, commands: &UnboundedSender<Command>) {
    let ((title, rows), card) = (card::describe(card), card.id);
    // What was typed before the question is no answer to it.
    let _ = rustix::termios::tcflush(&terminal, rustix::termios::QueueSelector::IFlush);
    remark(&title);
    rows.iter().for_each(|row| remark(&format!("  {}", row.text())));
    eprint!("Allow? [y/N, or say what to do instead] ");
    let commands = commands.downgrade();
    std::thread::spawn(move || {
        let typed = std::io::BufReader::new(terminal).lines().next().and_then(Result::ok).unwrap_or_default();
        let answer = match typed.trim().to_lowercase().as_str() {
            "y" | "yes" => Answer::Allow,
            "" | "n" | "no" => Answer::Deny { reason: None },
            _ => Answer::Deny { reason: Some(typed.into()) },
        };
        commands.upgrade().map(|commands| commands.send(Command::Answer { card, answer }).is_ok())
    });
}
