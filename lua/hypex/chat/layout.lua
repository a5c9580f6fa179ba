--- The chat's two windows: where they are, and keeping them a pair.
local config = require("hypex.config")
local input = require("hypex.chat.input")
local transcript = require("hypex.chat.transcript")
local window = require("hypex.ui.window")
local windows = require("hypex.editor.windows")

local M = {}

---@alias hypex.LayoutKind "split"|"float"|"max"

---@class hypex.ChatWindows
---@field kind hypex.LayoutKind
---@field transcript integer
---@field input integer
---@field restore_sizes fun()

local MIN_WIDTH = 40
local MAX_INPUT_ROWS = 10
local TOP_BORDER = { "╭", "─", "╮", "│", "", "", "", "│" }
local BOTTOM_BORDER = { "", "", "", "│", "╯", "─", "╰", "│" }

---@type hypex.ChatWindows?
M.current = nil

---@return boolean
function M.is_visible()
  return M.current ~= nil and window.is_in_this_tab(M.current.transcript) and window.is_in_this_tab(M.current.input)
end

---@return boolean
function M.has_focus()
  local focused = vim.api.nvim_get_current_win()
  return M.current ~= nil and (focused == M.current.transcript or focused == M.current.input)
end

---@return integer? first_column
---@return integer? input_row
function M.position()
  if M.is_visible() then
    local row, column = unpack(vim.api.nvim_win_get_position(M.current.input))
    return column, row
  end
end

---@param kind hypex.LayoutKind
---@param input_height integer
---@return vim.api.keyset.win_config transcript
---@return vim.api.keyset.win_config input
local function floats(kind, input_height)
  local top, height = window.editor_area()
  local width, edge = vim.o.columns, 0
  if kind == "float" then
    local margin = math.floor(height * 0.06)
    width, edge = math.min(math.max(math.floor(width * 0.8), MIN_WIDTH), width - 2, 120), 1
    top, height = top + margin, height - 2 * margin
  end
  local transcript_height = math.max(height - input_height - 2 * edge, 2)
  local function float(row, rows, border)
    local col = math.floor((vim.o.columns - width) / 2) - edge
    return {
      relative = "editor",
      row = row,
      col = col,
      width = width,
      height = rows,
      border = edge > 0 and border or "none",
      zindex = 45,
    }
  end
  return float(top, transcript_height, TOP_BORDER), float(top + edge + transcript_height, input_height, BOTTOM_BORDER)
end

---@return integer
local function split_width()
  local width = config.get().width
  width = width <= 1 and math.max(vim.o.columns * width, MIN_WIDTH) or width
  return math.max(math.floor(math.min(width, vim.o.columns - 12)), 1)
end

--- Grows the input with its text.
function M.fit()
  local chat = M.current
  if not chat or not M.is_visible() then
    return
  end
  local last_row = math.min(vim.fn.line("$", chat.input), MAX_INPUT_ROWS) - 1
  local rows = vim.api.nvim_win_text_height(chat.input, { end_row = last_row }).all
  local height = 1 + math.max(math.min(rows, MAX_INPUT_ROWS, math.floor(vim.o.lines / 3)), 2)
  if chat.kind ~= "split" then
    local upper, lower = floats(chat.kind, height)
    vim.api.nvim_win_set_config(chat.transcript, upper)
    vim.api.nvim_win_set_config(chat.input, lower)
  elseif vim.api.nvim_win_get_height(chat.input) ~= height then
    vim.api.nvim_win_set_height(chat.input, height)
  end
  if rows < height and vim.fn.line("$", chat.input) <= MAX_INPUT_ROWS and vim.fn.line("w0", chat.input) > 1 then
    vim.api.nvim_win_call(chat.input, function()
      vim.fn.winrestview({ topline = 1 })
    end)
  end
end

--- After the screen has changed size.
function M.rescale()
  if M.is_visible() and M.current.kind == "split" then
    vim.api.nvim_win_set_width(M.current.transcript, split_width())
  end
  M.fit()
end

---@param keeps_mode? boolean :startinsert cannot take back a :stopinsert that has yet to act
function M.close(keeps_mode)
  local chat, had_focus = M.current, M.has_focus()
  if not chat then
    return
  end
  M.current = nil
  local function is_foreign(each)
    return each ~= chat.transcript and each ~= chat.input
  end
  if #vim.api.nvim_list_tabpages() == 1 and not vim.iter(window.splits()):any(is_foreign) then
    windows.new_code_window()
  end
  local code_window = had_focus and windows.last_code_window()
  if had_focus and not keeps_mode then
    vim.cmd.stopinsert()
  end
  if code_window then
    vim.api.nvim_set_current_win(code_window)
  end
  window.close(chat.input)
  window.close(chat.transcript)
  if chat.kind == "split" then
    chat.restore_sizes()
  end
end

--- Shows the chat in this tab, without moving the focus.
---@param kind hypex.LayoutKind
---@param will_focus boolean
function M.open(kind, will_focus)
  if M.is_visible() and M.current.kind == kind then
    return
  end
  local leftovers = M.is_alone() and M.current
  if not leftovers then
    M.close(will_focus)
  end
  M.current = nil
  local restore_sizes = window.remember_sizes()
  local upper, lower = floats(kind, 3)
  local options = { winhighlight = "NormalFloat:Normal,FloatBorder:WinSeparator,WinBar:HypexBar,WinBarNC:HypexBar" }
  if kind == "split" then
    upper, options.winfixwidth = { win = -1, split = "right", width = split_width() }, true
    options.statusline = vim.o.laststatus ~= 3 and "%#WinSeparator#%{repeat('─', winwidth(0))}" or nil
  end
  local transcript_window = window.open(transcript.buffer(), upper, options)
  window.set(transcript_window, window.PROSE)
  lower = kind == "split" and { win = transcript_window, split = "below", height = 3 } or lower
  local input_window = window.open(input.buffer(), lower, options)
  window.set(input_window, { winfixheight = true })
  if kind ~= "split" then
    -- Floats have no line between them, so the bar serves as one.
    window.set(input_window, { fillchars = vim.wo[input_window].fillchars .. ",wbr:─" })
  end

  -- After the new windows exist, since an old one is the last.
  for _, old in ipairs(leftovers and { leftovers.input, leftovers.transcript } or {}) do
    window.close(old)
  end
  M.current = { kind = kind, transcript = transcript_window, input = input_window, restore_sizes = restore_sizes }
  M.fit()
  transcript.scroll_to_bottom(transcript_window)
end

function M.focus_input()
  if M.is_visible() then
    vim.api.nvim_set_current_win(M.current.input)
    vim.cmd.startinsert({ bang = true })
  end
end

function M.focus_other()
  if M.is_visible() then
    local is_in_input = vim.api.nvim_get_current_win() == M.current.input
    vim.api.nvim_set_current_win(is_in_input and M.current.transcript or M.current.input)
  end
end

--- After one of the two windows has closed: is nothing but the other one left?
---@return boolean
function M.is_alone()
  local splits, chat = window.splits(), M.current
  return chat ~= nil and #splits == 1 and (splits[1] == chat.transcript or splits[1] == chat.input)
end

return M
