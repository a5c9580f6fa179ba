--- Everything that a key, a click, a command or a <Plug> map can do.
--- An action that returns false leaves its key to Neovim.
local approval = require("hypex.ui.approval")
local chat = require("hypex.chat")
local config = require("hypex.config")
local host = require("hypex.host")
local input = require("hypex.chat.input")
local keys = require("hypex.keys")
local layout = require("hypex.chat.layout")
local popup = require("hypex.chat.popup")
local state = require("hypex.state")

local M = {}

local NEXT_MODE = { approve = "auto", auto = "plan", plan = "approve" }

M.allow = approval.allow
M.deny = approval.deny
M.deny_with_reason = approval.deny_with_reason
M.always = approval.always
M.leave = approval.leave
M.close = chat.close
M.write = layout.focus_input
M.maximise = chat.toggle_maximised
M.older = input.recall_older
M.newer = input.recall_newer
M.help = keys.show_help
M.next_suggestion = popup.next
M.previous_suggestion = popup.previous
M.insert = popup.insert
M.accept = popup.accept
M.dismiss = popup.dismiss

function M.toggle()
  if layout.is_visible() then
    chat.close()
  else
    chat.open({ focus = true })
  end
end

function M.stop()
  if state.is_busy() then
    host.command({ type = "stop" })
  end
end

---@return false?
function M.interrupt()
  if not state.is_busy() then
    return false
  end
  M.stop()
end

function M.new_session()
  require("hypex.sessions").switch({ to = "new" })
end

function M.sessions()
  require("hypex.sessions.picker").open(false)
end

function M.export()
  require("hypex.sessions.transfer").export("", false)
end

function M.import()
  require("hypex.sessions.transfer").choose_transcript()
end

function M.waiting()
  require("hypex.sessions").switch({ to = "waiting" })
end

---@param mode hypex.RunMode
function M.set_mode(mode)
  host.command({ type = "set_mode", mode = mode })
  -- Known at once, so that a second toggle builds on it. Auto may still need its warning.
  if mode ~= "auto" then
    state.status.run_mode = mode
    chat.refresh()
  end
  if not layout.is_visible() then
    require("hypex.ui.notify").info("Run mode: " .. mode)
  end
end

function M.cycle_mode()
  M.set_mode(NEXT_MODE[state.run_mode()])
end

function M.plan()
  M.set_mode(state.run_mode() == "plan" and "approve" or "plan")
end

function M.auto()
  M.set_mode(state.run_mode() == "auto" and "approve" or "auto")
end

function M.undo()
  host.errand({ errand = "restore", target = { kind = "undo" } })
end

function M.redo()
  host.errand({ errand = "restore", target = { kind = "redo" } })
end

function M.rewind()
  chat.open({ focus = true })
  host.errand({ errand = "rewind" })
end

function M.timeline()
  host.errand({ errand = "timeline" })
end

---@param whole_session? boolean
function M.review(whole_session)
  host.errand({ errand = "start_review", whole_session = whole_session == true })
end

function M.prompt()
  local context = require("hypex.editor.context")
  local draft = { text = input.text(), active_editor = context.active_editor(), selection = context.selection }
  host.request({ request = "inspect_prompt", draft = draft })
end

---@param words? string
function M.model(words)
  host.request({ request = "choose_model", words = words or "" })
end

function M.profile()
  host.request({ request = "list_profiles" })
end

function M.skills()
  host.request({ request = "list_skills" })
end

function M.pins()
  host.request({ request = "list_pins" })
end

function M.pin()
  local active = require("hypex.editor.context").active_editor()
  if active then
    host.request({ request = "pin", text = active.excerpt.path, directory = "/" })
  else
    require("hypex.ui.notify").error("Open a file to pin it, or give :HypexPin a path or a note.")
  end
end

function M.artifacts()
  host.command({ type = "artifact", action = "list" })
end

function M.mcp()
  host.request({ request = "mcp", what = { action = "list" } })
end

function M.account()
  host.command({ type = "account", action = "visit" })
end

function M.settings()
  host.command({ type = "describe_settings" })
end

function M.reconfigure()
  config.forget()
  keys.map_global()
  chat.map_keys()
  if host.is_running() then
    host.command({ type = "configure", options = config.for_host() })
  end
end

function M.log()
  chat.open_file({ path = require("hypex.host.log").path(), line = math.huge })
end

function M.build()
  require("hypex.host.rebuild").start()
end

---@return false?
function M.submit()
  if vim.fn.pumvisible() == 1 and vim.fn.complete_info({ "selected" }).selected >= 0 then
    return false
  end
  popup.close()
  chat.send(input.take())
end

function M.newline()
  vim.api.nvim_feedkeys(vim.keycode("<CR>"), "in", false)
end

---@return false?
function M.card()
  -- In a draft, Tab belongs to the text.
  if vim.fn.mode() == "i" and not input.is_empty() then
    return false
  elseif state.card then
    approval.focus()
  elseif state.status.background.waiting > 0 then
    M.waiting()
  else
    return false
  end
end

function M.switch()
  if state.card then
    approval.focus()
  else
    layout.focus_other()
  end
end

function M.compare()
  host.gesture({ type = "compare" })
end

---@param gesture string
---@return fun()
local function at_cursor(gesture)
  return function()
    local row, column = unpack(vim.api.nvim_win_get_cursor(0))
    host.gesture({ type = gesture, row = row - 1, column = column, register = vim.v.register })
  end
end

M.activate = at_cursor("activate")
M.fold = at_cursor("fold")
M.jump = at_cursor("jump")
M.yank_code = at_cursor("yank_code")

return M
