--- Keeps the input and the current session's draft in step, through switches that take a moment.
local host = require("hypex.host")
local input = require("hypex.chat.input")

local M = {}

local DELAY_MS = 400
--- A large draft is sent less often, so that its share of the time stays small.
local BYTES_PER_MS = 1000

--- How many drafts the host still owes: one for its start, and one for each switch.
--- Until the last has come, the input belongs to no session.
local awaited = 1
local is_pending = false

local function store()
  is_pending = false
  if awaited == 0 and host.is_running() then
    host.command({ type = "session", action = "set_draft", text = input.draft() })
  end
end

function M.changed()
  if not is_pending then
    is_pending = true
    local buffer = input.buffer()
    local bytes = vim.api.nvim_buf_get_offset(buffer, vim.api.nvim_buf_line_count(buffer))
    vim.defer_fn(store, DELAY_MS + math.floor(bytes / BYTES_PER_MS))
  end
end

--- Leaves the input's text with the current session. What is typed from here on is for the next.
---@param switch table
function M.switch(switch)
  if not host.start() then
    return
  elseif awaited == 0 then
    store()
    input.clear()
  end
  awaited = awaited + 1
  host.command(vim.tbl_extend("error", switch, { type = "switch" }))
end

---@param text string
function M.arrive(text)
  awaited = awaited - 1
  if awaited == 0 then
    input.give_back(text ~= "" and { text } or {})
    M.changed()
  end
end

---@param had_session boolean the next host comes back to it, and sends no draft
function M.host_gone(had_session)
  awaited = had_session and 0 or 1
end

vim.api.nvim_create_autocmd("VimLeavePre", { group = vim.api.nvim_create_augroup("hypex.draft", {}), callback = store })

return M
