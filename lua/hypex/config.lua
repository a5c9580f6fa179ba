--- The options that the editor needs itself. The host reads and checks all others.
local M = {}

---@class hypex.Config
---@field host_path? string
---@field layout hypex.LayoutKind
---@field width number
---@field session_picker "builtin"|"telescope"|"select"
---@field keys table<string, table<string, string|string[]|false>|false>|false

---@type hypex.Config
local DEFAULTS = { layout = "split", width = 0.4, session_picker = "builtin", keys = {} }

---@type table<string, { expected: string, accepts: fun(value: any): boolean }>
local RULES = {
  host_path = {
    expected = "a path",
    accepts = function(value)
      return type(value) == "string"
    end,
  },
  layout = {
    expected = '"split", "float" or "max"',
    accepts = function(value)
      return value == "split" or value == "float" or value == "max"
    end,
  },
  width = {
    expected = "a share of the screen or a number of columns",
    accepts = function(value)
      return type(value) == "number" and value > 0
    end,
  },
  session_picker = {
    expected = '"builtin", "telescope" or "select"',
    accepts = function(value)
      return value == "builtin" or value == "telescope" or value == "select"
    end,
  },
  keys = {
    expected = "a table or false",
    accepts = function(value)
      return type(value) == "table" or value == false
    end,
  },
}

---@type table?
local merged
---@type hypex.Config?
local checked

---@return string
function M.file()
  local home = vim.env.XDG_CONFIG_HOME
  return vim.fs.joinpath(
    home and vim.startswith(home, "/") and home or vim.fs.normalize("~/.config"),
    "hypex/settings.json"
  )
end

---@return table
local function read_file()
  -- The host reports a file that cannot be read or parsed.
  local _, options = pcall(function()
    return vim.json.decode(table.concat(vim.fn.readfile(M.file()), "\n"), { luanil = { object = true } })
  end)
  return type(options) == "table" and options or {}
end

--- The settings file under `setup()`, unchecked.
---@return table
function M.given()
  merged = merged or vim.tbl_deep_extend("force", read_file(), require("hypex")._options)
  return merged
end

---@return hypex.Config
function M.get()
  if not checked then
    checked = vim.deepcopy(DEFAULTS)
    for name, rule in pairs(RULES) do
      local value = M.given()[name]
      if rule.accepts(value) then
        checked[name] = value
      elseif value ~= nil then
        require("hypex.ui.notify").error(("Option %s has to be %s."):format(name, rule.expected))
      end
    end
  end
  return checked
end

--- What the host lays over the settings file. A value that JSON lacks becomes one that no option accepts.
---@return table
function M.for_host()
  ---@param value any
  ---@return any
  local function plain(value)
    if type(value) == "function" or type(value) == "userdata" or type(value) == "thread" then
      return { [type(value)] = true }
    elseif type(value) ~= "table" then
      return value
    end
    local copy, is_list = {}, vim.islist(value)
    for key, item in pairs(value) do
      copy[is_list and key or tostring(key)] = plain(item)
    end
    return copy
  end
  return plain(require("hypex")._options)
end

function M.forget()
  merged, checked = nil, nil
end

return M
