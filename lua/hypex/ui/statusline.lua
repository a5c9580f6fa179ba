--- Pieces of a 'winbar' or 'statusline' in which any text stays text.
local M = {}

--- By click id.
---@type string[]
local clickable = {}

---@param text string
---@param width number
---@return string
function M.fit(text, width)
  if vim.fn.strdisplaywidth(text) <= width then
    return text
  end
  text = vim.fn.strcharpart(text, 0, math.max(width - 1, 0))
  while text ~= "" and vim.fn.strdisplaywidth(text) >= width do
    text = vim.fn.strcharpart(text, 0, vim.fn.strchars(text) - 1)
  end
  return text .. "…"
end

---@param text string
---@param highlight string
---@return string
function M.text(text, highlight)
  return ("%%#%s#%s%%*"):format(highlight, (text:gsub("%c", " "):gsub("%%", "%%%%")))
end

---@param text string
---@param highlight string
---@param action string a name in hypex.actions
---@return string
function M.button(text, highlight, action)
  local id = vim.fn.index(clickable, action) + 1
  if id == 0 then
    table.insert(clickable, action)
    id = #clickable
  end
  return ("%%%d@v:lua.require'hypex.ui.statusline'.click@%s%%X"):format(id, M.text(text, highlight))
end

---@param id integer
---@param _ integer
---@param mouse_button string
function M.click(id, _, mouse_button)
  if mouse_button == "l" then
    require("hypex.actions")[clickable[id]]()
  end
end

return M
