--- The public interface. It loads nothing else until it is used.
local M = {}

--- What `setup()` was given.
---@type table
M._options = {}

---@param options? table see |hypex-options|
function M.setup(options)
  vim.validate("options", options, "table", true)
  M._options = options or {}
  if M._options.keys ~= nil or package.loaded["hypex.config"] then
    require("hypex.actions").reconfigure()
  end
end

function M.open()
  require("hypex.chat").open({ focus = true })
end

function M.close()
  require("hypex.chat").close()
end

function M.toggle()
  require("hypex.actions").toggle()
end

---@param text string
function M.send(text)
  vim.validate("text", text, "string")
  require("hypex.chat").send(text)
end

---@param choice "allow"|"deny"|"always"
function M.answer(choice)
  vim.validate("choice", choice, function()
    return choice == "allow" or choice == "deny" or choice == "always"
  end, '"allow", "deny" or "always"')
  require("hypex.actions")[choice]()
end

---@return hypex.PublicStatus
function M.status()
  return require("hypex.state").public()
end

---@return string
function M.statusline()
  local state = require("hypex.state")
  local activity, background = state.activity(), state.background()
  return state.mode_name() .. (activity and " · " .. activity or "") .. (background and " · " .. background or "")
end

return M
