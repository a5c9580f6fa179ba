--- A read-only buffer whose highlights are computed elsewhere and painted on the visible rows alone.
require("hypex.ui.highlights")
local Paint = require("hypex.ui.paint")

---@class hypex.Rows
---@field lines string[]
---@field paints hypex.Paint[]

---@class hypex.Canvas
---@field buffer integer
---@field paints hypex.Paint[]
local Canvas = {}
Canvas.__index = Canvas

--- What starts a list item, a fold or a step. Its further rows are indented to there.
local HANGING_MARKS = [=[^\s*\(\d\+[.)]\|[-*+▸▾·✓✗○●■↶!]\) ]=]

---@type table<integer, hypex.Canvas>
local by_buffer = {}

local namespace = vim.api.nvim_create_namespace("hypex.canvas")
local set_extmark = vim.api.nvim_buf_set_extmark
local coloured = { ephemeral = true, strict = false }
local concealed = { ephemeral = true, strict = false, conceal = "" }

vim.api.nvim_set_decoration_provider(namespace, {
  on_win = function(_, _, buffer)
    return by_buffer[buffer] ~= nil
  end,
  on_line = function(_, _, buffer, row)
    local paints = by_buffer[buffer].paints
    if vim.startswith(paints[row + 1] or "", "?") then
      require("hypex.ui.foreign_code").highlight(buffer, paints, row + 1)
    end
    for first, last, group in Paint.spans(paints[row + 1] or "") do
      local mark = group == "" and concealed or coloured
      mark.end_col, mark.hl_group = last, group ~= "" and group or nil
      set_extmark(buffer, namespace, row, first, mark)
    end
  end,
})

--- A click brings Insert mode along, in which every key would be an error here.
local function end_insert_mode()
  if by_buffer[vim.api.nvim_get_current_buf()] then
    vim.cmd.stopinsert()
  end
end

---@param filetype string
---@return hypex.Canvas
function Canvas.new(filetype)
  local buffer = vim.api.nvim_create_buf(false, true)
  vim.bo[buffer].undolevels = -1
  vim.bo[buffer].modifiable = false
  vim.bo[buffer].formatlistpat = HANGING_MARKS
  vim.bo[buffer].filetype = filetype
  by_buffer[buffer] = setmetatable({ buffer = buffer, paints = {} }, Canvas)
  vim.api.nvim_create_autocmd("BufUnload", {
    buffer = buffer,
    callback = function()
      by_buffer[buffer] = nil
    end,
  })
  vim.api.nvim_create_autocmd("WinEnter", { buffer = buffer, callback = vim.schedule_wrap(end_insert_mode) })
  return by_buffer[buffer]
end

--- False once the user has deleted the buffer.
---@return boolean
function Canvas:is_alive()
  return by_buffer[self.buffer] == self
end

--- Replaces the rows from `first` up to `last`, counted from 0.
---@param first integer
---@param last integer
---@param rows hypex.Rows
function Canvas:splice(first, last, rows)
  local paints, count = self.paints, #self.paints
  local growth = #rows.lines - (last - first)
  local from, to, step = last + 1, count, 1
  if growth > 0 then
    from, to, step = to, from, -1
  end
  for index = from, growth == 0 and 0 or to, step do
    paints[index + growth] = paints[index]
  end
  for index = count, count + growth + 1, -1 do
    paints[index] = nil
  end
  for index, paint in ipairs(rows.paints) do
    paints[first + index] = paint
  end

  local options = vim.bo[self.buffer]
  options.modifiable = true
  -- A buffer without rows still has a line.
  vim.api.nvim_buf_set_lines(self.buffer, first, count == 0 and 1 or last, false, rows.lines)
  options.modifiable = false
end

---@param rows hypex.Rows
function Canvas:replace_all(rows)
  self:splice(0, #self.paints, rows)
end

return Canvas
