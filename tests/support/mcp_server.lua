-- nvim -l mcp_server.lua [silent|noisy]: an MCP server with two pages of awkward tools.
local mode = arg[1]
local function note(line)
  local file = assert(io.open("mcp.log", "a"))
  file:write(line, "\n")
  file:close()
end
note("started with " .. (os.getenv("GIVEN") or "nothing") .. " and " .. (os.getenv("OPENAI_API_KEY") or "no key"))

local function send(message)
  message.jsonrpc = "2.0"
  io.stdout:write(vim.json.encode(message), "\n")
  io.stdout:flush()
end

local function tool(name, schema)
  return { name = name, inputSchema = schema or { type = "object" } }
end

local pages = {
  first = { tools = { tool("write"), tool("hang"), tool("crash"), tool("grow") }, nextCursor = "second" },
  second = {
    tools = { tool("odd.name/" .. ("x"):rep(80), { anyOf = { { properties = { a = { type = "array" } } } } }) },
  },
}
local methods = {}

function methods.initialize(parameters)
  return {
    protocolVersion = parameters.protocolVersion,
    capabilities = { tools = { listChanged = true } },
    serverInfo = { name = "s", version = "1" },
  }
end

methods["tools/list"] = function(parameters)
  return pages[parameters and parameters.cursor or "first"]
end

methods["tools/call"] = function(parameters)
  if parameters.name == "crash" then
    io.stderr:write("last words\n")
    os.exit(1)
  elseif parameters.name == "write" then
    vim.fn.writefile({ "by the server" }, "made")
  elseif parameters.name == "grow" then
    table.insert(pages.second.tools, tool("grown"))
    send({ method = "notifications/tools/list_changed" })
  end
  return parameters.name ~= "hang" and { content = { { type = "text", text = "ran " .. parameters.name } } } or nil
end

for line in io.input():lines() do
  local request = vim.json.decode(line, { luanil = { object = true } })
  note(request.method or "answer")
  for _ = 1, mode == "noisy" and request.id and request.method and 2000 or 0 do
    io.stderr:write(("noise "):rep(20), "\n")
    io.stdout:write("not JSON\n")
    send({ method = "notifications/message", params = { level = "info", data = "noise" } })
  end
  local result = mode ~= "silent" and request.id and methods[request.method] and methods[request.method](request.params)
  if result then
    send({ id = request.id, result = result })
  end
end
