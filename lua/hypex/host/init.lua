--- The host process. Lua only ever notifies it, so Neovim never waits.
local binary = require("hypex.host.binary")
local config = require("hypex.config")
local log = require("hypex.host.log")
local state = require("hypex.state")

local M = {}

local HANDSHAKE_TIMEOUT_MS = 10000

---@class hypex.HostProcess
---@field channel integer
---@field path string
---@field greeted? boolean
---@field farewell? string why the plugin ended it

---@type hypex.HostProcess?
local process

--- Fixed at the first start, so that a restarted host finds the same session.
---@type string?
local directory

--- Who waits for an answer, by ticket.
---@type table<integer, fun(found: any)>
local lookups, tickets = {}, 0

---@param message string
local function report_gone(message)
  log.append(message .. "\n")
  require("hypex.host.updates").host_gone(message)
end

---@param path string
---@return hypex.HostProcess
local function spawn(path)
  local started = { path = path }
  started.channel = vim.fn.jobstart({ path, "serve" }, {
    rpc = true,
    on_stderr = function(_, lines)
      log.append(table.concat(lines, "\n"))
    end,
    on_exit = function(_, code)
      if process == started and vim.v.exiting == vim.NIL then
        process = nil
        local crashed = ("The host ended (code %d); see :HypexLog. Your next action restarts it."):format(code)
        report_gone(started.farewell or crashed)
      end
    end,
  })
  vim.defer_fn(function()
    if process == started and not started.greeted then
      M.stop(assert(binary.mismatch(path, nil)))
    end
  end, HANDSHAKE_TIMEOUT_MS)
  return started
end

---@return boolean running
function M.start()
  if process then
    return true
  end
  directory = directory or vim.fn.getcwd()
  local path, problem = binary.find()
  if path then
    local spawned, result = pcall(spawn, path)
    process, problem = spawned and result or nil, ("Cannot start %s: %s"):format(path, result)
  end
  if not process then
    report_gone(assert(problem))
  end
  return process ~= nil
end

---@param reason string
function M.stop(reason)
  if process then
    process.farewell = reason
    vim.fn.jobstop(process.channel)
  end
end

---@return boolean
function M.is_running()
  return process ~= nil
end

---@param kind "command"|"gesture"|"answer"
---@param message table
local function notify(kind, message)
  -- Fails between the host's death and `on_exit`, which then hands back what was in transit.
  pcall(vim.rpcnotify, assert(process).channel, kind, message)
end

---@param command table
function M.command(command)
  if M.start() then
    notify("command", command)
  end
end

--- With the active editor and any selection that waits.
---@param text string
function M.send(text)
  local context = require("hypex.editor.context")
  table.insert(state.in_transit, text)
  M.command({ type = "send", text = text, active_editor = context.active_editor(), selection = context.selection })
  context.selection = nil
end

---@param errand table
function M.errand(errand)
  M.command(vim.tbl_extend("error", errand, { type = "errand" }))
end

---@param request table
function M.request(request)
  M.command(vim.tbl_extend("error", request, { type = "request" }))
end

---@param what table
---@param answer fun(found: any)
function M.look_up(what, answer)
  tickets = tickets + 1
  lookups[tickets] = answer
  M.command({ type = "look_up", ticket = tickets, what = what })
end

---@param answer { ticket: integer, found: any }
function M.deliver(answer)
  local take = lookups[answer.ticket]
  lookups[answer.ticket] = nil
  take(answer.found)
end

--- A gesture names rows that a restarted host would draw anew, so it only restarts it.
---@param gesture table
function M.gesture(gesture)
  if process then
    notify("gesture", gesture)
  else
    M.start()
  end
end

--- For a function that answers later, through its second argument.
---@param module string
---@param name string
---@return fun(call: { ticket: integer, argument: any })
local function deferred(module, name)
  return function(call)
    local asker = process
    require(module)[name](call.argument, function(value)
      if process == asker then
        notify("answer", { ticket = call.ticket, value = value })
      end
    end)
  end
end

---@type table<string, fun(argument: any): any>
local handlers = {
  hello = function(greeting)
    local current = assert(process)
    current.greeted = true
    current.farewell = binary.mismatch(current.path, greeting.version)
    if current.farewell then
      return { failure = current.farewell }
    end
    local status = state.status
    return {
      directory = directory,
      options = config.for_host(),
      session_id = status.session.id,
      run_mode = status.run_mode,
    }
  end,
  updates = function(batch)
    require("hypex.host.updates").apply(batch)
  end,
  symbols = deferred("hypex.editor.language", "symbols"),
  check_file = deferred("hypex.editor.servers", "check_file"),
  locate = deferred("hypex.editor.servers", "locate"),
  has_language_server = function(path)
    return package.loaded["vim.lsp"] ~= nil and require("hypex.editor.servers").covers(path)
  end,
  diagnostics = require("hypex.editor.language").diagnostics,
  last_selection = require("hypex.editor.context").last_selection,
  user_activity = require("hypex.editor.activity").since,
  buffers = require("hypex.editor.buffers").list,
  buffer_text = require("hypex.editor.buffers").text,
  update_buffer = require("hypex.editor.buffers").update,
}

vim.api.nvim_create_autocmd("BufWritePost", {
  group = vim.api.nvim_create_augroup("hypex.host", {}),
  pattern = { "*.md", "*.mdc", "mcp.json", ".mcp.json" },
  callback = function()
    if process then
      M.request({ request = "recheck" })
    end
  end,
})

--- The host's one way in.
---@param name string
---@param argument any
---@return any
function M.dispatch(name, argument)
  return handlers[name](argument)
end

return M
