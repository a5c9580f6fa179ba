-- A scripted ACP agent. It logs what it hears, and for each prompt plays the steps in script.json.
local folder, flavour = arg[1], arg[2]
local last_id, mode = 0, "default"

local function send(message)
  message.jsonrpc = "2.0"
  io.stdout:write(vim.json.encode(message), "\n")
  io.stdout:flush()
end

local function receive()
  local line = io.read("*l") or os.exit(0)
  vim.fn.writefile({ line }, folder .. "/heard", "a")
  return vim.json.decode(line)
end

local function update(fields)
  send({ method = "session/update", params = { sessionId = "s", update = fields } })
end

local function ask(method, params)
  last_id = last_id + 1
  send({ id = "a" .. last_id, method = method, params = vim.tbl_extend("force", params, { sessionId = "s" }) })
  repeat
    local message = receive()
  until message.id == "a" .. last_id
end

local function play(step)
  if step.say then
    update({ sessionUpdate = "agent_message_chunk", content = { type = "text", text = step.say } })
  elseif step.update then
    update(step.update)
  elseif step.permit then
    local options = vim.tbl_map(function(kind)
      return { optionId = kind, name = kind, kind = kind }
    end, { "allow_always", "allow_once", "reject_once" })
    ask("session/request_permission", { toolCall = step.permit, options = options })
  elseif step.read or step.write then
    ask(step.read and "fs/read_text_file" or "fs/write_text_file", step.read or step.write)
  elseif step.shell then
    vim.system({ "sh", "-c", step.shell }):wait()
  elseif step.crash then
    io.stderr:write(step.crash)
    os.exit(1)
  elseif step.wait then
    repeat
      local message = receive()
    until message.method == step.wait
  end
end

local function open_session()
  update({
    sessionUpdate = "available_commands_update",
    availableCommands = { { name = "init", description = "Write the agent's notes" } },
  })
  local modes = { { id = "default", name = "Default" }, flavour ~= "no-plan" and { id = "plan", name = "Plan" } or nil }
  local opened = { sessionId = "s" .. vim.fn.getpid(), modes = { currentModeId = mode, availableModes = modes } }
  if flavour == "config-options" then
    local group =
      { group = "all", options = { { value = "small", name = "Small" }, { value = "big", name = "Large" } } }
    opened.configOptions = { { id = "llm", category = "model", currentValue = "small", options = { group } } }
  else
    local models = { { modelId = "small", name = "Small" }, { modelId = "big", name = "Large" } }
    opened.models = { currentModelId = "small", availableModels = models }
  end
  return opened
end

while true do
  local request, result = receive(), vim.empty_dict()
  if request.method == "initialize" then
    local ways = { { id = "login", name = "Log in", description = "Run scripted login" } }
    local abilities = { loadSession = true, promptCapabilities = { image = flavour ~= "no-images" } }
    result = { protocolVersion = 1, agentCapabilities = abilities, authMethods = ways }
  elseif request.method == "session/new" and flavour == "signed-out" then
    result = nil
    send({ id = request.id, error = { code = -32000, message = "Authentication required" } })
  elseif request.method == "session/new" then
    result = open_session()
  elseif request.method == "session/load" then
    play({ say = "replayed history" })
    result = open_session()
  elseif request.method == "session/set_mode" then
    mode = request.params.modeId
  elseif request.method == "session/prompt" then
    vim.iter(vim.json.decode(table.concat(vim.fn.readfile(folder .. "/script.json")))):each(play)
    result = { stopReason = "end_turn" }
  end
  if request.id and result then
    send({ id = request.id, result = result })
  end
end
