--- Clicks on floats that must not take the focus, and on the buttons in their lower border.
local M = {}

local CLICKS = { "<LeftMouse>", "<2-LeftMouse>", "<3-LeftMouse>", "<4-LeftMouse>" }

---@class hypex.Button
---@field text string
---@field run fun()

--- Gives what to do for the mouse at that place, or nothing to leave it to Neovim.
---@alias hypex.MouseHandler fun(place: vim.fn.getmousepos.ret): fun()?

---@param buffer integer the one that has the focus meanwhile
---@param handler hypex.MouseHandler
---@param keys? string[] the clicks by default
function M.map(buffer, handler, keys)
  for _, key in ipairs(keys or CLICKS) do
    vim.keymap.set({ "n", "i" }, key, function()
      local run = handler(vim.fn.getmousepos())
      -- An expression map may not change windows itself.
      return run and require("hypex.keys").running(run) or key
    end, { buffer = buffer, expr = true })
  end
end

---@param buttons hypex.Button[]
---@return string[][]
function M.footer(buttons)
  local chunks = {}
  for index, button in ipairs(buttons) do
    table.insert(chunks, index > 1 and { "─", "FloatBorder" } or nil)
    table.insert(chunks, { " " .. button.text .. " ", "HypexPill" })
  end
  return chunks
end

--- Whether it is on a row of that bordered window, and not on its border.
---@param place vim.fn.getmousepos.ret
---@param window integer
---@return boolean
function M.is_inside(place, window)
  return place.winid == window and place.winrow > 1 and place.winrow < vim.api.nvim_win_get_height(window) + 2
end

---@param place vim.fn.getmousepos.ret
---@param window integer whose footer was made of `buttons`
---@param buttons hypex.Button[]
---@return fun()?
function M.button_at(place, window, buttons)
  local is_on_footer = place.winid == window and place.winrow == vim.api.nvim_win_get_height(window) + 2
  local first = 2
  for _, button in ipairs(is_on_footer and buttons or {}) do
    local last = first + vim.fn.strdisplaywidth(button.text) + 1
    if place.wincol >= first and place.wincol <= last then
      return button.run
    end
    first = last + 2
  end
end

return M
