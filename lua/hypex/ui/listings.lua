--- The host's lists in the picker, and what choosing from each does.
local chat = require("hypex.chat")
local host = require("hypex.host")

local M = {}

---@class hypex.ListedItem : hypex.PickerItem
---@field name string
---@field value? string
---@field path? string

local MODEL_CHOICE = {
  verb = "choose",
  choose = function(item)
    host.request({ request = "choose_model", words = item.value or item.name })
  end,
}

---@type table<string, { verb: string, choose: fun(item: hypex.ListedItem, preview: hypex.Rows) }>
local KINDS = {
  welcome = MODEL_CHOICE,
  providers = MODEL_CHOICE,
  models = MODEL_CHOICE,
  efforts = MODEL_CHOICE,
  prompt = {
    verb = "open",
    choose = function(item, preview)
      if item.path then
        chat.open_file({ path = item.path })
      else
        require("hypex.ui.dialog").open({ title = item.name, rows = preview, choices = {} })
      end
    end,
  },
  skills = {
    verb = "use",
    choose = function(item)
      require("hypex.chat.input").prepend("/" .. item.name .. " ")
      chat.open({ focus = true })
    end,
  },
  profiles = {
    verb = "use",
    choose = function(item)
      host.request({ request = "set_profile", name = item.name })
    end,
  },
  artifacts = {
    verb = "open",
    choose = function(item)
      chat.make_way()
      host.command({ type = "artifact", action = "open", id = item.value })
    end,
  },
  mcp = {
    verb = "restart or trust",
    choose = function(item)
      host.request({ request = "mcp", what = { action = "choose", name = item.name } })
    end,
  },
  pins = {
    verb = "unpin",
    choose = function(item)
      host.request({ request = "unpin", name = item.name })
    end,
  },
}

---@param listing { kind: string, title: string, items: { name: string, path?: string }[], rows: hypex.Rows }
function M.show(listing)
  -- Nobody asked for this one, so it must not take keys that were meant for something else.
  if listing.kind == "welcome" and (vim.bo.filetype ~= "hypex-input" or not require("hypex.chat.input").is_empty()) then
    return
  end
  local fuzzy = require("hypex.ui.fuzzy")
  require("hypex.ui.picker").open({
    title = listing.title,
    verb = KINDS[listing.kind].verb,
    search = fuzzy.search_in(fuzzy.items_of(listing)),
    request_preview = function(item)
      host.gesture({ type = "preview", index = item.id })
    end,
    on_choose = KINDS[listing.kind].choose,
  })
end

---@param question { grant: { name?: string, agent?: string, digest: string }, rows: hypex.Rows }
function M.ask_for_trust(question)
  local function trust()
    host.request({ request = "trust", grant = question.grant })
  end
  local agent = question.grant.agent
  local warning = agent and "It takes programs to run with all your rights, and what it may do unasked, from:\n"
    or "Its commands will run with all your rights, and ${NAME} gives it that variable.\n"
  require("hypex.ui.dialog").open({
    title = agent and ("Let %s load this repository's files?"):format(agent)
      or ("Trust %s?"):format(question.grant.name),
    rows = require("hypex.ui.rows").new():add(warning, "HypexWarning"):extend(question.rows),
    choices = { { key = "y", label = "trust this content", run = trust } },
    is_risky = true,
  })
end

---@param provider string
function M.ask_for_key(provider)
  -- Scheduled, since the host's updates would wait for the answer.
  vim.schedule(function()
    local key = require("hypex.ui.secret").ask(("API key for %s (empty for another provider): "):format(provider))
    if key == "" then
      host.request({ request = "choose_model", words = "providers" })
    elseif key then
      host.request({ request = "set_key", provider = provider, key = key })
    end
  end)
end

return M
