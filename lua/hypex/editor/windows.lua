--- Finds the window in which the user edits code, or makes one.
local M = {}

---@type integer?
local last_left

---@param window integer?
---@return boolean
local function shows_code(window)
  return window ~= nil
    and vim.api.nvim_win_is_valid(window)
    and vim.api.nvim_win_get_tabpage(window) == vim.api.nvim_get_current_tabpage()
    and vim.api.nvim_win_get_config(window).relative == ""
    and (vim.fn.getwinvar(window, "&buftype") == "" or vim.fn.getwinvar(window, "&filetype") == "hypex-change")
end

vim.api.nvim_create_autocmd("WinLeave", {
  group = vim.api.nvim_create_augroup("hypex.windows", {}),
  callback = function()
    local window = vim.api.nvim_get_current_win()
    last_left = shows_code(window) and window or last_left
  end,
})

--- The code window of this tab that the user was in last.
---@return integer?
function M.last_code_window()
  local candidates = { vim.api.nvim_get_current_win(), last_left }
  return vim.iter(vim.list_extend(candidates, vim.api.nvim_tabpage_list_wins(0))):find(shows_code)
end

--- A new window takes the global values of the window options, which Hypex never sets.
---@return integer
function M.new_code_window()
  local buffer = vim.api.nvim_create_buf(true, false)
  return vim.api.nvim_open_win(buffer, false, { win = -1, split = "left" })
end

---@param buffer integer
function M.show(buffer)
  local window = vim.iter(vim.fn.win_findbuf(buffer)):find(shows_code) or M.last_code_window()
  local is_bound = window and (vim.wo[window].winfixbuf or vim.wo[window].diff)
  if not window or (is_bound and vim.api.nvim_win_get_buf(window) ~= buffer) then
    window = M.new_code_window()
    vim.bo[vim.api.nvim_win_get_buf(window)].bufhidden = "wipe"
  end
  vim.cmd.stopinsert()
  vim.api.nvim_set_current_win(window)
  vim.cmd("normal! m'")
  vim.bo[buffer].buflisted = true
  local shown, failure = pcall(vim.cmd.buffer, { count = buffer, mods = { hide = true } })
  -- The swap file dialog counts as an error, whatever its answer.
  assert(shown or tostring(failure):find("E325"), failure)
end

return M
