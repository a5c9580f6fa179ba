--- Pieces of a 'winbar' or 'statusline' in which any text stays text.
local M = {}

--- By click id.
---@type (string|fun())[]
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
---@param action string|fun() a name in hypex.actions, or a function that lasts
---@return string
function M.button(text, highlight, action)
  local id = vim.iter(ipairs(clickable)):find(function(_, known)
    return known == action
  end) or #clickable + 1
  clickable[id] = action
  return ("%%%d@v:lua.require'hypex.ui.statusline'.click@%s%%X"):format(id, M.text(text, highlight))
end

--- As many as fit, from the first on. Their padding goes before any of them does.
---@param buttons hypex.Button[]
---@param room integer
---@return string bar
---@return integer width
function M.pills(buttons, room)
  local padded_width = vim.iter(buttons):fold(-1, function(sum, button)
    return sum + vim.fn.strdisplaywidth(button.text) + 3
  end)
  local padding, pills, width = padded_width <= room and " " or "", {}, -1
  for _, button in ipairs(buttons) do
    local text = padding .. button.text .. padding
    if width + 1 + vim.fn.strdisplaywidth(text) > room then
      break
    end
    width = width + 1 + vim.fn.strdisplaywidth(text)
    table.insert(pills, M.button(text, "HypexPill", button.run))
  end
  return table.concat(pills, " "), width
end

---@param id integer
---@param _ integer
---@param mouse_button string
function M.click(id, _, mouse_button)
  if mouse_button == "l" then
    local action = clickable[id]
    local run = type(action) == "string" and require("hypex.actions")[action] or action --[[@as function]]
    run()
  end
end

return M
