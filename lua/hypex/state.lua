--- The last word from the host, kept so that nothing has to wait for it.
local M = {}

---@alias hypex.RunMode "approve"|"auto"|"plan"

---@class hypex.Usage
---@field input_tokens integer
---@field output_tokens integer
---@field cached_tokens integer

---@class hypex.Status
---@field busy boolean
---@field run_mode? hypex.RunMode
---@field provider? string
---@field model? string
---@field profile? string
---@field profile_name? string
---@field pins string[]
---@field session { id?: string, title: string }
---@field usage hypex.Usage
---@field spending { dollars: number, has_unknown: boolean }
---@field context_window? integer
---@field effort? string
---@field agent_mode? string
---@field activity? string
---@field queued string[]
---@field received integer
---@field can_continue boolean
---@field can_rewind boolean
---@field background hypex.Background

--- How many other sessions stand so.
---@class hypex.Background
---@field running integer
---@field waiting integer
---@field unread integer

---@class hypex.PublicStatus
---@field busy boolean
---@field run_mode hypex.RunMode
---@field provider? string
---@field model? string
---@field profile string
---@field session { id?: string, title: string }
---@field usage hypex.Usage
---@field background hypex.Background
---@field approval? { tool: string, title: string }

---@type hypex.Status
M.status = {
  busy = false,
  session = { title = "New chat" },
  usage = { input_tokens = 0, output_tokens = 0, cached_tokens = 0 },
  spending = { dollars = 0, has_unknown = false },
  queued = {},
  pins = {},
  received = 0,
  can_continue = false,
  can_rewind = false,
  background = { running = 0, waiting = 0, unread = 0 },
}

---@type hypex.Card?
M.card = nil

--- Sent, but not yet known to have reached the host.
---@type string[]
M.in_transit = {}

--- The user's name on their hub.
---@type string?
M.account = nil

---@type string?
M.build_progress = nil

local MODE_NAMES = { approve = "Approve", auto = "Auto", plan = "Plan" }

---@return boolean
function M.is_busy()
  return M.status.busy or #M.in_transit > 0
end

---@return hypex.RunMode
function M.run_mode()
  local mode = M.status.run_mode or require("hypex.config").given().run_mode
  return MODE_NAMES[mode] and mode or "approve"
end

---@return string
function M.mode_name()
  return MODE_NAMES[M.run_mode()]
end

---@return string?
function M.activity()
  return M.build_progress or (M.card and "Waiting for you") or M.status.activity or (M.is_busy() and "Starting" or nil)
end

--- The most pressing news of the other sessions.
---@return string?
function M.background()
  local counts = M.status.background
  for _, kind in ipairs({ { "waiting", "waiting" }, { "unread", "finished" }, { "running", "running" } }) do
    if counts[kind[1]] > 0 then
      return ("%d %s"):format(counts[kind[1]], kind[2])
    end
  end
end

---@return hypex.PublicStatus
function M.public()
  local status, given = M.status, require("hypex.config").given()
  local provider = status.provider or given.provider
  return {
    busy = M.is_busy(),
    run_mode = M.run_mode(),
    provider = provider,
    model = status.model or (provider and vim.tbl_get(given, "providers", provider, "model")),
    profile = status.profile ~= "" and status.profile or given.profile or "default",
    session = vim.deepcopy(status.session),
    usage = vim.deepcopy(status.usage),
    background = vim.deepcopy(status.background),
    approval = M.card and { tool = M.card.tool, title = M.card.title },
  }
end

return M
