--- What goes with a message: the active editor, and any selection. The host decides what of it the model may see.
local windows = require("hypex.editor.windows")

local M = {}

local MAX_EDITOR_BYTES = 2400
local MAX_SELECTION_BYTES = 1024 * 1024
--- An excerpt moves in steps, so that it stays the same, and unsent, while the cursor wanders within it.
local STEP_LINES = 40

---@class hypex.Excerpt
---@field path? string
---@field first_line integer
---@field last_line integer
---@field text string

--- Waits for the next message.
---@type hypex.Excerpt?
M.selection = nil

---@param buffer integer
---@param first integer
---@param last integer
---@return integer
local function bytes_in(buffer, first, last)
  return vim.api.nvim_buf_get_offset(buffer, last) - vim.api.nvim_buf_get_offset(buffer, first - 1)
end

---@param buffer integer
---@param first integer
---@param last integer
---@return hypex.Excerpt
local function excerpt(buffer, first, last)
  local name = vim.api.nvim_buf_get_name(buffer)
  return {
    path = name:sub(1, 1) == "/" and name or nil,
    first_line = first,
    last_line = last,
    text = table.concat(vim.api.nvim_buf_get_lines(buffer, first - 1, last, true), "\n"),
  }
end

---@param first integer
---@param last integer
---@return boolean taken
function M.select(first, last)
  if bytes_in(0, first, last) > MAX_SELECTION_BYTES then
    require("hypex.ui.notify").error("The selection is over 1 MB. Select less, or name the file.")
    return false
  end
  M.selection = excerpt(0, first, last)
  return true
end

---@return hypex.Excerpt?
function M.whole_buffer()
  local count = vim.api.nvim_buf_line_count(0)
  return bytes_in(0, 1, count) <= MAX_SELECTION_BYTES and excerpt(0, 1, count) or nil
end

--- The lines that are selected in the last code window, or were last.
---@return hypex.Excerpt?
function M.last_selection()
  local window = windows.last_code_window()
  if not window then
    return nil
  end
  local buffer = vim.api.nvim_win_get_buf(window)
  local ends = { vim.api.nvim_buf_get_mark(buffer, "<")[1], vim.api.nvim_buf_get_mark(buffer, ">")[1] }
  if window == vim.api.nvim_get_current_win() and vim.fn.mode():find("^[vV\22]") then
    ends = { vim.fn.line("v"), vim.fn.line(".") }
  end
  local first, last = math.min(unpack(ends)), math.min(math.max(unpack(ends)), vim.api.nvim_buf_line_count(buffer))
  return first > 0
      and first <= last
      and bytes_in(buffer, first, last) <= MAX_SELECTION_BYTES
      and excerpt(buffer, first, last)
    or nil
end

---@return { cursor_line: integer, line_count: integer, excerpt: hypex.Excerpt }?
function M.active_editor()
  local window = windows.last_code_window()
  local buffer = window and vim.api.nvim_win_get_buf(window)
  if not window or not buffer or vim.api.nvim_buf_get_name(buffer):sub(1, 1) ~= "/" then
    return nil
  end
  local cursor, count = vim.api.nvim_win_get_cursor(window)[1], vim.api.nvim_buf_line_count(buffer)
  local step = cursor - (cursor - 1) % STEP_LINES
  local ranges = {
    { 1, count },
    { step - 2 * STEP_LINES, step + 3 * STEP_LINES - 1 },
    { step, step + STEP_LINES - 1 },
    { cursor - 3, cursor + 3 },
  }
  local first, last = cursor, cursor
  for _, range in ipairs(ranges) do
    local from, to = math.max(range[1], 1), math.min(range[2], count)
    if bytes_in(buffer, from, to) <= MAX_EDITOR_BYTES then
      first, last = from, to
      break
    end
  end
  local shown = excerpt(buffer, first, last)
  -- One byte over the limit tells the host that the line goes on.
  shown.text = shown.text:sub(1, MAX_EDITOR_BYTES + 1)
  return { cursor_line = cursor, line_count = count, excerpt = shown }
end

return M
