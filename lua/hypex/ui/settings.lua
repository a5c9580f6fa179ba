--- The page of effective settings and grants.
local Rows = require("hypex.ui.rows")
local config = require("hypex.config")
local host = require("hypex.host")

local M = {}

---@class hypex.SettingsReport
---@field file string
---@field workspace string
---@field effective? table
---@field grants table[]
---@field problem? string

---@param rows hypex.RowBuilder
---@param options table
local function add_options(rows, options)
  for name, value in vim.spairs(options) do
    local text = vim.inspect(value, { newline = " ", indent = "" }):gsub("vim%.empty_dict%(%)", "{}")
    rows:add(("  %s = %s"):format(name, text))
  end
end

---@param path string
local function edit(path)
  vim.fn.mkdir(vim.fs.dirname(path), "p")
  if not vim.uv.fs_stat(path) then
    vim.fn.writefile({ "{", "}" }, path)
  end
  require("hypex.chat").open_file({ path = path })
end

---@param report hypex.SettingsReport
---@param grant_labels string[]
function M.show(report, grant_labels)
  local rows = Rows.new()
  if report.problem then
    rows:add(report.problem, "HypexError")
  end
  rows:add("Always allowed in " .. vim.fn.fnamemodify(report.workspace, ":~"), "HypexAccent")
  local grant_at_line = {}
  for index, label in ipairs(grant_labels) do
    grant_at_line[#rows:add("  " .. vim.fn.strtrans((label:gsub("\n", " ↵ ")))).lines] = report.grants[index]
  end
  if #grant_labels == 0 then
    rows:add("  nothing yet", "HypexMuted")
  end

  local options = vim.tbl_extend("force", report.effective or {}, config.get())
  local providers, active = options.providers or {}, require("hypex").status().provider
  options.providers, options.provider = nil, active
  add_options(rows:add("\nOptions", "HypexAccent"), options)
  if providers[active] then
    local fields = vim.iter(providers[active]):fold({}, function(set, name, value)
      if type(value) ~= "table" or next(value) then
        set[name] = value
      end
      return set
    end)
    add_options(rows:add("\nProvider " .. active, "HypexAccent"), fields)
  end
  local names = vim.fn.sort(vim.tbl_keys(providers))
  rows:add("\nAll providers", "HypexAccent"):add("  " .. table.concat(names, ", "))
  rows:add("\nSettings file, under setup()", "HypexAccent"):add("  " .. vim.fn.fnamemodify(report.file, ":~"))

  local function revoke(line)
    local grant = grant_at_line[line]
    host.command(grant and { type = "revoke", grant = grant } or { type = "describe_settings" })
  end
  require("hypex.ui.dialog").open({
    title = "Hypex settings",
    rows = rows,
    choices = {
      {
        key = "e",
        label = "edit the file",
        run = function()
          edit(report.file)
        end,
      },
      #grant_labels > 0 and { key = "x", label = "revoke the grant on this line", run = revoke } or nil,
    },
  })
end

return M
