--- A proposed change side by side. In a tab of its own it cannot disturb the user's splits or diffs.
local keys = require("hypex.keys")
local statusline = require("hypex.ui.statusline")
local window = require("hypex.ui.window")

local M = {}

---@class hypex.Comparison
---@field card? integer
---@field name string
---@field sides [string, string] what to call the two texts
---@field before string[]
---@field after string[]

---@type { windows: integer[], restore_focus: fun(), restore_sizes: fun(), scrollopt: string }?
local shown

--- Nothing can be written from these buffers, so no autosave can accept the change.
---@param lines string[]
---@param comparison hypex.Comparison
---@param name string
---@return integer
local function buffer_of(lines, comparison, name)
  local buffer = vim.api.nvim_create_buf(false, true)
  window.name_buffer(buffer, name)
  vim.api.nvim_buf_set_lines(buffer, 0, -1, true, lines)
  vim.bo[buffer].bufhidden, vim.bo[buffer].modifiable = "wipe", false
  vim.bo[buffer].filetype = vim.filetype.match({ filename = comparison.name, buf = buffer }) or ""
  keys.map(buffer, { "card" }, not comparison.card and { leave = M.close } or nil)
  return buffer
end

---@return boolean
function M.is_in_this_tab()
  return shown ~= nil and vim.iter(shown.windows):any(window.is_in_this_tab)
end

---@param comparison hypex.Comparison
---@param buttons? string
---@param restore_focus fun()
function M.open(comparison, buttons, restore_focus)
  M.close()
  shown = {
    windows = {},
    restore_focus = restore_focus,
    restore_sizes = window.remember_sizes(),
    scrollopt = vim.o.scrollopt,
  }
  vim.cmd("noautocmd tab sbuffer " .. buffer_of(comparison.before, comparison, "before"))
  local left = vim.api.nvim_get_current_win()
  local right = vim.api.nvim_open_win(
    buffer_of(comparison.after, comparison, "after"),
    false,
    { split = "right", noautocmd = true }
  )
  shown.windows = { left, right }
  local closing_hint = (" %s · %s closes"):format(comparison.sides[2], keys.label("card", "leave"))
  window.set(
    left,
    { winbar = "%<" .. statusline.text((" %s, %s"):format(comparison.name, comparison.sides[1]), "HypexMuted") }
  )
  window.set(right, { winbar = buttons or statusline.text(closing_hint, "HypexMuted") })
  for _, side in ipairs(shown.windows) do
    vim.api.nvim_win_call(side, vim.cmd.diffthis)
  end
  for _, side in ipairs(shown.windows) do
    -- Neovim does not update folds in Insert mode, which has yet to end.
    vim.fn.win_execute(side, "normal! zX")
  end
  window.enter_in_normal_mode(right)
  vim.cmd("silent! normal! gg]c[c")
end

function M.close()
  local closing, had_focus = shown, M.is_in_this_tab()
  shown = nil
  if not closing then
    return
  end
  if had_focus then
    closing.restore_focus()
  end
  for _, side in ipairs(closing.windows) do
    -- Fails for the last window, if the user has closed every other tab.
    pcall(window.close, side)
  end
  vim.o.scrollopt = closing.scrollopt
  if had_focus then
    closing.restore_sizes()
  end
end

return M
