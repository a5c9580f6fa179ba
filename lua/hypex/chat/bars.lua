--- The header above the transcript, the bar above the input, and what the two show while they are empty.
local state = require("hypex.state")
local statusline = require("hypex.ui.statusline")

local M = {}

local BUTTONS = { { "↶", "rewind" }, { "+", "new_session" }, { "⚙", "settings" }, { "⛶", "maximise" } }
--- Below this, the header leaves out its padding.
local NARROW_WIDTH = 70
local READABLE_PILL_WIDTH = 8
local ACTIVITY_WIDTH = 20
local WAITING_PILL, OTHERS_PILL = { "HypexWarning", "waiting" }, { "HypexPill", "sessions" }
local MODE_HIGHLIGHTS = { approve = "HypexApprove", auto = "HypexAuto", plan = "HypexPlan" }
local MODE_PROMISES = {
  approve = "Edits and commands wait for approval.",
  auto = "Edits and commands run without asking.",
  plan = "Edits and commands are blocked.",
}

--- The width to which the longest texts have to be cut so that all fit.
---@param pills string[][]
---@param room integer
---@return number
local function widest_that_fits(pills, room)
  local widths = vim.tbl_map(function(pill)
    return vim.fn.strdisplaywidth(pill[1])
  end, pills)
  table.sort(widths)
  for index, width in ipairs(widths) do
    local share = math.floor(room / (#widths - index + 1))
    if width > share then
      return share
    end
    room = room - width
  end
  return math.huge
end

---@param width integer
---@return string
function M.header(width)
  local status, is_narrow = state.public(), width < NARROW_WIDTH
  local model = status.model and vim.fs.basename(status.model)
  local profile = state.status.profile_name ~= "" and state.status.profile_name or "Default"
  local pills = {
    {
      model and table.concat({ status.provider, model, state.status.agent_mode or state.status.effort }, " · ")
        or "no model",
      "model",
    },
    { profile, "profile" },
    { state.account or "Sign in", "account" },
    { status.session.title, "sessions" },
  }
  local padding, parts = is_narrow and "" or " ", {}
  local room = width - #BUTTONS * (2 + #padding) - #pills * (1 + 2 * #padding)
  -- The provider's name stays for as long as the other pills can still be read.
  local widest = widest_that_fits(vim.list_slice(pills, 2), room - vim.fn.strdisplaywidth(pills[1][1]))
  local is_tight = widest < READABLE_PILL_WIDTH
  if is_tight then
    -- An agent that picks its own model has only its name to show.
    pills[1][1] = model == "default" and status.provider or model or pills[1][1]
    widest = widest_that_fits(pills, room)
  end
  for index, pill in ipairs(widest > 1 and pills or {}) do
    local text = padding .. ((index > 1 or is_tight) and statusline.fit(pill[1], widest) or pill[1]) .. padding
    table.insert(parts, statusline.button(text, "HypexPill", pill[2]) .. " ")
  end
  table.insert(parts, "%=")
  for _, button in ipairs(BUTTONS) do
    local label, is_disabled = padding .. button[1] .. " ", button[2] == "rewind" and not state.status.can_rewind
    table.insert(
      parts,
      is_disabled and statusline.text(label, "NonText") or statusline.button(label, "HypexAccent", button[2])
    )
  end
  return table.concat(parts)
end

---@param count integer
---@return string
local function tokens(count)
  local scaled, unit = count / 1e3, "k"
  if count < 1000 then
    return tostring(count)
  elseif count >= 1e6 then
    scaled, unit = count / 1e6, "M"
  end
  return (scaled < 100 and "%.1f" or "%.0f"):format(scaled):gsub("%.0$", "") .. unit
end

---@return string
local function cost()
  local dollars, has_unknown = state.status.spending.dollars, state.status.spending.has_unknown
  if dollars == 0 and has_unknown then
    return "$?"
  end
  return (dollars > 0 and dollars < 0.1 and "$%.3f%s" or "$%.2f%s"):format(dollars, has_unknown and "+?" or "")
end

--- The cache's share goes first where there is no room, then the cost, and then the rest.
---@param width integer
---@return string
local function usage_within(width)
  local usage, window = state.status.usage, state.status.context_window
  local used = usage.input_tokens + usage.output_tokens
  if used == 0 then
    return ""
  end
  local parts = { tokens(used) .. "/" .. (window and tokens(window) or "?"), cost() }
  if usage.cached_tokens > 0 then
    table.insert(parts, 2, ("%d%% cached"):format(math.min(100 * usage.cached_tokens / usage.input_tokens, 100)))
  end
  while #parts > 0 and vim.fn.strdisplaywidth(table.concat(parts, " · ")) > width do
    table.remove(parts, math.min(#parts, 2))
  end
  return table.concat(parts, " · ")
end

---@param width integer
---@return string
function M.status(width)
  local status, badge = state.status, " " .. state.mode_name() .. " "
  local pins = #status.pins > 0 and (" %d pin%s "):format(#status.pins, #status.pins == 1 and "" or "s") or ""
  local others, are_waiting = state.background(), status.background.waiting > 0
  others = others and " " .. others .. " " or ""
  local activity, room = state.activity(), width - #badge - #pins - #others - 4
  local usage = usage_within(room - (activity and math.min(#activity + 3, ACTIVITY_WIDTH) or 0))
  activity = activity and statusline.fit(" ● " .. activity, room - vim.fn.strdisplaywidth(usage)) or ""
  return statusline.button(badge, MODE_HIGHLIGHTS[state.run_mode()], "cycle_mode")
    .. (pins ~= "" and " " .. statusline.button(pins, "HypexPill", "pins") or "")
    .. (others ~= "" and " " .. statusline.button(others, unpack(are_waiting and WAITING_PILL or OTHERS_PILL)) or "")
    .. statusline.text(activity, state.card and "HypexWarning" or "HypexAccent")
    .. "%#WinSeparator# %="
    .. statusline.text(usage ~= "" and " " .. usage .. " " or "", "HypexMuted")
end

--- What an empty chat shows.
---@return string[]
function M.welcome()
  local key = require("hypex.keys").label("chat", "help")
  local lines =
    { "", "Ask about your code, or for a change.", MODE_PROMISES[state.run_mode()], "/help lists the commands." }
  table.insert(lines, key and key .. " in Normal mode lists the keys.")
  return lines
end

---@return string
function M.input_hint()
  local keys, selection = require("hypex.keys"), require("hypex.editor.context").selection
  local hints = {}
  local function add(scope, action, effect)
    local key = keys.label(scope, action)
    table.insert(hints, key and key .. " " .. effect or nil)
  end
  if selection then
    return ("Ask about lines %d-%d"):format(selection.first_line, selection.last_line)
  elseif state.is_busy() then
    add("input", "submit", "queues")
    add("chat", "interrupt", "stops")
  else
    add("input", "submit", state.status.can_continue and "continues" or "sends")
    table.insert(hints, "/ commands · @ context")
  end
  return table.concat(hints, " · ")
end

return M
