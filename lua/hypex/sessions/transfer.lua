--- :HypexExport and :HypexImport.
local fuzzy = require("hypex.ui.fuzzy")
local host = require("hypex.host")
local sessions = require("hypex.sessions")

local M = {}

---@param path string
---@return string
local function absolute(path)
  return vim.fn.fnamemodify(path, ":p")
end

---@param path string a file or a folder; empty for Neovim's directory
---@param overwrites boolean
function M.export(path, overwrites)
  path = absolute(path == "" and "." or path)
  host.command({ type = "session", action = "export", path = path, overwrites = overwrites })
end

---@param path string
function M.confirm_overwrite(path)
  local function overwrite()
    M.export(path, true)
  end
  require("hypex.ui.dialog").open({
    title = "Overwrite this file?",
    rows = require("hypex.ui.rows").new():add(path),
    choices = { { key = "y", label = "overwrite", run = overwrite } },
    is_risky = true,
  })
end

---@param path string
function M.import(path)
  sessions.switch({ to = "import", path = absolute(path) })
end

function M.choose_transcript()
  host.look_up({ lookup = "transcripts" }, function(found)
    if #found.items == 0 then
      return require("hypex.ui.notify").error(
        "Claude Code has no transcript of this project. Give :HypexImport a path."
      )
    end
    local picker = require("hypex.ui.picker")
    picker.open({
      title = "Claude Code transcripts",
      verb = "import",
      search = fuzzy.search_in(fuzzy.items_of(found)),
      request_preview = function(item)
        host.look_up({ lookup = "transcript_preview", id = item.id }, function(preview)
          picker.show_preview(item.id, preview.rows, preview.focus)
        end)
      end,
      on_choose = function(item)
        M.import(item.id)
      end,
    })
  end)
end

return M
