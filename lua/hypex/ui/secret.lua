--- Asks for a key or a token, which is neither shown nor kept in any history.
local M = {}

---@param prompt string
---@return string? answer nil if the user gave up
function M.ask(prompt)
  vim.cmd.redraw()
  local is_answered, answer = pcall(vim.fn.inputsecret, prompt)
  vim.cmd.redraw()
  return is_answered and answer or nil
end

return M
