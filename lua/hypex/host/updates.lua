--- Draws what the host sends.
local approval = require("hypex.ui.approval")
local chat = require("hypex.chat")
local draft = require("hypex.sessions.draft")
local input = require("hypex.chat.input")
local layout = require("hypex.chat.layout")
local notify = require("hypex.ui.notify")
local state = require("hypex.state")
local transcript = require("hypex.chat.transcript")

local M = {}

---@type string?
M.last_problem = nil

--- Loads the module only when it is needed.
---@param module string
---@param name string
---@return fun(value: any)
local function later(module, name)
  return function(value)
    require(module)[name](value)
  end
end

---@type table<string, fun(value: any)>
local draw = {
  rows = transcript.splice,
  cursor = transcript.move_cursor,
  page = transcript.show_page,
  card = approval.show,
  returned = input.give_back,
  open_file = chat.open_file,
  info = notify.info,
  draft = draft.arrive,
  found = require("hypex.host").deliver,
  overwrite_question = later("hypex.sessions.transfer", "confirm_overwrite"),
  compose = chat.send,
  restore_question = later("hypex.ui.restore", "ask"),
  rewind_offer = later("hypex.ui.restore", "offer_undo"),
  timeline = later("hypex.ui.restore", "show_timeline"),
  review_started = later("hypex.review", "start"),
  review_changed = later("hypex.review", "update"),
  revert_question = later("hypex.review", "confirm_revert"),
  review_ended = later("hypex.review", "stop"),
  artifact = later("hypex.artifacts.panel", "show"),
  artifact_gone = later("hypex.artifacts.panel", "forget"),
  artifact_unsaved = later("hypex.artifacts.source", "mark_unsaved"),
  share_question = later("hypex.ui.account", "confirm_share"),
  shared = later("hypex.ui.account", "show_share"),
  sign_in_needed = later("hypex.ui.account", "sign_in"),
  browse = later("hypex.ui.browser", "open"),
  listing = later("hypex.ui.listings", "show"),
  trust_question = later("hypex.ui.listings", "ask_for_trust"),
  key_needed = later("hypex.ui.listings", "ask_for_key"),
  suggestions = later("hypex.chat.popup", "show"),
  faults = later("hypex.editor.language", "show_faults"),
  auto_warning = later("hypex.ui.auto_warning", "show"),
}

function draw.reset(session)
  transcript.clear()
  if session.messages then
    input.set_history(session.messages)
  end
end

function draw.status(status)
  state.in_transit = vim.list_slice(state.in_transit, status.received - state.status.received + 1)
  state.status = status
  chat.refresh()
end

function draw.account(name)
  state.account = name
  chat.refresh()
end

function draw.event(event)
  vim.api.nvim_exec_autocmds("User", { pattern = event.name, data = event.data, modeline = false })
end

function draw.problem(text)
  M.last_problem = text
  if not layout.is_visible() then
    notify.error(text)
  end
end

function draw.yank(code)
  vim.fn.setreg(code.register, code.lines, "l")
  if code.register ~= '"' then
    vim.fn.setreg('"', code.lines, "l")
  end
  notify.info(("Yanked %d line%s of code."):format(#code.lines, #code.lines == 1 and "" or "s"))
end

function draw.comparison(comparison)
  if comparison.card then
    approval.compare(comparison)
  else
    require("hypex.ui.comparison").open(comparison, nil, require("hypex.ui.window").remember_focus())
  end
end

function draw.settings(settings)
  require("hypex.ui.settings").show(settings.report, settings.grant_labels)
end

function draw.preview(preview)
  require("hypex.ui.picker").show_preview(preview.id, preview.rows)
end

function draw.restored(summary)
  if not layout.is_visible() then
    notify.info(summary)
  end
end

--- One update that fails, perhaps in the user's autocommand, must not hold back the rest.
---@param batch { kind: string, value: any }[]
function M.apply(batch)
  for _, update in ipairs(batch) do
    notify.on_failure(update.kind, draw[update.kind], update.value)
  end
end

--- Stands in for the updates that a dead host cannot send.
---@param message string
function M.host_gone(message)
  local was_busy = state.is_busy()
  local unsent = vim.list_extend(state.status.queued, state.in_transit)
  local idle = vim.tbl_extend("force", state.status, { busy = false, queued = {}, received = 0 })
  idle.activity, idle.background, state.in_transit = nil, { running = 0, waiting = 0, unread = 0 }, {}
  draft.host_gone(idle.session.id ~= nil)
  if package.loaded["hypex.ui.picker"] then
    require("hypex.ui.picker").close()
  end
  local ending = { session = idle.session.id, outcome = "error", message = message }
  transcript.append_error(message)
  M.apply({
    { kind = "problem", value = message },
    { kind = "card" },
    { kind = "review_ended" },
    { kind = "returned", value = unsent },
    { kind = "status", value = idle },
    was_busy and { kind = "event", value = { name = "HypexTurnEnd", data = ending } } or nil,
  })
end

return M
