//! `desktop_screenshot`, `desktop_click`, `desktop_type`, `desktop_key` and `desktop_scroll`.

use futures_util::FutureExt;
use serde::Deserialize;
use serde_json::Value;

use super::{Context, Offer, Parameter, Prepared, Risk, Tool, ToolError, optional, parse, required};
use crate::desktop::{self, Desktop, keys};
use crate::{Proposal, ToolResult, ToolStatus, files, images};

const MAX_TYPED_CHARACTERS: usize = 5000;
const MAX_NOTCHES: u32 = 50;

const fn tool(
    name: &'static str,
    description: &'static str,
    parameters: &'static [Parameter],
    prepare: super::Prepare,
) -> Tool {
    Tool { name, description, parameters, risk: Risk::High, offer: Offer::WithDesktop, prepare }
}

pub const SCREENSHOT: Tool =
    tool("desktop_screenshot", "Shows you the user's screen.", &[], |_, _| async { screenshot() }.boxed());

pub const CLICK: Tool = tool(
    "desktop_click",
    "Clicks at a point of the screenshot.",
    &[
        required("x", "integer", ""),
        required("y", "integer", ""),
        optional("button", "string", "left, middle or right"),
        optional("double", "boolean", ""),
    ],
    |arguments, _| async { click(arguments) }.boxed(),
);

pub const TYPE: Tool = tool(
    "desktop_type",
    "Types into the window that you clicked.",
    &[required("text", "string", "")],
    |arguments, context| async move { type_text(arguments, context) }.boxed(),
);

pub const KEY: Tool = tool(
    "desktop_key",
    "Presses a key or a chord.",
    &[required("key", "string", "Such as enter or ctrl+s")],
    |arguments, context| async move { press_key(arguments, context) }.boxed(),
);

pub const SCROLL: Tool = tool(
    "desktop_scroll",
    "Turns the mouse wheel.",
    &[
        required("direction", "string", "up, down, left or right"),
        optional("amount", "integer", ""),
        optional("x", "integer", ""),
        optional("y", "integer", ""),
    ],
    |arguments, _| async { scroll(arguments) }.boxed(),
);

#[derive(Deserialize)]
struct Click {
    x: u32,
    y: u32,
    button: Option<String>,
    double: Option<bool>,
}

#[derive(Deserialize)]
struct Text {
    text: String,
}

#[derive(Deserialize)]
struct Key {
    key: String,
}

#[derive(Deserialize)]
struct Scroll {
    direction: String,
    amount: Option<u32>,
    x: Option<u32>,
    y: Option<u32>,
}

fn screenshot<'a>() -> Result<Prepared<'a>, ToolError> {
    on_desktop(Proposal::looking("Take a screenshot", "The model's provider gets your whole screen."), |desktop| {
        let ([columns, rows], image) =
            (desktop.screenshot_size(), images::encode("The screenshot", &desktop.screenshot()?)?);
        let result = ToolResult::new(
            ToolStatus::Done,
            format!("{columns}x{rows}"),
            format!("The screenshot, of {columns}x{rows}, follows."),
        );
        Ok(ToolResult { image: Some(image), ..result })
    })
}

fn click<'a>(arguments: Value) -> Result<Prepared<'a>, ToolError> {
    let Click { x, y, button, double } = parse(arguments)?;
    let (name, times) = (button.unwrap_or("left".into()), 1 + u32::from(double == Some(true)));
    let button = numbered(&["left", "middle", "right"], &name)?;
    acting("Click", format!("{name} button, {times} time(s), at {x}, {y}"), move |desktop| {
        desktop.click(Some([x, y]), button, times)
    })
}

fn scroll<'a>(arguments: Value) -> Result<Prepared<'a>, ToolError> {
    let Scroll { direction, amount, x, y } = parse(arguments)?;
    let (button, notches) =
        (3 + numbered(&["up", "down", "left", "right"], &direction)?, amount.unwrap_or(3).min(MAX_NOTCHES));
    let at = x.zip(y).map(|(x, y)| format!(", at {x}, {y}")).unwrap_or_default();
    acting("Scroll", format!("{direction}, {notches} notches{at}"), move |desktop| {
        desktop.click(x.zip(y).map(Into::into), button, notches)
    })
}

fn type_text(arguments: Value, context: Context<'_>) -> Result<Prepared<'_>, ToolError> {
    let (Text { text }, stop) = (parse(arguments)?, context.stop.clone());
    let chords: Vec<_> =
        text.replace("\r\n", "\n").chars().map(|character| vec![keys::of_character(character)]).collect();
    if chords.len() > MAX_TYPED_CHARACTERS {
        return Err(ToolError(format!("Type at most {MAX_TYPED_CHARACTERS} characters a call.")));
    }
    acting("Type", text, move |desktop| desktop.press(&chords, &stop))
}

fn press_key(arguments: Value, context: Context<'_>) -> Result<Prepared<'_>, ToolError> {
    let (Key { key }, stop) = (parse(arguments)?, context.stop.clone());
    let chord = keys::of_chord(&key)?;
    acting("Press", key, move |desktop| desktop.press(&[chord], &stop))
}

/// Counted from 1.
fn numbered(names: &[&str], name: &str) -> Result<u8, ToolError> {
    let found = names.iter().zip(1..).find(|(each, _)| each.eq_ignore_ascii_case(name));
    found.map(|(_, number)| number).ok_or_else(|| ToolError(format!("{name:?} is none of {}.", names.join(", "))))
}

fn acting<'a>(
    verb: &str,
    detail: String,
    act: impl FnOnce(&Desktop) -> desktop::Result<()> + Send + 'static,
) -> Result<Prepared<'a>, ToolError> {
    let proposal = Proposal::Act { title: format!("{verb} on your desktop"), detail, language: "" };
    on_desktop(proposal, |desktop| {
        act(desktop).map(|()| ToolResult::new(ToolStatus::Done, "done", "Done. A screenshot shows the effect."))
    })
}

fn on_desktop<'a>(
    proposal: Proposal,
    work: impl FnOnce(&Desktop) -> desktop::Result<ToolResult> + Send + 'static,
) -> Result<Prepared<'a>, ToolError> {
    Desktop::check()?;
    let working = || {
        Desktop::connect()
            .and_then(|desktop| work(&desktop))
            .map_err(|cause| ToolError(format!("The desktop failed: {cause}.")))
    };
    Ok(Prepared::new(proposal, files::blocking(working)))
}
