--- Signing in to a hub, and the questions around a share.
local Rows = require("hypex.ui.rows")
local browser = require("hypex.ui.browser")
local host = require("hypex.host")

local M = {}

local NO_HUB = "A link needs a hub, which you or your team run with hypex-hub.\n:HypexAccount signs in to one.\n\n"
  .. "Without it, you can pass on one HTML file that needs nothing else."

---@param hub? string
function M.sign_in(hub)
  local function ask_for_token(address)
    if not address or not address:find("%S") then
      return
    end
    local token = require("hypex.ui.secret").ask("Token, from the hub's admin: ")
    if token and token ~= "" then
      host.command({ type = "account", action = "sign_in", hub = address, token = token })
    end
  end
  -- Scheduled, since the host's updates would wait for the answer.
  vim.schedule(function()
    vim.ui.input({ prompt = "Address of your hub (:help hypex-hub): ", default = hub }, ask_for_token)
  end)
end

---@param question { id: string, title: string, version: integer, hub?: string }
function M.confirm_share(question)
  local function choice(key, label, command)
    local function run()
      host.command(
        vim.tbl_extend("error", command, { type = "artifact", id = question.id, version = question.version })
      )
    end
    return { key = key, label = label, run = run }
  end
  local choices = { choice("w", "write the file", { action = "write_self_contained", folder = vim.fn.getcwd() }) }
  local rows = Rows.new():add(("%s, v%d\n"):format(question.title, question.version), "HypexTool")
  if question.hub then
    table.insert(choices, 1, choice("y", "upload", { action = "share", hub = question.hub }))
    rows:add(
      ("This uploads it to %s. Anyone with the link can see it, until it expires or you delete it."):format(
        question.hub
      )
    )
  else
    rows:add(NO_HUB)
  end
  require("hypex.ui.dialog").open({ title = "Share this artifact?", rows = rows, choices = choices, is_risky = true })
end

--- An upload takes its time, so this takes no focus.
---@param url string
function M.show_share(url)
  browser.yank(url)
  require("hypex.ui.notify").info("Shared and yanked: " .. url)
end

return M
