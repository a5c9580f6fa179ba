--- The `/` and `@` popup above the input. It is a window of Hypex's own, so it needs and disturbs no other plugin.
local Canvas = require("hypex.ui.canvas")
local host = require("hypex.host")
local window = require("hypex.ui.window")

local M = {}

local MAX_ROWS = 8
--- A narrow chat would cut off the ends of paths, which tell them apart.
local MIN_WIDTH = 64

---@class hypex.Suggestions
---@field token string
---@field items { insert: string, is_whole: boolean }[]
---@field rows hypex.Rows

--- The word before the cursor that the host was last asked about.
---@type string?
local token
--- Where the word starts for which the user closed the popup.
---@type string?
local dismissed_at
---@type hypex.Suggestions?
local shown
local selected = 1
---@type integer?
local float
---@type hypex.Canvas?
local canvas

---@return string? token
---@return integer column where it starts, counted from 0
local function token_at_cursor()
  local before = vim.api.nvim_get_current_line():sub(1, vim.fn.col(".") - 1)
  local recent = " " .. before:sub(-200)
  local found = recent:match("[%s(%[](@[^%s@]*)$")
    or (vim.fn.line(".") == 1 and before:match("^/[%w_:\128-\255-]*$"))
    or nil
  return found, #before - #(found or "")
end

local function hide()
  window.close(float)
  shown = nil
end

function M.close()
  if token and host.is_running() then
    host.request({ request = "complete", token = "", is_new = false })
  end
  token = nil
  hide()
end

--- Only notifies the host, so typing never waits for it.
function M.update()
  local found, column = token_at_cursor()
  local place = found and vim.fn.line(".") .. ":" .. column
  dismissed_at = dismissed_at == place and place or nil
  if not found or dismissed_at or vim.fn.mode() ~= "i" then
    M.close()
  elseif found ~= token then
    host.request({ request = "complete", token = found, is_new = token == nil })
    token = found
  end
end

---@param position integer
local function select_item(position)
  local paints = assert(canvas).paints
  -- The selected row goes without colours of its own, which PmenuSel would often reverse into patches.
  paints[selected] = assert(shown).rows.paints[selected]
  selected, paints[position] = position, ""
  vim.api.nvim_win_set_cursor(float --[[@as integer]], { position, 0 })
end

---@param suggestions hypex.Suggestions
function M.show(suggestions)
  local column, input_row = require("hypex.chat.layout").position()
  if suggestions.token ~= token or not column then
    return
  elseif #suggestions.items == 0 then
    return hide()
  end
  -- More results for the same word must not move the selection to another item.
  local chosen = shown and shown.token == token and selected > 1 and shown.items[selected].insert
  shown, selected = suggestions, 1
  for position, item in ipairs(suggestions.items) do
    selected = item.insert == chosen and position or selected
  end
  canvas = canvas and canvas:is_alive() and canvas or Canvas.new("hypex-popup")
  canvas:replace_all(suggestions.rows)
  local height = math.max(math.min(#suggestions.items, MAX_ROWS, input_row or 0), 1)
  local width = math.max(vim.fn.winwidth(0), math.min(MIN_WIDTH, vim.o.columns))
  column = math.min(column, vim.o.columns - width)
  local placement =
    { relative = "editor", anchor = "SW", row = input_row, col = column, width = width, height = height }
  placement.focusable, placement.mouse, placement.border, placement.zindex = false, true, "none", 62
  local look = { wrap = false, cursorline = true, winhighlight = "NormalFloat:Pmenu,CursorLine:PmenuSel" }
  float = window.place(float, canvas.buffer, placement, look)
  select_item(selected)
end

--- The popup is up, and for the word that the cursor is in.
---@return hypex.Suggestions?
local function current()
  local found = token_at_cursor()
  return shown and found and window.is_open(float) and found:sub(1, 1) == shown.token:sub(1, 1) and shown or nil
end

---@param step integer
---@return fun(): false?
local function mover(step)
  return function()
    local suggestions = current()
    if not suggestions then
      return false
    end
    select_item((selected + step - 1) % #suggestions.items + 1)
  end
end

M.next, M.previous = mover(1), mover(-1)

---@return false?
function M.insert()
  local suggestions, found, column = current(), token_at_cursor()
  if not suggestions or not found then
    return false
  end
  local text, row = suggestions.items[selected].insert, vim.fn.line(".") - 1
  -- A folder leads on to what is in it.
  text = (text:find("/$") and text ~= found) and text or text .. " "
  vim.api.nvim_buf_set_text(0, row, column, row, column + #found, { text })
  vim.api.nvim_win_set_cursor(0, { row + 1, column + #text })
  hide()
  M.update()
end

---@type hypex.MouseHandler
function M.click(place)
  if current() and place.winid == float then
    selected = place.line
    return M.insert
  end
end

--- Leaves Enter to send a word that is typed out, or one that has run ahead of the popup.
---@return false?
function M.accept()
  local suggestions, found = current(), token_at_cursor()
  local item = suggestions and suggestions.items[selected]
  if not suggestions or not item or suggestions.token ~= found or (item.insert == found and item.is_whole) then
    return false
  end
  M.insert()
end

---@return false?
function M.dismiss()
  if not current() then
    return false
  end
  dismissed_at = vim.fn.line(".") .. ":" .. select(2, token_at_cursor())
  M.close()
end

return M
