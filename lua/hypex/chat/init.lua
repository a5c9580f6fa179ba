--- The chat as a whole: showing it, and sending from it.
local bars = require("hypex.chat.bars")
local config = require("hypex.config")
local host = require("hypex.host")
local input = require("hypex.chat.input")
local keys = require("hypex.keys")
local layout = require("hypex.chat.layout")
local notify = require("hypex.ui.notify")
local state = require("hypex.state")
local transcript = require("hypex.chat.transcript")
local window = require("hypex.ui.window")

local M = {}

local MAX_MESSAGE_BYTES = 4 * 1024 * 1024

local has_opened = false
---@type string?
local shown_statusline

function M.refresh()
  local chat = layout.current
  if chat and layout.is_visible() then
    local width = vim.api.nvim_win_get_width(chat.transcript)
    window.set(chat.transcript, { winbar = bars.header(width) })
    window.set(chat.input, { winbar = bars.status(width) })
    input.show_hint_if_empty(bars.input_hint())
    transcript.set_welcome(bars.welcome())
  end
  local text = require("hypex").statusline()
  if shown_statusline ~= text then
    shown_statusline = text
    vim.cmd.redrawstatus({ bang = true })
  end
end

function M.map_keys()
  if has_opened then
    keys.map(transcript.buffer(), { "chat", "transcript" })
    input.map_keys()
  end
end

---@param options { focus: boolean, kind?: hypex.LayoutKind }
function M.open(options)
  host.start()
  if vim.fn.getcmdwintype() ~= "" then
    return
  end
  if not has_opened then
    has_opened = true
    require("hypex.chat.guard").install()
    keys.map_global()
  end
  if options.kind or not layout.is_visible() then
    layout.open(options.kind or config.get().layout, options.focus)
    M.map_keys()
  end
  M.refresh()
  if options.focus then
    layout.focus_input()
  end
end

function M.close()
  layout.close()
end

function M.toggle_maximised()
  local usual = config.get().layout == "max" and "split" or config.get().layout
  M.open({ focus = true, kind = layout.is_visible() and layout.current.kind == "max" and usual or "max" })
end

--- Moves the chat off the code, if it floats over it.
function M.make_way()
  local kind = layout.is_visible() and layout.current.kind
  if kind == "max" and config.get().layout == "split" then
    M.open({ focus = false, kind = "split" })
  elseif kind == "max" or kind == "float" then
    layout.close()
  end
end

---@param location { path: string, line?: integer, column?: integer }
function M.open_file(location)
  M.make_way()
  require("hypex.editor.windows").show(vim.fn.bufadd(vim.fn.fnamemodify(location.path, ":.")))
  if location.line then
    local line = math.max(math.min(location.line --[[@as integer]], vim.fn.line("$")), 1)
    vim.api.nvim_win_set_cursor(0, { line, math.max((location.column or 1) - 1, 0) })
    vim.cmd("normal! zvzz")
  end
end

---@param text string
function M.send(text)
  if not text:find("%S") then
    if not state.status.can_continue or state.is_busy() then
      return
    end
    text = "Continue."
  elseif #text > MAX_MESSAGE_BYTES then
    input.give_back({ text })
    return notify.error("The message is over 4 MB. Save it to a file and name that.")
  end
  -- First, so that the request is under way while the editor draws.
  host.send(text)
  input.remember(text)
  if layout.is_visible() then
    M.refresh()
    transcript.scroll_to_bottom(layout.current.transcript)
  else
    M.open({ focus = config.get().layout ~= "split" })
  end
end

return M
