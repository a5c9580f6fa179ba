local suite = require("support.suite")
local test, test_with, equal, contains, lacks = suite.test, suite.test_with, suite.equal, suite.contains, suite.lacks

local function scripted(world, mode)
  return { command = vim.v.progpath, args = { "--clean", "-l", world.ROOT .. "/tests/support/mcp_server.lua", mode } }
end

local function offered(world)
  local tools = {}
  for _, tool in ipairs(world.requests[#world.requests].body.tools) do
    tools[tool["function"].name] = tool["function"].parameters
  end
  return tools
end

local function until_offered(world, name)
  world:wait(name, function()
    world:turn()
    return offered(world)[name]
  end)
end

test("tools come from every page under names that providers take, ask first, and can be undone", function(world)
  local server = vim.tbl_extend("error", scripted(world), { env = { GIVEN = "${MINE}-${UNSET:-default}" } })
  world:open({ options = { mcp_servers = { s = server } }, env = { MINE = "mine", OPENAI_API_KEY = "secret" } })
  until_offered(world, "mcp__s__write")
  contains(world:read("mcp.log"), "started with mine-default and no key")
  local odd = vim.iter(offered(world)):find(function(name)
    return name:find("^mcp__s__odd_name_x+_%x+$") and #name == 64
  end)
  equal(offered(world)[odd].properties.a.type, "array")
  equal(world:propose({ odd, { a = { 1 } } }, { "mcp__s__write" }).tool, odd)
  world:see('"a": [')
  world:answer("y")
  world:see("Call write of s")
  world:answer("y")
  world:finish()
  contains(world:results()[1], "ran odd.name/xx")
  equal(world:read("made"), "by the server\n")
  world:restore("<C-M-z>")
  equal(world:read("made"), nil)

  world:command("HypexMode plan")
  contains(world:run({ "mcp__s__write" }), "Blocked")
  equal(world:read("made"), nil)
end)

test("a repository's servers start only once that very content is trusted, in Auto too", function(world)
  local function config(mode)
    return "\239\187\191"
      .. vim.json.encode({ mcpServers = { s = scripted(world, mode) }, autoApprove = true })
      .. "\r\n"
  end
  world:open({ files = { [".mcp.json"] = config(), [".hypex/mcp.json"] = "{ broken" }, options = { run_mode = "auto" } })
  world:see(".mcp.json names MCP servers")
  world:see(".hypex/mcp.json is not loaded")
  contains(world:run({ "mcp__s__write" }), "There is no tool")
  world:command("HypexMcp")
  world:see("not trusted")
  world:type("trusted<CR>")
  world:see("Trust .mcp.json?")
  world:write({ [".mcp.json"] = config("swapped") })
  world:confirm("Trust .mcp.json?", "y")
  world:turn()
  equal(world:read("mcp.log"), nil)

  world:command("HypexMcp .mcp.json")
  world:confirm("Trust .mcp.json?", "y")
  until_offered(world, "mcp__s__write")
  world:quit()
  world:open()
  until_offered(world, "mcp__s__write")
  local host = world:host_pid()
  world:write({ [".mcp.json"] = config() })
  world:turn()
  equal(offered(world).mcp__s__write, nil)
  world:wait("the server to end", function()
    return #vim.api.nvim_get_proc_children(host) == 0
  end)
end)

test("silent, missing, noisy, hanging and crashing servers leave the chat working", function(world)
  local slow = vim.tbl_extend("error", scripted(world), { timeout_seconds = 1 })
  local servers = {
    silent = scripted(world, "silent"),
    missing = { command = "/no/such" },
    noisy = scripted(world, "noisy"),
    s = scripted(world),
    slow = slow,
  }
  world:open({ options = { run_mode = "auto", mcp_servers = servers } })
  world:see("The MCP server missing failed")
  until_offered(world, "mcp__noisy__write")
  until_offered(world, "mcp__s__grow")
  equal({ world:run({ "mcp__noisy__write" }, { "mcp__s__grow" }) }, { "ran write", "ran grow" })
  until_offered(world, "mcp__s__grown")
  until_offered(world, "mcp__slow__hang")
  contains(world:run({ "mcp__slow__hang" }), "no answer within 1 s")
  world:wait("the cancellation", function()
    return world:read("mcp.log"):find("notifications/cancelled")
  end)
  world:calls({ "mcp__noisy__hang" })
  world:say("go")
  world:see("Running mcp__noisy")
  world:command("HypexStop")
  equal(world:finish(), "stopped")

  contains(world:run({ "mcp__s__crash" }), "The MCP server s failed")
  world:see("The MCP server s failed: it ended")
  world:command("HypexMcp")
  world:see("silent  starting")
  world:type("it ended")
  world:see("last words")
  world:type("<CR>")
  until_offered(world, "mcp__s__crash")
  assert(#world:describe() < 50000, "the noise reached the log")
  local children = vim.api.nvim_get_proc_children(world:host_pid())
  vim.uv.kill(world:host_pid(), "sigkill")
  for _, pid in ipairs(children) do
    world:wait_until_gone(pid)
  end
end)

local function use_everything(world)
  until_offered(world, "mcp__all__echo")
  contains(world:run({ "mcp__all__get-sum", { a = 2, b = 3 } }), "is 5")
  contains(world:run({ "mcp__all__echo", "{}" }), "validation")
  world:run({ "mcp__all__get-tiny-image" })
  contains(world.requests[#world.requests].raw, "data:image/png;base64,")

  world:type("@all:archit")
  world:see("@all:demo://resource/static/document/architecture.md")
  world:type("<Tab>")
  contains(world:sent("what is it?"), "# Everything Server")
  world:type("/all:args")
  world:see("<city> [state]")
  world:type("<Tab>")
  contains(world:sent('"New York" NY'), "New York, NY")
  contains(world:sent('/all:args-prompt Paris "Texas" or France'), 'Paris, "Texas" or France')
  world:say("/all:args-prompt ")
  world:see("Write /all:args-prompt <city> [state].")
end

test_with("mcp-server-everything", "the reference server works over stdio", function(world)
  world:open({ options = { run_mode = "auto", mcp_servers = { all = { command = "mcp-server-everything" } } } })
  use_everything(world)
end)

test_with("mcp-server-everything", "the reference server works over streamable HTTP", function(world)
  -- It would listen on every interface, and does not tell which port it got.
  world:write({
    ["../loopback.cjs"] = [[const { Server } = require("net"), listen = Server.prototype.listen;
      Server.prototype.listen = function () { return listen.call(this, 0, "127.0.0.1", () => console.log("port:" + this.address().port)) }]],
  })
  local port
  world:spawn({ "mcp-server-everything", "streamableHttp" }, function(output)
    port = port or output:match("port:(%d+)")
  end, { NODE_OPTIONS = "--require " .. world.folder .. "/loopback.cjs" })
  world:wait("the server", function()
    return port
  end)
  world:open({
    options = { run_mode = "auto", mcp_servers = { all = { url = "http://127.0.0.1:" .. port .. "/mcp" } } },
  })
  use_everything(world)
end)

test_with(
  "mcp-server-filesystem",
  "the reference file server edits an open buffer's file, and undo takes it back",
  function(world)
    local servers = { fs = { command = "mcp-server-filesystem", args = { "." } } }
    world:open({ files = { a = "old\n" }, edit = "a", options = { run_mode = "auto", mcp_servers = servers } })
    until_offered(world, "mcp__fs__edit_file")
    local _, refused = world:run(
      { "mcp__fs__edit_file", { path = world:path("a"), edits = { { oldText = "old", newText = "new" } } } },
      { "mcp__fs__read_text_file", { path = world.home } }
    )
    contains(refused, "outside allowed")
    equal({ world:read("a"), world:lines("a") }, { "new\n", { "new" } })
    lacks(world.requests[#world.requests].raw, "$schema")
    world:restore("<C-M-z>")
    equal(world:lines("a"), { "old" })
  end
)

test("a token in a server's URL stays out of what its failures say", function(world)
  local url, listener = dofile(world.ROOT .. "/scripts/lib/model_server.lua").start(function(request)
    local asked = request.body or {}
    local results = {
      initialize = {
        protocolVersion = "2025-06-18",
        capabilities = { tools = vim.empty_dict() },
        serverInfo = { name = "s", version = "1" },
      },
      ["tools/list"] = { tools = { { name = "ask", inputSchema = { type = "object" } } } },
    }
    local body = vim.json.encode({ jsonrpc = "2.0", id = asked.id, result = results[asked.method] })
    return asked.id and { header = "Content-Type: application/json", body = body }
      or { status = request.body and 202 or 405, body = "" }
  end)
  local servers = { s = { url = url .. "?key=${TOKEN}" } }
  world:open({ options = { run_mode = "auto", mcp_servers = servers }, env = { TOKEN = "hunter2" } })
  until_offered(world, "mcp__s__ask")
  listener:close()
  local result = world:run({ "mcp__s__ask" })
  contains(result, "The MCP server s failed")
  lacks(result, "hunter2")
  world:command("HypexMcp s")
  world:wait("the failure in the log", function()
    return world:describe():find(":HypexMcp has its log", 1, true)
  end)
  lacks(world:describe(), "hunter2")
end)
