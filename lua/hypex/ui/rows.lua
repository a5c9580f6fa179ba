--- Rows for a canvas, for the little text that does not come from the host.

---@class hypex.RowBuilder : hypex.Rows
local Rows = {}
Rows.__index = Rows

---@return hypex.RowBuilder
function Rows.new()
  return setmetatable({ lines = {}, paints = {} }, Rows)
end

---@param text string
---@param highlight? string
---@return hypex.RowBuilder
function Rows:add(text, highlight)
  for line in vim.gsplit(text, "\n", { plain = true }) do
    table.insert(self.lines, line)
    table.insert(self.paints, highlight and require("hypex.ui.paint").span(0, #line, highlight) or "")
  end
  return self
end

---@param rows hypex.Rows
---@return hypex.RowBuilder
function Rows:extend(rows)
  vim.list_extend(self.lines, rows.lines)
  vim.list_extend(self.paints, rows.paints)
  return self
end

return Rows
