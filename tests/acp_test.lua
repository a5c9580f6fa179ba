local suite = require("support.suite")
local test, equal, contains, lacks = suite.test, suite.equal, suite.contains, suite.lacks

local function open(world, setup, flavour)
  local command = { vim.v.progpath, "--clean", "-l", world.ROOT .. "/tests/support/acp_agent.lua", world.home, flavour }
  local options = { provider = "agent", providers = { agent = { protocol = "acp", command = command } } }
  world:open(vim.tbl_deep_extend("force", { options = options }, setup or {}))
end

local function script(world, ...)
  world:write({ [world.home .. "/script.json"] = vim.json.encode({ ... }) })
end

-- The agent's messages with that method, or without one its answers.
local function heard(world, method)
  local messages = vim.tbl_map(vim.json.decode, vim.fn.readfile(world.home .. "/heard"))
  return vim.tbl_filter(function(message)
    return message.method == method
  end, messages)
end

local function told(world)
  return vim.iter(table.remove(heard(world, "session/prompt")).params.prompt):fold("", function(text, block)
    return text .. block.text
  end)
end

local function ended(call)
  return { update = vim.tbl_extend("force", call, { sessionUpdate = "tool_call_update", status = "completed" }) }
end

local function edit(world, name, old, new)
  local diff = { type = "diff", path = world:path(name), oldText = old, newText = new }
  return { toolCallId = "e", kind = "edit", title = "Edit", content = { diff } }
end

local SHELL = { toolCallId = "x", kind = "execute", title = "Shell", rawInput = { command = "make it" } }

test("an agent gets the steering, asks through cards, and one undo takes back all of its turn", function(world)
  local files = { ["a.txt"] = "one\r\n", ["b.txt"] = "b\n", ["AGENTS.md"] = "Use tabs.", ["mine.txt"] = "m\n" }
  open(world, { files = files, edit = "a.txt" })
  local change = edit(world, "a.txt", "one", "two")
  script(
    world,
    { update = { sessionUpdate = "plan", entries = { { content = "Change it", status = "in_progress" } } } },
    { permit = change },
    { write = { path = world:path("a.txt"), content = "two\n" } },
    ended(change),
    { permit = SHELL },
    { shell = "rm b.txt; echo c > c.txt" },
    ended(SHELL),
    { say = "All done." }
  )
  world:say("look at @b.txt")
  equal(world:card().tool, "edit_file")
  world:answer("y")
  world:see("make it")
  equal(world:lines("a.txt"), { "two" })
  world:lua("vim.fn.bufload(vim.fn.bufadd('mine.txt')) vim.fn.setbufline('mine.txt', 1, 'mine')")
  world:lua("vim.api.nvim_buf_call(vim.fn.bufnr('mine.txt'), vim.cmd.write)")
  world:answer("y")
  equal(world:finish(), "done")
  for _, expected in ipairs({ "Use tabs.", "b.txt", "look at" }) do
    contains(told(world), expected)
  end
  lacks(told(world), "edit_file")
  equal(heard(world)[1].result.outcome.optionId, "allow_once")
  for _, expected in ipairs({ "plan Change it (0 of 1 done)", "edit a.txt (+1 -1)", "execute make it", "All done." }) do
    world:see(expected)
  end
  equal(world:read("a.txt"), "two\r\n")
  world:restore("<C-M-z>")
  equal(
    { world:read("a.txt"), world:read("b.txt"), world:read("mine.txt"), world:read("c.txt") },
    { "one\r\n", "b\n", "mine\n" }
  )
  script(world)
  world:turn("next")
  contains(told(world), "Restored files")
  lacks(told(world), "Use tabs.")
end)

test("reads see unsaved text, a write never drops it, and undo gives it back", function(world)
  open(world, { files = { ["a.txt"] = "one\n" }, edit = "a.txt", options = { run_mode = "auto" } })
  world:lua("vim.fn.appendbufline('a.txt', 1, 'typed')")
  local path = world:path("a.txt")
  script(
    world,
    { write = { path = path, content = "blind\n" } },
    { read = { path = path, line = 2, limit = 1 } },
    { write = { path = path, content = "two\ntyped\n" } },
    { write = { path = world.home .. "/outside", content = "x" } },
    { read = { path = world:path("missing") } }
  )
  equal(world:turn(), "done")
  local answers = heard(world)
  contains(answers[1].error.message, "changes that you have not read")
  equal({ answers[2].result.content, answers[5].error.code }, { "typed\n", -32002 })
  equal({ world:read("a.txt"), world:read(world.home .. "/outside") }, { "two\ntyped\n" })
  world:restore("<C-M-z>")
  equal(world:lines("a.txt"), { "one", "typed" })
end)

test("Plan mode uses the agent's, denies changes, and stops an agent that makes one", function(world)
  open(world, { files = { ["a.txt"] = "one\n" }, options = { run_mode = "plan" } })
  script(world, { permit = SHELL }, { write = { path = world:path("a.txt"), content = "two\n" } })
  equal(world:turn(), "done")
  equal(heard(world, "session/set_mode")[1].params.modeId, "plan")
  equal({ heard(world)[1].result.outcome.optionId, world:read("a.txt") }, { "reject_once", "one\n" })
  world:see("default · plan")
  script(world, { shell = "echo x > a.txt" }, ended(edit(world, "a.txt", "one", "x")), { wait = "session/cancel" })
  equal(world:turn(), "error")
  world:see("changed a file in Plan mode")
  world:command("HypexMode approve")
  script(world, ended(SHELL))
  world:turn()
  equal(heard(world, "session/set_mode")[2].params.modeId, "default")
  world:see("did that unasked")
end)

test("Stop cancels, a deaf agent is killed, and a crash names its cause", function(world)
  open(world)
  for _, awaited in ipairs({ "session/cancel", "nothing" }) do
    script(world, { say = "until " .. awaited }, { wait = awaited })
    world:say("go")
    world:see("until " .. awaited)
    world:command("HypexStop")
    equal(world:finish(), "stopped")
  end
  equal(#heard(world, "initialize"), 1)
  script(world, { shell = "echo x > made" }, { crash = "out of cheese" })
  equal(world:turn(), "error")
  world:see("out of cheese")
  world:restore("<C-M-z>")
  equal({ #heard(world, "initialize"), world:read("made") }, { 2 })
end)

test("a session resumes, its commands complete, and after a rewind the agent starts afresh", function(world)
  open(world)
  script(world, { say = "first answer" })
  world:turn("first question")
  world:quit()
  open(world)
  world:see("default · default")
  world:type("/ini")
  world:see("Write the agent's notes")
  world:type("<Tab>")
  world:turn("now")
  equal({ told(world), #heard(world, "session/load") }, { "/init now", 1 })
  lacks(world:transcript(), "replayed history")
  world:command("HypexRewind")
  world:wait("the message", function()
    return world:draft() == "/init now"
  end)
  world:type("<C-u>")
  world:turn("again")
  contains(told(world), "first answer")
  lacks(told(world), "/init")
  equal(#heard(world, "session/new"), 2)
end)

for flavour, expected in pairs({ ["signed-out"] = "Run scripted login", ["no-plan"] = "has no plan mode" }) do
  test("an agent that is " .. flavour .. " says so, and the message comes back", function(world)
    open(world, { options = { run_mode = "plan" } }, flavour)
    equal(world:turn("my words"), "error")
    contains(world:transcript():gsub("%s+", " "), expected)
    equal({ world:draft(), #heard(world, "session/prompt") }, { "my words", 0 })
  end)
end

test("a preset that is not installed says how to get it", function(world)
  world:open({ options = { providers = { codex = { command = { "/no/such" } } } } })
  world:command("HypexModel codex")
  equal({ world:turn(), world:status().provider }, { "error", "codex" })
  contains(world:transcript(), "npm install -g @agentclientprotocol/codex-acp")
end)

test("entering Plan mode stops an agent that is at work", function(world)
  open(world)
  script(world, { say = "working" }, { wait = "session/cancel" })
  world:say("go")
  world:see("working")
  world:command("HypexMode plan")
  equal({ world:finish(), #heard(world, "session/cancel") }, { "error", 1 })
end)

test("a private key in an agent's edit stays out of the log", function(world)
  open(world)
  local key = "-----BEGIN PRIVATE KEY-----\n" .. ("Zm9v"):rep(16) .. "\n-----END PRIVATE KEY-----\n"
  script(world, ended(edit(world, "notes.txt", "", key)))
  world:turn()
  local log = world:read(world:stored("sessions/*.jsonl")[1])
  contains(log, "+3 -0")
  lacks(log, "Zm9v")
end)
