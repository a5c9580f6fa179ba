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

test("what an agent reads or edits of a secret file outside the workspace stays out of the log", function(world)
  open(world)
  local path = world.home .. "/.aws/credentials"
  local said = { { type = "content", content = { type = "text", text = "key = hunter2" } } }
  local read = { toolCallId = "r", kind = "read", locations = { { path = path } }, content = said }
  local failed = ended(read)
  failed.update.status, failed.update.toolCallId = "failed", "f"
  script(world, ended(read), failed, ended(edit(world, path, "key = old", "key = hunter2")))
  equal(world:turn(), "done")
  lacks(world:read(world:stored("sessions/*.jsonl")[1]), "hunter2")
end)

test("a private key that is not saved yet is not read to an agent", function(world)
  open(world, { files = { ["a.txt"] = "\n" }, edit = "a.txt" })
  world:lua("vim.fn.setbufline('a.txt', 1, { '-----BEGIN PRIVATE KEY-----', 'Zm9v' })")
  script(world, { read = { path = world:path("a.txt") } })
  world:turn()
  contains(vim.json.encode(heard(world)[1]), "holds a private key")
end)

test("an allowed edit lets through only the write that its card showed", function(world)
  open(world, { files = { ["a.txt"] = "one\ntwo\nthree\n" } })
  local path = world:path("a.txt")
  script(
    world,
    { permit = edit(world, "a.txt", "two\n", "") },
    { write = { path = path, content = "something else\n" } },
    { write = { path = path, content = "one\nthree\n" } }
  )
  world:say("go")
  world:answer("y")
  world:wait("a second card", function()
    return world:events("HypexApproval")[2] or world:events("HypexTurnEnd")[1]
  end)
  equal(world:read("a.txt"), "one\ntwo\nthree\n")
  world:see("+something else")
  world:answer("n")
  equal({ world:finish(), world:read("a.txt"), #world:events("HypexApproval") }, { "done", "one\nthree\n", 2 })
end)

test("a write is judged by what the agent read, also in an earlier message or wrote itself", function(world)
  open(world, { files = { ["a.txt"] = "one\n" }, options = { run_mode = "auto" } })
  local path = world:path("a.txt")
  script(
    world,
    { read = { path = path } },
    { shell = "echo two > a.txt" },
    { write = { path = path, content = "two\n" } },
    { write = { path = path, content = "three\n" } }
  )
  equal({ world:turn(), world:read("a.txt") }, { "done", "three\n" })
  world:write({ ["a.txt"] = "three\nmine\n" })
  script(world, { write = { path = path, content = "four\n" } })
  equal({ world:turn(), world:read("a.txt") }, { "done", "three\nmine\n" })
end)

test("a write of just what the user has typed reaches the disk", function(world)
  open(world, { files = { ["a.txt"] = "one\n" }, edit = "a.txt", options = { run_mode = "auto" } })
  world:lua("vim.fn.setbufline('a.txt', 1, 'typed')")
  local path = world:path("a.txt")
  script(world, { read = { path = path } }, { write = { path = path, content = "typed\n" } })
  equal({ world:turn(), world:read("a.txt") }, { "done", "typed\n" })
end)

test("a command in another folder names it, and no grant covers it", function(world)
  open(world, { options = { auto_approve_tools = { "run_command" } } })
  local function within(folder)
    return { permit = vim.tbl_deep_extend("force", SHELL, { rawInput = { workdir = folder } }) }
  end
  script(world, within(world.workspace), within("sub"))
  world:say("go")
  world:see("It runs in sub.")
  world:answer("n")
  world:finish()
  equal({ heard(world)[1].result.outcome.optionId, #world:events("HypexApproval") }, { "allow_once", 1 })
end)

test("an edit in the user's own Hypex folders always asks, and ends a turn in Plan mode", function(world)
  local settings = world.home .. "/.config/hypex/settings.json"
  local change, write = edit(world, settings, nil, "{}"), { write = { path = settings, content = "{}" } }
  for _, case in ipairs({ { {}, "would refuse this" }, { { world.home }, "steers the agent" } }) do
    open(world, { options = { extra_roots = case[1], auto_approve_tools = { "edit_file", "write_file" } } })
    script(world, { permit = change }, write)
    world:say("go")
    world:see(case[2])
    world:answer("n")
    if #case[1] > 0 then
      world:wait("the write's card", function()
        return world:events("HypexApproval")[2]
      end)
      world:answer("n")
    end
    equal({ world:finish(), world:read(settings) }, { "done" })
    world:quit()
  end
  open(world, { options = { run_mode = "plan" } })
  script(world, ended(edit(world, world.home .. "/its-own-plan.md", nil, "Plan")))
  equal(world:turn(), "done")
  script(world, ended(change))
  equal(world:turn(), "error")
  world:see("Undo does not cover")
end)

for flavour, method in pairs({ plain = "session/set_model", ["config-options"] = "session/set_config_option" }) do
  test("an agent's model is chosen by " .. method .. ", and default gives it its own back", function(world)
    open(world, nil, flavour)
    script(world)
    world:turn()
    world:command("HypexModel")
    world:see("Large")
    world:type("big<CR>")
    world:see("agent · big")
    world:turn()
    world:turn()
    world:command("HypexModel default")
    world:turn()
    local chosen = vim.tbl_map(function(message)
      return message.params.modelId or message.params.value
    end, heard(world, method))
    equal({ chosen, #heard(world, "initialize") }, { { "big", "small" }, 1 })
    world:command("HypexModel huge")
    equal({ world:turn("my words"), world:draft() }, { "error", "my words" })
    world:see("has no model huge")
  end)
end

for flavour, expected in pairs({ plain = { "image/png", vim.base64.encode("\137PNG!") }, ["no-images"] = {} }) do
  test("an image goes to an agent only if it takes them: " .. flavour, function(world)
    open(world, { files = { ["a.png"] = "\137PNG!" } }, flavour)
    script(world)
    equal(world:turn("what is @a.png here"), "done")
    local last = table.remove(heard(world, "session/prompt")[1].params.prompt)
    equal({ last.mimeType, last.data }, expected)
    equal(world:transcript():find("takes no images") ~= nil, flavour == "no-images")
  end)
end

test("an inline edit takes an agent's answer, unless it has made the change itself", function(world)
  open(world, { files = { ["a.lua"] = "f()\ng()\n" }, edit = "a.lua" })
  local look = { toolCallId = "r", kind = "read", title = "Read" }
  local afterthought = { update = { sessionUpdate = "tool_call_update", toolCallId = "r", title = "Read a.lua" } }
  script(world, { say = "Looking." }, ended(look), afterthought, { say = "```lua\nh()\n```" })
  world:command("1wincmd w | 2HypexEdit rename")
  equal({ world:finish(), world:read("a.lua"), world:events("HypexApproval") }, { "done", "f()\nh()\n", {} })
  world:restore("<C-M-z>")
  equal(world:read("a.lua"), "f()\ng()\n")
  script(world, { shell = "printf 'f()\\nown()\\n' > a.lua" }, { say = "```lua\nh()\n```" })
  world:command("1wincmd w | 2HypexEdit rename")
  equal({ world:finish(), world:lines("a.lua") }, { "done", { "f()", "own()" } })
end)

test("messages that wait for an agent stay in the queue, and come back in order", function(world)
  open(world)
  script(world, { say = "working" }, { shell = "until test -e ../go; do sleep 0.05; done; rm ../go" })
  world:say("one")
  world:see("working")
  script(world, { say = "still at it" }, { wait = "session/cancel" })
  for _, message in ipairs({ "two", "three", "four" }) do
    world:say(message)
    world:see("Queued: " .. message)
  end
  world:write({ ["../go"] = "" })
  world:see("still at it")
  world:see_no("Queued: two")
  equal(world:read(world:stored("sessions/*.draft")[1]), "three\n\nfour")
  world:see("Queued: three")
  world:command("HypexStop")
  equal({ world:finish(), world:draft() }, { "stopped", "three\n\nfour" })
end)

test("an agent is not started on a repository's configuration until that very content is trusted", function(world)
  local question = "Let agent load this repository's files?"
  local setup = { options = { run_mode = "auto" } }
  world:write({ [".claude/settings.json"] = "{}", [".opencode/plugins/deep/a.js"] = "1" })
  script(world)
  open(world, setup)
  equal({ world:turn("hello"), world:read(world.home .. "/heard") }, { "error" })
  world:see(".opencode/plugins/deep/a.js")
  world:confirm(question, "y")
  equal({ world:draft(), world:turn("") }, { "hello", "done" })
  world:quit()

  open(world, setup)
  equal(world:turn("again"), "done")
  world:quit()

  world:write({ [".opencode/plugins/deep/a.js"] = "2" })
  open(world, setup)
  equal(world:turn("once more"), "error")
  world:see(question)
end)
