--- Opens a page, or shows its address where no browser of the user's is at hand.
local M = {}

---@param url string
---@return boolean opened
function M.try(url)
  -- Over SSH it would open on the wrong machine, or in the terminal.
  if vim.env.SSH_CONNECTION or vim.env.SSH_TTY then
    return false
  end
  local _, failure = vim.ui.open(url)
  return failure == nil
end

---@param url string
function M.yank(url)
  vim.fn.setreg('"', url)
  if vim.fn.has("clipboard_working") == 1 then
    vim.fn.setreg("+", url)
  end
end

---@param url string
function M.open(url)
  if M.try(url) then
    return
  end
  local rows = require("hypex.ui.rows").new():add(url)
  local port = url:match("^http://127%.0%.0%.1:(%d+)")
  if port and vim.env.SSH_CONNECTION then
    rows:add(("\nForward its port first: ssh -L %s:127.0.0.1:%s"):format(port, port), "HypexMuted")
  end
  local function yank()
    M.yank(url)
  end
  require("hypex.ui.dialog").open({
    title = "Open this in your browser",
    rows = rows,
    choices = { { key = "y", label = "yank", run = yank } },
  })
end

return M
