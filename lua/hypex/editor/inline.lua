--- :HypexEdit: a turn without the chat. A mark on the selection shows that it runs.
local context = require("hypex.editor.context")
local host = require("hypex.host")
local notify = require("hypex.ui.notify")
local state = require("hypex.state")

local M = {}

local namespace = vim.api.nvim_create_namespace("hypex.inline")

---@param first integer
---@param last integer
---@param instruction string
function M.rewrite(first, last, instruction)
  if state.is_busy() then
    return notify.error("A turn is running. Wait for it, or stop it with :HypexStop.")
  elseif not context.select(first, last) then
    return
  end
  require("hypex.ui.highlights")
  require("hypex.keys").map_global()
  local buffer = vim.api.nvim_get_current_buf()
  local label = { { "  Hypex is rewriting… :HypexStop", "HypexAccent" } }
  vim.api.nvim_buf_set_extmark(
    buffer,
    namespace,
    first - 1,
    0,
    { end_row = last - 1, line_hl_group = "CursorLine", virt_text = label }
  )
  vim.api.nvim_create_autocmd("User", {
    group = vim.api.nvim_create_augroup("hypex.inline", {}),
    pattern = "HypexTurnEnd",
    callback = function(event)
      -- Another session's turn has ended.
      if state.is_busy() and event.data.session ~= state.status.session.id then
        return false
      elseif vim.api.nvim_buf_is_valid(buffer) then
        vim.api.nvim_buf_clear_namespace(buffer, namespace, 0, -1)
      end
      if event.data.message and not require("hypex.chat.layout").is_visible() then
        notify.error(event.data.message)
      end
      return true
    end,
  })
  host.send("/edit " .. instruction)
end

return M
