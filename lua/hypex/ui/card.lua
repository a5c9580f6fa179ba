--- The floating window of an approval card.
local Canvas = require("hypex.ui.canvas")
local Rows = require("hypex.ui.rows")
local keys = require("hypex.keys")
local layout = require("hypex.chat.layout")
local statusline = require("hypex.ui.statusline")
local window = require("hypex.ui.window")

local M = {}

local MAX_WIDTH = 100
local MIN_WIDTH_BESIDE_CHAT = 56

---@class hypex.Card
---@field id integer
---@field tool string
---@field title string
---@field rows hypex.Rows
---@field offers string[] what "always" can mean, narrowest first
---@field high_risk boolean
---@field has_diff boolean
---@field path? string the real path of the file that it changes

---@type integer?
M.window = nil
---@type hypex.Canvas?
local canvas
--- Tells whether the canvas has to be filled again, which would lose the scroll position.
---@type string?
local drawn

---@param card hypex.Card
---@param with_diff boolean
---@param room integer
---@return string
function M.buttons(card, with_diff, room)
  local labels = { { "allow", "allow" }, { "deny", "deny" }, { "deny_with_reason", "reason" } }
  table.insert(labels, #card.offers > 0 and { "always", "always" } or nil)
  table.insert(labels, with_diff and card.has_diff and { "compare", "diff" } or nil)
  return (statusline.pills(keys.buttons("card", labels, require("hypex.actions")), room))
end

---@return boolean
function M.has_focus()
  return vim.api.nvim_get_current_win() == M.window
end

--- Beside the chat where there is room, else across the screen above its input.
---@return { col: integer, width: integer, top: integer, bottom: integer, covers_chat: boolean }
local function area()
  local top, height = window.editor_area()
  local chat_column, input_row = layout.position()
  local is_beside = chat_column and chat_column >= MIN_WIDTH_BESIDE_CHAT
  local right = is_beside and chat_column - 1 or vim.o.columns
  local width = math.max(math.min(MAX_WIDTH, right - 2), 1)
  local bottom = not is_beside and input_row or top + height
  return { col = right - width - 2, width = width, top = top, bottom = bottom, covers_chat = bottom == input_row }
end

--- The row, counted from 1, that the card had better not hide: the line being worked on, or the end of the reply.
---@param covers_chat boolean
---@return integer
local function watched_row(covers_chat)
  if not M.has_focus() and not layout.has_focus() then
    return vim.fn.win_screenpos(0)[1] + vim.fn.winline() - 1
  elseif not covers_chat then
    return 0
  end
  return vim.api.nvim_win_call(layout.current.transcript, function()
    return vim.fn.win_screenpos(0)[1] + vim.fn.winline()
  end)
end

function M.update_footer()
  if not window.is_open(M.window) then
    return
  end
  local hints = {}
  if not M.has_focus() then
    local key = layout.has_focus() and keys.label("chat", "switch")
    if key and vim.fn.mode() == "i" then
      key = require("hypex.chat.input").is_empty() and keys.label("input", "card") or "Esc, " .. key
    end
    key = key or keys.label("global", "card")
    table.insert(hints, key and key .. " to answer" or "click to answer")
  end
  local below = vim.fn.line("$", M.window) - vim.fn.line("w$", M.window)
  if below > 0 then
    table.insert(hints, ("↓ %d more line%s"):format(below, below == 1 and "" or "s"))
  end
  local footer = #hints > 0 and { { " " .. table.concat(hints, " · ") .. " ", "HypexWarning" } } or ""
  vim.api.nvim_win_set_config(M.window, { footer = footer })
end

---@param card hypex.Card
---@param width integer
---@return hypex.Rows
local function rows_of(card, width)
  local rows = Rows.new()
  if vim.fn.strdisplaywidth(card.title) + 2 > width then
    rows:add(card.title, "Title")
  end
  if card.path and require("hypex.editor.buffers").has_unsaved(card.path) then
    rows:add("This also saves your unsaved changes in that file.", "HypexWarning")
  end
  return rows:extend(card.rows)
end

--- Opens, moves or refills the window, as needed.
---@param card hypex.Card
function M.draw(card)
  if not canvas or not canvas:is_alive() then
    canvas, drawn = Canvas.new("hypex-card"), nil
  end
  local room = area()
  local rows = rows_of(card, room.width)
  if drawn ~= card.id .. " " .. #rows.lines then
    drawn = card.id .. " " .. #rows.lines
    canvas:replace_all(rows)
    -- The key that leads here may well be pressed twice.
    for _, key in ipairs(keys.of("chat", "switch")) do
      vim.keymap.set("n", key, "<Nop>", { buffer = canvas.buffer })
    end
    keys.map(canvas.buffer, { "card" })
  end
  local title = " " .. statusline.fit(card.title, room.width - 2) .. " "
  ---@type vim.api.keyset.win_config
  local placement = { relative = "editor", row = room.top, col = room.col, width = room.width, height = 2 }
  placement.border, placement.title, placement.zindex = "rounded", title, 60
  if not window.is_in_this_tab(M.window) then
    M.close()
    M.window = window.open(canvas.buffer, placement, { winfixbuf = true, smoothscroll = true, linebreak = false })
    vim.api.nvim_win_set_cursor(M.window, { 1, 0 })
  end
  local float = assert(M.window)
  vim.api.nvim_win_set_width(float, room.width)
  window.set(
    float,
    { winbar = M.buttons(card, true, room.width), winhighlight = "WinBar:NormalFloat,WinBarNC:NormalFloat" }
  )

  local last_row = math.min(#rows.lines, vim.o.lines) - 1
  local wanted = vim.api.nvim_win_text_height(float, { end_row = last_row }).all + 1
  placement.height = math.max(math.min(wanted, room.bottom - room.top - 2), 2)
  placement.row = room.bottom - placement.height - 2
  local watched = watched_row(room.covers_chat)
  if watched > placement.row and watched > room.top + placement.height + 2 then
    placement.row = room.top
  end
  vim.api.nvim_win_set_config(float, placement)
  M.update_footer()
end

function M.close()
  local float = M.window
  M.window = nil
  window.close(float)
end

return M
