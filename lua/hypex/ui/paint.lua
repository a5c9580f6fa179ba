--- A row's highlights. They are a string, which takes a fraction of a table's memory in a long chat.
local M = {}

--- "start end group;" for each span, where the empty group conceals. Or "?language", for code that Neovim has yet to
--- highlight.
---@alias hypex.Paint string

--- Joined to another paint, it lies on top.
---@param first integer
---@param last integer
---@param group string
---@return hypex.Paint
function M.span(first, last, group)
  return ("%d %d %s;"):format(first, last, group)
end

---@param paint hypex.Paint
---@return fun(): integer?, integer, string
function M.spans(paint)
  local find_next = paint:gmatch("(%d+) (%d+) ([^;]*);")
  return function()
    local first, last, group = find_next()
    return first and tonumber(first, 10), last and tonumber(last, 10), group
  end
end

return M
