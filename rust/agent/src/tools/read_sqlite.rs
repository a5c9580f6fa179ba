use std::io::Read;
use std::path::Path;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use hypex_workspace::{Access, text};
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, ErrorCode, OpenFlags};
use serde::Deserialize;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::{Context, Offer, PATH, Prepared, Risk, Tool, ToolError, parse, required};
use crate::{Proposal, ToolResult, ToolStatus, files};

const PATIENCE: Duration = Duration::from_secs(5);
const MAX_ROWS: usize = 200;
const MAX_BYTES: usize = 40_000;
const MAX_CELL_BYTES: usize = 1000;
/// Sorting stays in memory, within a limit, and so writes no file.
const SETUP: &str = "PRAGMA hard_heap_limit = 268435456; PRAGMA temp_store = MEMORY; PRAGMA trusted_schema = OFF; PRAGMA query_only = ON";
/// Those that only read, whatever their argument.
const PRAGMAS: &[&str] =
    &["foreign_key_list", "index_info", "index_list", "index_xinfo", "table_info", "table_list", "table_xinfo"];
/// Those that only read without one.
const VALUES: &[&str] = &["data_version", "foreign_keys", "journal_mode", "page_count", "page_size", "user_version"];

pub const TOOL: Tool = Tool {
    name: "read_sqlite",
    description: "Runs one read-only query on a SQLite file.",
    parameters: &[PATH, required("query", "string", "")],
    risk: Risk::Reads,
    offer: Offer::WithRoom,
    prepare: |arguments, context| prepare(arguments, context).boxed(),
};

#[derive(Deserialize)]
struct Arguments {
    path: String,
    query: String,
}

async fn prepare(arguments: Value, context: Context<'_>) -> Result<Prepared<'_>, ToolError> {
    let Arguments { path, query } = parse(arguments)?;
    let (file, stop) = (context.setup.workspace.resolve(path, Access::Read)?, context.stop.clone());
    if !file.real.is_file() {
        return Err(ToolError(format!("{} is no file.", file.shown)));
    }
    let proposal = Proposal::Read(file.clone());
    Ok(Prepared::stoppable(proposal, context, files::blocking(move || run(&file.real, &query, stop).map_err(explain))))
}

fn run(path: &Path, query: &str, stop: CancellationToken) -> rusqlite::Result<ToolResult> {
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
    let (mut database, started) = (Connection::open_with_flags(uri_of(path), flags)?, Instant::now());
    database.busy_timeout(PATIENCE / 2)?;
    database.execute_batch(SETUP)?;
    database.progress_handler(1000, Some(move || stop.is_cancelled() || started.elapsed() > PATIENCE))?;
    database.authorizer(Some(authorise))?;
    let mut statement = database.prepare(query)?;
    if !statement.readonly() || statement.column_count() == 0 {
        return Err(rusqlite::Error::InvalidQuery);
    }
    let (columns, mut lines) = (statement.column_count(), vec![Value::from_iter(statement.column_names()).to_string()]);
    let (mut rows, mut bytes, mut is_cut) = (statement.query([])?, 0, false);
    while !is_cut && let Some(row) = rows.next()? {
        is_cut = lines.len() > MAX_ROWS || bytes > MAX_BYTES;
        let line = (0..columns).map(|column| row.get_ref(column).map(cell)).collect::<Result<Value, _>>()?.to_string();
        bytes += line.len();
        lines.push(if is_cut {
            "[cut: there are more rows; narrow the query]".into()
        } else {
            text::shorten(&line, MAX_BYTES)
        });
    }
    let summary =
        text::counted(lines.len() - 1 - usize::from(is_cut), "row", "rows") + if is_cut { ", cut" } else { "" };
    Ok(ToolResult::new(ToolStatus::Done, summary, lines.join("\n")))
}

/// Even a reader would make the side files of a database in WAL mode. Without them, nobody is writing to it.
fn uri_of(path: &Path) -> String {
    let mut header = [0; 19];
    let is_wal = std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut header)).is_ok() && header[18] == 2;
    let mut log = path.as_os_str().to_owned();
    log.push("-wal");
    let options = if is_wal && !Path::new(&log).exists() { "immutable=1" } else { "mode=ro" };
    format!("{}?{options}", reqwest::Url::from_file_path(path).expect("a real path is absolute"))
}

fn authorise(context: AuthContext<'_>) -> Authorization {
    let is_allowed = match context.action {
        AuthAction::Select | AuthAction::Read { .. } | AuthAction::Recursive | AuthAction::Function { .. } => true,
        AuthAction::Pragma { pragma_name, pragma_value } => {
            let name = pragma_name.to_lowercase();
            PRAGMAS.contains(&&*name) || (pragma_value.is_none() && VALUES.contains(&&*name))
        }
        // Asked, but never done, when a table-valued function is first used.
        AuthAction::Update { table_name, .. } => table_name == "sqlite_master",
        _ => false,
    };
    if is_allowed { Authorization::Allow } else { Authorization::Deny }
}

fn cell(value: ValueRef<'_>) -> Value {
    match value {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(number) => number.into(),
        ValueRef::Real(number) => number.into(),
        ValueRef::Text(bytes) => {
            text::shorten(&String::from_utf8_lossy(&bytes[..bytes.len().min(2 * MAX_CELL_BYTES)]), MAX_CELL_BYTES)
                .into()
        }
        ValueRef::Blob(bytes) => format!("[blob of {} bytes]", bytes.len()).into(),
    }
}

fn explain(error: rusqlite::Error) -> ToolError {
    ToolError(match (error.sqlite_error_code(), &error) {
        (Some(ErrorCode::OperationInterrupted), _) => "The query took over 5 s. Narrow it.".into(),
        (Some(ErrorCode::AuthorizationForStatementDenied), _) | (_, rusqlite::Error::InvalidQuery) => {
            "Only a SELECT, or a PRAGMA that describes the schema, can run.".into()
        }
        _ => format!("SQLite: {}.", text::shorten(&error.to_string(), 500)),
    })
}
